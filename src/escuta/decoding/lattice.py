"""The trellis as a lattice under the full language model: best sentences and word posteriors."""

import heapq
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from escuta.decoding.trellis import (
    NO_ROOT,
    Hypothesis,
    Scoring,
    Step,
    Trellis,
    acoustic_score,
    label_score,
)
from escuta.hmm.graph import log_add
from escuta.jit import kernel, tight_kernel
from escuta.lm.automaton import NO_STATE

START, FINAL = 0, 1
_WORD_RISK = 0.6  # the posterior at which a word is as well said as left out
_FLATTENING = 0.65  # of the scores, beyond the language model weight: models are too sure

LINK = np.dtype(
    [
        ("score", "f8"),  # acoustic and weighted language model
        ("source", "i4"),
        ("target", "i4"),
        ("label", "i4"),
        ("start", "i4"),  # frames, as in the trellis
        ("end", "i4"),
    ],
    align=True,
)
_NODE = np.dtype([("best", "f8"), ("state", "i4"), ("sibling", "i4")])


@dataclass(frozen=True)
class Lattice:
    links: np.ndarray  # every link into a node comes before those out of it
    best: np.ndarray  # the score of the best path to each node
    scoring: Scoring

    @classmethod
    def build(cls, trellis: Trellis, scoring: Scoring, beam: float) -> Lattice:
        """Keep the words within `beam` of pass 1's best path, and join all that meet."""
        entries = trellis.entries
        nodes_in_trellis = int(entries["node"].max()) + 1
        slack = _slack(entries, nodes_in_trellis, trellis.best)
        kept = np.flatnonzero(slack <= min(beam, 1e300))[1:]
        acoustic = _acoustic_scores(entries, kept, trellis.scoring)
        # One word over one span stands once for each history that pass 1 had; one is enough.
        keys = entries["label"][kept], entries["node"][entries["back"][kept]], entries["node"][kept]
        order = np.lexsort((-acoustic, *keys))
        order = order[np.r_[True, np.diff(np.array(keys)[:, order]).any(axis=0)]]
        room = 4 * len(order) + 2
        if scoring.lm.shorter[scoring.lm.start] == NO_STATE:
            beam = math.inf  # in a grammar, the best state at a node may be a dead end
        while True:
            links, nodes = np.empty(room, LINK), np.empty(room + 2, _NODE)
            heads = np.full(nodes_in_trellis, -1, np.int32)
            sizes = _expand(
                entries, kept[order], acoustic[order], scoring, beam, heads, links, nodes
            )
            if sizes[0] < room:
                return cls(links[: sizes[0]], nodes["best"][: sizes[1]].copy(), scoring)
            room *= 4

    @property
    def connected(self) -> bool:
        return bool(self.best[FINAL] > -math.inf)

    def sentences(self, count: int) -> list[Hypothesis]:
        """The best `count` distinct word sequences: A* from the end, with an exact heuristic."""
        order = np.argsort(self.links["target"], kind="stable")
        first = np.searchsorted(self.links["target"][order], np.arange(len(self.best) + 1))
        labels = self.scoring.labels
        # A hypothesis is a node, the words from there on as a number, and their steps as a chain.
        heap: list[tuple] = [(-self.best[FINAL], 0, 0.0, FINAL, 0, None)]
        suffixes: dict[tuple[int, int], int] = {}
        closed, found, pushed = set(), list[Hypothesis](), 0
        while heap and len(found) < count and heap[0][0] < math.inf:
            _, _, score, node, suffix, chain = heapq.heappop(heap)
            if (node, suffix) in closed:
                continue
            closed.add((node, suffix))
            if node == START:
                found.append(Hypothesis(score, _unchained(chain)))
            for link, source, _, label, start, end in self.links[
                order[first[node] : first[node + 1]]
            ].tolist():
                words, steps, pushed = suffix, chain, pushed + 1
                if label < labels.end:
                    words = suffixes.setdefault((labels.word[label], suffix), len(suffixes) + 1)
                    steps = (Step(label, start, end), chain)
                # Among equals the newest goes first, so that ties do not all grow side by side.
                bound = -round(self.best[source] + link + score, 6)
                heapq.heappush(heap, (bound, -pushed, link + score, source, words, steps))
        return found

    @cached_property
    def posteriors(self) -> np.ndarray:
        """Of each link, with scores brought to the language model's scale."""
        return _posteriors(
            self.links, len(self.best), _FLATTENING / max(self.scoring.weights.lm, 1)
        )

    def likely_part(self, least: float) -> tuple[np.ndarray, np.ndarray]:
        """The links on paths with no posterior below `least`, with nodes renumbered in order."""
        if not self.connected:
            return self.links[:0], np.empty(0)
        likely = np.flatnonzero(self.posteriors >= least)
        # With a scale of 0 every path counts alike, so this finds the links that are on any.
        kept = likely[_posteriors(self.links[likely], len(self.best), 0.0) > 0]
        links = self.links[kept]
        order = list(dict.fromkeys(links["target"][::-1].tolist()))[::-1]
        number = np.zeros(len(self.best), np.int32)
        number[order] = np.arange(1, len(order) + 1)
        links["source"], links["target"] = number[links["source"]], number[links["target"]]
        return links, self.posteriors[kept]

    def word_posteriors(self, label: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """For each span, the probability that its word was being said in its middle frame."""
        links, middle = self.links, (start + end) // 2
        ends = np.maximum(links["end"], links["start"] + 1)
        begun, ended = (self._before(at, label, middle + 1) for at in (links["start"], ends))
        return (begun - ended).clip(0, 1)

    def _centred_within(self, label: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """For each span, the posteriors of its word's links that have their middle in it."""
        middles, end = (self.links["start"] + self.links["end"]) // 2, np.maximum(end, start + 1)
        early, late = self._before(middles, label, np.array([start, end]))
        return late - early

    def _before(self, times: np.ndarray, label: np.ndarray, frame: np.ndarray) -> np.ndarray:
        """A running sum of posteriors, by word and then by the links' `times`, up to each frame."""
        words = self.scoring.labels.word.astype(np.int64)
        keys = (words[self.links["label"]] << 32) + times
        order = np.argsort(keys)
        sums = np.r_[0, np.cumsum(self.posteriors[order])]
        return sums[np.searchsorted(keys[order], (words[label] << 32) + frame)]

    def least_risky(self) -> Hypothesis:
        """The path that expects the fewest word errors, judging each word by its posterior."""
        links, labels = self.links.copy(), self.scoring.labels
        spans = links["label"], links["start"], links["end"]
        # Without the second, a word cut in two would get its credit twice.
        right = np.minimum(self.word_posteriors(*spans), self._centred_within(*spans))
        # A link's own posterior breaks ties between spans of one word.
        links["score"] = (right - _WORD_RISK) * (
            links["label"] < labels.end
        ) + 1e-3 * self.posteriors
        best, chosen = np.full(len(self.best), -np.inf), np.zeros(len(self.best), np.int64)
        _best_links(links, best, chosen)
        node, score, steps = FINAL, 0.0, []
        while node != START:
            own, node, _, label, start, end = self.links[chosen[node]].item()
            score += own
            steps += [Step(label, start, end)] * (label < labels.end)
        return Hypothesis(score, steps[::-1])


@tight_kernel
def _best_links(links: np.ndarray, best: np.ndarray, chosen: np.ndarray) -> None:
    best[START] = 0.0
    for k in range(len(links)):
        link = links[k]
        if best[link.source] + link.score > best[link.target]:
            best[link.target], chosen[link.target] = best[link.source] + link.score, k


def _unchained(chain: tuple | None) -> list[Step]:
    steps = []
    while chain is not None:
        step, chain = chain
        steps.append(step)
    return steps


@kernel
def _slack(entries: np.ndarray, nodes: int, best: int) -> np.ndarray:
    """How far the best path through each entry falls below the best of all.

    An entry may take the place of another in its node, at the cost of the difference between them.
    """
    least, bar = np.full(nodes, np.inf), np.full(nodes, np.inf)
    slack = np.empty(len(entries))
    for k in range(len(entries) - 1, -1, -1):
        entry = entries[k]
        if entry.root == NO_ROOT:
            slack[k] = entries[best].score - entry.score
        else:
            slack[k] = max(least[entry.node], bar[entry.node] - entry.score)
        if k:
            before = entries[entry.back]
            least[before.node] = min(least[before.node], slack[k])
            bar[before.node] = min(bar[before.node], slack[k] + before.score)
    return slack


@kernel
def _acoustic_scores(entries: np.ndarray, kept: np.ndarray, first_pass: Scoring) -> np.ndarray:
    scores = np.empty(len(kept))
    for k in range(len(kept)):
        scores[k] = acoustic_score(entries, kept[k], first_pass)
    return scores


@tight_kernel
def _expand(
    entries: np.ndarray,
    kept: np.ndarray,
    acoustic: np.ndarray,
    scoring: Scoring,
    beam: float,
    heads: np.ndarray,
    links: np.ndarray,
    nodes: np.ndarray,
) -> tuple[int, int]:
    """Split each trellis node by language model state; `heads` starts the list of its parts."""
    nodes[START].best, nodes[START].state, nodes[START].sibling = 0.0, scoring.lm.start, -1
    nodes[FINAL].best, heads[0] = -np.inf, START
    link_count, node_count = 0, 2
    for k in range(len(kept)):
        entry = entries[kept[k]]
        before, floor = entries[entry.back], -np.inf
        source = heads[before.node]
        while source >= 0:
            floor, source = max(floor, nodes[source].best - beam), nodes[source].sibling
        source = heads[before.node]
        while source >= 0:
            score, state = label_score(scoring, nodes[source].state, entry.label)
            if nodes[source].best >= floor and score > -np.inf:
                if link_count == len(links):
                    return link_count, node_count
                target = FINAL if entry.root == NO_ROOT else heads[entry.node]
                while target > FINAL and nodes[target].state != state:
                    target = nodes[target].sibling
                if target < 0:
                    target, node_count = node_count, node_count + 1
                    node = nodes[target]
                    node.best, node.state, node.sibling = -np.inf, state, heads[entry.node]
                    heads[entry.node] = target
                link, link_count = links[link_count], link_count + 1
                link.score, link.source, link.target = score + acoustic[k], source, target
                link.label, link.start, link.end = entry.label, before.frame, entry.frame
                nodes[target].best = max(nodes[target].best, nodes[source].best + link.score)
            source = nodes[source].sibling
    return link_count, node_count


@kernel
def _posteriors(links: np.ndarray, nodes: int, scale: float) -> np.ndarray:
    forward, backward = np.full(nodes, -np.inf), np.full(nodes, -np.inf)
    forward[START] = backward[FINAL] = 0.0
    for link in links:
        arriving = forward[link.source] + scale * link.score
        forward[link.target] = log_add(forward[link.target], arriving)
    posteriors = np.empty(len(links))
    for k in range(len(links) - 1, -1, -1):
        link = links[k]
        onward = scale * link.score + backward[link.target]
        backward[link.source] = log_add(backward[link.source], onward)
        posteriors[k] = math.exp(forward[link.source] + onward - forward[FINAL])
    return posteriors
