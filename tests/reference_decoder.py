"""Small random tasks, and the decoder that tries every sentence on them."""

import itertools
import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from escuta import lm as ngrams
from escuta.acoustic.model import SIL, SP, AcousticModel
from escuta.acoustic.tree import LEFT, POSITION, RIGHT, Tree
from escuta.decoding.labels import PAUSE_LOG_PROB
from escuta.lexicon import Lexicon
from escuta.training.gaussians import single_gaussians

PHONES = ("sil", "sp", "spn", "a", "b", "c", "t")
TEE = PHONES.index("t")
STATES = 40


def random_acoustic(rng):
    """One to three states a phone, with skips; "sp" and "t" can be skipped whole."""
    lengths = rng.integers(1, 4, len(PHONES))
    transitions = np.zeros((len(PHONES), 5, 5))
    for phone, n in enumerate(lengths):
        allowed = np.triu(rng.random((n + 2, n + 2)) < 0.5) | np.eye(n + 2, k=1, dtype=bool)
        allowed[np.diag_indices(n + 2)] = [False, *[True] * n, False]
        allowed[0, -1] = phone in (SP, TEE)
        weights = allowed * rng.uniform(0.2, 1, allowed.shape)
        transitions[phone, : n + 1, : n + 2] = weights[:-1] / weights[:-1].sum(1, keepdims=True)
    nodes = []

    def grow(depth):
        if not depth or rng.random() < 0.2:
            return ~rng.integers(STATES)
        links = grow(depth - 1), grow(depth - 1)
        nodes.append((rng.choice([LEFT, RIGHT, POSITION]), rng.integers(8), *links))
        return len(nodes) - 1

    roots = [[grow(3 * (phone > SP)) for _ in range(3)] for phone in range(len(PHONES))]
    tree = Tree(np.int32(roots), np.int32(nodes), rng.random((8, len(PHONES))) < 0.5)
    mixtures = single_gaussians(rng.normal(size=(STATES, 2)), np.full((STATES, 2), 0.3))
    return AcousticModel(PHONES, lengths, transitions, tree, mixtures)


@dataclass(eq=False)
class Task:
    acoustic: AcousticModel
    lexicon: Lexicon
    lm: object
    table: np.ndarray

    @classmethod
    def random(cls, seed, frames=5, order=3):
        rng, lexicon = np.random.default_rng(seed), Lexicon()
        for word in ["w", "x", "y", "z", "z"]:
            phones = list(rng.choice(["a", "b", "c"], rng.integers(1, 4)))
            if rng.random() < 0.3:
                phones.insert(rng.integers(len(phones) + 1), "t")
            lexicon.add(word, tuple(phones))
        lines = [" ".join(rng.choice(list(lexicon), rng.integers(1, 5))) for _ in range(7)]
        lm = ngrams.train("\n".join(lines), order=order, vocabulary=list(lexicon))
        table = rng.normal(-3, 2, (frames, STATES)).astype(np.float32)
        return cls(random_acoustic(rng), lexicon, lm, table)

    def tied_state(self, context, depth):
        tree = self.acoustic.tree
        link = tree.roots[context[1], depth]
        while link >= 0:
            column, question, no, yes = tree.nodes[link]
            link = yes if tree.questions[question, context[column]] else no
        return ~link

    @cache  # noqa: B019
    def after(self, contexts, combine=max):
        """For each t, the score of the first t frames as exactly these phones in context."""
        if not contexts:
            return [0.0] + [-math.inf] * len(self.table)
        before, context = self.after(contexts[:-1], combine), contexts[-1]
        n, moves = self.acoustic.lengths[context[1]], self.acoustic.topology.log_probs[context[1]]
        columns = [self.tied_state(context, depth) for depth in range(n)]
        states, result = [-math.inf] * n, []
        for t in range(len(self.table) + 1):
            sources = [before[t], *states]
            into = [
                combine([s + moves[i, j] for i, s in enumerate(sources)]) for j in range(1, n + 2)
            ]
            result.append(into[-1])
            if t < len(self.table):
                states = [into[k] + float(self.table[t, columns[k]]) for k in range(n)]
        return result

    def contexts(self, spoken):
        """`spoken` has the phone numbers of each word and pause."""
        flat = [
            (phone, (k == 0) + 2 * (k == len(word) - 1))
            for word in spoken
            for k, phone in enumerate(word)
        ]
        phones, result = [SIL, *(phone for phone, _ in flat), SIL], []
        for k, (phone, where) in enumerate(flat):
            result.append((phones[k], phone, phones[k + 2], where))
            if where >= 2 and SIL not in (phone, phones[k + 2]):
                result.append((SIL, SP, SIL, 3))
        return tuple(result)

    def every_sentence(self, weight, log10_penalty, log10_probability=None):
        """The best score of each sequence of words that fits the frames, best first."""
        ids = self.acoustic.phone_ids
        items = [(None, (SIL,))] + [
            (word, tuple(ids[phone] for phone in phones))
            for word in self.lexicon
            for phones in self.lexicon[word]
        ]
        language = cache(log10_probability or (lambda s: self.lm.log10_probabilities(s).sum()))
        best, sequences = {}, [()]
        while sequences := [
            longer
            for longer in (s + (item,) for s, item in itertools.product(sequences, items))  # noqa: RUF005
            if sum(phone != TEE for _, word in longer for phone in word) <= len(self.table)
        ]:
            for sequence in sequences:
                words = tuple(word for word, _ in sequence if word)
                score = self.after(self.contexts([phones for _, phones in sequence]))[-1]
                score += math.log(10) * (weight * language(words) + log10_penalty * len(words))
                score += weight * PAUSE_LOG_PROB * (len(sequence) - len(words))
                if score > best.get(words, -math.inf):
                    best[words] = score
        return dict(sorted(best.items(), key=lambda item: -item[1]))
