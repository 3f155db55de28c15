import json
import os
from pathlib import Path
from typing import NamedTuple

import pytest
import toy_speech
from hypothesis import HealthCheck, settings

import escuta
from escuta.cli import main
from escuta.training import recipe, sizes

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def corpora():
    if folder := os.environ.get("ESCUTA_CORPORA"):
        return Path(folder)
    if os.environ.get("CI"):
        pytest.fail("CI must set ESCUTA_CORPORA")
    pytest.skip("set ESCUTA_CORPORA to run the tests on real speech")


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """A folder with train/, test/, lexicon.txt and a model of synthetic speech."""
    root = tmp_path_factory.mktemp("toy")
    toy_speech.write_corpus(root / "train", speakers=4, sentences=20, seed=0)
    toy_speech.write_corpus(root / "test", speakers=2, sentences=5, seed=1)
    (root / "lexicon.txt").write_text(toy_speech.LEXICON)
    escuta.train(root / "train", lexicon=root / "lexicon.txt").save(root / "model")
    return root


@pytest.fixture
def every_stage(monkeypatch):
    """Let the toy speech reach all the Gaussian stages, in few passes."""
    for name in ("LDA_FRAMES", "SAT_FRAMES"):
        monkeypatch.setattr(sizes, name, 0)
    for name in ("FLAT_PASSES", "MONOPHONE_PASSES", "INTERIM_PASSES", "FINAL_PASSES"):
        monkeypatch.setattr(recipe, name, 5)


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def run(capsys):
    """Run the command line in this process."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return Outcome(stopped.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
