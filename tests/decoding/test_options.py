"""Every option changes what the search does, in the direction that it promises."""

import dataclasses

import numpy as np
import pytest
from reference_decoder import Task

from escuta import DecoderOptions
from escuta.decoding import Decoder

BASE = DecoderOptions(
    lm_weight=1,
    word_penalty=0,
    lm_weight2=1,
    word_penalty2=0,
    beam=8,
    word_beam=8,
    lattice_beam=6,
    least_risk=False,
)
STACK = BASE.updated({"second_pass": "stack", "history": 1, "right_context": "avg", "sentences": 8})


@pytest.fixture(scope="module")
def task():
    return Task.random(3, frames=150)


@pytest.fixture(scope="module")
def decode(task):
    decoder = Decoder(task.acoustic, task.lexicon, task.lm)
    return lambda base, **changes: decoder.decode([task.table], base.updated(changes))


def first_pass(task, **changes):
    search = Decoder(task.acoustic, task.lexicon, task.lm).start(BASE.updated(changes))
    search.advance(task.table)
    return search.finish(), search.work


@pytest.mark.parametrize(
    "narrower", [{"beam": 4}, {"max_active": 10}, {"word_beam": 3}, {"history": 1}]
)
def test_pass_1_limits_save_work(task, narrower):
    assert first_pass(task, **narrower)[1] < 0.9 * first_pass(task)[1]


def test_the_rank_beam_bounds_the_tokens(task):
    search = Decoder(task.acoustic, task.lexicon, task.lm).start(BASE.updated({"max_active": 20}))
    for frame in task.table:
        search.advance(frame[None])
        assert search._search.status["tokens"][0] <= 20


def test_looking_ahead_loses_less_at_one_size(task):
    blind, seeing = (first_pass(task, max_active=5, lookahead_frames=n)[0] for n in (0, 3))
    assert seeing.best_path().score > blind.best_path().score


def test_pseudo_state_modes_are_ordered(task):
    modes = [("max", 3), ("best", 2), ("best", 3), ("exact", 3)]
    scores = [
        first_pass(task, right_context=mode, right_context_best=count)[0].best_path().score
        for mode, count in modes
    ]
    assert scores[0] > scores[1] > scores[2] != scores[3]


@pytest.mark.parametrize(
    ("second_pass", "suffix"), [("none", ""), ("lattice", "2"), ("stack", "2")]
)
def test_weights_and_penalties_steer_the_number_of_words(decode, second_pass, suffix):
    def words(name, value):
        decoded = decode(BASE, second_pass=second_pass, **{name + suffix: value})
        return len(decoded.sentences[0].steps)

    assert words("word_penalty", -2) < words("word_penalty", 0) < words("word_penalty", 2)
    assert words("lm_weight", 4) < words("lm_weight", 0.2)


def test_the_least_risky_sentence_has_surer_words(decode):
    likeliest, safest = (decode(BASE, least_risk=on, sentences=3) for on in (False, True))
    assert sum(p - 0.6 for p in safest.posteriors()) > sum(p - 0.6 for p in likeliest.posteriors())
    assert safest.sentences[0].score < likeliest.sentences[0].score == safest.sentences[1].score


def test_lattice_beam_and_sentences(decode):
    assert len(decode(BASE, lattice_beam=1).lattice.links) < len(decode(BASE).lattice.links)
    assert [len(decode(base, sentences=7).sentences) for base in (BASE, STACK)] == [7, 7]


@pytest.mark.parametrize(
    "narrower", [{"stack_width": 1}, {"stack_size": 1}, {"stack_beam": 1}, {"lookup_range": 0}]
)
def test_stack_limits_lose_sentences(decode, narrower):
    def total(decoded):
        return len(decoded.sentences) * decoded.complete, sum(s.score for s in decoded.sentences)

    assert total(decode(STACK, **narrower)) < total(decode(STACK))


def test_a_stack_search_that_gives_up_returns_a_whole_flagged_sentence(decode):
    decoded = decode(STACK, max_expansions=5)
    assert (decoded.complete, decoded.expansions) == (False, 5)
    assert len(decoded.sentences[0].steps) > 15


def test_a_first_pass_that_dies_returns_its_words_so_far(task):
    table = task.table.copy()
    table[100:] = -np.inf
    decoded = Decoder(task.acoustic, task.lexicon, task.lm).decode([table], BASE)
    assert not decoded.complete
    assert len(decoded.sentences[0].steps) > 10


@pytest.mark.parametrize("second_pass", ["lattice", "stack"])
def test_no_cap_on_words(second_pass):
    task = Task.random(3, frames=12_000)
    options = dataclasses.replace(BASE, second_pass=second_pass, beam=5, word_beam=5)
    decoded = Decoder(task.acoustic, task.lexicon, task.lm).decode([task.table], options)
    assert decoded.complete
    assert len(decoded.sentences[0].steps) > 1500
