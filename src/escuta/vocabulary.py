"""Matching the words of a language model with their pronunciations."""

from escuta.errors import EscutaError, log, some
from escuta.lexicon import Lexicon
from escuta.lm import LanguageModel
from escuta.lm.sentences import MARKS
from escuta.text import fold

_LEAST_OVERLAP = 0.1  # of the smaller of the two


def spoken_words(lexicon: Lexicon, lm: LanguageModel) -> dict[int, str]:
    """The words that can be recognised: their numbers in `lm` and their keys in `lexicon`."""
    folded = enumerate(map(fold, lm.words))
    spoken = {number: word for number, word in folded if word in lexicon and word not in MARKS}
    if not spoken or len(spoken) < _LEAST_OVERLAP * min(len(lexicon), len(lm.words)):
        raise EscutaError(
            f"the lexicon ({some(list(lexicon), 3)}) has only {len(spoken)} of the language "
            f"model's {len(lm.words)} words ({some(lm.words[len(MARKS) :], 3)})"
        )
    return spoken


def check_overlap(lexicon: Lexicon, lm: LanguageModel) -> None:
    spoken = spoken_words(lexicon, lm)
    mute = [w for k, w in enumerate(lm.words) if k not in spoken and fold(w) not in MARKS]
    if mute:
        log.warning(
            f"{len(mute)} word(s) of the language model have no pronunciation and cannot be "
            f"recognised: {some(mute)}"
        )
