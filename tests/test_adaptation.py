import numpy as np
import pytest
import soundfile
import toy_speech
from numpy.testing import assert_allclose
from scipy import linalg, optimize

import escuta
from escuta.acoustic.scorer import score_states
from escuta.acoustic.statistics import accumulate, by_state
from escuta.adaptation import fmllr
from escuta.adaptation.basis import learn_basis, refined, speaker_transform
from escuta.adaptation.means import map_means, transformed_means
from escuta.training import projections, sizes
from escuta.training.gaussians import pooled, single_gaussians


def speech(rng, frames, states=60, size=4):
    model = np.random.default_rng(0)
    mixtures = single_gaussians(
        model.normal(0, 2, (states, size)), model.uniform(0.3, 2, (states, size))
    )
    state = rng.integers(states, size=frames)
    x = mixtures.means[state] + np.sqrt(mixtures.variances[state]) * rng.normal(size=(frames, size))
    return (
        mixtures,
        np.float32(x),
        state,
        by_state(np.arange(frames), state, np.ones(frames), states),
    )


def statistics(mixtures, x, posteriors):
    return fmllr.statistics(x, fmllr.frame_pulls(mixtures, x, posteriors))


def test_fmllr_reaches_the_maximum_of_the_likelihood():
    rng = np.random.default_rng(1)
    mixtures, x, state, posteriors = speech(rng, 3000)
    heard = fmllr.transformed(x, fmllr.identity(4) + rng.normal(0, 0.2, (4, 5)))

    def loss(flat):
        w = flat.reshape(4, 5)
        misfit = (heard @ w[:, :4].T + w[:, 4] - mixtures.means[state]) ** 2 / mixtures.variances[
            state
        ]
        return misfit.sum(1).mean() / 2 - np.linalg.slogdet(w[:, :4])[1]

    stats = statistics(mixtures, heard, posteriors)
    found = fmllr.best_transform(stats.count, stats.linear, stats.quadratic, fmllr.identity(4))
    assert_allclose(found.ravel(), optimize.minimize(loss, fmllr.identity(4).ravel()).x, atol=2e-3)
    assert_allclose(fmllr.transformed(heard, found), x, atol=0.4)
    stepped, every_direction = fmllr.identity(4), np.eye(20, dtype=np.float32)
    for _ in range(300):
        stepped = refined(stepped, stats, every_direction)
    assert_allclose(stepped, found, atol=2e-3)


def test_a_basis_recovers_a_speaker_from_a_few_frames():
    rng = np.random.default_rng(2)
    direction, total, gradients = rng.normal(0, 0.1, (4, 5)), fmllr.Statistics.zeros(4), []

    def speaker(amount, frames):
        mixtures, x, _, posteriors = speech(rng, frames)
        heard = fmllr.transformed(x, fmllr.identity(4) + amount * direction)
        return x, heard, statistics(mixtures, heard, posteriors)

    for _ in range(50):
        total += (stats := speaker(rng.normal(0, 0.5), 200)[2])
        gradient = stats.linear - stats.curve(fmllr.identity(4)) + stats.count * fmllr.identity(4)
        gradients.append(gradient.ravel() / np.sqrt(stats.count))
    basis = learn_basis(np.array(gradients), total)
    x, heard, stats = speaker(1, 14)
    mended = fmllr.transformed(heard, speaker_transform(stats, basis))
    assert np.abs(mended - x).mean() < 0.6 * np.abs(heard - x).mean()
    assert np.array_equal(speaker_transform(fmllr.Statistics.zeros(4), basis), fmllr.identity(4))


def test_lda_solves_the_generalised_eigenproblem():
    _, x, state, _ = speech(np.random.default_rng(3), 2000)
    x, classes = x.astype(float), np.eye(60)[state]
    found = projections.lda(projections.Scatter(classes.sum(0), classes.T @ x, x.T @ x))
    centres = (classes.T @ x / classes.sum(0)[:, None])[state]
    _, expected = linalg.eigh(np.cov(centres.T, bias=True), np.cov((x - centres).T, bias=True))
    assert_allclose(np.abs(found), np.abs(expected.T[::-1]), atol=1e-4)


def test_mllt_undoes_a_mixing_of_the_dimensions():
    rng = np.random.default_rng(4)
    mixtures, x, _, posteriors = speech(rng, 30_000)
    mixing = np.float32(np.eye(4) + rng.normal(0, 0.15, (4, 4)))
    mixed, x = single_gaussians(mixtures.means @ mixing.T, mixtures.variances), x @ mixing.T
    turn = projections.mllt(
        mixed, statistics(mixed, x, posteriors), accumulate(mixed, x, posteriors)
    )
    assert_allclose(turn @ mixing, np.eye(4), atol=0.05)


def test_transforms_move_unseen_means_and_map_only_seen_ones():
    mixtures, x, state, _ = speech(np.random.default_rng(5), 100_000)
    seen = np.flatnonzero(state < 40)
    moments = accumulate(
        mixtures, x * np.float32(1.2) + 1, by_state(seen, state[seen], np.ones(len(seen)), 60)
    )
    target = mixtures.means * 1.2 + 1
    assert_allclose(transformed_means(mixtures, moments, np.arange(60) % 2).means, target, atol=0.1)
    assert_allclose(
        map_means(mixtures, moments).means, np.r_[target[:40], mixtures.means[40:]], atol=0.2
    )


def test_pooled_mixtures_average_their_densities():
    one, x, *_ = speech(np.random.default_rng(6), 50)
    two = single_gaussians(one.means + 1, one.variances)
    expected = np.logaddexp(score_states(one, x), score_states(two, x)) - np.log(2)
    assert_allclose(score_states(pooled([one, two]), x), expected, rtol=1e-5)


@pytest.fixture(scope="module")
def adaptive(toy):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sizes, "LDA_FRAMES", 0)
        patch.setattr(sizes, "SAT_FRAMES", 0)
        escuta.train(toy / "train", lexicon=toy / "lexicon.txt", thorough=True, rooms=True).save(
            toy / "sat"
        )
    return escuta.Model.load(toy / "sat")


def test_small_corpora_stop_at_the_stage_they_support(toy, adaptive):
    assert escuta.Model.load(toy / "model").training["until"] == "triphone"
    assert adaptive.training["until"] == "sat"
    assert escuta.Recognizer(adaptive).evaluate(toy / "test").wer < 10


def test_each_pass_of_adaptation_changes_the_fit(adaptive):
    samples = toy_speech.speak(["mesa", "sol", "nove"] * 3, np.random.default_rng(0), 1.04)[0]
    recognizers = (escuta.Recognizer(adaptive, adapt_passes=n) for n in range(3))
    results = [recognizer.transcribe(samples, 16000) for recognizer in recognizers]
    assert len({result.sentences[0].score for result in results}) == 3
    assert results[2].text == " ".join(["mesa sol nove"] * 3)


@pytest.mark.parametrize("name", ["model", "sat"])
def test_adapting_to_a_new_voice(toy, adaptive, name, tmp_path, run, write):
    rng = np.random.default_rng(0)
    for k in range(40):
        words = rng.choice(list(toy_speech.WORDS), 5).tolist()
        text = write(f"{'ab'[k % 2]}/voice/{k}.txt", " ".join(words))
        soundfile.write(text.with_suffix(".wav"), toy_speech.speak(words, rng, 1.12)[0], 16000)
    assert run("adapt", tmp_path / "a", "-m", toy / name, "-o", tmp_path / "m").status == 0
    before, after = (
        escuta.Recognizer(m).evaluate(tmp_path / "b").wer for m in (toy / name, tmp_path / "m")
    )
    assert after <= before / 2
    assert not np.allclose(
        *(escuta.Model.load(m).acoustic.mixtures.means for m in (toy / name, tmp_path / "m")),
        atol=0.1,
    )


def test_pronunciations_and_pauses_are_learnt(toy, write, tmp_path):
    lexicon = write("lexicon", toy_speech.LEXICON + "sol s a l\n")
    escuta.train(toy / "train", lexicon=lexicon).save(tmp_path / "m")
    model = escuta.Model.load(tmp_path / "m")
    chances = model.lexicon.chances
    assert chances["sol", ("s", "o", "l")] == 1 > 10 * chances["sol", ("s", "a", "l")]
    # "mel" never runs into a word that starts as it ends, which is where the corpus must pause.
    assert model.pause_odds["sem"] > model.pause_odds["mel"]
