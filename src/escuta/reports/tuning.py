"""The page that shows a tuning run."""

import base64
import io
from collections.abc import Callable
from itertools import groupby
from typing import Any

import numpy as np
lazy from matplotlib.figure import Figure

from escuta.reports.pages import render
from escuta.tuning import Tuning
from escuta.tuning.trials import Trial

_BLUE, _ORANGE, _GREY, _GREEN = "#1f6fb2", "#d9730d", "#a0a6ad", "#2a8a4a"


def tuning_report(result: Tuning) -> str:
    plots = _Plots(result)
    drawings = [
        ("Fitness by generation", plots.fitness),
        ("AWR and RTF of each generation's best", plots.leaders),
        ("All individuals", plots.individuals),
        ("Density of results near the peaks", plots.density),
        ("The front of accuracy and speed", plots.front),
    ]
    columns = {name: f for name, f in vars(result.choice).items() if name != "improved"}
    names = dict.fromkeys(name for f in columns.values() for name in f.trial.settings)
    tuned = {name for gene in result.space.genes for name in (gene.name, *gene.also)}
    return render(
        "tuning.html",
        result=result,
        summary=result.to_dict(),
        columns=columns,
        names=[name for name in names if name in tuned or name in result.space.fixed],
        plots=[(title, _picture(draw)) for title, draw in drawings if plots.generations],
    )


def _picture(draw: Callable[[Any], None]) -> str:
    figure, out = Figure(figsize=(5.6, 3.9), layout="constrained"), io.BytesIO()
    draw(axes := figure.add_subplot())
    axes.grid(alpha=0.25)
    if any(each.get_legend_handles_labels()[0] for each in figure.axes):
        figure.legend(loc="outside upper center", ncols=4, frameon=False, fontsize="small")
    figure.savefig(out, format="svg", metadata={"Date": None})
    return base64.b64encode(out.getvalue()).decode()


class _Plots:
    def __init__(self, result: Tuning) -> None:
        self.result, self.eta = result, result.objective.fitness
        self.trials = [trial for trial in result.trials[1:] if not trial.failed]
        self.generations = [
            list(g) for _, g in groupby(self.trials, lambda trial: trial.generation)
        ]
        self.best = [max(generation, key=self.eta) for generation in self.generations]
        self.numbers = [trial.generation for trial in self.best]

    def fitness(self, axes: Any) -> None:
        values = [[self.eta(trial) for trial in generation] for generation in self.generations]
        for label, summary, colour in (
            ("best", max, _BLUE),
            ("mean", np.mean, _GREEN),
            ("worst", min, _GREY),
        ):
            axes.plot(self.numbers, [*map(summary, values)], ".-", color=colour, label=label)  # type: ignore[arg-type]
        axes.set(xlabel="Generation", ylabel="η")
        spread = axes.twinx()
        spread.plot(self.numbers, [*map(np.var, values)], ":", color=_ORANGE, label="variance")
        spread.set_ylabel("Variance of η")

    def leaders(self, axes: Any) -> None:
        axes.plot(self.numbers, [trial.awr for trial in self.best], ".-", color=_BLUE, label="AWR")
        axes.set(xlabel="Generation", ylabel="AWR %")
        speed = axes.twinx()
        speed.plot(
            self.numbers, [trial.rtf for trial in self.best], ".--", color=_ORANGE, label="RTF"
        )
        speed.set_ylabel("RTF")

    def individuals(self, axes: Any) -> None:
        _scatter(axes, [t for t in self.trials if t.done], "finished", color=_GREY, s=14)
        _scatter(
            axes, [t for t in self.trials if not t.done], "dropped", color=_GREY, s=14, marker="x"
        )
        _scatter(axes, self.best, "best of a generation", color=_BLUE, s=24)

    def density(self, axes: Any) -> None:
        near = sorted(self.trials, key=self.eta, reverse=True)[: max(2, len(self.trials) * 2 // 3)]
        points = np.array([(trial.rtf, trial.awr) for trial in near])
        # A Gaussian kernel density with Scott's bandwidth.
        width = np.maximum(points.std(axis=0) * len(points) ** (-1 / 6), [points[0, 0] / 100, 0.05])
        x, y = np.linspace(points.min(axis=0) - 2 * width, points.max(axis=0) + 2 * width, 60).T
        along = [
            np.exp(-0.5 * ((g[:, None] - points[:, k]) / width[k]) ** 2)
            for k, g in enumerate((x, y))
        ]
        axes.contourf(x, y, along[1] @ along[0].T, 10, cmap="Blues")
        _scatter(
            axes, [t for t in self.best if t in near], "best of a generation", color=_ORANGE, s=14
        )

    def front(self, axes: Any) -> None:
        front, choice = self.result.front, self.result.choice
        # Its hopeless fast end would flatten the part that matters.
        shown = [
            trial for trial in front if trial.awr > min(front[-1].awr - 12, choice.start.trial.awr)
        ]
        axes.step([t.rtf for t in shown], [t.awr for t in shown], ".-", where="post", color=_GREY)
        marks = {
            "start": ("s", "black"),
            "tuned": ("*", _ORANGE),
            "fast": ("<", _GREEN),
            "accurate": (">", _BLUE),
        }
        for name, (marker, colour) in marks.items():
            style = {"edgecolors": colour, "facecolors": "none", "s": 130, "marker": marker}
            _scatter(axes, [getattr(choice, name).trial], name, **style)


def _scatter(axes: Any, trials: list[Trial], label: str, **style: Any) -> None:
    if trials:
        axes.scatter(
            [t.rtf for t in trials], [t.awr for t in trials], label=label, zorder=3, **style
        )
    axes.set(xlabel="RTF", ylabel="AWR %")
