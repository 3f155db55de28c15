"""Kaldi data directories."""

import shlex
from pathlib import Path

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


def read_table(path: Path, encoding: str) -> dict[str, tuple[int, str]]:
    """Each id's line number and value."""
    table: dict[str, tuple[int, str]] = {}
    for number, line in read_lines(path, encoding) if path.exists() else ():
        name, *value = line.split(maxsplit=1)
        if name in table:
            raise EscutaError(f"{path}:{number}: the id {name} is also on line {table[name][0]}")
        table[name] = number, "".join(value)
    return table


def read_kaldi(root: Path, encoding: str) -> Corpus:
    if (root / "segments").exists():
        raise EscutaError(f"{root / 'segments'}: segments are not supported; cut the recordings")
    recordings, texts, speakers = (
        read_table(root / name, encoding) for name in ("wav.scp", "text", "utt2spk")
    )
    rule = "speakers from utt2spk" if speakers else "each file is its own speaker"
    corpus = Corpus(layout="Kaldi data directory", speaker_rule=rule)
    for name, (number, entry) in recordings.items():
        try:
            audio = _locate(root, _decoded_file(entry) if entry.endswith("|") else entry)
        except ValueError as error:
            corpus.fail(f"{root / 'wav.scp'}:{number}: {error}")
            continue
        text, speaker = (table[name][1] if name in table else None for table in (texts, speakers))
        corpus.utterances.append(Utterance(name, audio, text, speaker))
    for name, (number, _) in texts.items():
        if name not in recordings:
            corpus.fail(f"{root / 'text'}:{number}: {name} is not in wav.scp")
    return corpus


def _decoded_file(command: str) -> str:
    program, *arguments = shlex.split(command[:-1]) or [""]
    plain = _PLAIN_DECODING.get(Path(program).name)
    rest = [argument for argument in arguments if argument not in (plain or ())]
    if plain is None or len(rest) != 1 or not is_audio(Path(rest[0].replace(".wv1", ".sph"))):
        raise ValueError("commands are never run; give the path of an audio file")
    return rest[0]


def _locate(root: Path, entry: str) -> Path:
    """A relative path starts at the recipe's folder, which is this one or lies above it."""
    if not entry:
        raise ValueError("the line has no path")
    places = (folder / entry for folder in (root, *root.resolve().parents[:2], Path()))
    return next((place for place in places if place.exists()), root / entry)
