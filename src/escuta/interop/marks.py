"""The words of a dictionary that begin and end every sentence."""

import re
from pathlib import Path
from typing import NamedTuple

from escuta.files import read_text
from escuta.interop.phone_models import SILENCES

_HEADS, _TAILS = ("<s>", "SENT-START", "!ENTER"), ("</s>", "SENT-END", "!EXIT")
_ONE_PHONE = re.compile(r"^[ \t]*(\S+)[ \t]+(?:\[([^\]\s]*)\][ \t]+)?(\S+)[ \t]*$", re.M)


class Mark(NamedTuple):
    name: str
    output: str
    phone: str


def read_marks(path: Path | None, encoding: str) -> tuple[Mark, Mark] | None:
    """In a grammar's dictionary, whose names are numbers, they are its first two pauses."""
    found = _ONE_PHONE.finditer(read_text(path, encoding)) if path else ()
    words = [Mark(m[1], m[1] if m[2] is None else m[2], m[3]) for m in found]
    heads, tails = ([w for w in words if {w.name, w.output} & set(own)] for own in (_HEADS, _TAILS))
    pauses = [w for w in words if w.name.isdecimal() and w.phone in (*SILENCES, "silE")]
    if heads and tails:
        return heads[0], tails[0]
    return (pauses[0], pauses[:2][-1]) if pauses else None
