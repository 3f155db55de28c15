"""Interruptions, full disks, rival runs, and work that is not done twice."""

import errno
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import escuta
from escuta import folders, model
from escuta.aligning import ForcedAligner
from escuta.digests import digest
from escuta.training.checkpoint import work_folder


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(p.relative_to(folder)): p.read_bytes() for p in files if ".escuta" not in str(p)}


def interrupting(at):
    def progress(stage, done, total):
        if at(stage, done):
            raise KeyboardInterrupt

    return progress


def test_training_resumes_from_every_stage_in_any_memory(toy, tmp_path, every_stage):
    options = {"lexicon": toy / "lexicon.txt", "until": "sat", "rooms": True, "thorough": True}
    expected, stops, found = escuta.train(toy / "test", **options), [], None

    def first_time(stage, done):
        if done == 3 and stage not in [*stops, "Features", "Changed copies"]:
            stops.append(stage)
            return True
        assert done != 3 or stage not in stops[:-1]
        return False

    options |= {"output": tmp_path / "m", "memory_mb": 0.05, "progress": interrupting(first_time)}
    while found is None:
        with suppress(KeyboardInterrupt):
            found = escuta.train(toy / "test", **options)
        assert found or len(list((tmp_path / "m.escuta-work").glob("*.bin"))) > 1
    assert len(stops) == 9
    assert digest(found) == digest(expected)
    assert [path.name for path in tmp_path.iterdir()] == ["m"]


def test_training_does_not_resume_onto_changes(toy, tmp_path, write):
    corpus = shutil.copytree(toy / "test", tmp_path / "c")
    options = {"lexicon": toy / "lexicon.txt", "output": tmp_path / "m"}
    with pytest.raises(KeyboardInterrupt):
        escuta.train(corpus, progress=interrupting(lambda s, _: s == "Monophones"), **options)

    def refused(cause, **changes):
        with pytest.raises(escuta.EscutaError, match=f"changed since: {cause}"):
            escuta.train(corpus, **options | changes)

    refused("gaussians", gaussians=99)
    refused("shift_ms", shift_ms=12)
    refused("the transcripts", lexicon=[toy / "lexicon.txt", write("more.txt", "sol s a l\n")])
    write("c/s0/s0_0.txt", "sol")
    refused("the transcripts")
    shutil.copy(corpus / "s0/s0_1.wav", corpus / "s0/s0_0.wav")
    refused("the recordings")


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_ctrl_c_and_a_kill_leave_the_old_model(toy, tmp_path, run):
    before = contents(shutil.copytree(toy / "model", tmp_path / "m"))
    command = ["train", toy / "train", "--lexicon", toy / "lexicon.txt", "--gaussians", "200", "-o"]
    for stop, status in ((signal.SIGINT, 130), (signal.SIGKILL, -9)):
        line = [sys.executable, "-m", "escuta", *command, tmp_path / "m"]
        with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as process:
            next(said for said in process.stderr if said.startswith("Monophones"))
            process.send_signal(stop)
            assert process.wait(10) == status
            assert "Traceback" not in process.stderr.read()
        assert contents(tmp_path / "m") == before
    assert "Resuming" in run(*command, tmp_path / "m").err
    assert "Resuming" not in run(*command, tmp_path / "whole").err
    assert contents(tmp_path / "m") == contents(tmp_path / "whole") != before


def test_a_full_disk_leaves_the_old_model(toy, tmp_path, monkeypatch):
    def full(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = contents(shutil.copytree(toy / "model", tmp_path / "m"))
    monkeypatch.setattr(model, "write_binary", full)
    with pytest.raises(escuta.EscutaError, match="No space left"):
        escuta.Model.load(toy / "model").save(tmp_path / "m", compact=True)
    assert contents(tmp_path) == {f"m/{name}": data for name, data in before.items()}


def test_a_kill_between_two_renames_loses_nothing(toy, tmp_path, monkeypatch, write):
    """Where the system cannot swap two folders in one step."""
    folder, rename = shutil.copytree(toy / "model", tmp_path / "live/m"), Path.rename
    write("live/m/notes.txt", "mine")

    def photographed(self, target):
        rename(self, target)
        if not folder.exists():
            shutil.copytree(tmp_path / "live", tmp_path / "killed")

    monkeypatch.setattr(folders, "_exchange", lambda a, b: False)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", photographed)
        escuta.Model.load(folder).save(folder, compact=True)
    survivor = escuta.Model.load(tmp_path / "killed/m")
    assert digest(survivor) == digest(escuta.Model.load(toy / "model"))
    survivor.save(tmp_path / "killed/m")
    assert [path.name for path in (tmp_path / "killed").iterdir()] == ["m"]
    assert (tmp_path / "killed/m/notes.txt").read_text() == "mine"


@pytest.mark.parametrize("command", ["train", "tune", "align", "transcribe"])
def test_a_second_run_on_one_output_is_refused(toy, tmp_path, run, command):
    output = tmp_path / "out"
    with (work_folder if command == "train" else folders.owning)(output):
        result = run(command, toy / "test", "-m", toy / "model", "-o", output)
    assert (result.status, "another run is writing there" in result.err) == (2, True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", ["align", "transcribe"])
def test_batches_skip_only_what_still_holds(toy, tmp_path, run, write, command):
    corpus, output = shutil.copytree(toy / "test", tmp_path / "c"), tmp_path / "out"
    line = [command, corpus, "-m", toy / "model", "--format", "json"]

    def skipped(*more):
        for folder in (output, fresh := tmp_path / "fresh"):
            folder.mkdir(exist_ok=True)
        said = run(*line, *more, "-o", output).err
        run(*line, *more, "-o", fresh)
        assert contents(output) == contents(fresh)
        shutil.rmtree(fresh)
        return next((int(x.split()[0]) for x in said.splitlines() if "already done" in x), 0)

    assert skipped() == 0
    (output / "s0/s0_0.json").unlink()
    stamp = (output / "s1/s1_0.json").stat().st_mtime_ns
    assert skipped() == 10
    assert (output / "s1/s1_0.json").stat().st_mtime_ns == stamp
    shutil.copy(corpus / "s0/s0_1.wav", corpus / "s0/s0_0.wav")
    assert skipped() == 5
    write("c/s1/s1_0.txt", "mesa")
    assert skipped() == (5 if command == "align" else 10)
    next((output / ".escuta-done").iterdir()).write_text('["')
    assert skipped() == 5
    option = ["--no-adapt"] if command == "align" else ["--lm-weight", 3]
    assert skipped(*option) == 0
    assert skipped(*option, "--lexicon", write("more.txt", "sol s a l\n")) == 0


def test_an_interrupted_batch_goes_on(toy, tmp_path, run, monkeypatch):
    line, heard = ["transcribe", toy / "test", "-m", toy / "model"], escuta.Recognizer._heard

    def _heard(*arguments):
        for k, result in enumerate(heard(*arguments)):
            if k == 7:
                raise KeyboardInterrupt
            yield result

    with monkeypatch.context() as patch:
        patch.setattr(escuta.Recognizer, "_heard", _heard)
        assert run(*line, "-o", tmp_path / "all.txt").status == 130
    assert "5 of 10" in run(*line, "-o", tmp_path / "all.txt").err
    assert [path.read_text() for path in tmp_path.iterdir()] == [run(*line).out]


def test_skipped_files_still_have_their_guesses_listed(toy, tmp_path, write):
    shutil.copy(toy / "test/s0/s0_0.wav", write("c/a.txt", "lama lama").with_suffix(".wav"))
    for _ in range(2):
        aligner = ForcedAligner(escuta.Model.load(toy / "model"))
        list(aligner.corpus(escuta.read_corpus(tmp_path / "c"), None, 1, ledger=tmp_path / "done"))
        assert aligner.guess_counts == {"lama": 2}
