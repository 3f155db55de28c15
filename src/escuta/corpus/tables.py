"""Corpora that a table describes: CSV or TSV metadata, Common Voice, and JSON Lines manifests."""

import csv
import io
import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from escuta.corpus.folders import is_audio, list_files
from escuta.corpus.utterances import Corpus, Utterance, distinct_names
from escuta.errors import EscutaError
from escuta.files import read_lines, read_text
from escuta.text import fold

TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".json")

# Column names, the likeliest first, in lower case with no spaces or punctuation.
_COLUMNS = {
    "audio": "audiofilepath audiopath filename filepath wavfilename path audio file wav arquivo id",
    "text": "normalizedtext sentence text transcript transcription texto frase transcrição",
    "speaker": "speaker speakerid clientid spk spkid locutor falante",
    "start": "offset start starttime",
    "end": "end endtime",
    "duration": "duration",
}
_PARTS = {"train": ("train", "validated"), "test": ("test", "dev", "validated")}
_LEADING_LINES = 10  # in which a header is sought, below any title

Row = tuple[int, dict[str, Any]]


def table_for(root: Path, part: str, needed: bool) -> Path | None:
    """The table that describes a folder: one named for it or, if one is `needed`, the only one."""
    tables = [path for path in sorted(root.iterdir()) if path.suffix.lower() in TABLE_SUFFIXES]
    # A .json file is seldom a manifest unless it says so.
    tables = [p for p in tables if p.suffix.lower() != ".json" or "manifest" in p.stem.lower()]
    for name in (*_PARTS[part], "metadata", "manifest"):
        for path in tables:
            if name in re.split(r"[\W_]", path.stem.lower()) and "sentences" not in path.stem:
                return path
    return tables[0] if needed and len(tables) == 1 else None


def read_table(path: Path, encoding: str) -> Corpus:
    files = _Files(path.parent)
    rows = (
        _json_rows(path, encoding)
        if path.suffix.lower().startswith(".json")
        else _rows(path, encoding, files)
    )
    corpus, found = Corpus(layout=path.name, listings=[path]), []
    for number, row in rows:
        try:
            found.append(_utterance(row, files))
        except ValueError as error:
            corpus.fail(f"{path}:{number}: {error}")
    names = distinct_names(
        [[u.audio.stem, u.place, f"{u.place}-{k + 1}"] for k, u in enumerate(found)]
    )
    corpus.utterances = [u._replace(id=name) for u, name in zip(found, names, strict=True)]
    named = any(utterance.speaker for utterance in found)
    corpus.speaker_rule = "speakers from the table" if named else "each file is its own speaker"
    return corpus


class _Files:
    """Finds audio by path, by name, or by name without suffix, below the table's folder."""

    def __init__(self, root: Path) -> None:
        self.root, self._index = root, dict[str, list[Path]]()

    def find(self, name: str) -> Path | None:
        name = name.strip().replace("\\", "/")
        if len(name) > 1000 or "\0" in name:
            return None
        for path in (self.root / name, self.root / "clips" / name):
            if is_audio(path) and len(path.name.encode(errors="replace")) < 256 and path.is_file():
                return path
        if not self._index:
            self._index[""] = []
            for path in filter(is_audio, list_files(self.root)):
                for key in {
                    path.name,
                    path.stem,
                    path.relative_to(self.root).with_suffix("").as_posix(),
                }:
                    self._index.setdefault(fold(key), []).append(path)
        # A path from another machine is matched by its name; one below the table must be right.
        foreign = name.startswith("/") or name[1:2] == ":"
        matches = self._index.get(fold(name.rpartition("/")[2] if foreign else name), [])
        if len(matches) > 1:
            raise ValueError(f"{name} could be {matches[0]} or {matches[1]}; give its path")
        return matches[0] if matches else None


def _utterance(row: dict[str, Any], files: _Files) -> Utterance:
    if "problem" in row:
        raise ValueError(row["problem"])
    if not (audio := files.find(str(row.get("audio", "")))):
        raise ValueError(f"no audio file {str(row.get('audio', ''))[:200]!r}")
    span = None
    if row.get("start") not in (None, ""):
        start, end, length = (
            float(str(row.get(k) or 0).replace(",", ".")) for k in ("start", "end", "duration")
        )
        span = start, end or start + (length or math.inf)
        if not 0 <= span[0] < span[1]:
            raise ValueError(f"the start, {start:g}, must come before the end")
    inside = audio.is_relative_to(files.root) and ".." not in audio.relative_to(files.root).parts
    place = audio.relative_to(files.root).with_suffix("").as_posix() if inside else audio.stem
    text, speaker = row.get("text"), row.get("speaker")
    speaker = None if speaker is None else str(speaker).strip() or None
    return Utterance("", audio, None if text is None else str(text), speaker, span, place)


def _roles(names: list[str]) -> dict[str, int]:
    plain = [re.sub(r"[\W_]", "", fold(name)) for name in names]
    found = (
        (role, [plain.index(n) for n in known.split() if n in plain])
        for role, known in _COLUMNS.items()
    )
    return {role: columns[0] for role, columns in found if columns}


def _json_rows(path: Path, encoding: str) -> Iterator[Row]:
    for number, line in read_lines(path, encoding):
        if number == 1 and line.startswith("["):
            raise EscutaError(f"{path}: a JSON array; write one object on each line instead")
        try:
            names, values = zip(*json.loads(line).items(), strict=True)
            yield number, {role: values[column] for role, column in _roles(list(names)).items()}
        except ValueError, AttributeError, RecursionError:
            yield number, {"problem": "each line must be one JSON object"}


def _rows(path: Path, encoding: str, files: _Files) -> Iterator[Row]:
    lines = io.StringIO(read_text(path, encoding)).readlines()
    try:
        first, delimiter, roles, width, header = _shape(path, lines, files)
        if delimiter in "|\t":  # quotes are mostly part of the text here, and may not pair up
            table = (
                (k, [_unquoted(cell) for cell in line.rstrip("\n").split(delimiter)])
                for k, line in enumerate(lines[first:], 1)
            )
        else:
            reader = csv.reader(
                lines[first:], delimiter=delimiter, skipinitialspace=True, strict=True
            )
            table = ((reader.line_num, cells) for cells in reader)
        for number, cells in table:
            if (
                not any(cell.strip() for cell in cells)
                or (header and number == 1)
                or cells[0].startswith("#")
            ):
                continue
            if any(cell.strip() for cell in cells[width:]) and roles["text"] == width - 1:
                cells[width - 1] = delimiter.join(cells[width - 1 :])  # a sentence with bare commas
            elif any(cell.strip() for cell in cells[width:]):
                yield first + number, {"problem": f"more than {width} fields; put text in quotes"}
                continue
            yield first + number, {role: cells[k] for role, k in roles.items() if k < len(cells)}
    except (csv.Error, ValueError) as error:
        raise EscutaError(f"{path}: not readable as a table: {error}") from None


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if re.fullmatch(r'"(?:[^"]|"")*"', cell) else cell


def _shape(
    path: Path, lines: list[str], files: _Files
) -> tuple[int, str, dict[str, int], int, bool]:
    """The table's first line, delimiter, columns and width, and whether it has a header."""
    splits = [
        (k, delimiter, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []))
        for k, line in enumerate(lines[:_LEADING_LINES])
        for delimiter in "\t|;,"
    ]
    for k, delimiter, cells in splits:
        if {"audio", "text"} <= (roles := _roles(cells)).keys():
            return k, delimiter, roles, max(n for n, cell in enumerate(cells) if cell) + 1, True
    for k, delimiter, cells in splits:
        if len(cells) > 1 and files.find(cells[0]):
            # LJSpeech has the text twice, the second time spelt out.
            twice = delimiter == "|" and len(cells) == 3
            if len(cells) > 2 and not twice and delimiter != ",":
                break
            body = next(
                (
                    j
                    for j in range(k)
                    if delimiter in lines[j] and is_audio(Path(lines[j].split(delimiter)[0]))
                ),
                k,
            )
            return body, delimiter, {"audio": 0, "text": 1 + twice}, 2 + twice, False
    raise EscutaError(f"{path}: cannot tell its columns; add a header such as `path,text,speaker`")
