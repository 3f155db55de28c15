import dataclasses
import shutil

import numpy as np
import pytest
import toy_speech
from numpy.testing import assert_allclose
from scipy import optimize, special

import escuta
from escuta.acoustic.network import Layer, activations
from escuta.acoustic.scorer import score_states
from escuta.arrays import read_arrays, write_arrays
from escuta.training import descent, network, sizes
from escuta.training.gradients import gradients
from escuta.training.optimiser import Optimiser, orthogonalised

KIND = "an acoustic model"


def test_gradients_are_those_of_the_cross_entropy():
    rng = np.random.default_rng(0)
    shapes = [(5, 4), (4, 4), (4, 3), (3, 6)]
    layers = [Layer(rng.normal(size=shape), rng.normal(size=shape[1])) for shape in shapes]
    inputs, states = rng.normal(0, 0.5, (9, 5)), rng.integers(6, size=9)

    def loss(flat, array):
        array.flat = flat
        outputs = activations(layers, inputs)[-1]
        return -special.log_softmax(outputs, axis=1)[np.arange(9), states].sum()

    for layer, found in zip(layers[::-1], [*gradients(layers, inputs, states)], strict=True):
        for array, gradient in zip(layer, found, strict=True):
            expected = optimize.approx_fprime(array.flatten(), loss, 1e-7, array)
            assert_allclose(gradient.ravel(), expected, atol=1e-3)


@pytest.mark.parametrize("shape", [(8, 30), (30, 8)])
def test_orthogonalising_keeps_directions_and_evens_their_sizes(shape):
    matrix = np.random.default_rng(1).normal(size=shape)
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    middle = left.T @ orthogonalised(matrix) @ right.T
    assert_allclose(middle, np.diag(np.diag(middle)), atol=1e-9)
    assert_allclose(np.diag(middle), 1, atol=0.35)


def test_the_optimiser_follows_its_formulas():
    rng, rate, decay = np.random.default_rng(2), 0.05, 0.1

    def draw():
        return Layer(rng.normal(size=(9, 4)), rng.normal(size=4))

    weights, bias = start = draw()
    optimiser, velocity, speed, squares = Optimiser(start, decay), 0, 0, 0
    for step in range(1, 5):
        parts = [draw() for _ in range(3)]
        of_weights, of_bias = map(sum, zip(*parts, strict=True))
        velocity, speed = 0.9 * velocity + of_weights, 0.9 * speed + 0.1 * of_bias
        squares = 0.99 * squares + 0.01 * of_bias**2
        direction = orthogonalised(of_weights + 0.9 * velocity)
        weights = weights - rate * (decay * weights + 0.2 * 3 * direction)
        bias = bias - rate * speed / np.sqrt(squares / (1 - 0.99**step))
        for found, expected in zip(optimiser.step(rate, parts), (weights, bias), strict=True):
            assert_allclose(found, expected, atol=1e-5)


def descend(states, jobs):
    """Twelve steps on random frames that have these states."""
    rng = np.random.default_rng(3)
    pool = network.Pool(rng.normal(size=(len(states), 3)).astype(np.float16), states)
    batches = [batch for _ in range(12) for batch in network.shuffled(pool, rng)]
    start = network.untrained(np.zeros(3), np.ones(3), np.ones(5), (8, 8, 4))
    schedule = descent.Schedule(12, 0.05, 0.02, 0.3)
    return descent.descend(start, batches, schedule, jobs, lambda *_: None)


def test_no_layer_changes_while_a_chunk_reads_it():
    states = np.arange(2000) % 5
    expected = descend(states, 1).layers
    for jobs in range(2, 12):
        np.testing.assert_equal(descend(states, jobs).layers, expected)


@pytest.mark.parametrize("jobs", [1, 3])
def test_a_failing_chunk_ends_the_descent(jobs):
    with pytest.raises(IndexError):
        descend(np.arange(2000) % 6, jobs)


def train(toy, **options):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("LDA_FRAMES", "SAT_FRAMES", "NETWORK_FRAMES"):
            patch.setattr(sizes, name, 0)
        patch.setattr(network, "QUICK", network.QUICK._replace(widths=(32, 32, 16)))
        patch.setattr(network, "_LEAST_STEPS", 100)
        patch.setattr(network, "_POOL_FRAMES", 6000)  # so that the speech comes in turns
        return escuta.train(toy / "train", lexicon=toy / "lexicon.txt", **options)


@pytest.fixture(scope="module")
def folder(toy):
    train(toy, jobs=2).save(toy / "network")
    return toy / "network"


@pytest.fixture(scope="module")
def model(folder):
    return escuta.Model.load(folder)


def test_the_network_alone_recognises(toy, model):
    assert escuta.Recognizer(model, network_share=1).evaluate(toy / "test").wer < 10


def test_it_does_not_depend_on_the_cores_and_can_be_left_out(toy, model):
    for ours, theirs in zip(train(toy, jobs=1).network.layers, model.network.layers, strict=True):
        assert np.array_equal(ours.weights, theirs.weights)
    assert train(toy, network=False).network is None


@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_scores_are_a_blend_however_the_frames_are_split(model, share):
    x = np.random.default_rng(2).normal(size=(300, 40)).astype(np.float32)
    own, options = model.network, model.decoder.updated({"network_share": share})
    around = (x[(np.arange(300)[:, None] + own.offsets).clip(0, 299)] - own.centre) / own.spread
    logits = activations(own.layers, around.reshape(300, -1))[-1]
    gaussians = score_states(model.acoustic.mixtures, x)
    expected = share * own.scale * (logits - own.log_prior) + (1 - share) * gaussians
    parts = (model.scores(x, True, options, part) for part in (slice(7), slice(7, None)))
    found = np.concatenate([block for part in parts for block in part])
    assert_allclose(found, expected, rtol=1e-4, atol=1e-3)
    unadapted = np.concatenate([*model.scores(x, False, options)])
    assert_allclose(unadapted, score_states(model.unadapted, x))


def test_a_stream_uses_it(model):
    said = ["sol mesa ela", "nove mel", "olá sem mesa sol"]
    scores = []
    for share in (0, 1):
        stream = escuta.Recognizer(model, network_share=share).stream()
        finals = [u for u in stream.feed(toy_speech.talk(said)[0]) + stream.finish() if u.final]
        assert [update.text for update in finals] == said
        scores.append(finals[-1].transcript.sentences[0].score)
    assert scores[0] != scores[1]


def test_adapting_moves_it_a_little(toy, model):
    moved = escuta.adapt(model, toy / "test").network
    assert 0 < np.abs(moved.layers[0].weights - model.network.layers[0].weights).max() < 0.05
    adapted = dataclasses.replace(model, network=moved)
    assert escuta.Recognizer(adapted, network_share=1).evaluate(toy / "test").wer < 10


def test_less_speech_for_adaptation_gives_another_fit(toy, model):
    corpus = escuta.read_corpus(toy / "test")
    first, second = (
        escuta.Recognizer(model, adapt_seconds=seconds).transcribe_corpus(corpus)[0].transcript
        for seconds in (0, 4)
    )
    assert first.text == second.text and first.sentences[0].score != second.sentences[0].score


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("network offsets", lambda a: a * 1000),
        ("network spread", np.zeros_like),
        ("network 1 matrix", lambda a: a[1:]),
        ("network 0 bias", lambda a: a * np.nan),
        ("network log_prior", lambda a: a[1:]),
        ("network scale", lambda a: np.r_[a, a]),
    ],
)
def test_a_damaged_network_is_refused(folder, tmp_path, name, change):
    copy = shutil.copytree(folder, tmp_path / "m")
    notes, arrays = read_arrays(folder / "acoustic.bin", KIND)
    write_arrays(copy / "acoustic.bin", KIND, notes, arrays | {name: change(arrays[name])})
    with pytest.raises(escuta.EscutaError, match="damaged"):
        escuta.Model.load(copy)
