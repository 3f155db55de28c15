import itertools

import numpy as np
import pytest
from reference_decoder import Task

from escuta.acoustic.model import SIL
from escuta.acoustic.scorer import score_states
from escuta.alignment.aligner import Aligner
from escuta.alignment.transcript_graph import PAUSE_PROBABILITY, transcript_graph


@pytest.mark.parametrize("seed", range(10))
def test_equals_trying_every_pronunciation_and_pause(seed):
    task = Task.random(seed)
    features = np.random.default_rng(seed).normal(size=(40, 2)).astype(np.float32)
    task.table = score_states(task.acoustic.mixtures, features)
    words = [[(3, 4), (3,)], [(5,), (4, 3, 5)], [(4, 4)]]
    best, total = [], []
    chances = np.array([0.5, PAUSE_PROBABILITY, PAUSE_PROBABILITY, 0.5])
    for *spoken, pauses in itertools.product(*words, itertools.product([0, 1], repeat=4)):
        items = [
            [(SIL,)] * pause + [word] for pause, word in zip(pauses, [*spoken, ()], strict=True)
        ]
        contexts = task.contexts([word for item in items for word in item])
        prior = np.log(np.where(pauses, chances, 1 - chances)).sum()
        best.append(prior + task.after(contexts)[-1])
        total.append(prior + task.after(contexts, np.logaddexp.reduce)[-1])

    aligner = Aligner.build(transcript_graph(words), task.acoustic)
    path = aligner.best_path(features, np.inf)
    assert path.log_probability == pytest.approx(max(best))
    posteriors = aligner.posteriors(features, np.inf)
    assert posteriors.log_likelihood == pytest.approx(np.logaddexp.reduce(total))
    np.testing.assert_allclose(np.bincount(posteriors.frame, posteriors.gamma), 1)
    assert aligner.best_path(features, 0.01) is not None  # the beam widens by itself
    assert aligner.best_path(features[:2]) is None
