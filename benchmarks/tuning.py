"""The figures on tuning: python benchmarks/tuning.py EXPERIMENT MODEL FOLDER

MODEL is trained on libri/train. Runs are kept in FOLDER, and resume from there.
"""

import statistics
import sys
import time
from pathlib import Path

from common import LIBRI, header, row

import escuta
from escuta.tuning.space import PAPER

POOR = {
    "lm_weight": 7,
    "word_penalty": 4,
    "lm_weight2": 7,
    "word_penalty2": 4,
    "beam": 45,
    "word_beam": 30,
    "max_active": 400,
}
MANUAL = PAPER.values((8, 3, 22, 10, 3000, 200, 22, 10, 350, 300, 3, 2))


def on_test(name: str, recognizer: escuta.Recognizer, settings: dict) -> None:
    result = recognizer.with_options(**settings).evaluate(LIBRI / "test")
    row(name, f"{100 - result.wer:.2f}", f"{result.rtf:.4f}")


def strategies(recognizer: escuta.Recognizer, folder: Path) -> None:
    """Each strategy from poor settings, with one budget and one α, on held-out speakers."""
    found: dict[str, list] = {"tpe": [], "genetic": [], "random": []}
    calibration = None
    for seed in range(5):
        for strategy, runs in found.items():
            output = folder / f"{strategy}-{seed}"
            budget = {"candidates": 96, "sample_minutes": 3, "held_out_minutes": 6}
            result = escuta.tune(
                recognizer.with_options(**POOR, adapt_passes=1, least_risk=False),
                LIBRI / "dev",
                output=output,
                calibration=calibration,
                strategy=strategy,
                seed=seed,
                alpha=250,
                **budget,
            )
            calibration = calibration or output / "calibration.json"
            tuned = result.choice.tuned
            runs.append((tuned.score.counts.awr, tuned.trial.rtf, result.to_dict()["dropped"]))
            print(strategy, seed, runs[-1], file=sys.stderr, flush=True)
    header("Strategy", "η", "η by seed", "AWR %", "RTF", "Dropped early")
    for strategy, runs in found.items():
        etas = [awr - 250 * rtf for awr, rtf, _ in runs]
        awr, rtf, dropped = map(statistics.mean, zip(*runs, strict=True))
        seeds = ", ".join(f"{eta:.1f}" for eta in etas)
        row(
            strategy,
            f"{statistics.mean(etas):.2f}",
            seeds,
            f"{awr:.2f}",
            f"{rtf:.4f}",
            round(dropped),
        )


def default(recognizer: escuta.Recognizer, folder: Path) -> None:
    """A default run that starts from poor weights and beams."""
    poor, start = recognizer.with_options(**POOR), time.monotonic()
    result = escuta.tune(poor, LIBRI / "dev", output=folder / "default")
    print(f"{len(result.trials) - 1} candidates in {time.monotonic() - start:.0f} s")
    header("Settings", "Test AWR %", "RTF")
    for name, settings in {"poor": {}, **result.presets}.items():
        on_test(name, poor, settings)


def limit(recognizer: escuta.Recognizer, folder: Path) -> None:
    header("--max-rtf", "Test AWR %", "RTF")
    for most in (0.008, 0.013):
        output = folder / f"limit-{most}"
        small = {"candidates": 48, "sample_minutes": 4, "held_out_minutes": 4}
        result = escuta.tune(recognizer, LIBRI / "dev", output=output, max_rtf=most, **small)
        on_test(str(most), recognizer, result.presets["default"])


def paper(recognizer: escuta.Recognizer, folder: Path) -> None:
    """The paper's algorithm and space, against its manual settings."""
    exactly = {"strategy": "genetic", "space": "paper", "alpha": "auto", "sample_minutes": 5}
    result = escuta.tune(recognizer, LIBRI / "dev", output=folder / "paper", **exactly)
    # Trial 0 is the model's own settings, which the algorithm never sees.
    fittest = max(result.trials[1:], key=result.objective.fitness).settings
    genes = {gene.name: fittest[gene.name] for gene in PAPER.genes}
    print(f"α = {result.objective.alpha:.0f}", genes)
    header("Settings", "Test AWR %", "RTF")
    on_test("genetic", recognizer, fittest)
    on_test("manual", recognizer, MANUAL)
    on_test("Escuta's defaults", recognizer, {})


if __name__ == "__main__":
    experiments = {run.__name__: run for run in (strategies, default, limit, paper)}
    experiments[sys.argv[1]](escuta.Recognizer(sys.argv[2]), Path(sys.argv[3]))
