"""A real scheduler and two worker processes on loopback."""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from distributed import Client

import escuta
from escuta.cluster import _Cluster
from escuta.digests import digest

pytestmark = pytest.mark.usefixtures("among_the_toys")
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def among_the_toys(toy, monkeypatch):
    """Paths are relative, and the workers run elsewhere."""
    monkeypatch.chdir(toy)


@pytest.fixture(scope="module")
def processes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    common = [*LOOPBACK, "--scheduler-file", folder / "scheduler.json"]
    env = os.environ | {"PYTHONPATH": str(Path(escuta.__file__).parent.parent)}
    with ExitStack() as stack:

        def start(*command):
            line = [sys.executable, "-m", "dask", *command, *common]
            process = stack.enter_context(subprocess.Popen(line, cwd=folder, env=env))
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", "0")
        workers = [start("worker", "--no-nanny", "--nthreads", "1") for _ in range(2)]
        with Client(scheduler_file=common[-1], timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
            address = client.scheduler.address
        yield address, workers


@pytest.fixture
def cluster(processes):
    return processes[0]


def test_recognition_is_the_same(cluster, run, write, tmp_path):
    broken = write("bad/broken.wav", "no audio")
    command = ["transcribe", "train", broken, "-m", "model", "--json", "--sentences", 2]
    here, there = run(*command), run(*command, "--cluster", cluster)
    assert (there.status, there.json) == (1, here.json)
    assert len(there.json["utterances"]) == 80

    phrases = write("phrases.txt", "sol mel\nmesa\n")
    command = ["evaluate", "test", "-m", "model", "--json", "--grammar", phrases]
    here, there = run(*command).json, run(*command, "--cluster", cluster).json
    assert (there["wer"], there["rejected"]) == (here["wer"], here["rejected"])
    assert there["wer"] > 50


def test_alignment_is_the_same(cluster, run, tmp_path):
    def aligned(name, *more):
        summary = run("align", "test", "-m", "model", "-o", tmp_path / name, "--json", *more).json
        return summary, sorted(path.read_text() for path in (tmp_path / name).rglob("*.TextGrid"))

    summary, grids = aligned("there", "--cluster", cluster)
    assert (summary, grids) == aligned("here")
    assert len(grids) == 10


def test_tuning_is_the_same(cluster, tmp_path):
    small = {"candidates": 4, "sample_minutes": 0.2, "held_out_minutes": 0.1, "strategy": "random"}
    here = escuta.tune("model", "train", output=tmp_path, **small)
    calibration = tmp_path / "calibration.json"
    there = escuta.tune("model", "train", calibration=calibration, cluster=cluster, **small)
    assert there.trials == here.trials


def test_an_empty_address_is_refused(run):
    result = run("transcribe", "test", "-m", "model", "--cluster", "")
    assert (result.status, "cannot reach a Dask scheduler" in result.err) == (2, True)


def test_training_is_the_same_though_a_worker_dies(processes, every_stage, monkeypatch, caplog):
    """The last here, since it leaves one worker."""
    (cluster, workers), stages, collect = processes, [], _Cluster._first_result

    def with_calls_under_way(self, pending):
        if stages[-1] == ("Speaker-adaptive training", 2):
            workers[0].kill()
        return collect(self, pending)

    def note(stage, done, total):
        stages.append((stage, done))

    monkeypatch.setattr(_Cluster, "_first_result", with_calls_under_way)
    options = {"lexicon": "lexicon.txt", "until": "sat"}
    here = escuta.train("test", **options)
    there = escuta.train("test", cluster=cluster, memory_mb=0.3, progress=note, **options)
    assert "has gone" in caplog.text
    assert there.unadapted
    assert digest(there) == digest(here)
