"""Tuning in one call."""

import dataclasses
import hashlib
import json
import math
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import tomli_w

from escuta.audio import read_audio
from escuta.cluster import open_workers
from escuta.corpus import Corpus, Source, SpeakerFrom, read_corpus
from escuta.errors import EscutaError, log
from escuta.files import PathLike
from escuta.folders import owning, scratch_folder
from escuta.model import Model
from escuta.options import DecoderOptions, TuningOptions
from escuta.parallel import Progress, no_progress
from escuta.recognizer import Recognizer
from escuta.tuning.choice import Choice, choose
from escuta.tuning.journal import Journal, check_folder, read_calibration
from escuta.tuning.julius_engine import JuliusEngine, jconf_text
from escuta.tuning.own_engine import OwnEngine
from escuta.tuning.sample import balanced_sample, hold_back
from escuta.tuning.search import PAPER_ALPHA, Search
from escuta.tuning.space import Space, Values, find_space
from escuta.tuning.trials import Engine, Objective, Trial, front
from escuta.tuning.work import UNITS

_BUDGET = ("candidates", "generations", "minutes", "cache_mb")  # may change when a run resumes


@dataclass(frozen=True)
class Tuning:
    options: TuningOptions
    space: Space
    objective: Objective
    trials: list[Trial]  # the starting settings first
    choice: Choice
    sample_seconds: float
    failures: list[str]  # inputs that were left out

    @property
    def best(self) -> DecoderOptions:
        """The recommended settings. For Julius, see `presets`."""
        return DecoderOptions(**self.presets["default"])

    @property
    def presets(self) -> dict[str, Values]:
        chosen = self.choice.fast, self.choice.recommended, self.choice.accurate
        return {
            n: f.trial.settings
            for n, f in zip(("fast", "default", "accurate"), chosen, strict=True)
        }

    @property
    def front(self) -> list[Trial]:
        return front(self.trials)

    def to_dict(self) -> dict[str, Any]:
        choice = self.choice
        return {
            "strategy": self.options.strategy,
            "alpha": self.objective.alpha,
            "candidates": len(self.trials) - 1,
            "dropped": sum(trial.status == "dropped" for trial in self.trials),
            "failed": sum(trial.failed for trial in self.trials),
            "sample_seconds": round(self.sample_seconds, 1),
            "best": self.presets["default"],
            "improved": choice.improved,
            "gain": round(choice.gain, 3),
            "gain_interval": [round(bound, 3) for bound in choice.gain_interval],
            **{n: getattr(choice, n).to_dict() for n in ("start", "tuned", "fast", "accurate")},
            "front": [{"trial": t.number, "awr": t.awr, "rtf": t.rtf} for t in self.front],
            "failures": self.failures,
        }


def tune(
    model: Recognizer | Model | PathLike | None,
    corpus: Source,
    *,
    output: PathLike | None = None,
    held_out: Source | None = None,
    space: PathLike = "default",
    alpha: float | Literal["auto"] | None = None,
    calibration: PathLike | None = None,
    jconf: PathLike | None = None,
    julius: PathLike = "julius",
    speaker_from: SpeakerFrom | None = None,
    encoding: str = "utf-8",
    channel: int | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    progress: Progress = no_progress,
    **settings: Any,
) -> Tuning:
    """Search for decoder settings; `settings` are the fields of `TuningOptions`.

    A `Recognizer` brings its own starting settings. With `jconf`, the program `julius` is tuned
    instead. With `output`, the run is saved in that folder as it goes, and resumes from it.
    """
    options = TuningOptions().updated(settings)
    genes, by_fitness = find_space(space, julius=jconf is not None), space == "paper"
    alpha = (PAPER_ALPHA if by_fitness else "auto") if alpha is None else alpha
    if alpha != "auto" and not (isinstance(alpha, int | float) and 0 <= alpha < math.inf):
        raise EscutaError(f"alpha is {alpha!r}, but must be auto or a number from 0 up")
    if jconf is not None and (model is not None or calibration is not None):
        raise EscutaError("Julius takes its model from the jconf, and its time is measured")
    if jconf is not None and cluster is not None:
        raise EscutaError("--cluster cannot tune Julius, whose time is measured on this machine")
    check_folder(output)

    recognizer = None if jconf else model if isinstance(model, Recognizer) else Recognizer(model)
    read = recognizer.model.read_corpus if recognizer else read_corpus
    sources = [
        read(source, speaker_from=speaker_from, encoding=encoding)
        for source in ([corpus] if held_out is None else [corpus, held_out])
    ]
    parts = hold_back(sources[0], options.seed) if held_out is None else sources
    sample, held = (
        balanced_sample(part, minutes, options.seed, channel)
        for part, minutes in zip(
            parts, (options.sample_minutes, options.held_out_minutes), strict=True
        )
    )
    if {(u.audio.resolve(), u.span) for u in sample.utterances} & {
        (u.audio.resolve(), u.span) for u in held.utterances
    }:
        raise EscutaError("the held-out corpus shares recordings with the one to tune on")
    log.info(f"Tuning on {sample.summary()}; holding out {len(held.utterances)} utterance(s).")

    engine: Engine
    with ExitStack() as stack:
        if output is not None:
            stack.enter_context(owning(Path(output)))
        workers = stack.enter_context(open_workers(jobs, cluster))
        if recognizer:
            engine = OwnEngine(recognizer, sample, held, options.cache_mb * 2**20, channel, jobs)
        else:
            engine = JuliusEngine(
                julius,
                jconf or "",
                sample,
                held,
                stack.enter_context(scratch_folder()),
                options.timeout,
                encoding,
                channel,
                jobs,
            )
        for bound in ("low", "high"):  # a space that the engine cannot take fails before any work
            engine.settings(
                genes.values(genes.nearest({g.name: getattr(g, bound) for g in genes.genes}))
            )
        journal = Journal(output, _identity(engine, sample, genes, options, alpha, channel))
        if isinstance(engine, OwnEngine):
            known = journal.stored_calibration() or calibration
            engine.calibration = read_calibration(known, UNITS) if known else engine.calibrate()
            journal.write("calibration.json", _json(dataclasses.asdict(engine.calibration)))
            if options.max_rtf:
                engine.allow_for(options.max_rtf)
            engine.employ(workers)
        search = Search(engine, genes, options, journal)
        search.run(None if alpha == "auto" else alpha, progress)
        progress("Timing the finalists", 0, 1)
        choice = choose(search, by_fitness or alpha != "auto")
        progress("Timing the finalists", 1, 1)
        failures = [failure for source in sources for failure in source.failures]
        result = Tuning(
            options, genes, search.objective, search.trials, choice, sum(engine.durations), failures
        )
        _write_results(result, engine, journal)
    return result


def _write_results(result: Tuning, engine: Engine, journal: Journal) -> None:
    journal.write("result.json", _json(result.to_dict()))
    for preset, values in result.presets.items():
        name = "best" if preset == "default" else preset
        if isinstance(engine, JuliusEngine):
            journal.write(f"{name}.jconf", jconf_text(engine.jconf, values))
        journal.write(f"{name}.toml", tomli_w.dumps(values))


def _identity(
    engine: Engine,
    sample: Corpus,
    space: Space,
    options: TuningOptions,
    alpha: object,
    channel: int | None,
) -> dict[str, Any]:
    speech = hashlib.sha256()
    for u in sample.utterances:
        speech.update(
            repr((u.id, u.text, u.speaker)).encode()
            + read_audio(u.audio, channel, u.span).samples.tobytes()
        )
    steering = {k: v for k, v in dataclasses.asdict(options).items() if k not in _BUDGET}
    described = {"corpus": speech.hexdigest(), "space": dataclasses.asdict(space), "alpha": alpha}
    return {**engine.identity(), **described, **steering}


def _json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"
