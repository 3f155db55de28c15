import json
import shutil

import numpy as np
import pytest
import soundfile

import escuta
from escuta.acoustic.model import SIL, SP
from escuta.acoustic.tree import tied_states
from escuta.training.questions import read_questions
from escuta.training.shards import ContextMoments
from escuta.training.tying import grow_tree


def train(toy, **options):
    return escuta.train(toy / "train", lexicon=toy / "lexicon.txt", **options)


@pytest.mark.parametrize(
    "options",
    [
        {"until": "mono"},
        {"until": "triphone", "states": 40},
        {"updates": "baum-welch"},
        {"window_ms": 20, "shift_ms": 8, "energy": "log", "sample_rate": 22050},
        {"mean_by": "utterance", "lm_order": 2},
    ],
    ids=str,
)
def test_recipes_learn_synthetic_speech(toy, options, tmp_path):
    train(toy, **options).save(tmp_path / "m")
    recognizer = escuta.Recognizer(tmp_path / "m")
    model = recognizer.model
    assert recognizer.evaluate(toy / "test").wer < 10
    assert bool(len(model.acoustic.tree.nodes)) == ("states" in options)
    assert model.acoustic.tree.roots[SP, 0] == model.acoustic.tree.roots[SIL, 1]
    assert options.items() <= (vars(model.features) | model.training).items()
    assert model.lm.order == options.get("lm_order", 3)
    usual = escuta.Model.load(toy / "model").acoustic.mixtures.means
    assert not np.array_equal(model.acoustic.mixtures.means, usual)


def test_sizes_can_be_set_and_jobs_do_not_matter(toy):
    one, three = (train(toy, states=36, gaussians=90, jobs=n).acoustic.mixtures for n in (1, 3))
    assert one.states == 36
    assert 80 <= len(one.weights) <= 90
    assert np.array_equal(one.means, three.means)


def test_letters_serve_when_there_is_no_lexicon(toy):
    model = escuta.train(toy / "train", until="triphone")
    assert model.lexicon["olá"] == [("o", "l", "á")]
    assert escuta.Recognizer(model).evaluate(toy / "test").wer < 15


def test_the_tree_asks_the_question_that_matters():
    rng = np.random.default_rng(0)
    keys = np.array([(left, 3, right, 0, 1) for left in (3, 4, 5) for right in (3, 4, 5)])
    frames = rng.normal(size=(9, 200, 2)) + 3 * (keys[:, 2] == 4)[:, None, None]
    moments = np.c_[np.full(9, 200), frames.sum(1), (frames**2).sum(1)]
    questions = [frozenset({3}), frozenset({4, 6}), frozenset({3, 4})]
    tree = grow_tree(keys, moments, np.full(2, 0.01), 7, 100, questions)
    states = tied_states(tree, np.int32([(3, 3, right, 0) for right in (3, 4, 5, 6)]))[:, 1]
    assert len(tree.nodes) == 1
    assert states[0] == states[2] != states[1] == states[3]  # 6 was never seen


@pytest.mark.parametrize("seed", range(5))
def test_the_first_split_is_the_likeliest_of_all(seed):
    rng, phones = np.random.default_rng(seed), range(3, 8)
    keys = np.array([(left, 3, right, 0, 1) for left in phones for right in phones])
    frames = (rng.normal(size=(25, 50, 90)) + rng.normal(size=(25, 1, 90))) * 1e4
    moments = np.c_[np.full(25, 50), frames.sum(1), (frames**2).sum(1)]
    questions = [frozenset(rng.choice(phones, 2, replace=False).tolist()) for _ in range(6)]

    def cost(yes):
        halves = (frames[side].reshape(-1, 90) for side in (yes, ~yes))
        return sum(len(half) * np.log(half.var(axis=0)).sum() for half in halves)

    best = min((np.isin(keys[:, k], [*asked]) for k in (0, 2) for asked in questions), key=cost)
    tree = grow_tree(keys, moments, np.full(90, 0.01), 8, 100, questions)
    column, question = tree.nodes[0, :2]
    assert np.array_equal(tree.questions[question, keys[:, column]], best)


@pytest.mark.parametrize("shards", [1, 8, 9, 30])
def test_the_moments_of_contexts_add_up(shards):
    rng, total, expected = np.random.default_rng(shards), ContextMoments([]), {}
    for _ in range(shards):
        keys = np.unique(rng.integers(3, size=(20, 5)), axis=0)
        moments = rng.normal(size=(len(keys), 3))
        total += ContextMoments([(keys, moments)])
        for key, row in zip(map(tuple, keys), moments, strict=True):
            expected[key] = expected.get(key, 0) + row
    keys, moments = total.merged()
    assert [*map(tuple, keys)] == sorted(expected)
    assert np.array_equal(moments, [expected[key] for key in sorted(expected)])


def test_given_questions(toy, write):
    phones = ("sil", "a", "a:", "e")
    for text in ("# vowels\nlong: a: e\n", "a: e\n", 'RO 100 x\nQS "L" { a:-*,"*+e" }\nTB 1 x\n'):
        assert read_questions(write("q", text), phones, "utf-8") == [{2, 3}]
    with pytest.raises(escuta.EscutaError, match=r"q:1: .*'zz'"):
        train(toy, questions=write("q", "odd: a zz\n"))
    tree = train(toy, questions=write("q", "front: e E\n")).acoustic.tree
    assert len(tree.questions) == 7  # with the six about position


def test_bad_inputs_are_named_and_the_rest_is_used(toy, tmp_path, run, write):
    shutil.copytree(toy / "train" / "s0", tmp_path / "c")
    write("c/s0_0.wav", "")
    write("c/s0_1.txt", "")
    write("c/s0_2.txt", "sol " * 500)
    write("c/s0_3.txt", "olá".encode("cp1252"))
    write("c/s0_4.txt", (tmp_path / "c/s0_4.txt").read_text() + " zebra")
    result = run(
        "train", tmp_path / "c", "-o", tmp_path / "m", "--lexicon", toy / "lexicon.txt", "--json"
    )
    assert (result.status, result.json["utterances"]) == (1, 16)
    for name in ("s0_0", "s0_1", "s0_2", "s0_3", "zebra (1)"):
        assert name in result.err


@pytest.mark.parametrize("silent", [False, True])
def test_three_utterances_give_a_finite_model(toy, tmp_path, silent):
    for path in sorted((toy / "train" / "s0").iterdir())[:6]:
        shutil.copy(path, tmp_path)
        if silent and path.suffix == ".wav":
            soundfile.write(tmp_path / path.name, np.zeros(48000), 16000)
    model = escuta.train(tmp_path, lexicon=toy / "lexicon.txt")
    assert all(np.isfinite(array).all() for array in model.acoustic.mixtures.densities)
    assert silent or escuta.Recognizer(model).evaluate(tmp_path).wer < 20


def test_saving_harms_nothing_else(toy, tmp_path, write, run):
    keep = write("mine/notes.txt", "keep")
    result = run("train", toy / "train", "-o", keep.parent)
    assert (result.status, keep.read_text()) == (2, "keep")
    model = escuta.Model.load(toy / "model")
    model.save(tmp_path / "m")
    card = write("m/CARD.md", "keep")
    escuta.Model.load(tmp_path / "m").save(tmp_path / "m")
    assert card.read_text() == "keep"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m", "mine"]


def test_damaged_and_newer_models_are_refused(toy, tmp_path):
    folder = shutil.copytree(toy / "model", tmp_path / "m")
    (folder / "lm.bin").write_bytes((folder / "lm.bin").read_bytes()[:-9])
    with pytest.raises(escuta.EscutaError, match="truncated"):
        escuta.Model.load(folder)
    (folder / "escuta-model.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(escuta.EscutaError, match="upgrade Escuta"):
        escuta.Model.load(folder)
