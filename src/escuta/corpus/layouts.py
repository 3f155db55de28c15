"""Telling the layouts apart, and the rules that hold for all of them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from escuta.corpus.folders import (
    TRANSCRIPT_SUFFIXES,
    file_ids,
    is_audio,
    list_files,
    read_librispeech,
    read_plain,
)
from escuta.corpus.htk import read_htk, script_for
from escuta.corpus.kaldi import read_kaldi
from escuta.corpus.sphinx import listing_for, read_sphinx
from escuta.corpus.tables import TABLE_SUFFIXES, read_table, table_for
from escuta.corpus.timit import read_timit
from escuta.corpus.utterances import Corpus, Utterance, distinct_names
from escuta.errors import EscutaError
from escuta.files import PathLike

Purpose = Literal["train", "evaluate", "transcribe"]
SpeakerFrom = Literal["folder", "prefix", "file"]
Source = Corpus | PathLike | Sequence[PathLike]

_SPEAKER_RULES = {
    "folder": ("a folder is a speaker", lambda u: str(u.audio.parent)),
    "prefix": (
        "a file's name up to the first - or _ is its speaker",
        lambda u: re.split("[-_]", u.audio.stem)[0],
    ),
    "file": ("each file is its own speaker", lambda u: None),
}
_SPHINX_LISTS = (".fileids", ".transcription")
_LISTS = (*_SPHINX_LISTS, *TABLE_SUFFIXES, ".scp")


@dataclass(frozen=True)
class _Request:
    part: str  # of a corpus that comes divided
    transcribed: bool
    phones: bool
    encoding: str


def read_corpus(
    sources: Source,
    purpose: Purpose = "evaluate",
    *,
    speaker_from: SpeakerFrom | None = None,
    encoding: str = "utf-8",
    phones: bool = False,
) -> Corpus:
    """Read corpora and single audio files as one corpus; a `Corpus` is returned as it is.

    Unless the purpose is to transcribe, audio with no transcript is named and left out.
    With `phones`, TIMIT's phone labels are the transcripts.
    """
    if isinstance(sources, Corpus):
        return sources
    request = _Request(
        "train" if purpose == "train" else "test", purpose != "transcribe", phones, encoding
    )
    named = sources if isinstance(sources, list | tuple) else [sources]
    paths = list(dict.fromkeys(Path(source) for source in named))  # type: ignore[arg-type]
    whole = [path for path in paths if path.is_dir() or path.suffix.lower() in _LISTS]
    parts = {str(path): _read_layout(path, request) for path in whole}
    if loose := [path for path in paths if str(path) not in parts]:
        parts[""] = _read_files(loose, request)
    corpus = _merged(parts)
    if phones and not corpus.layout.startswith("TIMIT"):
        raise EscutaError(f"{paths[0]}: phone recognition needs TIMIT's layout, with .PHN files")
    if request.transcribed:
        for utterance in corpus.utterances:
            if utterance.text is None:
                corpus.fail(f"{utterance.name}: no transcript")
        corpus.utterances = [u for u in corpus.utterances if u.text is not None]
    if not corpus.utterances:
        wanted = "audio with transcripts" if request.transcribed else "audio files"
        raise EscutaError(f"{', '.join(map(str, paths[:3]))}: found no {wanted}")
    if speaker_from is not None:
        if speaker_from not in _SPEAKER_RULES:
            raise EscutaError(f"speaker_from must be one of {', '.join(_SPEAKER_RULES)}")
        corpus.speaker_rule, rule = _SPEAKER_RULES[speaker_from]
        corpus.utterances = [u._replace(speaker=rule(u)) for u in corpus.utterances]
    return corpus


def _read_layout(path: Path, request: _Request) -> Corpus:
    if not path.is_dir():
        return _read_listing(path, request)
    part, encoding = request.part, request.encoding
    if (path / "wav.scp").is_file():
        return read_kaldi(path, encoding)
    if listing := listing_for(path, part) or script_for(path, part):
        return _read_listing(listing, request)
    files = list_files(path)
    if any(file.name.endswith(".trans.txt") for file in files):
        return read_librispeech(path, files, encoding)
    if any(file.suffix.lower() == ".phn" for file in files):
        return read_timit(path, files, part, request.phones, encoding)
    # Beside files that have their own transcripts, a table is about something else.
    stems = {file.with_suffix("") for file in files if file.suffix.lower() in TRANSCRIPT_SUFFIXES}
    beside = any(file.with_suffix("") in stems for file in files if is_audio(file))
    if not beside and (table := table_for(path, part, request.transcribed)):
        return read_table(table, encoding)
    return read_plain(path, files, encoding, request.transcribed)


def _read_listing(path: Path, request: _Request) -> Corpus:
    encoding = request.encoding
    if path.name == "wav.scp":
        return read_kaldi(path.parent, encoding)
    if path.suffix == ".scp":
        return read_htk(path, encoding, request.transcribed)
    if path.suffix in _SPHINX_LISTS:
        return read_sphinx(path.with_suffix(".fileids"), encoding)
    return read_table(path, encoding)


def _read_files(paths: list[Path], request: _Request) -> Corpus:
    corpus = Corpus(layout="audio files", speaker_rule="each file is its own speaker")
    for path, name in zip(paths, file_ids(paths, None), strict=True):
        if not path.exists():
            corpus.fail(f"{path}: no such file or folder")
        elif not request.transcribed:
            corpus.utterances.append(Utterance(name, path, place=path.stem))
        else:
            beside = [path.with_suffix(suffix) for suffix in (".txt", ".lab", ".TextGrid")]
            one = read_plain(
                path.parent, [path, *filter(Path.exists, beside)], request.encoding, True
            )
            corpus.utterances += [
                u._replace(id=name + u.id.removeprefix(path.stem)) for u in one.utterances
            ]
            corpus.failures += one.failures
    return corpus


def _merged(parts: dict[str, Corpus]) -> Corpus:
    """Ids, speakers and places of different sources stay apart."""
    pairs = [(source, u) for source, part in parts.items() for u in part.utterances]
    ids = distinct_names(
        [
            [u.id, Path(source, u.id).as_posix(), f"{u.id}-{k + 1}"]
            for k, (source, u) in enumerate(pairs)
        ]
    )
    owners = list(dict.fromkeys((source, u.speaker) for source, u in pairs if u.speaker))
    names = distinct_names([[speaker, f"{source}/{speaker}"] for source, speaker in owners])
    speakers: dict[tuple[str, str | None], str] = dict(zip(owners, names, strict=True))
    files = {u.audio: _safe(u.place or u.audio.stem) for _, u in pairs}
    choices = [
        [
            place,
            f"{_safe(audio.absolute().parent.name)}/{place}",
            place + audio.suffix,
            f"{place}-{k + 1}",
        ]
        for k, (audio, place) in enumerate(files.items())
    ]
    places = dict(zip(files, distinct_names(choices), strict=True))
    return Corpus(
        [
            u._replace(id=name, speaker=speakers.get((source, u.speaker)), place=places[u.audio])
            for (source, u), name in zip(pairs, ids, strict=True)
        ],
        layout=" and ".join(dict.fromkeys(part.layout for part in parts.values())),
        speaker_rule=" or ".join(dict.fromkeys(part.speaker_rule for part in parts.values())),
        lexicon=next((part.lexicon for part in parts.values() if part.lexicon), None),
        listings=[path for part in parts.values() for path in part.listings],
        failures=[failure for part in parts.values() for failure in part.failures],
    )


def _safe(place: str) -> str:
    """A relative path that cannot lead out of the folder that it is joined to."""
    return "/".join(part for part in re.split(r"[/\\:]", place) if part.strip(".")) or "_"
