"""The two-pass decoder; see docs/decoder.md."""

from escuta.decoding.decoder import Decoded, Decoder, Search

__all__ = ["Decoded", "Decoder", "Search"]
