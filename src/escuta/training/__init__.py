"""The training recipe; see docs/training.md."""

from escuta.training.adapting import adapt
from escuta.training.run import train

__all__ = ["adapt", "train"]
