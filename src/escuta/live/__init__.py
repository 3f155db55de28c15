"""Recognition while the speaker speaks. See docs/live.md."""

from escuta.live.stream import PAUSE_SECONDS, Stream, Update

__all__ = ["PAUSE_SECONDS", "Stream", "Update"]
