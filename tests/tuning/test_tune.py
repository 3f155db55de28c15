import json
import shutil
import sys
import tomllib

import pytest

import escuta
from escuta.decoding import Decoder
from escuta.tuning.sample import balanced_sample, hold_back
from escuta.tuning.work import UNITS

POOR = {"word_penalty": 900, "word_penalty2": 900}
SMALL = {"candidates": 32, "sample_minutes": 0.7, "held_out_minutes": 0.4}


@pytest.fixture(scope="module")
def poor(toy):
    return escuta.Recognizer(toy / "model", **POOR)


@pytest.fixture(scope="module")
def first(toy, poor):
    return escuta.tune(poor, toy / "train", output=toy / "run", **SMALL)


def test_poor_settings_are_mended(toy, first):
    assert first.choice.improved
    assert first.choice.gain_interval[0] > 0
    assert first.objective.alpha * first.trials[0].rtf == pytest.approx(4.6)
    tuned = escuta.Recognizer(toy / "model", config=toy / "run/best.toml")
    assert tuned.options == first.best
    assert tuned.evaluate(toy / "test").wer < 10
    assert first.choice.fast.trial.rtf <= first.choice.accurate.trial.rtf
    assert [first.presets[name]["adapt_seconds"] for name in ("fast", "default")] == [30, 0]


@pytest.mark.parametrize("changes", [{"jobs": 1}, {"jobs": 3, "cache_mb": 0}, {"jobs": 16}])
def test_a_seed_and_a_calibration_fix_the_search(toy, poor, first, changes):
    again = escuta.tune(
        poor, toy / "train", calibration=toy / "run/calibration.json", **SMALL, **changes
    )
    assert again.trials == first.trials


def test_an_interrupted_run_resumes(toy, poor, first, tmp_path):
    folder = shutil.copytree(toy / "run", tmp_path / "run")
    lines = (folder / "trials.jsonl").read_text().split("\n")
    (folder / "trials.jsonl").write_text("\n".join(lines[:11]) + "\n" + lines[11][:30])
    assert escuta.tune(poor, toy / "train", output=folder, **SMALL).trials == first.trials
    assert len((folder / "trials.jsonl").read_text().splitlines()) == 33
    with pytest.raises(escuta.EscutaError, match="another start"):
        escuta.tune(toy / "model", toy / "train", output=folder, **SMALL)
    with pytest.raises(escuta.EscutaError, match="not a tuning run"):
        escuta.tune(poor, toy / "train", output=tmp_path)


def test_nothing_is_decoded_twice(toy, first, write, monkeypatch):
    calls = {"start": 0, "second_pass": 0}
    for name in calls:
        method = getattr(Decoder, name)

        def counted(*arguments, name=name, method=method):
            calls[name] += arguments[-1].beam == 66
            return method(*arguments)

        monkeypatch.setattr(Decoder, name, counted)
    monkeypatch.setattr("escuta.tuning.run.choose", lambda *_: first.choice)
    space = write("space.toml", "beam = 66\nsentences = [1, 3]\n")
    result = escuta.tune(toy / "model", toy / "train", space=space, strategy="genetic", **SMALL)
    utterances = len(result.trials[0].errors)
    assert calls == {"start": utterances, "second_pass": 3 * utterances}


def test_the_start_stays_when_nothing_beats_it(toy, write):
    space = write("space.toml", "word_penalty2 = [800, 900]\nword_penalty = 800\n")
    result = escuta.tune(toy / "model", toy / "train", space=space, **SMALL | {"candidates": 4})
    assert (result.choice.improved, result.best) == (
        False,
        escuta.Model.load(toy / "model").decoder,
    )


def test_hopeless_candidates_are_dropped_early(toy, write):
    space = write("space.toml", "word_penalty2 = [800, 900]\nword_penalty = 800\nbeam = 2000")
    # Dropping compares costs, so prices that were timed would make the result vary.
    prices = {"fixed_rtf": 0.001, "hastened_rtf": 0.001, "prices": dict.fromkeys(UNITS, 1e-7)}
    calibration = write("calibration.json", json.dumps(prices))
    for strategy, status in (("random", "dropped"), ("genetic", "done")):
        budget = SMALL | {"candidates": 2, "strategy": strategy, "calibration": calibration}
        start, trial, _ = escuta.tune(toy / "model", toy / "train", space=space, **budget).trials
        assert trial.status == status
        assert (len(trial.errors) < len(start.errors) / 3) == (status == "dropped")


def test_the_limit_on_rtf_holds(toy, first, tmp_path, write):
    prices = json.loads((toy / "run/calibration.json").read_text())
    prices["prices"]["tokens"] = 1e-3  # so dear that measured time is always within the limit
    options = {"calibration": write("slow.json", json.dumps(prices)), "alpha": 0, **SMALL}
    free = escuta.tune(toy / "model", toy / "train", **options)
    limit = (free.front[0].rtf + free.trials[0].rtf) / 2
    limited = escuta.tune(toy / "model", toy / "train", max_rtf=limit, **options)
    assert limited.choice.recommended.trial.rtf <= limit


@pytest.mark.parametrize(("limit", "seconds"), [(50, 30), (200, 0)])
def test_a_tight_limit_takes_shortcuts(toy, first, write, limit, seconds):
    prices = json.loads((toy / "run/calibration.json").read_text()) | {"fixed_rtf": 100}
    options = SMALL | {"calibration": write("dear.json", json.dumps(prices)), "candidates": 4}
    result = escuta.tune(toy / "model", toy / "train", max_rtf=limit, **options)
    assert result.best.adapt_seconds == seconds
    assert result.choice.recommended.trial.rtf <= limit


def test_the_sample_is_balanced_and_speakers_are_held_back(toy):
    tuned, held = hold_back(escuta.read_corpus(toy / "train"), seed=0)
    speakers = [{u.speaker for u in part.utterances} for part in (tuned, held)]
    assert (len(speakers[0]), len(speakers[0] | speakers[1])) == (3, 4)
    assert {u.speaker for u in balanced_sample(tuned, 0.3, 0, None).utterances[:3]} == speakers[0]


def test_the_command_with_the_papers_algorithm(toy, run, tmp_path):
    model = shutil.copytree(toy / "model", tmp_path / "m")
    sizes = (
        "--generations",
        2,
        "--sample-minutes",
        0.1,
        "--word-penalty",
        900,
        "--word-penalty2",
        900,
    )
    paper = ("--strategy", "genetic", "--space", "paper", "--held-out", toy / "test")
    result = run(
        "tune",
        toy / "train",
        "-m",
        model,
        "-o",
        tmp_path / "run",
        *paper,
        *sizes,
        "--apply",
        "--json",
    )
    assert (result.status, result.json["alpha"], result.json["candidates"]) == (0, 2.5, 16)
    assert result.json["best"] == tomllib.loads((tmp_path / "run/best.toml").read_text())
    assert vars(escuta.Recognizer(model).options) == result.json["best"]
    assert vars(escuta.Recognizer(model, preset="fast").options) == result.json["fast"]["settings"]
    assert (tmp_path / "run/report.html").read_text().count("data:image/svg") == 5


# Stands for Julius: right only with a high LM weight, and crashes or hangs on some beams.
FAKE_JULIUS = """
import os, sys, time
words = sys.argv[1:]
value = lambda flag, default: float(words[words.index(flag) + 1]) if flag in words else default
if "-tmix" in words and words[words.index("-gprune") + 1] != "safe":
    sys.exit("Error: -tmix is ignored")
if value("-b", 0) == 13:
    os.abort()
if value("-b", 0) == 14:
    time.sleep(60)
for path in open(words[words.index("-filelist") + 1]).read().splitlines():
    print("Stat: adin_file: input speechfile:", path)
    print("sentence1:  sol " if value("-lmp", 0) > 10 else "<search failed>")
"""


def test_julius(toy, run, write, tmp_path):
    program = write("a b; $x/julius", f"#!{sys.executable} -S\n{FAKE_JULIUS}")
    program.chmod(0o755)
    space = (
        "lm_weight = [5, 25]\nword_penalty = -2\ntop_gaussians = 4\nmax_active = [12, 13, 14, 15]"
    )
    engine = ("--engine", "julius", "--julius", program, "--jconf", write("my.jconf", ""))
    search = (
        "--space",
        write("s", space),
        "--strategy",
        "random",
        "--candidates",
        12,
        "--timeout",
        1,
    )
    result = run(
        "tune",
        toy / "train",
        "-o",
        tmp_path / "run",
        *engine,
        *search,
        "--sample-minutes",
        0.2,
        "--json",
    )
    assert result.json["best"]["lm_weight"] > 10
    log = (tmp_path / "run/trials.jsonl").read_text()
    assert "timed out" in log
    assert "exit status -6" in log
    lines = (tmp_path / "run/best.jconf").read_text().splitlines()
    assert lines[:2] == [f'-C "{tmp_path}/my.jconf"', "-gprune safe -tmix 4"]
