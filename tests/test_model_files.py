import random
import shutil

import numpy as np
import pytest
import toy_speech

import escuta
from escuta.arrays import read_arrays, write_arrays

KIND = "an acoustic model"


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("roots", lambda a: a - 1000),
        ("first", lambda a: a[::-1]),
        ("lengths", lambda a: a + 1),
        ("variances", np.negative),
        ("means", lambda a: a[:, 1:]),
        ("nodes", lambda a: np.int32([[0, 0, 0, -1]])),  # it leads to itself
    ],
)
def test_bad_arrays_are_refused(toy, tmp_path, name, change):
    folder = shutil.copytree(toy / "model", tmp_path / "m")
    notes, arrays = read_arrays(toy / "model/acoustic.bin", KIND)
    write_arrays(folder / "acoustic.bin", KIND, notes, arrays | {name: change(arrays[name])})
    with pytest.raises(escuta.EscutaError, match="damaged"):
        escuta.Model.load(folder)


def test_a_damaged_header_is_refused_or_harmless(toy, tmp_path):
    folder, rng, refused = shutil.copytree(toy / "model", tmp_path / "m"), random.Random(0), 0
    data = (folder / "acoustic.bin").read_bytes()
    for _ in range(150):
        at = rng.randrange(data.index(b"\n", 20))
        (folder / "acoustic.bin").unlink()
        (folder / "acoustic.bin").write_bytes(
            data[:at] + rng.choice([b"9", b"-", b"O", b"["]) + data[at + 1 :]
        )
        try:
            assert escuta.Model.load(folder).acoustic.mixtures.states > 20
        except escuta.EscutaError:
            refused += 1
    assert refused > 100


@pytest.mark.parametrize("name", ["acoustic.bin", "lm.bin", "g2p.bin", "lexicon.txt"])
def test_a_truncated_or_altered_file_is_named(toy, tmp_path, name):
    path = shutil.copytree(toy / "model", tmp_path / "m") / name
    data = path.read_bytes()
    faults = {"truncated": data[:-3]}
    if path.suffix == ".bin":
        faults["checksum"] = data[:-9] + bytes([data[-9] ^ 1]) + data[-8:]
    for cause, damaged in faults.items():
        path.unlink()
        path.write_bytes(damaged)
        with pytest.raises(escuta.EscutaError, match=f"{name}: .*{cause}"):
            escuta.Model.load(path.parent)


def test_a_compact_model_is_smaller_and_hears_the_same(toy, tmp_path):
    escuta.Model.load(toy / "model").save(tmp_path / "m", compact=True)
    sizes = [(folder / "acoustic.bin").stat().st_size for folder in (tmp_path / "m", toy / "model")]
    assert sizes[0] < 0.7 * sizes[1]
    samples, _ = toy_speech.speak(["mesa", "sol"], np.random.default_rng(0))
    assert escuta.Recognizer(tmp_path / "m").transcribe(samples, 16000).text == "mesa sol"
