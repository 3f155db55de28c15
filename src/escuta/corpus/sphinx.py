"""SphinxTrain databases: etc/NAME_train.fileids with its .transcription, and audio under wav/."""

import re
from pathlib import Path

from escuta.corpus.folders import is_audio, list_files
from escuta.corpus.utterances import Corpus, Utterance, distinct_names
from escuta.errors import EscutaError
from escuta.files import read_lines

_TRAILING_ID = re.compile(r"\(([^()]*)\)$")
_VARIANT = re.compile(r"(?<=\S)\(\d+\)")


def listing_for(root: Path, part: str) -> Path | None:
    """The list of the training or test part, or the only list there is."""
    listings = sorted(root.glob("etc/*.fileids"))
    fitting = [path for path in listings if path.stem.endswith(part)] or listings
    if len(fitting) > 1:
        raise EscutaError(f"{root}: name one of {', '.join(map(str, fitting))} as the corpus")
    return fitting[0] if fitting else None


def read_sphinx(listing: Path, encoding: str) -> Corpus:
    corpus = Corpus(layout=f"Sphinx, {listing.name}", speaker_rule="a folder is a speaker")
    corpus.lexicon = min(listing.parent.glob("*.dic"), default=None)
    corpus.listings = [listing, listing.with_suffix(".transcription")]
    folder = listing.absolute().parent.parent / "wav"
    audio = {path.with_suffix(""): path for path in list_files(folder) if is_audio(path)}
    entries = [(number, Path(line)) for number, line in read_lines(listing, encoding)]
    texts = _transcripts(listing.with_suffix(".transcription"), entries, encoding)
    names = distinct_names([[entry.name, entry.as_posix()] for _, entry in entries])
    for (number, entry), name, text in zip(entries, names, texts, strict=True):
        if path := audio.get(folder / entry):
            corpus.utterances.append(
                Utterance(name, path, text, entry.parent.name or None, None, entry.as_posix())
            )
        else:
            corpus.fail(f"{listing}:{number}: no audio file for {folder / entry}")
    return corpus


def _transcripts(path: Path, entries: list[tuple[int, Path]], encoding: str) -> list[str | None]:
    """Match lines to files by the id that ends them; lines with one id are taken in order."""
    by_id: dict[str, list[str]] = {}
    for number, line in read_lines(path, encoding) if path.exists() else ():
        if not (found := _TRAILING_ID.search(line)):
            raise EscutaError(f"{path}:{number}: the line must end in its (utterance id)")
        text = _VARIANT.sub("", line[: found.start()])
        by_id.setdefault(Path(found[1].strip()).name.lower(), []).append(text)
    waiting = {name: iter(texts) for name, texts in by_id.items()}
    return [next(waiting.get(entry.name.lower(), iter(())), None) for _, entry in entries]
