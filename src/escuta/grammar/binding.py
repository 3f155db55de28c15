"""A grammar in the words and phones of one model."""

from dataclasses import dataclass
from functools import cache

from escuta import lm as ngrams
from escuta.errors import EscutaError, some
from escuta.grammar.acceptor import Acceptor, determinised
from escuta.grammar.expansion import Spoken, WordGraph
from escuta.grammar.rules import Choice, Entry, Grammar
from escuta.lexicon import Lexicon
from escuta.lexicon.entries import MAX_PRONUNCIATION
from escuta.lm import NgramModel
from escuta.model import Model
from escuta.text import NOISE_MARK, fold, tokens


@dataclass(frozen=True)
class Bound:
    source: Grammar
    lm: Acceptor | NgramModel
    lexicon: Lexicon  # its words alone, spelt as it spells them
    guessed: Lexicon
    categories: dict[str, int]  # of the words of one of Julius's grammars


def bind(grammar: Grammar, model: Model) -> Bound:
    own, spellings, categories = Lexicon(), dict[str, str](), dict[str, int]()

    @cache
    def spoken(part: str | Entry) -> list[str]:
        if isinstance(part, Entry):
            _check(part, model)
            own.add(part.spelling, part.phones)
            spellings.setdefault(word := fold(part.spelling), part.spelling)
            categories.setdefault(word, part.category)
            return [word]
        found = list(tokens(part, model.lexicon, model.language))
        for written, said in found:
            for word in said:
                spellings.setdefault(word, written if fold(written) == word else word)
        return [word for token in found for word in token.spoken if word != NOISE_MARK]

    lm = _bigram(grammar, spoken) if grammar.loose else determinised(WordGraph(grammar, spoken))
    used = [word for word in lm.words if word in spellings]
    new = [word for word in used if word not in own and word not in model.lexicon]
    guessed = model.guesser.guesses(new, model.acoustic.phones) if model.guesser else Lexicon()
    if mute := [word for word in new if word not in guessed]:
        raise EscutaError(
            f"{grammar.name}: no pronunciation could be guessed for {some(mute)}; give one with "
            "--lexicon"
        )
    lexicon = Lexicon()
    for word in used:
        source = next(known for known in (own, model.lexicon, guessed) if word in known)
        for phones in source[word]:
            lexicon.add(spellings[word], phones, source.chances.get((word, phones)))
    return Bound(grammar, lm, lexicon, guessed, categories)


def _check(entry: Entry, model: Model) -> None:
    if not entry.spelling or len(entry.phones) > MAX_PRONUNCIATION:
        raise EscutaError(
            f"{entry.place}: a word needs a spelling, and at most {MAX_PRONUNCIATION} phones"
        )
    for phone in entry.phones:
        if phone not in model.acoustic.phone_ids:
            raise EscutaError(
                f"{entry.place}: the word {entry.spelling!r} has the phone {phone!r}, which the "
                f"model lacks; leave the phones out, or use {' '.join(model.acoustic.phones)}"
            )


def _bigram(grammar: Grammar, spoken: Spoken) -> NgramModel:
    assert isinstance(grammar.sentence, Choice)
    sentences = [spoken(text) for text, _ in grammar.sentence.options if isinstance(text, str)]
    if not (known := {word for sentence in sentences for word in sentence}):
        raise EscutaError(f"{grammar.name}: it allows no sentence with a word in it")
    text = "\n".join(map(" ".join, sentences))
    return ngrams.train(text, order=2, smoothing="witten-bell", known=known)
