"""One of our models as files for HTK and Julius."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from escuta import lm as ngrams
from escuta.acoustic.mixtures import Mixtures
from escuta.acoustic.model import SIL, SP, SPN, AcousticModel
from escuta.errors import EscutaError, log
from escuta.features.htk_file import Kind
from escuta.files import PathLike, write_text
from escuta.folders import replacing_folder
from escuta.interop.front_end import config_text, htk_settings
from escuta.interop.hmm_list import InContext
from escuta.interop.triphones import has_contexts, htk_phones, logical_models
from escuta.model import Model, as_model
from escuta.text import SENTENCE_END, SENTENCE_START
from escuta.transcript.htk_names import htk_string
from escuta.vocabulary import spoken_words

JCONF = "julius.jconf"
_LEAST_TRANSITION = 1e-6


def export_htk(model: Model | PathLike | None, folder: PathLike) -> None:
    """Write a new folder, whole or not at all."""
    target = Path(folder).resolve()
    if target.exists() and not (target.is_dir() and not any(target.iterdir())):
        raise EscutaError(f"{folder}: already exists; choose another name")
    model = as_model(model)
    config, acoustic = _as_htk_hears(model)
    with replacing_folder(target) as new:
        _write(replace(model, acoustic=acoustic), config, new)


def _as_htk_hears(model: Model) -> tuple[dict[str, Any], AcousticModel]:
    features, acoustic = model.features, model.acoustic
    if (config := htk_settings(model)) is None or model.unadapted:
        raise EscutaError(
            "HTK and Julius cannot compute the features of an `lda` or `sat` model; train one "
            "with --until triphone"
        )
    if features.mean_by != "none" and (features.mean_by, features.mean_of) != ("utterance", "all"):
        log.warning(
            "HTK and Julius take the cepstral mean over all frames of an utterance, and this model "
            "was trained otherwise. For fewer errors there, train with --mean-by utterance "
            "--mean-of all --like-htk."
        )
    if features.energy != "c0" and features.mean_by != "none" and not features.like_htk:
        # HTK cannot take the mean off a log energy, so only the energy's differences are kept.
        mixtures, column = acoustic.mixtures, features.cepstra
        kept = {n: np.delete(getattr(mixtures, n), column, axis=1) for n in ("means", "variances")}
        config["TARGETKIND"] += "_N"
        acoustic = replace(acoustic, mixtures=replace(mixtures, **kept))
    return config, acoustic


def _write(model: Model, config: dict[str, Any], folder: Path) -> None:
    names = htk_phones(model.acoustic.phones)
    physical: dict[tuple[int, tuple[int, ...]], str] = {}
    listed = []
    for name, phone, states in logical_models(model, names):
        owner = physical.setdefault((phone, states), name)
        listed.append(f"{name}\n" if owner == name else f"{name} {owner}\n")
    dependent, kind = has_contexts(model), Kind.parse(config["TARGETKIND"])
    # Julius gives every phone of the dictionary its contexts, the pause too.
    sides = ["", *names[:SP], *names[SP + 1 :]] * dependent
    pauses = [
        f"{InContext(left, names[phone], right)} {names[phone]}\n"
        for phone in (SIL, SPN)
        for left in sides
        for right in sides
        if left or right
    ]
    expansion = {"FORCECXTEXP": True, "ALLOWXWRDEXP": True} if dependent else {}
    write_text(folder / "hmmdefs", _definitions(model.acoustic, names, physical, kind))
    write_text(folder / "tiedlist", listed)
    write_text(folder / "julius.hmms", listed + pauses)
    write_text(folder / "config", config_text({"SOURCEFORMAT": "WAV", **config, **expansion}))
    write_text(folder / "dict", _dictionary(model, names, julius=False))
    write_text(folder / "julius.words", _dictionary(model, names, julius=True))
    ngrams.write_arpa(model.lm, folder / "lm.arpa")
    write_text(folder / JCONF, _jconf(model))


def _definitions(
    model: AcousticModel, names: list[str], physical: dict[tuple, str], kind: Kind | None
) -> Iterator[str]:
    size = model.mixtures.means.shape[1]
    yield f"~o\n<STREAMINFO> 1 {size}\n<VECSIZE> {size}<NULLD><{kind}><DIAGC>\n"
    for phone, name in enumerate(names):
        matrix = model.transitions[phone, : model.lengths[phone] + 2, : model.lengths[phone] + 2]
        yield f'~t "T_{name}"\n<TRANSP> {len(matrix)}\n'
        yield from map(_row, np.where(matrix < _LEAST_TRANSITION, 0, matrix))
    for state in sorted({state for _, states in physical for state in states}):
        yield f'~s "S_{state}"\n'
        yield from _state(model.mixtures, state)
    for (phone, states), name in physical.items():
        yield f'~h "{name}"\n<BEGINHMM>\n<NUMSTATES> {len(states) + 2}\n'
        yield from (f'<STATE> {k}\n~s "S_{state}"\n' for k, state in enumerate(states, 2))
        yield f'~t "T_{names[phone]}"\n<ENDHMM>\n'


def _state(mixtures: Mixtures, state: int) -> Iterator[str]:
    own, size = range(*mixtures.first[state : state + 2]), mixtures.means.shape[1]
    yield f"<NUMMIXES> {len(own)}\n"
    for k, g in enumerate(own, 1):
        variance = mixtures.variances[g]
        yield f"<MIXTURE> {k} {mixtures.weights[g]:e}\n<MEAN> {size}\n{_row(mixtures.means[g])}"
        yield f"<VARIANCE> {size}\n{_row(variance)}"
        yield f"<GCONST> {np.log(2 * np.pi * variance.astype(float)).sum():e}\n"


def _row(values: np.ndarray) -> str:
    return "".join(f" {value:e}" for value in values.tolist()) + "\n"


def _dictionary(model: Model, names: list[str], julius: bool) -> Iterator[str]:
    """Each pronunciation stands twice, the second time with a full pause after it."""
    lexicon, ids = model.lexicon, model.acoustic.phone_ids
    # Words are spelt as the language model has them, since neither program folds case.
    counted = spoken_words(lexicon, model.lm)
    words = {model.lm.words[number]: word for number, word in counted.items()}
    if not julius:  # HTK also aligns, with words that need no n-gram
        words |= {lexicon.spellings[word]: word for word in lexicon.keys() - counted.values()}
    yield from (f"{mark} [] {names[SIL]}\n" for mark in (SENTENCE_END, SENTENCE_START))
    for spelling, word in sorted(words.items()):
        for phones in lexicon[word]:
            output, spoken = lexicon.printed(word, phones), " ".join(names[ids[p]] for p in phones)
            if julius:
                head = (f'"{spelling}"' if spelling[0] == '"' else spelling) + f" [{output}]"
                yield f"{head} {spoken}\n{head} {spoken} {names[SIL]}\n"
            else:
                chance = lexicon.chances.get((word, phones))
                head = f"{htk_string(spelling)} {htk_string(f'[{output}]')}" + (
                    f" {chance:e}" if chance else ""
                )
                yield from (f"{head} {spoken} {names[pause]}\n" for pause in (SP, SIL))


def _jconf(model: Model) -> str:
    decoder, features = model.decoder, model.features
    return (
        "-h hmmdefs\n-hlist julius.hmms\n-v julius.words\n-nlr lm.arpa\n-htkconf config\n"
        f"-smpFreq {features.sample_rate}\n-fsize {features.window}\n-fshift {features.shift}\n"
        "-multipath\n-iwsp\n-nostrip\n-input rawfile\n-fallback1pass\n"
        f"-lmp {decoder.lm_weight:g} {decoder.word_penalty:g}\n"
        f"-lmp2 {decoder.lm_weight2:g} {decoder.word_penalty2:g}\n"
        "-b 3000\n-b2 100\n-sb 200\n-s 2000\n-m 10000\n"
    )
