"""Settling a new model's lexicon, G2P and language model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from escuta import lm as ngrams
from escuta.corpus import Corpus
from escuta.customising import estimated
from escuta.errors import EscutaError, log, some
from escuta.files import PathLike, read_text
from escuta.lexicon import Guesser, JointSequence, Lexicon, portuguese, read_lexicon
from escuta.lm import NgramModel
from escuta.model import Model
from escuta.parallel import meanwhile
from escuta.text import NOISE_MARK, UNKNOWN, base_language, fold, words
from escuta.text.timit import TIMIT_PHONES
from escuta.vocabulary import check_overlap, guess_missing

RELIABLE_WORDS = 2000  # of a lexicon, from which a G2P learns enough to be trusted
G2P_NGRAMS = 400_000

Lexicons = Lexicon | PathLike | Sequence[PathLike]


@dataclass(frozen=True)
class Words:
    lexicon: Lexicon
    guessed: Lexicon  # the part of it that was guessed, commonest words first
    guesser: Guesser | None
    phones: set[str]
    lm: NgramModel
    noise_marks: int


def settle_words(
    corpus: Corpus,
    language: str,
    lexicons: Lexicons | None,
    lm: NgramModel | PathLike | None,
    lm_text: PathLike | None,
    order: int,
    encoding: str,
    jobs: int | None,
) -> Words:
    """Pronunciations come from the user's lexicon, then a G2P, then the words' letters."""
    if lm is not None and lm_text is not None:
        raise EscutaError("give either --lm or --lm-text, not both")
    lexicon = _read(lexicons or corpus.lexicon, encoding)
    texts = [" ".join((utterance.text or "").split()) for utterance in corpus.utterances]
    said = Counter(word for text in texts for word in words(text, lexicon, language))
    noise_marks = said.pop(NOISE_MARK, 0) + said.pop(UNKNOWN, 0)

    def language_model() -> NgramModel:
        if lm is not None:
            return lm if isinstance(lm, NgramModel) else ngrams.read_lm(lm, encoding)
        text = read_text(lm_text, encoding) if lm_text else "\n".join(texts)
        return estimated(text, lm_text or "the transcripts", lexicon, language, order)

    if language == TIMIT_PHONES:
        lm = language_model()
        for phone in said:
            lexicon.add(phone, (phone,))
        return Words(lexicon, Lexicon(), None, lexicon.phones, lm, 0)

    with meanwhile(lambda: _guesser(lexicon, language, said), jobs) as learnt:
        lm = language_model()
        guesser, stock = learnt()
    if guesser.trained and not stock:
        check_overlap(lexicon, lm)
    for word in dict.fromkeys([*said, *map(fold, lm.words)]) if stock else ():
        for variant in stock.get(word, []) if stock and word not in lexicon else ():
            lexicon.add(word, variant)
    guessed = guesser.guesses(word for word, _ in said.most_common() if word not in lexicon)
    _report(said, lexicon, guessed)
    phones = (
        lexicon.phones
        | guessed.phones
        | (set(portuguese.PHONES) if guesser.method == "pt-BR rules" else set())
    )
    # A letter that was never spoken has no model, but a G2P's phones all get one.
    more = guess_missing(
        lexicon.overridden(guessed), lm, guesser, None if guesser.trained else phones
    )
    guessed = guessed.overridden(more)
    phones |= guesser.trained.phones if guesser.trained else set()
    return Words(lexicon.overridden(guessed), guessed, guesser, phones, lm, noise_marks)


def _read(lexicons: Lexicons | None, encoding: str) -> Lexicon:
    """Of several files, the later corrects the earlier."""
    given = lexicons if isinstance(lexicons, list | tuple) else [lexicons] if lexicons else []
    parts = (x if isinstance(x, Lexicon) else read_lexicon(x, encoding=encoding) for x in given)  # type: ignore[arg-type]
    return reduce(Lexicon.overridden, parts, Lexicon())


def _guesser(lexicon: Lexicon, language: str, said: Counter[str]) -> tuple[Guesser, Lexicon | None]:
    """The G2P whose phones suit the lexicon, and any stock of pronunciations that comes with it."""
    phones, base = lexicon.phones - {"spn", "sil"}, base_language(language)
    if base == "pt" and phones <= portuguese.PHONES:
        return Guesser("pt-BR rules"), None
    if base == "en" and len(lexicon) < RELIABLE_WORDS:
        english = Model.load()
        if english.guesser and phones <= set(english.acoustic.phones):
            return english.guesser, english.lexicon
    spelt = (known == [Guesser("letters")(word)] for word, known in lexicon.items())
    if not lexicon or (phones <= set("".join([*said, *lexicon])) and 2 * sum(spelt) > len(lexicon)):
        log.info("Letters stand for phones, since there is no lexicon and no G2P for the language.")
        return Guesser("letters"), None
    return learnt_guesser(lexicon), None


def learnt_guesser(lexicon: Lexicon) -> Guesser:
    trained = JointSequence.train(lexicon, size=G2P_NGRAMS)
    return Guesser("joint-sequence", trained, len(lexicon) >= RELIABLE_WORDS)


def _report(said: Counter[str], lexicon: Lexicon, guessed: Lexicon) -> None:
    def listed(names: list[str]) -> str:
        return some([f"{word} ({said[word]})" for word in names], 20)

    if lexicon and guessed:
        log.info(f"Not in the lexicon, and so guessed: {listed(list(guessed))}")
    if mute := [
        word for word, _ in said.most_common() if word not in lexicon and word not in guessed
    ]:
        log.warning(f"No pronunciation, and so trained as noise: {listed(mute)}")
