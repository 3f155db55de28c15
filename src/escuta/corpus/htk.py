"""An HTK script of audio files with the master label file beside it."""

from pathlib import Path

from escuta.corpus.folders import file_ids
from escuta.corpus.kaldi import locate
from escuta.corpus.utterances import Corpus, Utterance
from escuta.errors import EscutaError
from escuta.files import read_lines
from escuta.transcript.listings import read_transcripts


def script_for(root: Path, part: str) -> Path | None:
    if not any(root.glob("*.mlf")):
        return None
    return _the_one(root, ".scp", (part,)) if any(root.glob("*.scp")) else None


def _the_one(folder: Path, suffix: str, hints: tuple[str, ...]) -> Path:
    paths = sorted(folder.glob(f"*{suffix}"))
    for hint in hints:
        paths = [path for path in paths if hint in path.stem.lower()] or paths
    if len(paths) != 1:
        raise EscutaError(f"{folder}: expected one {suffix} file, or one named for {hints[0]}")
    return paths[0]


def read_htk(script: Path, encoding: str, transcribed: bool) -> Corpus:
    """Of a line with two paths, as HCopy takes, the first is the audio."""
    corpus = Corpus(layout=f"HTK, {script.name}", speaker_rule="each file is its own speaker")
    labels = _the_one(script.parent, ".mlf", (script.stem.lower(), "word")) if transcribed else None
    texts, paths = read_transcripts(labels, encoding) if labels else {}, []
    corpus.listings = [script, *filter(None, [labels])]
    for _, line in read_lines(script, encoding):
        whole = locate(script.parent, line.strip('"'))
        first = line.split('"')[1] if line[0] == '"' and line.count('"') > 1 else line.split()[0]
        paths.append(whole if whole.exists() else locate(script.parent, first or line))
    for path, name in zip(paths, file_ids(paths, None), strict=True):
        corpus.utterances.append(Utterance(name, path, texts.get(path.stem), place=path.stem))
    return corpus
