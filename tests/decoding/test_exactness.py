"""With pruning off, the decoder must equal the one that tries every sentence."""

import math

import numpy as np
import pytest
from reference_decoder import Task

from escuta import DecoderOptions
from escuta.decoding import Decoder
from escuta.decoding.pseudo_states import PseudoStates, with_pseudo_states
from escuta.lm import Automaton

UNPRUNED = DecoderOptions(
    lm_weight=1.5,
    word_penalty=0.7,
    lm_weight2=1.5,
    word_penalty2=0.7,
    max_active=0,
    beam=0,
    word_beam=0,
    lattice_beam=0,
    least_risk=False,
    stack_width=0,
    stack_beam=0,
    stack_size=0,
    lookup_range=100,
)


def decode(task, **changes):
    decoder = Decoder(task.acoustic, task.lexicon, task.lm)
    decoded = decoder.decode([task.table], UNPRUNED.updated(changes))
    spell = decoder.vocabulary.spellings
    found = {tuple(spell[s.label] for s in steps): score for score, steps in decoded.sentences}
    return found, decoded


@pytest.mark.parametrize("seed", range(40))
def test_every_second_pass_finds_the_best_sentence(seed):
    task = Task.random(seed, order=1 + seed % 4)
    truth = task.every_sentence(1.5, 0.7)
    best = next(iter(truth.values()))
    for second_pass in ("none", "lattice", "stack"):
        found, decoded = decode(task, second_pass=second_pass, sentences=4)
        words, score = next(iter(found.items()))
        assert decoded.complete
        assert score == pytest.approx(best, abs=1e-3) == truth[words]
        assert len(found) == len(decoded.sentences)
        assert list(found.values()) == sorted(found.values(), reverse=True)
        assert all(score <= truth[words] + 1e-3 for words, score in found.items())


@pytest.mark.parametrize("right_context", ["exact", "best", "max", "avg"])
@pytest.mark.parametrize("seed", range(8))
def test_the_stack_search_mends_the_approximations_of_pass_1(seed, right_context):
    task = Task.random(seed)
    truth = task.every_sentence(3, -0.5)
    changes = {"history": 1, "right_context": right_context, "lm_weight2": 3, "word_penalty2": -0.5}
    found, _ = decode(task, second_pass="stack", sentences=10_000, **changes)
    words, score = next(iter(found.items()))
    assert score == pytest.approx(next(iter(truth.values())), abs=1e-3) == truth[words]


@pytest.mark.parametrize("seed", range(8))
def test_the_lattice_applies_the_full_model_and_its_own_weights(seed):
    task = Task.random(seed)
    truth = task.every_sentence(3, -0.5)
    found, decoded = decode(task, history=1, lm_weight2=3, word_penalty2=-0.5, sentences=3)
    words, score = next(iter(found.items()))
    assert score == pytest.approx(truth[words], abs=1e-3)
    links = decoded.lattice.links
    for frame in range(len(task.table)):
        crossing = (links["start"] <= frame) & (frame < links["end"])
        assert decoded.lattice.posteriors[crossing].sum() == pytest.approx(1)


class Grammar:
    """(w | x) y* z"""

    words = ("w", "x", "y", "z", "</s>")

    def automaton(self, history=0):
        arcs = np.int32([0, 1, 2, 3, 4]), np.zeros(5, np.float32), np.int32([1, 1, 1, 2, 2])
        return Automaton(
            np.int32([0, 2, 4, 5]),
            *arcs,
            np.int32([-1] * 3),
            np.float32([0] * 3),
            np.int32([-1] * 3),
            0,
            4,
        )

    @staticmethod
    def log10_probability(words):
        fits = len(words) > 1 and words[0] in "wx" and {*words[1:-1]} <= {"y"} and words[-1] == "z"
        return 0.0 if fits else -math.inf


@pytest.mark.parametrize("second_pass", ["lattice", "stack"])
@pytest.mark.parametrize("seed", range(8))
def test_a_grammar_can_stand_for_the_language_model(seed, second_pass):
    task = Task.random(seed, frames=6)
    task.lm = Grammar()
    truth = task.every_sentence(1.5, 0.7, Grammar.log10_probability)
    found, decoded = decode(task, second_pass=second_pass)
    assert decoded.complete == bool(truth)
    if truth:
        words, score = next(iter(found.items()))
        assert score == pytest.approx(next(iter(truth.values())), abs=1e-3) == truth[words]


@pytest.mark.parametrize("right_context", ["exact", "best"])
def test_chunks_make_no_difference(right_context):
    task = Task.random(0, frames=3000)
    decoder = Decoder(task.acoustic, task.lexicon, task.lm)
    options = UNPRUNED.updated({"beam": 6, "max_active": 40, "right_context": right_context})
    cuts = np.sort(np.random.default_rng(0).integers(3000, size=400))
    trellises = []
    for blocks in ([task.table], np.split(task.table, cuts)):
        search = decoder.start(options)
        for block in blocks:
            search.advance(block)
            assert not search.so_far().complete
        trellises.append(search.finish().entries)
    assert len(trellises[0]) > 3000
    assert np.array_equal(*trellises)


@pytest.mark.parametrize(("mode", "count"), [("max", 1), ("best", 3), ("avg", 99)])
def test_pseudo_states_average_their_best_members(mode, count):
    table = np.random.default_rng(0).normal(size=(45, 9)).astype(np.float32)
    groups = [[4], [0, 8], [1, 2, 3, 5, 6, 7]]
    pseudo = PseudoStates(np.array([0, 1, 3, 9]), np.int32(np.concatenate(groups)))
    out = with_pseudo_states(table, pseudo, DecoderOptions(right_context=mode))
    expected = [np.sort(table[:, group])[:, -count:].mean(1) for group in groups]
    np.testing.assert_allclose(out, np.c_[table, np.transpose(expected)], atol=1e-6)
