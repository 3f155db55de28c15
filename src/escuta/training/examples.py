"""From a corpus and a lexicon to training examples."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from escuta.acoustic.model import SPN
from escuta.corpus import Corpus
from escuta.errors import EscutaError
from escuta.lexicon import MAX_PHONES, NOISE, SHORT_PAUSE, SILENCE, Lexicon
from escuta.options import FeatureOptions
from escuta.parallel import Progress
from escuta.speakers import Effect, Reader, Recording
from escuta.text import words
from escuta.training.shards import Example
from escuta.training.transitions import STATES


def phone_set(spoken: set[str]) -> tuple[str, ...]:
    special = (SILENCE, SHORT_PAUSE, NOISE)
    phones = (*special, *sorted(spoken - set(special)))
    if len(phones) > MAX_PHONES:
        raise EscutaError(f"the lexicon has {len(phones)} phones, and the limit is {MAX_PHONES}")
    return phones


def read_recordings(
    corpus: Corpus,
    options: FeatureOptions,
    channel: int | None,
    jobs: int | None,
    show: Progress,
    effect: Effect | None = None,
) -> Iterator[Recording]:
    done, total = 0, len(corpus.utterances)
    stage = "Changed copies" if effect else "Features"
    for speaker in Reader(options, cut=False).speakers(corpus, channel, jobs, effect):
        show(stage, done := done + len(speaker), total)
        yield from speaker
    show(stage, total, total)


def make_examples(
    recordings: Iterable[Recording],
    corpus: Corpus,
    lexicon: Lexicon,
    phones: tuple[str, ...],
    language: str,
) -> list[Example]:
    """Unusable recordings join the corpus's failures. Unknown words become the phone `spn`."""
    ids = {phone: index for index, phone in enumerate(phones)}
    spoken: dict[str, list[tuple[int, ...]]] = {}
    examples = []
    for recording in recordings:
        name, sentence = (
            recording.utterance.name,
            words(recording.utterance.text or "", lexicon, language),
        )
        for word in set(sentence) - spoken.keys():
            known = [tuple(ids[phone] for phone in variant) for variant in lexicon.get(word, [])]
            spoken[word] = known or [(SPN,)]
        least = STATES * sum(min(map(len, spoken[word])) for word in sentence)
        if not sentence:
            corpus.fail(f"{name}: its transcript is empty")
        elif least > len(recording.cepstra):
            corpus.fail(f"{name}: {len(sentence)} words cannot fit in {recording.seconds:.1f} s")
        else:
            speaker, variants = recording.utterance.voice, [spoken[w] for w in sentence]
            examples.append(Example(name, speaker, recording.cepstra, sentence, variants))
    if not examples:
        raise EscutaError("there is no usable recording to train on")
    return examples


def changed_copies(
    examples: Sequence[Example], recordings: Iterable[Recording]
) -> Iterator[Example]:
    """The examples again, from changed audio, and as other speakers."""
    originals = {example.name: example for example in examples}
    for recording in recordings:
        if original := originals.get(recording.utterance.name):
            yield replace(
                original,
                speaker=f"{original.speaker}\0",
                cepstra=recording.cepstra,
                copied=True,
            )
