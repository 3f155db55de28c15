"""Corpora that are folders of audio: with a transcript beside each file, or as in LibriSpeech."""

import os
import re
import unicodedata
from pathlib import Path

from escuta.audio import CONTAINERS
from escuta.corpus.utterances import Corpus, Utterance, distinct_names
from escuta.errors import EscutaError
from escuta.files import read_lines, read_text
from escuta.transcript.textgrid import read_tiers
from escuta.transcript.tiers import is_aligned_tier

AUDIO_SUFFIXES = frozenset(
    ".wav .wave .flac .ogg .oga .opus .mp3 .sph .nist .aif .aiff .au .caf .w64".split()  # noqa: SIM905
).union(CONTAINERS)
TRANSCRIPT_SUFFIXES = (".txt", ".lab", ".textgrid")
_TIMED_LABELS = re.compile(r"^\d+ +\d{5,} +(\S+)", re.M)  # HTK's, in units of 100 ns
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


def read_plain(root: Path, files: list[Path], encoding: str, with_text: bool) -> Corpus:
    corpus = Corpus(layout="audio files", speaker_rule="a subfolder is a speaker")
    audio = [path for path in files if is_audio(path)]
    if all(path.parent == root for path in audio):
        corpus.speaker_rule = "each file is its own speaker"
    elif any(path.parent == root for path in audio):
        corpus.speaker_rule += ", and so is each loose file"
    transcripts = {
        _stem(path): path
        for suffix in reversed(TRANSCRIPT_SUFFIXES)
        for path in files
        if with_text and path.suffix.lower() == suffix
    }
    for path, name in zip(audio, file_ids(audio, root), strict=True):
        speaker = None if path.parent == root else path.parent.relative_to(root).as_posix()
        whole = Utterance(name, path, None, speaker, None, _place(path, root))
        try:
            corpus.utterances += (
                transcribed(whole, transcripts[_stem(path)], encoding) if with_text else [whole]
            )
        except KeyError:
            corpus.fail(f"{path}: no transcript; put its words in {path.stem}.txt")
        except EscutaError as error:
            corpus.fail(str(error))
    if any(utterance.span for utterance in corpus.utterances):
        corpus.speaker_rule = "a TextGrid's tier is a speaker"
    for stem in sorted(transcripts.keys() - set(map(_stem, audio))) if audio else ():
        if not stem[1].lower().startswith(_NOT_TRANSCRIPTS):
            corpus.fail(f"{transcripts[stem]}: a transcript with no audio file")
    return corpus


def _place(path: Path, root: Path) -> str:
    return path.relative_to(root).with_suffix("").as_posix()


def transcribed(whole: Utterance, source: Path, encoding: str) -> list[Utterance]:
    """The whole file, or from a TextGrid each interval with text; a tier is a speaker."""
    if source.suffix.lower() != ".textgrid":
        text = read_text(source, encoding)
        if source.suffix.lower() == ".lab" and _TIMED_LABELS.match(text):
            text = " ".join(w for w in _TIMED_LABELS.findall(text) if w not in ("sil", "sp"))
        return [whole._replace(text=text, source=source)]
    tiers = [tier for tier in read_tiers(source) if not tier.points]
    if spoken := [tier for tier in tiers if not is_aligned_tier(tier.name)]:
        return [
            Utterance(
                f"{whole.id}-{tier.name}-{k}",
                whole.audio,
                text,
                tier.name,
                (max(start, 0), end),
                whole.place,
                source,
            )
            for tier in spoken
            for k, (text, start, end) in enumerate(tier.entries, 1)
        ]
    said = sorted(
        (e for t in tiers if t.name.endswith("words") for e in t.entries), key=lambda e: e[1]
    )
    return [whole._replace(text=" ".join(entry[0] for entry in said), source=source)]


def read_librispeech(root: Path, files: list[Path], encoding: str) -> Corpus:
    corpus = Corpus(layout="LibriSpeech", speaker_rule="speakers from the ids")
    audio = {(path.parent, path.stem): path for path in files if is_audio(path)}
    corpus.listings = [path for path in files if path.name.endswith(".trans.txt")]
    for listing in corpus.listings:
        try:
            for number, line in read_lines(listing, encoding):
                name, *text = line.split(maxsplit=1)
                if path := audio.pop((listing.parent, name), None):
                    speaker = name.partition("-")[0]
                    corpus.utterances.append(
                        Utterance(name, path, "".join(text), speaker, None, _place(path, root))
                    )
                else:
                    corpus.fail(f"{listing}:{number}: no audio file for {name}")
        except EscutaError as error:
            corpus.fail(str(error))
    corpus.utterances += [
        Utterance(name, path, None, name.partition("-")[0], None, _place(path, root))
        for (_, name), path in audio.items()
    ]
    return corpus
