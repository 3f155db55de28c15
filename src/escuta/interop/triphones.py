"""An acoustic model as HTK's logical models, which know nothing of a phone's place in its word."""

import re
from collections.abc import Iterator

import numpy as np

from escuta.acoustic.model import SIL, SP, SPN
from escuta.acoustic.tree import LEFT, POSITION, RIGHT, Position, tied_states
from escuta.errors import EscutaError, log, some
from escuta.interop.hmm_list import InContext
from escuta.interop.phone_models import MAX_CONTEXT_PHONES
from escuta.model import Model
from escuta.vocabulary import spoken_words

_UNSAFE = re.compile(r"""[-+*?\\'"\[\]{}<>#]|^[\d.@:~]|^(?i:inf|nan)""")


def htk_phones(phones: tuple[str, ...]) -> list[str]:
    """Letters that HTK or Julius would read as syntax become _ and their code."""
    names = [_UNSAFE.sub(lambda m: "".join(f"_{ord(c):x}" for c in m[0]), p) for p in phones]
    if len(set(names)) < len(names):
        raise EscutaError("two phones would get one name in HTK's files; rename one")
    if changed := [f"{old} as {new}" for old, new in zip(phones, names, strict=True) if old != new]:
        log.info(f"Phones are renamed for HTK: {some(changed, 20)}")
    return names


def has_contexts(model: Model) -> bool:
    return bool(np.isin(model.acoustic.tree.nodes[:, 0], (LEFT, RIGHT, POSITION)).any())


def logical_models(model: Model, names: list[str]) -> Iterator[tuple[str, int, tuple[int, ...]]]:
    """Each name, with its phone and its tied states. Pauses and noise have no contexts."""
    acoustic, count = model.acoustic, len(names)
    if (dependent := has_contexts(model)) and count > MAX_CONTEXT_PHONES:
        raise EscutaError(f"triphones of more than {MAX_CONTEXT_PHONES} phones cannot be listed")
    beside = np.delete(np.arange(count), SP)
    places = _likeliest_places(model) if dependent else None
    for phone, name in enumerate(names):
        if places is None or phone <= SPN:
            contexts, labels = np.array([[SIL, phone, SIL, Position.ALONE]]), [name]
        else:
            left, right = (side.ravel() for side in np.meshgrid(beside, beside, indexing="ij"))
            contexts = np.c_[left, np.full_like(left, phone), right, places[left, phone, right]]
            labels = [
                str(InContext(names[a], name, names[b])) for a, b in contexts[:, ::2].tolist()
            ]
        states = tied_states(acoustic.tree, contexts.astype(np.int32))[:, : acoustic.lengths[phone]]
        yield from (
            (label, phone, tuple(own)) for label, own in zip(labels, states.tolist(), strict=True)
        )


def _likeliest_places(model: Model) -> np.ndarray:
    """For each triphone, its commonest place in a word, if words came by their unigrams."""
    ids, count = model.acoustic.phone_ids, len(model.acoustic.phones)
    inside = np.zeros((count,) * 3, np.float32)
    opening, closing = np.zeros((2, count, count), np.float32)
    alone, firsts, lasts = np.zeros((3, count), np.float32)
    for number, word in spoken_words(model.lexicon, model.lm).items():
        share = np.exp(model.lm.log_prob[number]) / len(model.lexicon[word])
        for phones in model.lexicon[word]:
            own = [ids[phone] for phone in phones]
            firsts[own[0]] += share
            lasts[own[-1]] += share
            if len(own) == 1:
                alone[own[0]] += share
                continue
            opening[own[0], own[1]] += share
            closing[own[-2], own[-1]] += share
            for triphone in zip(own, own[1:], own[2:], strict=False):
                inside[triphone] += share
    firsts[SIL] = lasts[SIL] = 1
    before, after = lasts[:, None, None], firsts[None, None, :]
    # In the order of `Position`.
    weights = (
        inside,
        before * opening[None],
        closing[..., None] * after,
        before * alone[:, None] * after,
    )
    return np.argmax(weights, axis=0)
