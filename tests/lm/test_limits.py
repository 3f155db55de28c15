import gzip
import json
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from escuta import EscutaError, lm
from escuta.files import read_text
from escuta.lm import sentences, text_files

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="caps memory through /proc")
LINES = st.lists(st.lists(st.sampled_from("abcd")).map(" ".join), max_size=30)


def capped(*arguments):
    command = [sys.executable, Path(__file__).with_name("capped.py"), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def assert_same(one, other):
    assert (one.words, one.counts) == (other.words, other.counts)
    for name in ("word", "first", "log_prob", "backoff"):
        assert np.array_equal(getattr(one, name), getattr(other, name))


@given(
    LINES,
    st.integers(1, 5),
    st.sampled_from(["kneser-ney", "witten-bell", "katz"]),
    st.integers(1, 3),
    st.integers(50, 1000),
)
def test_any_budget_gives_the_same_model(lines, order, smoothing, cutoff, budget):
    text = "\n".join(["a", *lines])
    options = {"order": order, "smoothing": smoothing, "min_counts": [cutoff]}
    assert_same(lm.train(text, **options, memory_mb=budget / 1e6), lm.train(text, **options))


@given(LINES, st.integers(1, 9))
def test_a_text_in_pieces_gives_the_same_model(lines, size):
    text = "\n".join([*lines, "long words"])
    whole = lm.train(text)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sentences, "_BLOCK_LETTERS", 20)
        patch.setattr(sentences, "_BLOCK_WORDS", 7)
        assert_same(lm.train(text[at : at + size] for at in range(0, len(text), size)), whole)


@on_linux
def test_counting_stays_within_its_budget():
    assert capped("count", 20) == [11, 80, 640]
    assert capped("count", 1000) == "out of memory"


def test_no_room_to_spill(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    assert lm.train("a b\n" * 99).counts == (5, 3, 2)
    with pytest.raises(EscutaError, match=r"absent: cannot hold .*TMPDIR"):
        lm.train("a b\n" * 99, memory_mb=1e-3)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_files_read_in_pieces_as_they_do_whole(encoding, write, monkeypatch):
    monkeypatch.setattr(text_files, "_PIECE_BYTES", 3)
    data = "\ufeffé a\r\n\r\n日本\rb".encode(encoding)
    paths = [write("a.txt", data), write("b.gz", gzip.compress(data))]
    assert "".join(lm.read_texts(paths, encoding)) == 2 * (read_text(paths[0], encoding) + "\n")


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("x", b"a\nb\nc\nd\n\xe9 e", "x:5: not utf-8"),
        ("x", b"a\nb\0", "x:2: not utf-8"),
        ("x", b"a\n\xc3", "x:2: not utf-8"),
        ("x", b"a\n" + b"b " * 20, "x:2: a line is limited"),
        ("x.gz", gzip.compress(b"a b")[:-4], "x.gz: "),
    ],
    ids=range(5),
)
def test_faults_in_a_text_are_named(name, data, message, write, monkeypatch):
    monkeypatch.setattr(text_files, "_PIECE_BYTES", 5)
    monkeypatch.setattr(text_files, "MAX_LINE", 20)
    with pytest.raises(EscutaError, match=message):
        lm.train(lm.read_texts([write(name, data)]))


def test_a_binary_that_kernels_could_not_handle_is_refused(tmp_path):
    model = lm.train("a b\na c")
    for change in [
        {"log_prob": model.log_prob * 1e12},
        {"word": np.r_[model.word[:6], np.zeros_like(model.word[6:])]},
        {"words": [*model.words[:-1], "a"]},
    ]:
        lm.write_lm(replace(model, **change), tmp_path / "lm.bin")
        with pytest.raises(EscutaError, match="damaged"):
            lm.read_lm(tmp_path / "lm.bin")


@on_linux
def test_fuzzed_files_are_read_or_refused(tmp_path):
    outcomes = capped("fuzz", tmp_path, 250)
    assert min(outcomes[f"{kind} refused"] for kind in ("arpa", "gz", "bin", "dic")) > 50
    assert min(outcomes[f"{kind} read"] for kind in ("arpa", "bin", "dic")) > 10
