"""What is timed, and against what. A row's ratios are to its first line."""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from statistics import median_low
from typing import Any, Literal, NamedTuple

from timing import untuned
from timing.data import Speech
from timing.htk import Htk
from timing.julius import Julius
from timing.kaldi import Kaldi
from timing.own import Escuta, command, compiled
from timing.peers import Hmmlearn, KenLm, PocketSphinx
from timing.processes import Client, Figures
from timing.systems import System, scored
from timing.turns import in_turns

_JULIUS_PASS_2 = "-b2 100 -sb 200 -n 5 -m 10000 -s 2000"
_TURN_SECONDS = 4.0
_SHORT_TUNING = "--candidates", 32, "--sample-minutes", 2, "--held-out-minutes", 2, "--alpha", 250


class Line(NamedTuple):
    system: System
    setting: str
    measure: Callable[[], Figures]
    plotted: bool = False


class Row(NamedTuple):
    target: str
    data: str
    lines: list[Line]
    compared: Literal["seconds", "wall", "peak_mb", "rtf", ""] = "seconds"


@dataclass(frozen=True)
class Bench:
    train: Speech
    dev: Speech
    test: Speech
    escuta: Escuta
    kaldi: Kaldi
    julius: Julius
    htk: Htk
    kenlm: KenLm
    pocketsphinx: PocketSphinx
    hmmlearn: Hmmlearn
    rounds: int


@cache
def _once(function: Callable[..., Any], *arguments: object, **options: object) -> Any:
    """Several rows show the same job, and a run does it once."""
    return function(*arguments, **options)


def _line(setting: str, method: Any, *arguments: object, **options: object) -> Line:
    return Line(method.__self__, setting, partial(_once, method, *arguments, **options))


def _point(setting: str, method: Any, *arguments: object, **options: object) -> Line:
    return _line(setting, method, *arguments, **options)._replace(plotted=True)


def _worker(*arguments: object) -> tuple[Figures, Any]:
    done = compiled(sys.executable, "-P", Path(__file__).with_name("workers.py"), *arguments)
    return done.figures, json.loads(done.out)


def _heard_by(system: System, worker: str, speech: Speech, *arguments: object) -> Figures:
    figures, heard = _worker(worker, speech.write(system.scratch()), *arguments)
    return scored(figures, speech, heard)


def _decoding(b: Bench) -> dict[str, Row]:
    own, kaldi, julius, test = b.escuta, b.kaldi, b.julius, b.test
    fast = _point("--preset fast", own.decode, test, "--preset", "fast")
    default = _point("default", own.decode, test)
    imported = _point("HTK's model", own.decode, test, model="htk")
    narrow = _point("LDA+MLLT, beam 10", kaldi.decode, test, 10, 2000)
    adapted = _point("SAT", kaldi.decode_adapted, test)
    best = f"-b 5000 -lmp 13 -4 -lmp2 14 -4 {_JULIUS_PASS_2}"
    quick = f"-b 1500 -lmp 13 -4 -lmp2 13 -4 {_JULIUS_PASS_2}"
    curve = [
        _point("--preset accurate", own.decode, test, "--preset", "accurate"),
        _point("LDA+MLLT, beam 13", kaldi.decode, test, 13, 7000),
        _point("-b 1500", julius.decode, test, quick),
    ]
    sphinx = partial(_heard_by, b.pocketsphinx, "pocketsphinx", test)
    return {
        "fast": Row("2x Kaldi's fastest setting, at WER ≤ 29.0%", test.name, [fast, narrow]),
        "default": Row(
            "4x Kaldi's adapted decoding, at WER ≤ 20.0%", test.name, [default, adapted]
        ),
        "htk-model": Row(
            "10x Julius with the same model, at WER ≤ 31.2%",
            test.name,
            [imported, _point("-b 5000", julius.decode, test, best)],
        ),
        "curve": Row("More points for the plot", test.name, curve, ""),
        "pocketsphinx": Row(
            "A yardstick between machines",
            test.name,
            [default, Line(b.pocketsphinx, "its own model and LM", sphinx, plotted=True)],
        ),
        "memory": Row("≤ 350 MB for one job", test.name, [default, fast, narrow], "peak_mb"),
    }


def _building(b: Bench) -> dict[str, Row]:
    own, kaldi, train = b.escuta, b.kaldi, b.train

    def features() -> Figures:
        return _worker("features", train.write(own.scratch()))[0]

    def baum_welch(system: System) -> Figures:
        figures, (seconds, score) = _worker("baum_welch", system.name)
        return Figures(seconds, peak_mb=figures.peak_mb, note=f"ln P {score:.3f}")

    return {
        "triphones": Row(
            "3x Kaldi and HTK",
            train.name,
            [
                _line("--until triphone", own.train, "triphone"),
                _line("", kaldi.train, "triphone"),
                _line("", b.htk.train, train),
            ],
        ),
        "training": Row(
            "3x Kaldi's recipe",
            train.name,
            [_line("default", own.train), _line("to SAT", kaldi.train, "sat")],
        ),
        "features": Row(
            "2.5x HCopy",
            train.name,
            [Line(own, "features.mfcc", features), _line("HCopy", b.htk.features, train)],
        ),
        "align": Row(
            "2x Kaldi, from audio and unadapted",
            train.name,
            [_line("--no-adapt", own.align, train), _line("triphones", kaldi.align, train)],
        ),
        "trigram": Row(
            "No slower and no larger than lmplz",
            "libri/lm-text.txt",
            [_line("lm train", own.trigram), _line("lmplz -S 1G", b.kenlm.trigram, "1G")],
        ),
        "baum-welch": Row(
            "2x hmmlearn's scaling mode, for an iteration",
            "16 states, 200,000 random symbols",
            [Line(system, "", partial(baum_welch, system)) for system in (own, b.hmmlearn)],
        ),
    }


@cache
def _in_turns(rounds: int, method: Callable[..., Figures], *arguments: object) -> list[Figures]:
    """Two jobs and one, from the round with the median ratio."""

    def job(jobs: int, turns: Client) -> Figures:
        return method(*arguments, jobs=jobs, turns=turns)

    # Slices that keep the two runs at about the same point of their work.
    both = [(partial(job, jobs), _TURN_SECONDS / jobs) for jobs in (2, 1)]
    pairs = [in_turns(both) for _ in range(rounds)]
    ratios = [one.wall / two.wall for two, one in pairs]
    two, one = pairs[ratios.index(median_low(ratios))]
    return [two, replace(one, note=f"by round: {', '.join(f'{r:.2f}' for r in ratios)}")]


def _cores(b: Bench) -> dict[str, Row]:
    def row(speech: Speech, *job: Any) -> Row:
        lines = [
            Line(b.escuta, "--jobs 2", lambda: _in_turns(b.rounds, *job)[0]),
            Line(b.escuta, "--jobs 1", lambda: _in_turns(b.rounds, *job)[1]),
        ]
        return Row("1.8x in wall time", speech.name, lines, "wall")

    return {
        "cores-training": row(b.train, b.escuta.train),
        "cores-decoding": row(b.test, b.escuta.decode, b.test),
        "cores-tuning": row(b.dev, b.escuta.tune, b.dev),
        "cores-short-tuning": row(b.dev, b.escuta.tune, b.dev, *_SHORT_TUNING),
    }


def _starting(b: Bench) -> dict[str, Row]:
    own = b.escuta
    clip = untuned.clips(b.test, 5, 1, own.scratch())
    audio, data = clip.utterances[0].audio, "a 5 s clip"

    def typical(*arguments: object) -> Figures:
        return sorted((command(*arguments).figures for _ in range(5)), key=lambda f: f.wall)[2]

    def kaldi() -> Figures:
        return b.kaldi.new_language_model(clip)

    return {
        "new-lm": Row(
            "≤ 5 s from an ARPA file to the first result",
            data,
            [_line("--lm", own.new_language_model, clip), Line(b.kaldi, "mkgraph.sh", kaldi)],
        ),
        "start": Row(
            "0.3 s and 1.5 s of wall time; medians of 5",
            data,
            [
                Line(own, "--help", partial(typical, "--help")),
                Line(own, "transcribe", partial(typical, "transcribe", audio)),
            ],
            "",
        ),
        "compile": Row(
            "≤ 30 s of compiling after an install, once",
            data,
            [
                Line(own, "first transcribe", lambda: _once(own.after_install, audio)[0]),
                Line(own, "second", lambda: _once(own.after_install, audio)[1]),
            ],
            "",
        ),
    }


def _untuned(b: Bench) -> dict[str, Row]:
    own, test = b.escuta, b.test

    def grammar() -> Figures:
        figures = own.decode(test, "--grammar", untuned.word_loop(test, own.scratch()))
        return replace(figures, wer=None)  # most of the speech is outside it

    def large() -> Figures:
        lexicon, model = untuned.large_vocabulary(own.folder)
        return own.decode(test, "--lexicon", lexicon, "--lm", model)

    paths: dict[str, tuple[str, Callable[[], Figures]]] = {
        "grammar": ("a loop of 100 words", grammar),
        "vocabulary": ("200,000 words, 4-gram", large),
        "noise": ("synthetic noise", lambda: own.decode(untuned.noisy(test, own.scratch()))),
        "short-files": (
            "up to 1,000 files of 1 s",
            lambda: own.transcribe(untuned.clips(test, 1, 1000, own.scratch())),
        ),
        "api": ("Recognizer.transcribe", lambda: _heard_by(own, "recognizer", test, own.model())),
        "server": ("one client", partial(own.serve, test)),
    }
    default = _point("default", own.decode, test)
    return {
        name: Row("In line with the default", test.name, [default, Line(own, *path)], "rtf")
        for name, path in paths.items()
    }


def rows(bench: Bench) -> dict[str, Row]:
    """Training comes first, since the later rows use the models that it leaves."""
    groups = (_building, _decoding, _starting, _untuned, _cores)
    return {name: row for group in groups for name, row in group(bench).items()}
