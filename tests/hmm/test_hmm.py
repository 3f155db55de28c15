import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

from escuta import EscutaError
from escuta.hmm import HMM, Discrete, Gaussian, Mixture, baum_welch
from escuta.hmm.dense import expectations

KINDS = ["discrete", "diagonal", "full", "mixture"]


def random_model(kind, rng, states=3, zeros=False):
    transitions = rng.dirichlet(np.ones(states), states)
    if zeros:
        transitions = np.triu(transitions) / np.triu(transitions).sum(1, keepdims=True)
    if kind == "discrete":
        emissions = Discrete(rng.dirichlet(np.ones(4), states))
    elif kind == "mixture":
        shape = (states, 2, 2)
        weights = rng.dirichlet(np.full(2, 5), states)
        emissions = Mixture(weights, rng.normal(0, 2, shape), rng.uniform(0.5, 2, shape))
    else:
        roots = rng.normal(size=(states, 2, 2))
        full = roots @ roots.transpose(0, 2, 1) + np.eye(2)
        variances = full if kind == "full" else rng.uniform(0.5, 2, (states, 2))
        emissions = Gaussian(rng.normal(0, 2, (states, 2)), variances)
    return HMM(rng.dirichlet(np.ones(states)), transitions, emissions)


def all_paths(model, scores, initial):
    paths = np.array(list(itertools.product(range(len(initial)), repeat=len(scores))))
    with np.errstate(divide="ignore"):
        moves = np.log(model.transitions)[paths[:, :-1], paths[:, 1:]].sum(1)
        emitted = scores[np.arange(len(scores)), paths].sum(1)
        return paths, np.log(initial)[paths[:, 0]] + moves + emitted


@pytest.mark.parametrize("scale", [1, 40])  # at 40, paths lie thousands of nats apart
@pytest.mark.parametrize("zeros", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_equals_enumeration_of_all_paths(kind, zeros, scale):
    rng = np.random.default_rng(KINDS.index(kind))
    model = random_model(kind, rng, zeros=zeros)
    x = rng.integers(4, size=6) if kind == "discrete" else scale * rng.normal(size=(6, 2))
    scores = model.emissions.log_likelihoods(x)
    paths, joint = all_paths(model, scores, model.initial)
    total = np.logaddexp.reduce(joint)
    assert_allclose(model.log_likelihood(x), total)
    assert_allclose(model.viterbi(x).log_probability, joint.max())
    assert model.viterbi(x).states.tolist() == paths[joint.argmax()].tolist()

    xi = np.zeros((5, 3, 3))
    for t in range(5):
        np.add.at(xi[t], (paths[:, t], paths[:, t + 1]), np.exp(joint - total))
    assert_allclose(model.xi(x), xi, atol=1e-9)
    assert_allclose(model.gamma(x), np.vstack([xi.sum(2), xi[-1].sum(0)]), atol=1e-9)

    for t, state in itertools.product(range(6), range(3)):
        paths, joint = all_paths(model, scores[: t + 1], model.initial)
        assert_allclose(
            model.forward(x)[t, state], np.logaddexp.reduce(joint[paths[:, -1] == state])
        )
        later = all_paths(model, scores[t + 1 :], model.transitions[state])[1] if t < 5 else [0.0]
        assert_allclose(model.backward(x)[t, state], np.logaddexp.reduce(later), atol=1e-9)


def peer_of(model, kind):
    hmmlearn = pytest.importorskip("hmmlearn.hmm")
    shared = {"n_components": 3, "n_iter": 1, "init_params": ""}
    emissions = model.emissions
    if kind == "discrete":
        peer = hmmlearn.CategoricalHMM(**shared)
        peer.emissionprob_ = emissions.probabilities
    elif kind == "mixture":
        peer = hmmlearn.GMMHMM(n_mix=2, **shared)
        peer.weights_ = emissions.weights
    else:
        peer = hmmlearn.GaussianHMM(covariance_type=kind[:4], covars_prior=0, **shared)
    if kind != "discrete":
        peer.means_, peer.covars_ = emissions.means.copy(), emissions.variances.copy()
    peer.startprob_, peer.transmat_ = model.initial, model.transitions
    return peer


@pytest.mark.parametrize("kind", KINDS)
def test_agrees_with_hmmlearn(kind):
    rng = np.random.default_rng(1)
    truth, model = random_model(kind, rng), random_model(kind, rng)
    sequences = [truth.sample(n, seed=rng).observations for n in (200, 1, 90)]
    x, peer = sequences[0].reshape(200, -1), peer_of(model, kind)
    assert_allclose(model.log_likelihood(x), peer.score(x))
    assert_allclose(model.gamma(x), peer.predict_proba(x), atol=1e-9)
    assert_allclose(model.viterbi(x).log_probability, peer.decode(x)[0])

    ours = baum_welch(model, sequences, iterations=1).model
    peer.fit(np.concatenate(sequences).reshape(291, -1), [200, 1, 90])
    assert_allclose(ours.initial, peer.startprob_)
    assert_allclose(ours.transitions, peer.transmat_)
    if kind == "discrete":
        assert_allclose(ours.emissions.probabilities, peer.emissionprob_)
    elif kind == "mixture":  # hmmlearn takes these variances about the old means
        assert_allclose(ours.emissions.weights, peer.weights_)
        moved = (ours.emissions.means - model.emissions.means) ** 2
        assert_allclose(ours.emissions.variances + moved, peer.covars_)
    else:
        assert_allclose(ours.emissions.variances, peer._covars_)
    if kind != "discrete":
        assert_allclose(ours.emissions.means, peer.means_)


@pytest.mark.parametrize("kind", KINDS)
def test_every_update_gains_and_keeps_zeros(kind):
    rng = np.random.default_rng(2)
    truth, start = random_model(kind, rng, zeros=True), random_model(kind, rng, zeros=True)
    fit = baum_welch(start, [truth.sample(20, seed=rng)[0] for _ in range(20)], iterations=20)
    assert np.diff(fit.log_likelihoods).min() > -1e-8
    assert fit.log_likelihoods[-1] > fit.log_likelihoods[0] + 1
    assert not np.tril(fit.model.transitions, -1).any()


@pytest.mark.parametrize("kind", KINDS)
def test_samples_follow_the_model(kind):
    model = random_model(kind, np.random.default_rng(3))
    x, states = model.sample(60_000, seed=0)
    moves = np.zeros((3, 3))
    np.add.at(moves, (states[:-1], states[1:]), 1)
    assert_allclose(moves / moves.sum(1, keepdims=True), model.transitions, atol=0.02)
    refitted = model.emissions.updated(model.emissions.statistics(x, np.eye(3)[states]))
    for name in ["probabilities"] if kind == "discrete" else ["means", "variances"]:
        assert_allclose(getattr(refitted, name), getattr(model.emissions, name), atol=0.1, rtol=0.1)


def test_a_million_frames():
    model = random_model("discrete", np.random.default_rng(4))
    x = model.sample(1_000_000, seed=0).observations
    total = peer_of(model, "discrete").score(x[:, None])
    assert_allclose(model.log_likelihood(x), total, rtol=1e-9)
    assert_allclose(np.logaddexp.reduce(model.forward(x) + model.backward(x), 1), total, rtol=1e-9)
    assert_allclose(model.gamma(x).sum(1), 1, atol=1e-9)
    assert -np.inf < model.viterbi(x).log_probability < total


def test_a_path_far_behind_can_still_win():
    model = HMM([0.5, 0.5], np.eye(2), Gaussian([0, 1], [1, 1]))
    x = np.r_[np.zeros(4000), np.ones(4010)]
    assert_allclose(model.gamma(x)[:, 1], 1 / (1 + np.exp(-5)))


def test_the_variance_floor_holds_in_every_update():
    model = HMM([1], [[1]], Gaussian([0], [1], variance_floor=0.25))
    assert baum_welch(model, [np.full(9, 3.0)]).model.emissions.variances.tolist() == [[0.25]]


def test_bad_input_is_named():
    model = HMM([1, 0], np.eye(2), Discrete(np.eye(2)))
    assert model.log_likelihood([0, 1]) == -np.inf
    for call, message in [
        (lambda: model.viterbi([0, 1]), "probability of zero"),
        (lambda: model.gamma([0, 1]), "probability of zero"),
        (lambda: model.forward([0, 2]), "from 0 to 1"),
        (lambda: model.forward([]), "at least one"),
        (lambda: baum_welch(model, [0, 0]), "list of sequences"),
        (lambda: HMM([0.5, 0.6], np.eye(2), model.emissions), "sum to 1"),
        (lambda: HMM([1], [[1]], model.emissions), "do not fit"),
        (lambda: Gaussian([0], [0]), "positive"),
    ]:
        with pytest.raises(EscutaError, match=message):
            call()


def test_the_scaled_recursion_answers_exactly_or_not_at_all():
    rng, answers = np.random.default_rng(5), 0
    for spread in np.geomspace(1, 1000, 100):
        model = random_model("discrete", rng)
        moves = model.transitions * np.exp(-spread * rng.random((3, 3)) * (1 - np.eye(3)))
        model = HMM(model.initial, moves / moves.sum(1, keepdims=True), model.emissions)
        scores = spread * rng.normal(size=(5, 3))
        if result := expectations(model.initial, model.transitions, scores):
            paths, joint = all_paths(model, scores, model.initial)
            total, moves = np.logaddexp.reduce(joint), np.zeros((3, 3))
            shares = np.exp(joint - total)
            np.add.at(moves, (paths[:, :-1], paths[:, 1:]), shares[:, None])
            assert_allclose(result.log_likelihood, total)
            assert_allclose(result.moves, moves, atol=1e-9)
            assert_allclose(result.gamma, np.tensordot(shares, np.eye(3)[paths], 1), atol=1e-9)
            answers += 1
    assert 50 < answers < 100
