"""From a corpus and a lexicon to training examples."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace

from escuta.acoustic.model import SPN
from escuta.corpus import Corpus, Utterance
from escuta.errors import EscutaError
from escuta.lexicon import MAX_PHONES, NOISE, SHORT_PAUSE, SILENCE, Lexicon
from escuta.options import FeatureOptions
from escuta.text import words
from escuta.training.depot import UNREADABLE, Contents
from escuta.training.parts import Example, Part
from escuta.training.transitions import STATES

Read = Sequence[tuple[Part, Contents]]


def phone_set(spoken: set[str]) -> tuple[str, ...]:
    special = (SILENCE, SHORT_PAUSE, NOISE)
    phones = (*special, *sorted(spoken - set(special)))
    if len(phones) > MAX_PHONES:
        raise EscutaError(f"the lexicon has {len(phones)} phones, and the limit is {MAX_PHONES}")
    return phones


def with_examples(
    read: Read,
    corpus: Corpus,
    lexicon: Lexicon,
    phones: tuple[str, ...],
    language: str,
    options: FeatureOptions,
) -> list[Part]:
    """Unusable recordings join the corpus's failures. Unknown words become the phone `spn`."""
    ids = {phone: index for index, phone in enumerate(phones)}
    spoken: dict[str, list[tuple[int, ...]]] = {}
    parts = []
    for part, contents in read:
        for failure in contents.failures:
            corpus.fail(failure)
        examples = []
        for utterance, blank in _recordings(part, contents):
            sentence = [*map(sys.intern, words(utterance.text or "", lexicon, language))]
            for word in set(sentence) - spoken.keys():
                known = [tuple(ids[phone] for phone in own) for own in lexicon.get(word, [])]
                spoken[word] = known or [(SPN,)]
            if not sentence:
                corpus.fail(f"{blank.name}: its transcript is empty")
            elif STATES * sum(min(map(len, spoken[word])) for word in sentence) > blank.frames:
                seconds = options.seconds(blank.frames)
                corpus.fail(f"{blank.name}: {len(sentence)} words cannot fit in {seconds:.1f} s")
            else:
                variants = [spoken[word] for word in sentence]
                examples.append(blank._replace(sentence=sentence, words=variants))
        if examples:
            parts.append(replace(part, key=contents.key, examples=examples))
    if not parts:
        raise EscutaError("there is no usable recording to train on")
    return parts


def as_copies(read: Read, originals: Sequence[Part]) -> list[Part]:
    """The examples of `originals` again, from changed audio, and as other speakers."""
    parts = []
    for (part, contents), original in zip(read, originals, strict=True):
        known = {example.name: example for example in original.examples}
        examples = [
            known[blank.name]._replace(start=blank.start, frames=blank.frames)
            for _, blank in _recordings(part, contents)
            if blank.name in known
        ]
        if examples:
            parts.append(replace(part, key=contents.key, examples=examples))
    return parts


def _recordings(part: Part, contents: Contents) -> Iterator[tuple[Utterance, Example]]:
    """Those that could be read, each with an example that has no words yet."""
    listed, start = ((k, u) for k, own in enumerate(part.speakers) for u in own), 0
    for (speaker, utterance), frames in zip(listed, contents.frames, strict=True):
        if frames != UNREADABLE:
            yield utterance, Example(utterance.name, speaker, start, frames, [], [])
            start += frames
