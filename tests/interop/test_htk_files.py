"""Feature files, master label files and word networks."""

import math
import struct

import numpy as np
import pytest
import soundfile
import toy_speech
from htk_samples import MLF, SLF
from hypothesis import given
from hypothesis import strategies as st

import escuta
from escuta import EscutaError
from escuta.features.htk_file import (
    Kind,
    Parameters,
    read_cepstra,
    read_parameters,
    write_parameters,
)
from escuta.options import FeatureOptions
from escuta.transcript import Link, Transcript, Word, formats
from escuta.transcript.listings import read_transcripts
from escuta.transcript.slf import read_slf

MFCC, COMPRESSED, CHECKSUM = 6, 0o2000, 0o10000


def header(frames, width, code):
    return struct.pack(">iihH", frames, 100_000, width, code)


@given(st.integers(1, 9), st.integers(1, 9), st.sampled_from(["MFCC_0_D_A_Z", "USER", "PLP_E"]))
def test_feature_files_round_trip(tmp_path_factory, frames, size, name):
    values = np.random.default_rng(frames).normal(size=(frames, size)).astype(np.float32)
    path = tmp_path_factory.getbasetemp() / "round.mfc"
    write_parameters(path, Parameters(values, Kind.parse(name), 100_000))
    back = read_parameters(path)
    assert (back.values.tolist(), str(back.kind), back.period) == (values.tolist(), name, 100_000)


def test_compressed_features(write):
    body = struct.pack(">4f4h", 10, 2, 5, 0, 5, 6, -25, -8)  # scales, offsets, two frames
    values, kind, _ = read_parameters(write("a.mfc", header(6, 4, MFCC | COMPRESSED) + body))
    assert (values.tolist(), str(kind)) == ([[1, 3], [-2, -4]], "MFCC")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "not an HTK feature file"),
        (header(2**31 - 1, 32000, MFCC), "truncated"),
        (header(1, 4, MFCC | CHECKSUM) + b"\0\0\0\1\0\2", "checksum"),
        (header(1, 4, MFCC) + struct.pack(">f", math.nan), "NaN"),
        (header(1, 2, 0) + b"\0\0", "WAVEFORM"),
        (header(1, 4, MFCC) + bytes(4), "1 values of MFCC, and the model needs the 13 of MFCC_0"),
    ],
    ids=range(6),
)
def test_bad_feature_files(write, data, message):
    with pytest.raises(EscutaError, match=f"a.mfc: .*{message}"):
        read_cepstra(write("a.mfc", data), FeatureOptions())


def test_master_labels(write):
    assert read_transcripts(write("a.mlf", MLF + MLF.replace("one", "1").replace("two", "2"))) == {
        **dict.fromkeys(["one", "1"], "olá 'em"),
        **dict.fromkeys(["two", "2"], "AB 7"),
    }


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("'em\n.\n", "'em\n", 'a.mlf:6: the labels of one do not end with a "."'),
        ("other\n.\n", "other\n", "a.mlf:7: the labels of two"),
        ('"*/one.lab"', '"*" -> "labels"', "a.mlf:2: search paths"),
    ],
    ids=range(3),
)
def test_bad_master_labels(write, old, new, message):
    with pytest.raises(EscutaError, match=message):
        read_transcripts(write("a.mlf", MLF.replace(old, new)))


@given(st.lists(st.text("a1é\\'\"./-", min_size=1), max_size=5))
def test_any_word_survives_a_master_label_file(tmp_path_factory, words):
    transcript = Transcript(tuple(Word(word, k, k + 1, 0.5) for k, word in enumerate(words)), 9)
    path = tmp_path_factory.getbasetemp() / "round.mlf"
    path.write_bytes("".join(formats.mlf([("id", transcript)])).encode())
    assert read_transcripts(path) == {"id": " ".join(words)}


def test_transcribing_to_master_labels(toy, run, tmp_path):
    run("transcribe", toy / "test", "-m", toy / "model", "-o", tmp_path / "heard.mlf")
    said = {
        utterance.audio.stem: utterance.text
        for utterance in escuta.read_corpus(toy / "test").utterances
    }
    assert escuta.score(said, read_transcripts(tmp_path / "heard.mlf")).wer == 0


def test_a_word_network_is_a_grammar(toy, run, write, tmp_path):
    options = "-m", toy / "model", "--grammar", write("wdnet", SLF)
    for said, heard in (("sol mesa", "sol mesa\n"), ("nove ela sem", "\n")):
        samples, _ = toy_speech.speak(said.split(), np.random.default_rng(0))
        soundfile.write(tmp_path / "a.wav", samples, toy_speech.RATE)
        assert run("transcribe", tmp_path / "a.wav", *options).out == heard


def test_the_base_of_a_networks_scores(write):
    arcs = read_slf(write("a.slf", SLF.replace("VERSION=1.0", "base=10"))).arcs
    assert arcs[2][:3] == (1, 3, "mesa")
    assert arcs[2].log_prob == pytest.approx(math.log(0.1))


def test_the_links_into_a_node_have_one_word(write):
    links = tuple(Link(0, 1, word, 0.0, 1.0, -1.0, 0.5) for word in ("sol", "mel"))
    text = "".join(formats.slf(Transcript((), 1.0, lattice=links)))
    arcs = [arc[:3] for arc in read_slf(write("a.slf", text)).arcs]
    assert arcs[:4] == [(0, 2, "sol"), (2, 1, ""), (0, 3, "mel"), (3, 1, "")]


def test_our_lattices_are_read(toy, run, tmp_path):
    run("transcribe", toy / "test/s0/s0_0.wav", "-m", toy / "model", "-o", tmp_path / "a.slf")
    said = (toy / "test/s0/s0_0.txt").read_text("utf-8").lower().strip(".").split()
    assert {arc.word for arc in read_slf(tmp_path / "a.slf").arcs} >= set(said)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("N=6", "N=999999999", "a.slf: it lists 999999999 nodes"),
        ("S=4 E=5", "S=4 E=9", "a.slf:15: the link joins a node that is not listed"),
        ("W=mel", "L=inner", "a.slf:6: sub-lattices"),
        ("l=-0.5", "l=nan", "a.slf:11: l= must be a number"),
        ("S=3 E=4", "S=2 E=4", "one with no link out"),
    ],
    ids=range(5),
)
def test_bad_networks(write, old, new, message):
    with pytest.raises(EscutaError, match=message):
        read_slf(write("a.slf", SLF.replace(old, new)))
