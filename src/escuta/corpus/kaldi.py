"""Kaldi data directories."""

import math
import os
import shlex
from collections.abc import Container
from pathlib import Path

from escuta.audio import Span
from escuta.corpus.folders import is_audio
from escuta.corpus.utterances import Corpus, Utterance
from escuta.errors import EscutaError
from escuta.files import read_lines

# For each program, the arguments that leave the sound as it is.
_PLAIN_DECODING = {
    "flac": {"-c", "-d", "-s", "-cd", "-dc", "-cds", "-dcs", "--decode", "--stdout", "--silent"},
    "sox": {"-t", "wav", "-", "-r", "16000", "16k", "-b", "16", "-c", "1", "-e", "signed-integer"},
    "sph2pipe": {"-f", "wav", "rif", "-p"},
}


def _read_table(path: Path, encoding: str) -> dict[str, tuple[int, str]]:
    """Each id's line number and value."""
    table: dict[str, tuple[int, str]] = {}
    for number, line in read_lines(path, encoding) if path.exists() else ():
        name, *value = line.split(maxsplit=1)
        if name in table:
            raise EscutaError(f"{path}:{number}: the id {name} is also on line {table[name][0]}")
        table[name] = number, "".join(value)
    return table


def read_kaldi(root: Path, encoding: str) -> Corpus:
    recordings, texts, speakers = (
        _read_table(root / name, encoding) for name in ("wav.scp", "text", "utt2spk")
    )
    rule = "speakers from utt2spk" if speakers else "each file is its own speaker"
    corpus = Corpus(layout="Kaldi data directory", speaker_rule=rule)
    corpus.listings = [root / name for name in ("wav.scp", "text", "utt2spk", "segments")]
    files = {}
    for name, (number, entry) in recordings.items():
        try:
            files[name] = locate(root, _decoded_file(entry) if entry.endswith("|") else entry)
        except ValueError as error:
            corpus.fail(f"{root / 'wav.scp'}:{number}: {error}")
    segments = _read_table(root / "segments", encoding)
    for name, (number, entry) in (segments or recordings).items():
        try:
            recording, span = _segment(entry, recordings) if segments else (name, None)
        except ValueError:
            corpus.fail(
                f"{root / 'segments'}:{number}: expected a recording, a start and a later end"
            )
            continue
        if recording in files:
            text, speaker = (
                table[name][1] if name in table else None for table in (texts, speakers)
            )
            corpus.utterances.append(
                Utterance(name, files[recording], text, speaker, span, recording)
            )
    for name, (number, _) in texts.items():
        if name not in (segments or recordings):
            corpus.fail(f"{root / 'text'}:{number}: {name} has no audio")
    return corpus


def _segment(entry: str, recordings: Container[str]) -> tuple[str, Span]:
    recording, start, end = entry.split()
    span = float(start), math.inf if float(end) == -1 else float(end)
    if recording not in recordings or not 0 <= span[0] < span[1]:
        raise ValueError
    return recording, span


def _decoded_file(command: str) -> str:
    program, *arguments = shlex.split(command[:-1]) or [""]
    plain = _PLAIN_DECODING.get(Path(program).name)
    rest = [argument for argument in arguments if argument not in (plain or ())]
    if plain is None or len(rest) != 1 or not is_audio(Path(rest[0].replace(".wv1", ".sph"))):
        raise ValueError("commands are never run; give the path of an audio file")
    return rest[0]


def locate(root: Path, entry: str) -> Path:
    """A relative path starts at the recipe's folder, which is this one or lies above it."""
    if not entry:
        raise ValueError("the line has no path")
    places = (folder / entry for folder in (root, *root.resolve().parents[:2], Path()))
    # Unlike Path.exists, this takes a name that is too long.
    return next(filter(os.path.exists, places), root / entry)
