"""From HTK's logical models to an acoustic model, with a tied state for every context."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from escuta.acoustic.mixtures import Mixtures
from escuta.acoustic.model import AcousticModel
from escuta.acoustic.tables import tree_of_tables
from escuta.acoustic.tree import Position
from escuta.errors import EscutaError, log, some
from escuta.interop.hhed_trees import StateTree
from escuta.interop.hmm_definitions import Definitions, Hmm
from escuta.interop.hmm_list import InContext
from escuta.lexicon import MAX_PHONES, NOISE, SHORT_PAUSE, SILENCE

Contexts = Literal["cross-word", "word-internal"]

MAX_CONTEXT_PHONES = 300
_MAX_CELLS = 150_000_000  # states of context-dependent phones, times pairs of contexts
SILENCES = ("sil", "SIL", "silB", "pau", "h#", "<sil>", "silence")
_SHORT_PAUSES = ("sp", "SP")
_LONGEST_NAME = 64
_SKIP = 0.5  # of a short pause that HTK's files give no way past

Variants = dict[tuple[str, str], Hmm]  # of one phone, by left and right context


@dataclass
class PhoneSet:
    """An acoustic model, and how the names of HTK's files stand for its pauses."""

    acoustic: AcousticModel
    aliases: dict[str, str]


def phone_set(
    definitions: Definitions,
    logical: Mapping[str, Hmm],
    trees: Mapping[tuple[str, int], StateTree],
    pauses: tuple[str, str] | None = None,
    short_pause: str | None = None,
    contexts: Contexts | None = None,
) -> PhoneSet:
    """`pauses` names the models that begin and end a sentence; the first serves for both."""
    variants: dict[str, Variants] = {}
    for name, hmm in logical.items():
        left, phone, right = InContext.parse(name)
        if phone.split() != [phone] or len(phone) > _LONGEST_NAME:
            raise EscutaError(f"{hmm.place}: {name[:80]!r} cannot be the name of a phone")
        variants.setdefault(phone, {})[left, right] = hmm
    if not (silence := _chosen(pauses and pauses[0], SILENCES, variants)):
        raise EscutaError(
            f"no model is named {' or '.join(SILENCES[:3])}; name the pause with --silence. "
            f"The models are {some(sorted(variants), 60)}"
        )
    short_pause = _chosen(short_pause, _SHORT_PAUSES, variants)
    closing = _chosen(pauses and pauses[1], ["silE"] * (silence == "silB"), variants) or silence
    aliases = {short_pause or SHORT_PAUSE: SHORT_PAUSE, closing: SILENCE, silence: SILENCE}
    noise = _chosen(None, (NOISE, "SPN"), variants)
    spoken = sorted(variants.keys() - {*aliases, SILENCE, SHORT_PAUSE, "SIL", NOISE, "SPN"})
    _check_size(spoken, variants)

    beside = {name for own in variants.values() for pair in own for name in pair}
    edges = any(
        "" in pair for phone in spoken if len(variants[phone]) > 1 for pair in variants[phone]
    )
    if contexts is None and edges and not beside & {silence, closing}:
        contexts = "word-internal"
        log.info("No triphone has a pause for context, so contexts end at the edges of words.")
    # As a neighbour, noise is a pause unless the list knows it.
    names = [noise if noise in beside else None, *spoken]
    tables = _Tables(
        [silence, silence, *(name or silence for name in names), ""],
        [closing, closing, *(name or closing for name in names), ""],
        trees,
        contexts == "word-internal",
    )
    quiet = _pause(variants[silence])
    models = [quiet, _short_pause(variants.get(short_pause or ""), quiet)]
    models.append(_pause(variants[noise]) if noise else quiet)
    states = [_fixed(hmm) for hmm in models] + [tables.of(p, variants[p]) for p in spoken]
    matrices = [hmm.transitions for hmm in models] + _transitions(spoken, variants)
    if tables.guessed:
        log.info(
            f"{tables.guessed} triphones are in neither the list nor a tree; they take the states "
            "of a biphone, the monophone or the triphones most like them."
        )
    phones = (SILENCE, SHORT_PAUSE, NOISE, *spoken)
    return PhoneSet(_assembled(phones, states, matrices, definitions), aliases)


def _chosen(given: str | None, usual: Sequence[str], known: Mapping[str, Variants]) -> str | None:
    if given and given not in known:
        raise EscutaError(f"no model is named {given[:80]!r}; there are {some(sorted(known), 60)}")
    return given or next((name for name in usual if name in known), None)


def _check_size(spoken: list[str], variants: Mapping[str, Variants]) -> None:
    lengths = [
        len(next(iter(variants[p].values())).states)
        for p in spoken
        if set(variants[p]) != {("", "")}
    ]
    most = MAX_CONTEXT_PHONES if lengths else MAX_PHONES - 3
    if not 0 < len(spoken) <= most or sum(lengths) * len(spoken) ** 2 > _MAX_CELLS:
        raise EscutaError(
            f"there are {len(spoken)} phones besides pauses; there must be from 1 to {most}, "
            "or fewer if triphones have more than five states"
        )


def _pause(variants: Variants) -> Hmm:
    """Pauses may repeat in the search, so a loop on the spot replaces a move backward."""
    hmm = variants.get(("", "")) or next(iter(variants.values()))
    matrix = np.triu(hmm.transitions) + np.diag(np.tril(hmm.transitions, -1).sum(axis=1))
    matrix[0, 0] = matrix[0, -1] = 0
    _require_way_through(hmm, matrix)
    matrix[0] /= matrix[0].sum()
    return hmm._replace(transitions=matrix.clip(max=1))


def _short_pause(variants: Variants | None, silence: Hmm) -> Hmm:
    """Always skippable. With none in the files, it is the middle state of the pause."""
    if variants:
        hmm, skip = _pause(variants), max(own.transitions[0, -1] for own in variants.values())
    else:
        middle, skip = len(silence.states) // 2, 0.0
        loop = np.array([[0, 1, 0], [0, 0.5, 0.5], [0, 0, 0]])
        hmm = Hmm(silence.states[middle : middle + 1], loop, silence.place)
    hmm.transitions[0] *= 1 - (skip or _SKIP)
    hmm.transitions[0, -1] = skip or _SKIP
    return hmm


def _require_way_through(hmm: Hmm, matrix: np.ndarray) -> None:
    reached = np.r_[matrix[0, :-1] > 0, False]
    for state in range(1, len(matrix) - 1):
        reached |= reached[state] & (matrix[state] > 0)
    if not reached[-1]:
        raise EscutaError(f"{hmm.place}: no path leads through the states of this model")


def _transitions(spoken: list[str], variants: Mapping[str, Variants]) -> list[np.ndarray]:
    matrices, averaged = [], []
    for phone in spoken:
        distinct = {id(hmm.transitions): hmm for hmm in variants[phone].values()}.values()
        first = next(iter(distinct))
        for hmm in distinct:
            if len(hmm.states) != len(first.states):
                raise EscutaError(
                    f"{hmm.place}: models of one phone, {phone!r}, with different numbers of "
                    "states are not supported"
                )
            if np.tril(hmm.transitions, -1).any() or hmm.transitions[0, 0]:
                raise EscutaError(
                    f"{hmm.place}: transitions backward, as in {phone!r}, are supported only in "
                    "pauses"
                )
            _require_way_through(hmm, hmm.transitions)
        matrices.append(np.mean([hmm.transitions for hmm in distinct], axis=0))
        averaged += [phone] * (not np.allclose(matrices[-1], first.transitions))
    if averaged:
        log.warning(f"Transitions that differ by context are averaged, in {some(averaged)}")
    return matrices


def _fixed(hmm: Hmm) -> list[np.ndarray]:
    return [np.full((1, 1, 1), state, np.int32) for state in hmm.states]


@dataclass
class _Tables:
    """`lefts` and `rights` name each of our phones as a context, and last the lack of one."""

    lefts: list[str]
    rights: list[str]
    trees: Mapping[tuple[str, int], StateTree]
    word_internal: bool
    guessed: int = field(default=0, init=False)

    def of(self, phone: str, variants: Variants) -> list[np.ndarray]:
        """For each state, the table that `tree_of_tables` takes."""
        first = next(iter(variants.values()))
        if set(variants) == {("", "")} and (phone, 0) not in self.trees:
            return _fixed(first)
        rows, columns = (
            {name: k for k, name in enumerate(names)} for names in (self.lefts, self.rights)
        )
        listed = np.full((len(first.states), len(self.lefts), len(self.rights)), -1, np.int32)
        for (left, right), hmm in variants.items():
            if left in rows and right in columns and len(hmm.states) == len(listed):
                listed[:, rows[left], columns[right]] = hmm.states
        has_triphones, tables = (listed[0, :-1, :-1] >= 0).any(), []
        for depth, table in enumerate(listed):
            if tree := self.trees.get((phone, depth)):
                table = np.where(table < 0, tree.table(phone, self.lefts, self.rights), table)
            elif not depth and has_triphones:
                real = table[np.ix_(list(rows.values())[:-1], list(columns.values())[:-1])]
                self.guessed += int((real < 0).sum())
            # Early states owe more to the left context, and late ones to the right.
            early, default = 2 * depth < len(listed), first.states[depth]
            table = _filled(table, default) if early else _filled(table.T, default).T
            tables.append(self._by_position(table[[rows[name] for name in self.lefts]], columns))
        return tables

    def _by_position(self, table: np.ndarray, columns: dict[str, int]) -> np.ndarray:
        table = table[:, [columns[name] for name in self.rights]]
        if not self.word_internal:
            return table[None, :-1, :-1]
        placed = np.empty((len(Position), *table[:-1, :-1].shape), np.int32)
        placed[Position.INSIDE], placed[Position.ALONE] = table[:-1, :-1], table[-1, -1]
        placed[Position.FIRST], placed[Position.LAST] = table[-1:, :-1], table[:-1, -1:]
        return placed


def _filled(table: np.ndarray, default: int) -> np.ndarray:
    """Gaps take the row's biphone, its usual state, the column's biphone, or the monophone."""
    usual = np.array([_commonest(row, -1) for row in table[:-1]] + [-1], np.int32)
    last = table[-1, -1] if table[-1, -1] >= 0 else _commonest(table.ravel(), default)
    biphones = np.r_[table[:-1, -1], -1]
    for fallback in (biphones[:, None], usual[:, None], table[-1:], np.int32(last)):
        table = np.where(table < 0, fallback, table)
    return table.astype(np.int32)


def _commonest(states: np.ndarray, default: int) -> int:
    values, counts = np.unique(states[states >= 0], return_counts=True)
    return int(values[counts.argmax()]) if len(values) else default


def _assembled(
    phones: tuple[str, ...],
    states: list[list[np.ndarray]],
    matrices: list[np.ndarray],
    definitions: Definitions,
) -> AcousticModel:
    """States that no context leads to are left out."""
    used = np.unique(np.concatenate([np.unique(table) for own in states for table in own]))
    tree = tree_of_tables(([np.searchsorted(used, t) for t in own] for own in states), len(phones))
    lengths = np.array([len(own) for own in states], np.int32)
    transitions = np.zeros((len(phones), lengths.max() + 2, lengths.max() + 2))
    for room, matrix in zip(transitions, matrices, strict=True):
        room[: len(matrix), : len(matrix)] = matrix
    kept = [definitions.states[state] for state in used]
    weights, gaussians = zip(*(part for state in kept for part in state), strict=True)
    arrays = (np.array(values, np.float32) for values in (weights, *zip(*gaussians, strict=True)))
    mixtures = Mixtures(np.cumsum([0, *map(len, kept)], dtype=np.int32), *arrays)
    return AcousticModel(phones, lengths, transitions, tree, mixtures)
