"""The figures on large jobs: python benchmarks/scale.py FOLDER EXPERIMENT...

`tenfold` needs 11 GB in FOLDER while it runs; the others use a part of an4.
"""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile
import soxr
from common import CORPORA, LIBRI, header, row
from timing.processes import run

import escuta
from escuta.audio import read_audio
from escuta.digests import file_digest

FOLDER = Path(sys.argv[1])
ESCUTA = [sys.executable, "-m", "escuta"]
SPEEDS = np.linspace(0.91, 1.09, 10)
KILLS = 20
AN4_LEXICON = CORPORA / "an4/etc/an4.dic"


def write_utterance(path: Path, samples: np.ndarray, rate: int, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path.with_suffix(".wav"), samples.clip(-1, 1), rate)
    path.with_suffix(".txt").write_text(text)


def part_of_an4() -> Path:
    """Just enough speech for every Gaussian stage."""
    if not (folder := FOLDER / "an4").exists():
        for u in escuta.read_corpus(CORPORA / "an4", "train").utterances[:380]:
            audio = read_audio(u.audio)
            write_utterance(folder / u.speaker / u.audio.stem, audio.samples, audio.rate, u.text)
    return folder


def tenfold() -> None:
    """Each copy has its own speed, and so its own pitch, and counts as other speakers."""
    options = ["--lexicon", LIBRI / "lexicon.txt", "--lm", LIBRI / "trigram.arpa", "--json"]
    options += ["--no-network", "--states", 1957, "--gaussians", 19222, "--jobs", 1]

    def measure(name: str, corpus: Path) -> float:
        figures, out, _ = run(*ESCUTA, "train", corpus, "-o", FOLDER / name, *options)
        made = json.loads(out)
        sizes = (made[key] for key in ("hours", "states", "gaussians"))
        row(name, *sizes, *map(round, (figures.seconds, figures.wall, figures.peak_mb)))
        return figures.seconds

    escuta.train(part_of_an4(), lexicon=AN4_LEXICON, until="sat", jobs=1)  # compiles the kernels
    header("Corpus", "Hours", "States", "Gaussians", "Processor s", "Clock s", "Peak MB")
    once = measure("once", LIBRI / "train")
    with tempfile.TemporaryDirectory(dir=FOLDER) as copies:
        for u in escuta.read_corpus(LIBRI / "train").utterances:
            audio = read_audio(u.audio)
            for k, speed in enumerate(SPEEDS):
                samples = soxr.resample(audio.samples, round(audio.rate * speed), audio.rate)
                path = Path(copies, f"{k}-{u.speaker}", f"{k}-{u.audio.stem}")
                write_utterance(path, samples, audio.rate, u.text)
        print(f"\nRatio of the times: {measure('tenfold', Path(copies)) / once:.2f}")


def training_command() -> list:
    return ["train", part_of_an4(), "--lexicon", AN4_LEXICON, "--until", "sat"]


def started(command: list, output: Path) -> subprocess.Popen:
    line = map(str, [*ESCUTA, *command, "-o", output])
    return subprocess.Popen(list(line), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def finished(command: list, output: Path) -> Path:
    if (status := started(command, output).wait()) != 0:
        sys.exit(f"{command} ended with status {status}")
    return output


def model_files(folder: Path) -> object:
    return {path.name: file_digest(path) for path in folder.iterdir()}


def search_files(folder: Path) -> object:
    """Not the measured times of the finalists, which no two runs share."""
    trials = sorted((folder / "trials.jsonl").read_text().splitlines())
    return trials, {path.name: file_digest(path) for path in folder.glob("*.toml")}


def killed_runs(command: list, outcome: Callable[[Path], object]) -> None:
    """SIGKILL at a random moment, then the same command again."""
    header("Command", "Kills", "With work saved", "Same result")
    rng, output, same, saved = random.Random(0), FOLDER / "killed", 0, 0
    began = time.monotonic()
    expected = outcome(finished([*command, "--jobs", 1], output))
    seconds, kills = time.monotonic() - began, 0
    while kills < KILLS:
        shutil.rmtree(output)
        process = started([*command, "--jobs", 1], output)
        try:
            process.wait(moment := rng.uniform(0, seconds))
            seconds = moment  # it ended first, so runs are shorter than was thought
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
            kills += 1
            saved += any([*FOLDER.glob("killed*/stages.bin"), *FOLDER.glob("killed/trials.jsonl")])
            same += outcome(finished([*command, "--jobs", 1], output)) == expected
    shutil.rmtree(output)
    row(command[0], kills, saved, same)


def killed_training() -> None:
    killed_runs(training_command(), model_files)


def killed_tuning() -> None:
    if not (model := FOLDER / "small").exists():
        finished(training_command(), model)
    tuning = ["tune", part_of_an4(), "-m", model, "--candidates", 34]
    tuning += ["--sample-minutes", 0.3, "--held-out-minutes", 0.1]
    prices = finished(tuning, FOLDER / "calibrated") / "calibration.json"
    killed_runs([*tuning, "--calibration", prices], search_files)


def cluster() -> None:
    from distributed import LocalCluster

    options = {"corpus": part_of_an4(), "lexicon": AN4_LEXICON, "until": "sat"}
    expected = model_files(trained("here", **options))
    header("Two worker processes", "Model files identical")
    alone = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", **alone) as local:
        options["cluster"] = local.scheduler_address
        row("Undisturbed", model_files(trained("there", **options)) == expected)
        kill = threading.Timer(0.05, os.kill, (local.workers[0].pid, signal.SIGKILL))

        def progress(stage: str, done: int, total: int) -> None:
            if (stage, done) == ("Speaker-adaptive training", 4):  # a pass that realigns
                kill.start()

        found = model_files(trained("there", progress=progress, **options))
        kill.join()
        row("One killed during a pass", found == expected)


def trained(name: str, **options: object) -> Path:
    escuta.train(output=FOLDER / name, **options)
    return FOLDER / name


EXPERIMENTS = {each.__name__: each for each in (tenfold, killed_training, killed_tuning, cluster)}

if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    for experiment in sys.argv[2:]:
        EXPERIMENTS[experiment]()
