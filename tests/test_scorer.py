import numpy as np
import pytest

from escuta.acoustic import statistics
from escuta.acoustic.mixtures import Mixtures
from escuta.acoustic.scorer import score_states


def random_mixtures(rng, states=70, size=39):
    sizes = rng.integers(1, 9, states)
    weights = np.concatenate([rng.dirichlet(np.full(n, 3)) for n in sizes])
    shape = (len(weights), size)
    return Mixtures(
        np.cumsum([0, *sizes]), weights, rng.normal(0, 0.3, shape), rng.uniform(1, 2, shape)
    )


def plain_scores(mixtures, x):
    distance = (x[:, None] - mixtures.means) ** 2 / mixtures.variances
    scores = np.log(mixtures.weights) - 0.5 * (
        distance + np.log(2 * np.pi * mixtures.variances)
    ).sum(2)
    return np.split(scores, mixtures.first[1:-1], axis=1)


@pytest.mark.parametrize("top", [0, 1, 3])
@pytest.mark.parametrize(("frames", "size", "spread"), [(1, 1, 1), (77, 39, 1), (64, 40, 100)])
def test_equals_the_formula(frames, size, spread, top):
    rng = np.random.default_rng(frames)
    mixtures, x = random_mixtures(rng, size=size), np.float32(rng.normal(0, spread, (frames, size)))
    expected = [
        np.logaddexp.reduce(np.sort(s)[:, -top:], axis=1) for s in plain_scores(mixtures, x)
    ]
    np.testing.assert_allclose(score_states(mixtures, x, top).T, expected, rtol=2e-6, atol=2e-5)


def test_moments_equal_the_formula():
    rng = np.random.default_rng(0)
    mixtures, x = random_mixtures(rng, 5, 3), np.float32(rng.normal(size=(300, 3)))
    frame, state, weight = rng.integers(300, size=500), rng.integers(5, size=500), rng.random(500)
    moments = statistics.accumulate(mixtures, x, statistics.by_state(frame, state, weight, 5))
    shares = []
    for s, scores in enumerate(plain_scores(mixtures, x)):
        share = np.exp(scores - np.logaddexp.reduce(scores, axis=1, keepdims=True))
        shares.append(share * np.bincount(frame, weight * (state == s), 300)[:, None])
    shares = np.hstack(shares).T
    for found, terms in ((moments.count, x[:, 0] ** 0), (moments.sums, x), (moments.squares, x**2)):
        np.testing.assert_allclose(found, shares @ terms, atol=5e-3)
