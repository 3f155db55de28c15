"""WER against RTF, for each system."""

from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

from escuta.files import replacing
from timing.results import Record

_LOOKS = {
    "Escuta": ("#0072b2", "o"),
    "Kaldi": ("#d55e00", "s"),
    "Julius": ("#009e73", "^"),
    "PocketSphinx": ("#666666", "D"),
}


def draw(records: list[Record], data: str, path: Path) -> bool:
    """Plot the latest figures of each setting on `data`; False if there are none."""
    points = {
        (record["system"], record["setting"]): (record["rtf"], record["wer"])
        for record in sorted(records, key=lambda record: record["run"])
        if record["plotted"] and record["data"] == data
    }
    if not points:
        return False
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    for system, (colour, marker) in _LOOKS.items():
        if own := {setting: place for (name, setting), place in points.items() if name == system}:
            axes.plot(*zip(*own.values(), strict=True), marker, color=colour, label=system)
        for setting, place in own.items():
            axes.annotate(setting, place, (5, 4), textcoords="offset points", size=8, color=colour)
    axes.set(xscale="log", ylabel="Word error rate, %", title=data)
    axes.set_xlabel("Real-time factor: processor time over audio time, loading included")
    axes.margins(0.18, 0.1)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set(major_formatter=FormatStrFormatter("%g"), minor_formatter=NullFormatter())
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    # Text stays text, which keeps the file small, and the same figures give the same file.
    style: Any = {"svg.fonttype": "none", "svg.hashsalt": ""}
    with matplotlib.rc_context(style), replacing(path) as stream:
        figure.savefig(stream, format="svg", metadata={"Date": None, "Creator": None})
    return True
