"""How Escuta reports what is wrong with its input."""

import logging
from collections.abc import Sequence

log = logging.getLogger("escuta")


class EscutaError(Exception):
    """A fault in the user's input. The message names the file, the cause and the cure."""


def some(names: Sequence[str], most: int = 8) -> str:
    """List the first few of many names in a message."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
