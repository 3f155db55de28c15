"""Files of transcripts by id: "id word word ...", NIST trn, and HTK's master label files."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from escuta.errors import EscutaError
from escuta.files import PathLike, read_text

_TRN_ID = re.compile(r"\(([^()\s]+)(?: -?\d+)?\)$")  # Sphinx adds a score
_HTK_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|.)")
_HTK_PAUSES = frozenset({"sil", "sp", "!ENTER", "!EXIT", "SENT-START", "SENT-END", "!NULL"})

Entry = tuple[int, str, str]  # line, id, text


def read_transcripts(path: PathLike, encoding: str = "utf-8") -> dict[str, str]:
    numbered = enumerate(read_text(path, encoding).split("\n"), 1)
    lines = [(number, line) for number, line in numbered if line.strip()]
    in_brackets = [_TRN_ID.search(line.strip()) for _, line in lines]
    if lines and lines[0][1].strip() == "#!MLF!#":
        entries: Iterable[Entry] = _master_labels(path, lines[1:])
    elif Path(path).suffix == ".trn" or all(in_brackets):
        entries = _trn(path, lines)
    else:
        entries = map(_id_first, lines)
    texts: dict[str, str] = {}
    for number, name, text in entries:
        if (name := unicodedata.normalize("NFC", name)) in texts:
            raise EscutaError(f"{path}:{number}: the id {name} is used twice")
        texts[name] = text
    return texts


def _id_first(numbered: tuple[int, str]) -> Entry:
    number, line = numbered
    # An id may hold spaces if a lone tab ends it, as in what `escuta transcribe` prints.
    name, tab, text = line.lstrip().partition("\t")
    if not tab or "\t" in text.rstrip():
        name, *rest = line.split(maxsplit=1)
        text = "".join(rest)
    return number, name.strip(), text


def _trn(path: PathLike, lines: list[tuple[int, str]]) -> Iterator[Entry]:
    for number, line in lines:
        if not (found := _TRN_ID.search(line := line.strip())):
            raise EscutaError(f"{path}:{number}: the line must end in its (utterance id)")
        yield number, found[1], line[: found.start()]


def _master_labels(path: PathLike, lines: list[tuple[int, str]]) -> Iterator[Entry]:
    name, first, labels, alternative = None, 0, list[str](), False
    for number, line in lines:
        line = line.strip()
        if name is None:
            if not (line.startswith('"') and line.endswith('"')):
                raise EscutaError(f'{path}:{number}: expected a file name such as "*/id.lab"')
            name, first, labels = PurePosixPath(line[1:-1].replace("\\", "/")).stem, number, []
        elif line == ".":
            yield first, name, " ".join(label for label in labels if label not in _HTK_PAUSES)
            name, alternative = None, False
        elif not (alternative := alternative or line == "///"):
            fields = line.split()
            times = sum(1 for field in fields[:-1][:2] if field.isdigit() and fields[0].isdigit())
            labels.append(_unescaped(fields[times]))
    if name is not None:
        raise EscutaError(f'{path}:{first}: the labels of {name} do not end with a "." line')


def _unescaped(label: str) -> str:
    """HTK writes bytes past ASCII as octal escapes."""
    raw = _HTK_ESCAPE.sub(
        lambda m: bytes([int(m[1], 8)]) if len(m[1]) == 3 else m[1], label.encode()
    )
    return raw.decode(errors="surrogateescape").strip('"')
