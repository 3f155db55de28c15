"""Changing what a model can recognise, with no training."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from escuta import lm as ngrams
from escuta.errors import EscutaError, log, some
from escuta.files import PathLike, read_text
from escuta.lexicon import Lexicon, read_lexicon
from escuta.lm import NgramModel
from escuta.lm.editing import favour
from escuta.model import Model
from escuta.text import NOISE_MARK, tokens, words
from escuta.vocabulary import check_overlap, guess_missing


def with_lexicon(model: Model, lexicon: Lexicon | PathLike, encoding: str) -> Model:
    """Its pronunciations replace the model's for the words that it has."""
    if not isinstance(lexicon, Lexicon):
        lexicon = read_lexicon(lexicon, encoding=encoding, phones=model.acoustic.phones)
    if foreign := sorted(lexicon.phones - set(model.acoustic.phones)):
        raise EscutaError(f"the lexicon has phones that the model lacks: {some(foreign)}")
    return replace(model, lexicon=model.lexicon.overridden(lexicon))


def with_lm(
    model: Model, lm: NgramModel | PathLike | None, text: PathLike | None, encoding: str
) -> Model:
    if lm is not None and text is not None:
        raise EscutaError("give either --lm or --lm-text, not both")
    if text is not None:
        lm = estimated(read_text(text, encoding), text, model.lexicon, model.language, 3)
    elif lm is not None and not isinstance(lm, NgramModel):
        lm = ngrams.read_lm(lm, encoding)
    if lm is None:
        return model
    check_overlap(model.lexicon, lm)
    guessed = guess_missing(model.lexicon, lm, model.guesser, model.acoustic.phones)
    return with_guesses(replace(model, lm=lm), guessed)


def estimated(
    text: str, name: object, lexicon: Lexicon | None, language: str, order: int
) -> NgramModel:
    try:
        return ngrams.train(text, order=order, known=lexicon or (), language=language)
    except EscutaError as error:
        raise EscutaError(f"{name}: {error}") from None


def with_words(model: Model, added: Iterable[str], boosted: Iterable[str]) -> Model:
    """Each entry is ordinary text. New words keep the spelling that they are given in."""

    def spoken(text: str) -> list[str]:
        return [word for word in words(text, model.lexicon, model.language) if word != NOISE_MARK]

    added, boosted = list(added), list(boosted)
    single, phrases = (
        [w for text in added for w in spoken(text)],
        [*filter(None, map(spoken, boosted))],
    )
    new = [
        w
        for w in dict.fromkeys([*single, *(w for p in phrases for w in p)])
        if w not in model.lexicon
    ]
    guessed = model.guesser.guesses(new, model.acoustic.phones) if model.guesser else Lexicon()
    if mute := [word for word in new if word not in guessed]:
        raise EscutaError(
            f"no pronunciation could be guessed for {some(mute)}; give one with --lexicon"
        )
    for token in tokens(" ".join(added + boosted), model.lexicon, model.language):
        if (
            len(token.spoken) == 1
            and token.spoken[0] in guessed
            and token.written.lower() == token.spoken[0]
        ):
            guessed.spellings[token.spoken[0]] = token.written
    return with_guesses(replace(model, lm=favour(model.lm, single, phrases)), guessed)


def with_guesses(model: Model, guessed: Lexicon) -> Model:
    if not guessed:
        return model
    announce_guesses(list(guessed))
    return replace(
        model, lexicon=model.lexicon.overridden(guessed), guessed=model.guessed.overridden(guessed)
    )


def announce_guesses(names: Sequence[str]) -> None:
    log.info(f"Guessed how to say {len(names)} word(s): {some(names)}")
