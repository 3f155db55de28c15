"""The folder of a tuning run, which lets an interrupted run go on."""

import dataclasses
import json
from pathlib import Path
from typing import Any

from escuta.errors import EscutaError
from escuta.files import PathLike, read_text, write_text
from escuta.tuning.trials import Trial
from escuta.tuning.work import Calibration

FORMAT_VERSION = 1


class Journal:
    """With no folder, it keeps nothing."""

    def __init__(self, folder: PathLike | None, identity: dict[str, Any]) -> None:
        self.folder = None if folder is None else Path(folder)
        self.trials: dict[int, Trial] = {}
        if self.folder is None:
            return
        identity = json.loads(json.dumps({"format": FORMAT_VERSION, **identity}))
        if (self.folder / "run.json").exists():
            self._resume(self.folder, identity)
        else:
            self.write("run.json", json.dumps(identity, indent=2) + "\n")

    def _resume(self, folder: Path, identity: dict[str, Any]) -> None:
        log = folder / "trials.jsonl"
        try:
            stored = json.loads(read_text(folder / "run.json"))
            if changed := [key for key in identity if stored.get(key) != identity[key]]:
                raise EscutaError(
                    f"{folder}: holds a run with another {', '.join(changed)}; choose a new folder"
                )
            # A kill can leave half a line at the end.
            lines = read_text(log).split("\n")[:-1] if log.exists() else []
            self.trials = {trial.number: trial for trial in (Trial(**json.loads(x)) for x in lines)}
        except (ValueError, TypeError, AttributeError, RecursionError) as error:
            raise EscutaError(f"{folder}: the run is damaged: {error}") from None
        write_text(log, "".join(f"{line}\n" for line in lines))

    def add(self, trial: Trial) -> None:
        if self.trials.get(trial.number) != trial and self.folder:
            with (self.folder / "trials.jsonl").open("a", encoding="utf-8") as log:
                log.write(json.dumps(dataclasses.asdict(trial)) + "\n")
        self.trials[trial.number] = trial

    def stored_calibration(self) -> Path | None:
        path = self.folder / "calibration.json" if self.folder else None
        return path if path and path.exists() else None

    def write(self, name: str, text: str) -> None:
        if self.folder:
            write_text(self.folder / name, text)


def check_folder(folder: PathLike | None) -> None:
    path = Path(folder or "")
    if folder is not None and path.exists() and not (path / "run.json").exists():
        visible = not path.is_dir() or any(entry.name[0] != "." for entry in path.iterdir())
        if visible:
            raise EscutaError(f"{folder}: already exists and is not a tuning run")


def read_calibration(path: PathLike, names: list[str]) -> Calibration:
    try:
        stored = json.loads(read_text(path))
        fixed, hastened = float(stored["fixed_rtf"]), float(stored["hastened_rtf"])
        return Calibration(fixed, hastened, {n: float(stored["prices"][n]) for n in names})
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise EscutaError(f"{path}: not a calibration: {error!r}") from None
