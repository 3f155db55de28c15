"""A corpus's features as HTK's files."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from escuta.corpus import Corpus, Utterance
from escuta.features import vectors
from escuta.features.htk_file import Kind, Parameters, frame_period, write_parameters
from escuta.interop.front_end import config_for, htk_settings, projection
from escuta.model import Model
from escuta.parallel import Threads
from escuta.speakers import Reader


def feature_paths(folder: Path, corpus: Corpus) -> dict[Utterance, Path]:
    return {
        u: folder / f"{u.place}{f'-{u.span[0]:.2f}-{k}' if u.span else ''}.mfc"
        for k, u in enumerate(corpus.utterances)
    }


def export_features(
    model: Model,
    corpus: Corpus,
    targets: dict[Utterance, Path],
    channel: int | None = None,
    jobs: int | None = None,
) -> Iterator[Path]:
    """Write each utterance, and yield its file. An `lda` or `sat` model's have no projection."""
    config = htk_settings(model) or config_for(model.features)
    kind = Kind.parse(config["TARGETKIND"])
    assert kind is not None
    kind = kind.without("N")  # as in HTK, a file keeps the energy
    matrix, period = projection(config, kind), frame_period(model.features)
    with Threads(jobs) as threads:
        speakers = Reader(model.features, cut=False).speakers(corpus, channel, threads)
        for recording in chain.from_iterable(speakers):
            if not len(recording.cepstra):
                corpus.fail(f"{recording.utterance.name}: shorter than one frame")
                continue
            path = targets[recording.utterance]
            write_parameters(path, Parameters(vectors(recording.cepstra, matrix), kind, period))
            yield path
