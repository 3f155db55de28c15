"""An HTK model as one of ours."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from escuta import lm as ngrams
from escuta.acoustic.model import SPN, AcousticModel
from escuta.errors import EscutaError, log, some
from escuta.files import PathLike
from escuta.interop.front_end import HTK_CONFIG, FrontEnd, front_end, read_config
from escuta.interop.hhed_trees import read_trees
from escuta.interop.hmm_definitions import Definitions, read_definitions
from escuta.interop.hmm_list import read_list
from escuta.interop.htk_folder import HtkFiles, find_files
from escuta.interop.marks import Mark, read_marks
from escuta.interop.phone_models import Contexts, PhoneSet, phone_set
from escuta.interop.weights import starting_settings
from escuta.lexicon import Lexicon, read_lexicon
from escuta.lm import NgramModel
from escuta.lm.ngram import NEVER
from escuta.lm.tables import Section, assemble
from escuta.model import Model
from escuta.text import NO_LANGUAGE, SENTENCE_END, SENTENCE_START, language_tag
from escuta.training.words import learnt_guesser
from escuta.vocabulary import check_overlap, guess_missing


def import_htk(
    folder: PathLike,
    *,
    lexicon: PathLike | None = None,
    lm: PathLike | None = None,
    hmmdefs: Sequence[PathLike] = (),
    hmm_list: PathLike | None = None,
    trees: PathLike | None = None,
    config: PathLike | None = None,
    silence: str | None = None,
    short_pause: str | None = None,
    contexts: Contexts | None = None,
    language: str = NO_LANGUAGE,
    g2p: bool = True,
    encoding: str = "utf-8",
) -> Model:
    """Files that are not named are sought in `folder`; docs/htk-julius.md says how."""
    named = {"hmm_list": hmm_list, "trees": trees, "config": config, "lexicon": lexicon, "lm": lm}
    files, language = find_files(folder, hmmdefs, **named), language_tag(language)
    if files.config is None:
        raise EscutaError(
            f"{folder}: no configuration of the front end is here; name the one that HCopy was "
            "given with --config"
        )
    log.info(f"Reading {some([path.name for path in files.paths], 12)}")
    settings = read_config(files.config, encoding)
    definitions = read_definitions(files.hmmdefs, encoding)
    assert definitions.kind is not None
    front = front_end(settings, definitions.kind, definitions.size, files.config)
    marks = read_marks(files.lexicon, encoding)
    phones = read_phones(definitions, files, encoding, marks, silence, short_pause, contexts)
    if files.lexicon:
        words = read_dictionary(files.lexicon, phones, encoding)
    else:
        log.warning("No dictionary was found, so each phone is a word; give one with --lexicon.")
        words, g2p = phones_as_words(phones.acoustic), False
    grams = ngrams.read_lm(files.lm, encoding) if files.lm else None
    model = assembled(front, phones.acoustic, words, grams, g2p)
    return replace(model, language=language)


def read_phones(
    definitions: Definitions,
    files: HtkFiles,
    encoding: str,
    marks: tuple[Mark, Mark] | None,
    silence: str | None = None,
    short_pause: str | None = None,
    contexts: Contexts | None = None,
) -> PhoneSet:
    hmms = definitions.hmms
    logical = read_list(files.hmm_list, hmms, encoding) if files.hmm_list else hmms
    trees = read_trees(files.trees, definitions, encoding) if files.trees else {}
    ends = (marks[0].phone, marks[1].phone) if marks else None
    try:
        return phone_set(
            definitions,
            logical,
            trees,
            (silence, silence) if silence else ends,
            short_pause,
            contexts,
        )
    except EscutaError as error:
        named = any(str(error).startswith(f"{path}:") for path in files.hmmdefs)
        raise EscutaError(str(error) if named else f"{files.hmmdefs[-1]}: {error}") from None


def read_dictionary(path: PathLike, phones: PhoneSet, encoding: str) -> Lexicon:
    model = phones.acoustic
    lexicon = read_lexicon(path, encoding=encoding, phones=model.phones, aliases=phones.aliases)
    skippable = {
        p for k, p in enumerate(model.phones) if model.transitions[k, 0, model.lengths[k] + 1]
    }
    for word, known in lexicon.items():
        if any(skippable.issuperset(variant) for variant in known):
            raise EscutaError(
                f"{path}: the word {word!r} has only tee models, and so takes no time"
            )
    return lexicon


def assembled(
    front: FrontEnd, acoustic: AcousticModel, lexicon: Lexicon, lm: NgramModel | None, g2p: bool
) -> Model:
    """With no `lm`, any word may follow any other."""
    lm = lm or _word_loop(lexicon)
    check_overlap(lexicon, lm)
    guesser = learnt_guesser(lexicon) if g2p else None
    guessed = guess_missing(lexicon, lm, guesser, acoustic.phones)
    return Model(
        front.options,
        acoustic,
        lexicon.overridden(guessed),
        lm,
        guesser=guesser,
        guessed=guessed,
        decoder=starting_settings(acoustic, all(len(own[0]) == 1 for own in lexicon.values())),
        projection=front.projection,
        training={HTK_CONFIG: front.config},
    )


def phones_as_words(model: AcousticModel) -> Lexicon:
    lexicon = Lexicon()
    for k in range(SPN + 1, len(model.phones)):
        if not model.transitions[k, 0, model.lengths[k] + 1]:
            lexicon.add(model.phones[k], (model.phones[k],), output=model.phones[k])
    return lexicon


def _word_loop(lexicon: Lexicon) -> NgramModel:
    words = list(dict.fromkeys([SENTENCE_START, SENTENCE_END, *lexicon.spellings.values()]))
    log_probs = np.r_[NEVER, np.full(len(words) - 1, -math.log(len(words) - 1))]
    return assemble(words, [Section.of(np.c_[: len(words)], log_probs)])
