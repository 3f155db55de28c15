"""Matching the words of a language model with their pronunciations."""

from collections.abc import Collection

from escuta.errors import EscutaError, log, some
from escuta.lexicon import Guesser, Lexicon
from escuta.lm import LanguageModel
from escuta.lm.sentences import MARKS
from escuta.text import fold

_LEAST_OVERLAP = 0.1  # of the smaller of the two
_SHORT_LIST = 100  # a language model this small may well be all new words


def spoken_words(lexicon: Lexicon, lm: LanguageModel) -> dict[int, str]:
    """The words that can be recognised: their numbers in `lm` and their keys in `lexicon`."""
    folded = enumerate(map(fold, lm.words))
    spoken = {number: word for number, word in folded if word in lexicon and word not in MARKS}
    if not spoken:
        raise _no_overlap(lexicon, lm, 0)
    return spoken


def check_overlap(lexicon: Lexicon, lm: LanguageModel) -> None:
    """Refuse a pair that cannot be for one language and spelling."""
    shared = sum(fold(word) in lexicon for word in lm.words)
    if (size := min(len(lexicon), len(lm.words))) > _SHORT_LIST and shared < _LEAST_OVERLAP * size:
        raise _no_overlap(lexicon, lm, shared)


def _no_overlap(lexicon: Lexicon, lm: LanguageModel, shared: int) -> EscutaError:
    return EscutaError(
        f"the lexicon ({some(list(lexicon), 3)}) has only {shared} of the language model's "
        f"{len(lm.words)} words ({some(lm.words[len(MARKS) :], 3)})"
    )


def guess_missing(
    lexicon: Lexicon, lm: LanguageModel, guesser: Guesser | None, phones: Collection[str] | None
) -> Lexicon:
    """Pronunciations for the words of `lm` that `lexicon` lacks."""
    missing = [w for w in dict.fromkeys(map(fold, lm.words)) if w not in lexicon and w not in MARKS]
    trusted = guesser and (guesser.reliable or len(missing) <= _SHORT_LIST)
    guessed = guesser.guesses(missing, phones) if guesser and trusted else Lexicon()
    if mute := [word for word in missing if word not in guessed]:
        log.warning(
            f"{len(mute)} word(s) of the language model have no pronunciation and cannot be "
            f"recognised: {some(mute)}"
        )
    return guessed
