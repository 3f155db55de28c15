import io
import re
import socket
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import toy_speech
from hypothesis import given
from hypothesis import strategies as st

from escuta import lm
from escuta.interop.backward_lm import turned_forward
from escuta.live import sources

SAMPLES, SPANS = toy_speech.speak(["sol", "mesa"], np.random.default_rng(0))
SAID = ["sol mesa ela", "nove mel"]
PCM = (toy_speech.talk(SAID)[0] * 32767).astype("<i2").tobytes()
DFA = "0 3 1 0 0\n1 1 2 0 0\n2 0 3 0 0\n3 2 4 0 0\n4 -1 -1 1 0\n"
DICT = "0 [sol] s o l\n1 [mesa] m e s a\n1 [mel] m E l\n2 [<s>] sil\n3 [</s>] sil\n"
VOCA = "% A\nsol s o l\n% B\nmesa m e s a\nmel m E l\n% NS_B\n<s> sil\n% NS_E\n</s> sil\n"


@pytest.fixture
def julius(exported, run, write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("a.wav", SAMPLES, toy_speech.RATE)
    write("list", "a.wav\n")
    return lambda *flags: run("julius", "-C", exported / "htk/julius.jconf", *flags)


def sentences(result):
    return [line.strip() for line in re.findall("^sentence1:(.*)", result.out, re.M)]


def test_result_lines(julius):
    result = julius("-filelist", "list")
    assert re.sub(r"-?\d+\.\d+", "#", result.out).splitlines() == [
        "Stat: adin_file: input speechfile: a.wav",
        "pass1_best:  sol mesa ",
        "pass1_best_wordseq: <s> sol mesa </s>",
        "pass1_best_phonemeseq: sil | s o l | m e s a | sil",
        "pass1_best_score: #",
        "sentence1:  sol mesa ",
        "wseq1: <s> sol mesa </s>",
        "phseq1: sil | s o l | m e s a | sil",
        "cmscore1: # # # #",
        "score1: #",
    ]
    assert "warning" not in result.err


def test_alignments_and_result_files(julius, tmp_path):
    out = julius("-filelist", "list", "-walign", "-palign", "-quiet", "-outfile").out
    assert "wseq1" not in out
    starts = dict(map(reversed, re.findall(r"^\[ *(\d+) +\d+\] +\S+ +(\S+)", out, re.M)))
    assert list(starts)[:4] == ["<s>", "sol", "mesa", "</s>"]
    assert int(starts["mesa"]) == pytest.approx(100 * SPANS[1][0], abs=3)
    assert starts["sol"] == starts["sil-s+o"]
    assert re.search(r"^score1: \S+ \(AM: \S+  LM: -\S+\)$", (tmp_path / "a.out").read_text(), re.M)


def test_bad_and_short_inputs(julius, write):
    write("list", "absent.wav\na.wav\n")
    result = julius("-filelist", "list", "-rejectshort", "5000")
    assert (result.status, "absent.wav" in result.err) == (1, True)
    assert result.out.endswith("a.wav\n<input rejected by short input>\n")


def test_feature_files(julius, exported, run, write):
    write("list", run("export", "features", "a.wav", "-o", "mfc", "-m", exported / "own").out)
    assert sentences(julius("-input", "mfcfile", "-filelist", "list")) == ["sol mesa"]


def test_unsupported_options_are_named(julius):
    result = julius("-filelist", "list", "-lv", "2000", "-cmalpha", "0.1")
    assert (result.status, "ignored: -lv, -cmalpha" in result.err) == (0, True)
    for flags in (["-d", "lm.bingram"], ["-input", "adinnet"], ["-module"], ["-output", "0"]):
        result = julius(*flags)
        assert result.status == 2
        assert f"the command line: {flags[0]} " in result.err


@pytest.mark.parametrize(
    "flags", [["-gram", "source"], ["-gram", "made"], ["-dfa", "made.dfa", "-v", "made.dict"]]
)
def test_grammars(julius, write, flags):
    files = {"source.grammar": "S : NS_B A B NS_E\n", "source.voca": VOCA}
    for name, text in (files | {"made.dfa": DFA, "made.dict": DICT}).items():
        write(name, text)
    out = julius("-filelist", "list", *flags).out
    names = "<s> 0 1 </s>" if "source" in flags else "2 0 1 3"
    assert f"sentence1: <s> sol mesa </s>\nwseq1: {names}\n" in out


def test_standard_input_and_microphone(julius, monkeypatch):
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(PCM)))
    monkeypatch.setattr(sources, "microphone", lambda _: sources.piped(io.BytesIO(PCM), 16000))
    assert sentences(julius("-input", "stdin")) == sentences(julius("-input", "mic")) == SAID


def test_module_mode(exported):
    command = [sys.executable, "-c", "from escuta.cli import main; main()", "julius"]
    command += ["-C", exported / "htk/julius.jconf", "-module", "0", "-input", "stdin"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            port = next(line for line in process.stderr if b" port " in line).split()[-1]
            with socket.create_connection(("127.0.0.1", int(port)), 60) as client:
                process.stdin.write(PCM)
                process.stdin.flush()
                with client.makefile() as lines:
                    text = "".join(iter(lines.readline, "</RECOGOUT>\n"))
        finally:
            process.kill()
    assert re.findall(r'WORD="(\w+)"', text) == SAID[0].split()


def test_a_backward_model_for_the_second_pass(julius, tmp_path):
    lm.write_arpa(lm.train("mesa sol\nmel ela"), tmp_path / "back.arpa")
    result = julius("-filelist", "list", "-nrl", "back.arpa")
    assert (sentences(result), "turned forward" in result.err) == (["sol mesa"], True)


SENTENCE = st.lists(st.sampled_from("abcd"), min_size=1, max_size=6)


@given(st.lists(SENTENCE, max_size=12), SENTENCE, st.integers(2, 4))
def test_turning_a_model_keeps_each_sentences_probability(text, sentence, order):
    backward = lm.train("\n".join(map(" ".join, ["abcd", *text])), order=order)
    assert turned_forward(backward).log10_probabilities(sentence).sum() == pytest.approx(
        backward.log10_probabilities(sentence[::-1]).sum(), abs=1e-3
    )
