"""A graph of words as the deterministic automaton that the decoder searches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from escuta.errors import EscutaError
from escuta.grammar.expansion import END, START, WordGraph
from escuta.lm.automaton import NO_STATE, NO_WORD, Automaton
from escuta.text import SENTENCE_END

# A state is the nodes that the words so far lead to, each with how far it lags the best of them.
_State = frozenset[tuple[int, float]]
_MOST_LAG = 10.0  # with rounding, this keeps the states of any weighted loop finite


@dataclass(frozen=True)
class Acceptor:
    words: list[str]  # the first ends a sentence
    machine: Automaton

    def automaton(self, history: int = 0) -> Automaton:
        return self.machine

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words)}

    def accepts(self, words: Sequence[str]) -> bool:
        first, state = self.machine.first, self.machine.start
        for word in [*words, SENTENCE_END]:
            own = self.machine.word[first[state] : first[state + 1]]
            if not len(found := np.flatnonzero(own == self._ids.get(word, NO_WORD))):
                return False
            state = self.machine.target[first[state] + found[0]]
        return True


def determinised(graph: WordGraph) -> Acceptor:
    """The words that may come next share their state's probability, by their weights."""
    ids, first, arcs = {SENTENCE_END: 0}, [0], list[tuple[int, float, int]]()
    states: list[_State] = [frozenset({(START, 0.0)})]
    numbers = {states[0]: 0}
    for state in states:
        reached, onward = _closure(graph, state), dict[str, dict[int, float]]()
        for node, lag in reached.items():
            graph.spend(1 + len(graph.arcs[node]))
            for word, target, weight in graph.arcs[node]:
                targets = onward.setdefault(word, {})
                targets[target] = max(lag + weight, targets.get(target, -math.inf))
        own = [(0, reached[END], 0)] if END in reached else []
        for word, targets in onward.items():
            best = max(targets.values())
            after = frozenset((n, round(max(w - best, -_MOST_LAG), 1)) for n, w in targets.items())
            if after not in numbers:
                numbers[after] = len(states)
                states.append(after)
            own.append((ids.setdefault(word, len(ids)), best, numbers[after]))
        total = math.log(sum(math.exp(weight) for _, weight, _ in own) or 1)
        arcs += [(word, weight - total, target) for word, weight, target in sorted(own)]
        first.append(len(arcs))
    if len(ids) == 1:
        raise EscutaError(f"{graph.name}: it allows no sentence with a word in it")
    words, log_probs, following = zip(*arcs, strict=True)
    machine = Automaton(
        np.array(first, np.int32),
        np.array(words, np.int32),
        np.array(log_probs, np.float32),
        np.array(following, np.int32),
        shorter=np.full(len(states), NO_STATE, np.int32),
        backoff=np.zeros(len(states), np.float32),
        last_word=np.full(len(states) - 1, NO_WORD, np.int32),
        start=0,
        end=0,
    )
    return Acceptor(list(ids), machine)


def _closure(graph: WordGraph, state: _State) -> dict[int, float]:
    """With the nodes that need no further word."""
    reached = dict(sorted(state))
    pending = list(reached)
    while pending:
        graph.spend(len(graph.skips[node := pending.pop()]))
        for target, weight in graph.skips[node]:
            if reached[node] + weight > reached.get(target, -math.inf):
                reached[target] = reached[node] + weight
                pending.append(target)
    return reached
