"""The docs, the package and the layering are as they claim."""

import ast
import dataclasses
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

import escuta
from escuta import options
from escuta.model import BUNDLED

ROOT = Path(__file__).parent.parent
SAMPLE_TEXT = "the old man opened the window and looked out at the sea\n"


def blocks(page, kind):
    return re.findall(rf"```{kind}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)


def test_the_sample_is_recognised(run):
    assert run("transcribe", ROOT / "sample.wav").out == SAMPLE_TEXT
    assert sum(path.stat().st_size for path in BUNDLED.iterdir()) <= 20_000_000


def test_the_tutorial(toy, run, tmp_path, monkeypatch):
    for name, part in (("recordings", "train"), ("held-out", "test")):
        shutil.copytree(toy / part, tmp_path / name)
    shutil.copy(toy / "test/s0/s0_0.wav", tmp_path / "new.wav")
    (tmp_path / "sentences.txt").write_text(
        "\n".join(p.read_text() for p in (toy / "train").rglob("*.txt"))
    )
    (tmp_path / "corrections.txt").write_text("sol\ts o l\n")
    monkeypatch.chdir(tmp_path)
    commands = [
        shlex.split(line)
        for block in blocks("docs/tutorial.md", "sh")
        for line in block.splitlines()
    ]
    assert len(commands) >= 7
    for program, *arguments in commands:
        assert (program, run(*arguments).status) == ("escuta", 0)
    assert (tmp_path / "new.srt").read_text().startswith("1\n00:00:00")


def test_the_hmm_example():
    names = {}
    exec(blocks("docs/hmm.md", "python")[0], names)
    assert names["fit"].converged


@pytest.mark.parametrize(
    "name", ["FeatureOptions", "TrainingOptions", "DecoderOptions", "TuningOptions", "ServerLimits"]
)
def test_every_option_is_in_the_docs(name):
    page = (ROOT / "docs/options.md").read_text("utf-8")
    for field in dataclasses.fields(getattr(options, name)):
        assert f"| `{field.name}` | `{field.default}` | {field.metadata['doc']} |" in page


def test_packages_import_only_from_rows_above():
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    rows = [
        re.findall(r"`(\w+)`", line.split("|")[1])
        for line in page.splitlines()
        if line.startswith("| `")
    ]
    level = {name: k for k, names in enumerate(rows) for name in names}
    source = Path(escuta.__file__).parent
    for path in source.rglob("*.py"):
        own = path.relative_to(source).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text("utf-8"))) if own[0] != "_" else ():
            if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "escuta":
                for used in node.module.split(".")[1:2] or [alias.name for alias in node.names]:
                    assert used in (own, "__version__") or level[used] < level[own], (path, used)


def test_a_stored_model_of_format_1_opens():
    recognizer = escuta.Recognizer(ROOT / "tests/data/format-1")
    assert recognizer.transcribe(ROOT / "tests/data/mesa-sol-ela.flac").text == "mesa sol ela"
    assert recognizer.model.guesser("lama") == ("l", "a", "m", "a")


@pytest.mark.skipif(not os.environ.get("CI"), reason="installs from the network")
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout(source, corpora, tmp_path):
    def call(*command):
        return subprocess.run(
            command, cwd=tmp_path, check=True, capture_output=True, text=True
        ).stdout

    call("uv", "venv", "env")
    call("uv", "build", "--wheel", "-o", "dist", ROOT)
    wanted = (
        next((tmp_path / "dist").glob("*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}"
    )
    call("uv", "pip", "install", "--python", "env", wanted)
    utterance = escuta.read_corpus(corpora / "libri/test").utterances[0]
    heard = call(tmp_path / "env/bin/escuta", "transcribe", utterance.audio)
    assert escuta.score({"": utterance.text}, {"": heard}).wer < 35
