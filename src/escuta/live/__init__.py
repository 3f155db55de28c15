"""Recognition while the speaker speaks. See docs/live.md."""

from escuta.live.stream import Stream, Update

__all__ = ["Stream", "Update"]
