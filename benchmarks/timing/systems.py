"""What Escuta and its peers have in common as things to time."""

import os
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import escuta
from timing.data import Speech
from timing.processes import Failure, Figures


class System:
    """`folder` keeps what is slow to make between runs. `programs` is a list like PATH."""

    name = ""
    needs: tuple[str, ...] = ()  # programs

    def __init__(self, folder: Path, scratch: Path, programs: str = "") -> None:
        self.folder, self._scratch = folder / self.name.lower(), scratch
        self.programs = os.pathsep.join(
            str(path.parent if path.is_file() else path)
            for path in (Path(part).absolute() for part in programs.split(os.pathsep) if part)
        )

    @property
    def missing(self) -> str:
        """What it lacks to be run, if anything."""
        return ", ".join(name for name in self.needs if not self.program(name))

    def program(self, name: str) -> str | None:
        return shutil.which(name, path=self.programs)

    def scratch(self) -> Path:
        """A new folder that lasts as long as the run."""
        return Path(tempfile.mkdtemp(dir=self._scratch))


def scored(figures: Figures, speech: Speech, heard: Mapping[str, str]) -> Figures:
    said = {utterance.id: utterance.text for utterance in speech.utterances}
    if not said.keys() & heard.keys():
        raise Failure("none of its results could be read")
    wer = escuta.score(said, {name: heard.get(name, "") for name in said}).wer
    return replace(figures, wer=wer, audio_seconds=speech.seconds)
