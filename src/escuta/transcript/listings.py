"""Files of transcripts by id: "id word word ...", NIST trn, and HTK's master label files."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from escuta.errors import EscutaError
from escuta.files import PathLike, read_text
from escuta.transcript.htk_names import NAME, unquoted

_TRN_ID = re.compile(r"\(([^()\s]+)(?: -?\d+)?\)$")  # Sphinx adds a score
_MLF_HEADER = "#!MLF!#"
_LABEL_FILE = re.compile(r'"[^"]*\.(lab|rec)"')
_SCORE = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_HTK_PAUSES = frozenset({"sil", "sp", "!ENTER", "!EXIT", "SENT-START", "SENT-END", "!NULL"})

Entry = tuple[int, str, str]  # line, id, text


def read_transcripts(path: PathLike, encoding: str = "utf-8") -> dict[str, str]:
    numbered = enumerate(read_text(path, encoding).split("\n"), 1)
    lines = [(number, line) for number, line in numbered if line.strip()]
    in_brackets = [_TRN_ID.search(line.strip()) for _, line in lines]
    if lines and lines[0][1].strip() == _MLF_HEADER:
        entries: Iterable[Entry] = _master_labels(path, lines[1:], encoding)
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


def _master_labels(path: PathLike, lines: list[tuple[int, str]], encoding: str) -> Iterator[Entry]:
    name, first, levels, alternative = None, 0, list[list[str]](), False
    for number, line in lines:
        line = line.strip()
        if line == _MLF_HEADER and name is None:  # files joined end to end
            continue
        if name is None:
            name, first, levels = _pattern(line, f"{path}:{number}"), number, []
        elif line == ".":
            # Beside phones, HVite -m puts each word on the line of its first phone.
            top = max(map(len, levels), default=0)
            labels = (own[-1] for own in levels if len(own) == top)
            yield first, name, " ".join(label for label in labels if label not in _HTK_PAUSES)
            name, alternative = None, False
        elif _LABEL_FILE.fullmatch(line):
            raise EscutaError(f'{path}:{number}: the labels of {name} do not end with a "." line')
        elif not (alternative := alternative or line == "///"):
            levels.append([unquoted(label, encoding) for label in _labels(line)])
    if name is not None:
        raise EscutaError(f'{path}:{first}: the labels of {name} do not end with a "." line')


def _pattern(line: str, place: str) -> str:
    if re.fullmatch(r'"[^"]*"\s*[-=]>.*', line):
        raise EscutaError(f"{place}: search paths (-> and =>) are not followed; list the labels")
    if len(line) < 3 or not (line.startswith('"') and line.endswith('"')):
        raise EscutaError(f'{place}: expected a file name such as "*/id.lab"')
    return PurePosixPath(line[1:-1].replace("\\", "/")).stem


def _labels(line: str) -> list[str]:
    """Of `[start [end]] name [score] {name [score]}`, the names."""
    fields = NAME.findall(line)
    times = sum(1 for field in fields[:-1][:2] if field.isdigit() and fields[0].isdigit())
    name, *rest = fields[times:]
    return [name, *(field for field in rest if not _SCORE.fullmatch(field))]
