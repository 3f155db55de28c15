"""TIMIT's tree: PART/DIALECT/SPEAKER/SENTENCE.WAV with .TXT, .WRD and .PHN, in either case."""

from pathlib import Path

from escuta.corpus.folders import is_audio
from escuta.corpus.utterances import Corpus, Utterance
from escuta.errors import EscutaError
from escuta.files import read_lines
from escuta.text.timit import for_training


def read_timit(root: Path, files: list[Path], part: str, phones: bool, encoding: str) -> Corpus:
    """Leaves out the two SA sentences, as is the custom, since every speaker says them."""
    chosen = [path for path in files if path.relative_to(root).parts[0].lower() == part] or files
    layout = "TIMIT" if chosen is files else f"TIMIT, {part}"
    corpus = Corpus(layout=f"{layout}, without SA", speaker_rule="a folder is a speaker")
    found = {(path.parent, path.stem.lower(), path.suffix.lower()): path for path in chosen}
    for (folder, name, _), audio in found.items():
        if not is_audio(audio) or name in ("sa1", "sa2") or "." in name:  # SX1.WAV.wav is a copy
            continue
        kinds = (".phn",) if phones else (".wrd", ".txt")
        labels = next(
            (found[folder, name, kind] for kind in kinds if (folder, name, kind) in found), None
        )
        try:
            text = " ".join(_labels(labels, phones, encoding)) if labels else None
            place = audio.relative_to(root).with_suffix("").as_posix()
            corpus.utterances.append(
                Utterance(
                    f"{folder.name}_{audio.stem}", audio, text, folder.name, None, place, labels
                )
            )
        except EscutaError as error:
            corpus.fail(str(error))
    return corpus


def _labels(path: Path, phones: bool, encoding: str) -> list[str]:
    labels = []
    for number, line in read_lines(path, encoding):
        fields = line.split(maxsplit=2)
        if len(fields) < 3 or not (fields[0] + fields[1]).isdigit():
            raise EscutaError(f"{path}:{number}: expected a start, an end and a label")
        labels.append(fields[2])
    return for_training(labels) if phones else labels
