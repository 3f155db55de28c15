"""Escuta, through its command line."""

import compileall
import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import escuta
from timing import client
from timing.data import HTK_MODEL, LEXICON, LM_TEXT, TRIGRAM, Speech
from timing.processes import Client, Figures, Finished, run
from timing.systems import System, scored

_COMMAND = (sys.executable, "-m", "escuta")
_BRIEFLY = ("--candidates", 4, "--sample-minutes", 2, "--held-out-minutes", 1)
_WORDS = ("--lexicon", LEXICON, "--lm", TRIGRAM)


def compiled(*command: object, **options: Any) -> Finished:
    """Run a command, and again if it had kernels to compile."""
    first = run(*command, **options)
    return run(*command, **options) if "Compiling" in first.err else first


def command(*arguments: object, **options: Any) -> Finished:
    return compiled(*_COMMAND, *arguments, **options)


class Escuta(System):
    name = "Escuta"

    def __init__(self, folder: Path, scratch: Path, train: Speech) -> None:
        super().__init__(folder, scratch)
        self._train, self._trained = train, set[str]()
        self._prices: Path | None = None

    def train(self, until: str = "sat", jobs: int = 1, turns: Client | None = None) -> Figures:
        """A run's first model of each stage is kept, for the rows that decode."""
        data = self._train.write(self.scratch())
        model = (self.scratch() if until in self._trained else self.folder) / until
        self._trained.add(until)
        how = "--until", until, "-j", jobs
        return command("train", data, "-o", model, *_WORDS, *how, client=turns).figures

    def model(self, name: str = "sat") -> Path:
        """A stage of training, or `htk` for the imported model."""
        if not (path := self.folder / name).exists():
            if name == "htk":
                command("import", "htk", HTK_MODEL, "-o", path, *_WORDS)
            else:
                self.train(name)
        return path

    def decode(self, speech: Speech, *options: object, **how: Any) -> Figures:
        done = self._on(speech, "evaluate", "--json", *options, **how)
        result = json.loads(done.out)
        note = f"RTF {result['rtf']:.4f} from samples to words"
        return replace(done.figures, wer=result["wer"], audio_seconds=speech.seconds, note=note)

    def transcribe(self, speech: Speech) -> Figures:
        return replace(self._on(speech, "transcribe").figures, audio_seconds=speech.seconds)

    def align(self, speech: Speech) -> Figures:
        return self._on(speech, "align", "--no-adapt", "-o", self.scratch()).figures

    def tune(
        self, speech: Speech, *options: object, jobs: int = 1, turns: Client | None = None
    ) -> Figures:
        """All runs share their prices of work, since other prices lead to other candidates."""
        start = *_COMMAND, "tune", speech.write(self.scratch()), "-m", self.model()
        if self._prices is None:  # this run also compiles
            run(*start, *_BRIEFLY, "-o", folder := self.scratch())
            self._prices = folder / "calibration.json"
        how = "--calibration", self._prices, "-j", jobs, "-o", self.scratch()
        return run(*start, *how, *options, client=turns).figures

    def new_language_model(self, clip: Speech) -> Figures:
        return self._on(clip, "transcribe", "--lm", TRIGRAM).figures

    def trigram(self) -> Figures:
        return command("lm", "train", LM_TEXT, "-o", self.scratch() / "lm.arpa").figures

    def serve(self, speech: Speech) -> Figures:
        port, heard = client.free_port(), dict[str, str]()
        arguments = "serve", "-m", self.model(), "--port", port
        done = command(
            *arguments, client=lambda server: heard.update(client.post(server, port, speech))
        )
        return scored(done.figures, speech, heard)

    def after_install(self, clip: Path) -> list[Figures]:
        """The first two runs of a copy of the package that has byte code and no machine code."""
        root = self.scratch()
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(Path(escuta.__file__).parent, root / "escuta", ignore=ignored)
        compileall.compile_dir(root, quiet=1)
        env = dict.fromkeys(("PYTHONPATH", "NUMBA_CACHE_DIR", "XDG_CACHE_HOME"), str(root))
        return [
            replace(done.figures, note="says that it compiles" * ("Compiling" in done.err))
            for done in (run(*_COMMAND, "transcribe", clip, env=env) for _ in range(2))
        ]

    def _on(
        self,
        speech: Speech,
        verb: str,
        *options: object,
        model: str = "sat",
        jobs: int = 1,
        turns: Client | None = None,
    ) -> Finished:
        data = speech.write(self.scratch())
        return command(verb, data, "-m", self.model(model), "-j", jobs, *options, client=turns)
