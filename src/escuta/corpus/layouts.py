"""Telling the layouts apart, and the rules that hold for all of them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from escuta.corpus.folders import file_ids, list_files, read_librispeech, read_plain
from escuta.corpus.kaldi import read_kaldi
from escuta.corpus.sphinx import listing_for, read_sphinx
from escuta.corpus.utterances import Corpus, Utterance, distinct_names
from escuta.errors import EscutaError
from escuta.files import PathLike

Purpose = Literal["train", "evaluate", "transcribe"]
SpeakerFrom = Literal["folder", "prefix", "file"]

_SPEAKER_RULES = {
    "folder": ("a folder is a speaker", lambda u: str(u.audio.parent)),
    "prefix": (
        "a file's name up to the first - or _ is its speaker",
        lambda u: re.split("[-_]", u.audio.stem)[0],
    ),
    "file": ("each file is its own speaker", lambda u: None),
}
_SPHINX_LISTS = (".fileids", ".transcription")


def read_corpus(
    sources: PathLike | Sequence[PathLike],
    purpose: Purpose = "evaluate",
    *,
    speaker_from: SpeakerFrom | None = None,
    encoding: str = "utf-8",
) -> Corpus:
    """Read corpora and single audio files as one corpus.

    Unless the purpose is to transcribe, audio with no transcript is named and left out.
    """
    named = sources if isinstance(sources, list | tuple) else [sources]
    paths = list(dict.fromkeys(Path(source) for source in named))  # type: ignore[arg-type]
    whole = [path for path in paths if path.is_dir() or path.suffix in _SPHINX_LISTS]
    parts = {str(path): _read_layout(path, purpose, encoding) for path in whole}
    if loose := [path for path in paths if str(path) not in parts]:
        parts[""] = _read_files(loose, purpose, encoding)
    corpus = _merged(parts)
    if purpose != "transcribe":
        for utterance in corpus.utterances:
            if utterance.text is None:
                corpus.fail(f"{utterance.audio}: no transcript")
        corpus.utterances = [u for u in corpus.utterances if u.text is not None]
    if not corpus.utterances:
        wanted = "audio files" if purpose == "transcribe" else "audio with transcripts"
        raise EscutaError(f"{', '.join(map(str, paths[:3]))}: found no {wanted}")
    if speaker_from is not None:
        if speaker_from not in _SPEAKER_RULES:
            raise EscutaError(f"speaker_from must be one of {', '.join(_SPEAKER_RULES)}")
        corpus.speaker_rule, rule = _SPEAKER_RULES[speaker_from]
        corpus.utterances = [replace(u, speaker=rule(u)) for u in corpus.utterances]
    return corpus


def _read_layout(path: Path, purpose: Purpose, encoding: str) -> Corpus:
    if not path.is_dir():
        return read_sphinx(path.with_suffix(".fileids"), encoding)
    if (path / "wav.scp").is_file():
        return read_kaldi(path, encoding)
    if listing := listing_for(path, "train" if purpose == "train" else "test"):
        return read_sphinx(listing, encoding)
    files = list_files(path)
    if any(file.name.endswith(".trans.txt") for file in files):
        return read_librispeech(files, encoding)
    return read_plain(path, files, encoding, purpose != "transcribe")


def _read_files(paths: list[Path], purpose: Purpose, encoding: str) -> Corpus:
    corpus = Corpus(layout="audio files", speaker_rule="each file is its own speaker")
    for path, name in zip(paths, file_ids(paths, None), strict=True):
        if not path.exists():
            corpus.fail(f"{path}: no such file or folder")
        elif purpose == "transcribe":
            corpus.utterances.append(Utterance(name, path))
        else:
            beside = [path.with_suffix(suffix) for suffix in (".txt", ".lab")]
            one = read_plain(path.parent, [path, *filter(Path.exists, beside)], encoding, True)
            corpus.utterances += [replace(utterance, id=name) for utterance in one.utterances]
            corpus.failures += one.failures
    return corpus


def _merged(parts: dict[str, Corpus]) -> Corpus:
    """Ids and speakers of different sources stay apart."""
    pairs = [(source, u) for source, part in parts.items() for u in part.utterances]
    ids = distinct_names(
        [[u.id, Path(source, u.id).as_posix(), str(u.audio)] for source, u in pairs]
    )
    owners = list(dict.fromkeys((source, u.speaker) for source, u in pairs if u.speaker))
    names = distinct_names([[speaker, f"{source}/{speaker}"] for source, speaker in owners])
    speakers: dict[tuple[str, str | None], str] = dict(zip(owners, names, strict=True))
    return Corpus(
        [
            replace(u, id=name, speaker=speakers.get((source, u.speaker)))
            for (source, u), name in zip(pairs, ids, strict=True)
        ],
        layout=" and ".join(dict.fromkeys(part.layout for part in parts.values())),
        speaker_rule=" or ".join(dict.fromkeys(part.speaker_rule for part in parts.values())),
        lexicon=next((part.lexicon for part in parts.values() if part.lexicon), None),
        failures=[failure for part in parts.values() for failure in part.failures],
    )
