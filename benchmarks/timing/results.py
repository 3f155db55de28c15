"""Measurements as JSON files, one for each row on each choice of data, and as a table."""

import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

from common import header, row

from escuta.files import write_text
from timing.processes import Figures
from timing.rows import Line, Row

Record = dict[str, Any]


class Results:
    def __init__(self, folder: Path, run: str) -> None:
        """`run` tells this run's measurements from earlier ones."""
        self._folder, self._run = folder / "results", run

    def add(self, name: str, timed: Row, line: Line, figures: Figures) -> None:
        record = {"row": name, "data": timed.data, "run": self._run, "plotted": line.plotted}
        record |= {"system": line.system.name, "setting": line.setting}
        records = self._of(name, timed)
        records[line.system.name, line.setting] = record | asdict(figures) | {"rtf": figures.rtf}
        write_text(self._path(name, timed), json.dumps([*records.values()], indent=1) + "\n")

    def everything(self) -> list[Record]:
        return [
            r for path in sorted(self._folder.glob("*.json")) for r in json.loads(path.read_text())
        ]

    def print(self, rows: dict[str, Row]) -> None:
        header(
            *("Row", "Target", "Data", "System", "Processor s", "Wall s", "Peak MB"),
            *("WER %", "RTF", "Ratio", "Note"),
        )
        for name, timed in rows.items():
            kept, lead = self._of(name, timed), (name, timed.target, timed.data)
            first, *others = (kept.get((line.system.name, line.setting)) for line in timed.lines)
            for record in filter(None, [first, *others]):
                by = timed.compared
                ratio = record[by] / first[by] if by and first and record is not first else None
                row(*lead, *self._cells(record, ratio))
                lead = ("", "", "")

    def _cells(self, record: Record, ratio: float | None) -> list[str]:
        figures = [
            (record["seconds"], ".3f" if record["seconds"] < 1 else ".1f"),
            (record["wall"] or None, ".2f" if record["wall"] < 10 else ".1f"),
            (record["peak_mb"], ".0f"),
            (record["wer"], ".1f"),
            (record["rtf"], ".4f"),
            (ratio, ".2f"),
        ]
        earlier = f"from the run of {record['run']}" if record["run"] != self._run else ""
        return [
            f"{record['system']} {record['setting']}".strip(),
            *("" if value is None else format(value, form) for value, form in figures),
            "; ".join(filter(None, [record["note"], earlier])),
        ]

    def _of(self, name: str, timed: Row) -> dict[tuple[str, str], Record]:
        path = self._path(name, timed)
        records = json.loads(path.read_text()) if path.exists() else []
        return {(record["system"], record["setting"]): record for record in records}

    def _path(self, name: str, timed: Row) -> Path:
        return self._folder / f"{slug(f'{name} {timed.data}')}.json"


def slug(text: str) -> str:
    return re.sub(r"\W+", "-", text)
