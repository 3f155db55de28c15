from types import SimpleNamespace

import numpy as np

from escuta.decoding.lattice import FINAL, LINK, START, Lattice
from escuta.decoding.trellis import Step


def lattice(*links):
    labels = SimpleNamespace(word=np.arange(4), end=3)
    scoring = SimpleNamespace(labels=labels, weights=SimpleNamespace(lm=1))
    return Lattice(np.array(list(links), LINK), np.zeros(3), scoring)


def test_a_word_is_not_doubled_for_its_credit():
    halves = (-2, START, 2, 0, 0, 20), (0, 2, FINAL, 0, 20, 40)
    assert lattice(*halves, (0, START, FINAL, 0, 0, 40)).least_risky().steps == [Step(0, 0, 40)]


def test_a_word_that_was_said_twice_stays_so():
    halves = (0, START, 2, 0, 0, 20), (0, 2, FINAL, 0, 20, 40)
    assert len(lattice(*halves, (-2, START, FINAL, 0, 0, 40)).least_risky().steps) == 2
