"""Corpora that are folders of audio: with a transcript beside each file, or as in LibriSpeech."""

import os
import unicodedata
from pathlib import Path

from escuta.corpus.utterances import Corpus, Utterance, distinct_names
from escuta.errors import EscutaError
from escuta.files import read_lines, read_text

AUDIO_SUFFIXES = frozenset(
    ".wav .wave .flac .ogg .oga .opus .mp3 .sph .nist .aif .aiff .au .caf .w64 .m4a".split()  # noqa: SIM905
)
_TRANSCRIPT_SUFFIXES = (".txt", ".lab")
_NOT_TRANSCRIPTS = ("readme", "license", "licence")


def list_files(root: Path) -> list[Path]:
    """The files below `root` that are not hidden. A linked folder is followed once."""
    files, seen = [], set()
    for folder, subfolders, names in os.walk(root, followlinks=True):
        real = os.path.realpath(folder)
        subfolders[:] = [] if real in seen else sorted(s for s in subfolders if s[0] != ".")
        files += [] if real in seen else [Path(folder, n) for n in sorted(names) if n[0] != "."]
        seen.add(real)
    return files


def is_audio(path: Path) -> bool:
    return path.suffix.lower() in AUDIO_SUFFIXES


def file_ids(paths: list[Path], root: Path | None) -> list[str]:
    """File names without suffix, with as much of the path as it takes to tell them apart."""
    shown = [path.relative_to(root) if root else path for path in paths]
    return distinct_names([[p.stem, p.with_suffix("").as_posix(), p.as_posix()] for p in shown])


def _stem(path: Path) -> tuple[Path, str]:
    # File systems and archivers differ in how they compose accents.
    return path.parent, unicodedata.normalize("NFC", path.stem)


def read_plain(root: Path, files: list[Path], encoding: str, transcribed: bool) -> Corpus:
    corpus = Corpus(layout="audio files", speaker_rule="a subfolder is a speaker")
    audio = [path for path in files if is_audio(path)]
    if all(path.parent == root for path in audio):
        corpus.speaker_rule = "each file is its own speaker"
    elif any(path.parent == root for path in audio):
        corpus.speaker_rule += ", and so is each loose file"
    transcripts = {
        _stem(path): path
        for suffix in reversed(_TRANSCRIPT_SUFFIXES)
        for path in files
        if transcribed and path.suffix.lower() == suffix
    }
    for path, name in zip(audio, file_ids(audio, root), strict=True):
        speaker = None if path.parent == root else path.parent.relative_to(root).as_posix()
        try:
            text = read_text(transcripts[_stem(path)], encoding) if transcribed else None
            corpus.utterances.append(Utterance(name, path, text, speaker))
        except KeyError:
            corpus.fail(f"{path}: no transcript; put its words in {path.stem}.txt")
        except EscutaError as error:
            corpus.fail(str(error))
    for stem in sorted(transcripts.keys() - set(map(_stem, audio))) if audio else ():
        if not stem[1].lower().startswith(_NOT_TRANSCRIPTS):
            corpus.fail(f"{transcripts[stem]}: a transcript with no audio file")
    return corpus


def read_librispeech(files: list[Path], encoding: str) -> Corpus:
    corpus = Corpus(layout="LibriSpeech", speaker_rule="speakers from the ids")
    audio = {(path.parent, path.stem): path for path in files if is_audio(path)}
    for listing in (path for path in files if path.name.endswith(".trans.txt")):
        try:
            for number, line in read_lines(listing, encoding):
                name, *text = line.split(maxsplit=1)
                if path := audio.pop((listing.parent, name), None):
                    speaker = name.partition("-")[0]
                    corpus.utterances.append(Utterance(name, path, "".join(text), speaker))
                else:
                    corpus.fail(f"{listing}:{number}: no audio file for {name}")
        except EscutaError as error:
            corpus.fail(str(error))
    corpus.utterances += [
        Utterance(name, path, None, name.partition("-")[0]) for (_, name), path in audio.items()
    ]
    return corpus
