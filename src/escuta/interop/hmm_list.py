"""HTK's lists of logical models, and the names of phones in context."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from escuta.errors import EscutaError
from escuta.files import read_lines
from escuta.interop.hmm_definitions import Hmm
from escuta.transcript.htk_names import NAME, unquoted


class InContext(NamedTuple):
    """`left-phone+right`; a context that is absent is empty."""

    left: str
    phone: str
    right: str

    @classmethod
    def parse(cls, name: str) -> InContext:
        left, _, rest = name.partition("-") if "-" in name else ("", "", name)
        phone, _, right = rest.rpartition("+") if "+" in rest else (rest, "", "")
        # A filler such as +breath+ has no contexts.
        whole = phone and bool(left) == ("-" in name) and bool(right) == ("+" in rest)
        return cls(left, phone, right) if whole else cls("", name, "")

    def __str__(self) -> str:
        return f"{self.left}{'-' * bool(self.left)}{self.phone}{'+' * bool(self.right)}{self.right}"


def read_list(path: Path, hmms: Mapping[str, Hmm], encoding: str = "utf-8") -> dict[str, Hmm]:
    """Each line is a logical name, then its physical model unless that has the same name."""
    logical: dict[str, Hmm] = {}
    for number, line in read_lines(path, encoding):
        names = [unquoted(field, encoding) for field in NAME.findall(line)]
        if len(names) > 2 or names[0].split() != names[:1]:
            raise EscutaError(f"{path}:{number}: expected a name and perhaps that of its model")
        if names[-1] not in hmms:
            raise EscutaError(f"{path}:{number}: the model {names[-1][:80]!r} is not defined")
        if logical.setdefault(names[0], hmms[names[-1]]) is not hmms[names[-1]]:
            raise EscutaError(f"{path}:{number}: {names[0][:80]!r} is listed with two models")
    if not logical:
        raise EscutaError(f"{path}: the list is empty")
    return logical
