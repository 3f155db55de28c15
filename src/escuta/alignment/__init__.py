"""Forced alignment: when each word and phone of a known sentence was spoken."""
