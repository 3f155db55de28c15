"""The training recipe; see docs/training.md."""

from escuta.training.run import train

__all__ = ["train"]
