"""Finding the decoder's settings automatically; see docs/tuning.md."""

from escuta.tuning.run import Tuning, tune

__all__ = ["Tuning", "tune"]
