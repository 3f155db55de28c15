"""Acoustic models, and the scores they give to frames."""
