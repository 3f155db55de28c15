"""The two-pass decoder; see docs/decoder.md."""

from escuta.decoding.decoder import Decoded, Decoder

__all__ = ["Decoded", "Decoder"]
