"""From a corpus and a lexicon to training examples."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from escuta.acoustic.model import SPN
from escuta.corpus import Corpus
from escuta.errors import EscutaError, log, some
from escuta.lexicon import MAX_PHONES, NOISE, SHORT_PAUSE, SILENCE, Lexicon
from escuta.options import FeatureOptions
from escuta.parallel import Progress
from escuta.speakers import Effect, Recording, read_speakers
from escuta.text import words
from escuta.training.shards import Example
from escuta.training.transitions import STATES

MAX_SECONDS = 300  # of one training utterance


def phone_set(lexicon: Lexicon) -> tuple[str, ...]:
    special = (SILENCE, SHORT_PAUSE, NOISE)
    phones = (*special, *sorted(lexicon.phones - set(special)))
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
    for speaker in read_speakers(corpus, options, channel, jobs, effect):
        show(stage, done := done + len(speaker), total)
        yield from speaker
    show(stage, total, total)


def make_examples(
    recordings: Iterable[Recording], corpus: Corpus, lexicon: Lexicon, phones: tuple[str, ...]
) -> list[Example]:
    """Unusable recordings join the corpus's failures. Unknown words become the phone `spn`."""
    ids = {phone: index for index, phone in enumerate(phones)}
    spoken: dict[str, list[tuple[int, ...]]] = {}
    examples, counts = [], Counter[str]()
    for recording in recordings:
        name, sentence = (
            str(recording.utterance.audio),
            words(recording.utterance.text or "", lexicon),
        )
        for word in set(sentence) - spoken.keys():
            known = [tuple(ids[phone] for phone in variant) for variant in lexicon.get(word, [])]
            spoken[word] = known or [(SPN,)]
        least = STATES * sum(min(map(len, spoken[word])) for word in sentence)
        if not sentence:
            corpus.fail(f"{name}: its transcript is empty")
        elif least > len(recording.cepstra):
            corpus.fail(f"{name}: {len(sentence)} words cannot fit in {recording.seconds:.1f} s")
        elif recording.seconds > MAX_SECONDS:
            corpus.fail(f"{name}: longer than {MAX_SECONDS} s; cut it into sentences")
        else:
            speaker, variants = recording.utterance.speaker or name, [spoken[w] for w in sentence]
            examples.append(Example(name, speaker, recording.cepstra, sentence, variants))
            counts.update(sentence)
    if not examples:
        raise EscutaError("there is no usable recording to train on")
    _report_unknown(counts, lexicon)
    return examples


def changed_copies(
    examples: Sequence[Example], recordings: Iterable[Recording], version: int
) -> Iterator[Example]:
    """The examples again, from changed audio, and as other speakers."""
    originals = {example.name: example for example in examples}
    for recording in recordings:
        if original := originals.get(str(recording.utterance.audio)):
            yield replace(
                original,
                speaker=f"{original.speaker}\0{version}",
                cepstra=recording.cepstra,
                copied=True,
            )


def _report_unknown(counts: Counter[str], lexicon: Lexicon) -> None:
    unknown = Counter({word: count for word, count in counts.items() if word not in lexicon})
    listed = some([f"{word} ({count})" for word, count in unknown.most_common()], 20)
    if 2 * unknown.total() > counts.total():
        raise EscutaError(
            f"the lexicon has only {counts.total() - unknown.total()} of the {counts.total()} "
            f"words in the transcripts; it lacks {listed}"
        )
    if unknown:
        log.warning(f"Not in the lexicon, and so trained as unknown speech: {listed}")
