"""A recogniser from the files and options of a jconf."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from escuta import lm as ngrams
from escuta.errors import EscutaError, log
from escuta.files import read_lines
from escuta.grammar import Grammar, read_grammar, union
from escuta.grammar.julius import parse_compiled
from escuta.grammar.rules import Entry, choice
from escuta.interop.backward_lm import turned_forward
from escuta.interop.front_end import DEFAULTS, front_end, read_config
from escuta.interop.hmm_definitions import read_definitions
from escuta.interop.htk_folder import HtkFiles
from escuta.interop.importing import assembled, phones_as_words, read_dictionary, read_phones
from escuta.interop.marks import Mark, read_marks
from escuta.interop.phone_models import PhoneSet
from escuta.jconf import Jconf, Option, decoder_settings
from escuta.lexicon import Lexicon
from escuta.lm import NgramModel
from escuta.recognizer import Recognizer
from escuta.text import SENTENCE_END, SENTENCE_START

# Where Julius's own defaults, which hold without -htkconf, differ from HTK's.
_DEFAULTS = {"NUMCHANS": 24, "RAWENERGY": False, "ENORMALISE": False, "ESCALE": 1.0}
_SAMPLES = {"-fsize": ("WINDOWSIZE", 400), "-fshift": ("TARGETRATE", 160)}
_NUMBERS = {
    "PREEMCOEF": ("-preemph",),
    "NUMCHANS": ("-fbank",),
    "CEPLIFTER": ("-ceplif",),
    "ESCALE": ("-escale",),
    "SILFLOOR": ("-silfloor",),
    "DELTAWINDOW": ("-delwin",),
    "ACCWINDOW": ("-accwin",),
    "HIFREQ": ("-hifreq", "-hipass"),
    "LOFREQ": ("-lofreq", "-lopass"),
}
_SWITCHES = {
    "RAWENERGY": "rawe",
    "ENORMALISE": "enormal",
    "ZMEANSOURCE": "zmeanframe",
    "USEPOWER": "usepower",
}


class Opened(NamedTuple):
    recognizer: Recognizer
    marks: tuple[Mark, Mark]


def open_julius(jconf: Jconf, encoding: str, sentences: int) -> Opened:
    """It finds at least that many `sentences`."""
    if not (hmmdefs := jconf.last("-h")):
        raise EscutaError("no acoustic model is named; give -h hmmdefs, or -C file.jconf")
    for flag, mark in (("-silhead", SENTENCE_START), ("-siltail", SENTENCE_END)):
        if (option := jconf.last(flag)) and option.word != mark:
            raise option.fault(f"other than {mark} is not supported")
    grammars, dictionary = _grammars(jconf, encoding)
    isolated = None if grammars else jconf.last("-w")
    by_grammar = bool(grammars or isolated)
    if not by_grammar and not (jconf.last("-v") and jconf.every("-nlr", "-nrl")):
        raise EscutaError("name a dictionary and an ARPA file (-v, -nlr), a grammar (-gram) or -w")
    dictionary = dictionary or (
        isolated.path if isolated else None if grammars else jconf.every("-v")[-1].path
    )
    settings = decoder_settings(jconf, by_grammar)
    settings["sentences"] = max(settings.get("sentences", 1), sentences)
    config, listed, pause = (
        _config(jconf, encoding),
        jconf.last("-hlist"),
        jconf.last("-spmodel", "-sp"),
    )

    marks = read_marks(dictionary, encoding)
    definitions = read_definitions([hmmdefs.path], encoding)
    assert definitions.kind is not None
    front = front_end(config, definitions.kind, definitions.size, hmmdefs.path)
    files = HtkFiles([hmmdefs.path], listed.path if listed else None)
    phones = read_phones(definitions, files, encoding, marks, None, pause.word if pause else None)
    if by_grammar or dictionary is None:
        model = assembled(front, phones.acoustic, phones_as_words(phones.acoustic), None, False)
        if isolated:
            grammars = [_isolated_words(isolated, phones, encoding)]
    else:
        lexicon = read_dictionary(dictionary, phones, encoding)
        for option in jconf.every("-adddict"):
            _extend(lexicon, read_dictionary(option.path, phones, encoding))
        model = assembled(front, phones.acoustic, lexicon, _lm(jconf, encoding), False)
    # Julius hears each input alone, and one utterance is too little to adapt to.
    model = replace(model, decoder=model.decoder.updated({"adapt_passes": 0}))
    recognizer = Recognizer(model, grammar=union(grammars) if grammars else None, **settings)
    head, tail = (Mark(m, m, "sil") for m in (SENTENCE_START, SENTENCE_END))
    return Opened(recognizer, marks or (head, tail))


def _config(jconf: Jconf, encoding: str) -> dict[str, Any]:
    """Julius's own options win over -htkconf, whatever their order."""
    file = jconf.last("-htkconf")
    config = read_config(file.path, encoding) if file else dict(_DEFAULTS)
    config = {name: v for name, v in config.items() if name not in ("TARGETKIND", "NUMCEPS")}
    stated = period = config.get("SOURCERATE") or 625.0
    if option := jconf.last("-smpFreq", "-smpPeriod"):
        if option.number <= 0:
            raise option.fault("must be above 0")
        period = option.number if option.flag == "-smpPeriod" else 1e7 / option.number
    config["SOURCERATE"] = period
    for flag, (name, usual) in _SAMPLES.items():
        option = jconf.last(flag)
        samples = option.number if option else config[name] // stated if name in config else usual
        config[name] = (samples + 0.001) * period
    for name, flags in _NUMBERS.items():
        if option := jconf.last(*flags):
            config[name] = type(DEFAULTS[name])(option.number)
    for name, switch in _SWITCHES.items():
        if option := jconf.last(f"-{switch}", f"-no{switch}"):
            config[name] = option.flag == f"-{switch}"
    return config


def _lm(jconf: Jconf, encoding: str) -> NgramModel:
    forward, backward = jconf.last("-nlr"), jconf.last("-nrl")
    if forward and not backward:
        return ngrams.read_lm(forward.path, encoding)
    assert backward is not None
    if forward:
        log.info(f"Both passes use {backward.path}, turned forward, so -nlr is not needed.")
    return turned_forward(ngrams.read_lm(backward.path, encoding))


def _grammars(jconf: Jconf, encoding: str) -> tuple[list[Grammar], Path | None]:
    """And the first one's dictionary, if it has one."""
    stems: list[Path] = []
    for option in jconf.every("-gram", "-gramlist", "-nogram"):
        if option.flag == "-gram":
            stems += [option.folder / name for name in re.findall("[^,]+", option.word)]
        elif option.flag == "-gramlist":
            names = (
                line.partition("#")[0].strip() for _, line in read_lines(option.path, encoding)
            )
            stems += [option.path.parent / name for name in names if name]
        else:
            stems = []
    paths = [
        next(
            (p for s in (".dfa", ".grammar", "") if (p := Path(f"{stem}{s}")).is_file()),
            Path(f"{stem}.dfa"),
        )
        for stem in stems
    ]
    grammars = [read_grammar(path, encoding) for path in paths]
    dictionaries = [path.with_suffix(".dict") for path in paths if path.suffix == ".dfa"]
    if dfa := jconf.last("-dfa"):
        if not (words := jconf.last("-v")):
            raise dfa.fault("needs its dictionary, -v")
        lines = (read_lines(option.path, encoding) for option in (dfa, words))
        grammars.append(parse_compiled(next(lines), next(lines), str(dfa.path), str(words.path)))
        dictionaries.append(words.path)
    return grammars, next(iter(dictionaries), None)


def _isolated_words(option: Option, phones: PhoneSet, encoding: str) -> Grammar:
    lexicon = read_dictionary(option.path, phones, encoding)
    entries = [
        Entry(lexicon.printed(word, own) or word, own, 0, str(option.path))
        for word, known in lexicon.items()
        for own in known
    ]
    return Grammar(str(option.path), choice(entries))


def _extend(lexicon: Lexicon, more: Lexicon) -> None:
    for word, known in more.items():
        for own in known:
            lexicon.add(
                more.spellings[word], own, more.chances.get((word, own)), more.printed(word, own)
            )
