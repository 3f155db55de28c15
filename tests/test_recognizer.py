import shutil
import subprocess
import sys

import numpy as np
import pytest
import soundfile
import soxr
import toy_speech

import escuta
from escuta.jit import source_digest

WORDS = ["mesa", "nove", "olá", "sem", "sol", "ela"]
SAMPLES, SPANS = toy_speech.speak(WORDS, np.random.default_rng(5))


@pytest.fixture(scope="module")
def recognizer(toy):
    return escuta.Recognizer(toy / "model")


def test_words_have_times_and_confidences(recognizer):
    result = recognizer.transcribe(SAMPLES, sample_rate=16000)
    assert (result.text.split(), result.complete) == (WORDS, True)
    np.testing.assert_allclose([(w.start, w.end) for w in result.words], SPANS, atol=0.05)
    assert all(0.5 < word.confidence <= 1 for word in result.words)


@pytest.mark.parametrize(
    ("samples", "rate"),
    [
        (np.int16(SAMPLES * 32768 / 31), 16000),
        (SAMPLES + 0.3, 16000),
        (np.pad(SAMPLES, 80000), 16000),
        (np.c_[SAMPLES, -SAMPLES], 16000),
        (soxr.resample(SAMPLES, 16000, 44100), 44100),
    ],
    ids=["quiet", "offset", "padded", "opposite phase", "44.1 kHz"],
)
def test_the_same_speech_gives_the_same_words(recognizer, samples, rate):
    assert recognizer.transcribe(samples, rate).text.split() == WORDS


def test_silence_and_noise_give_no_words(recognizer):
    for samples in (np.zeros(16000), np.random.default_rng(0).normal(0, 0.1, 48000), [0.1]):
        assert recognizer.transcribe(samples, 16000).text == ""


def test_options_layer_in_order(toy, write):
    config = write("c.toml", "beam = 33\nsentences = 2\n")
    options = escuta.Recognizer(toy / "model", preset="fast", config=config, sentences=3).options
    assert (options.beam, options.sentences) == (33, 3)
    assert options.max_active < escuta.DecoderOptions().max_active
    with pytest.raises(escuta.EscutaError, match=r"c.toml: .*'baem'; try beam"):
        escuta.Recognizer(toy / "model", config=write("c.toml", "baem = 3"))
    with pytest.raises(escuta.EscutaError, match="max_active is -1"):
        escuta.Recognizer(toy / "model", max_active=-1)


def test_top_gaussians_reaches_the_scorer(toy, recognizer):
    best_only = escuta.Recognizer(toy / "model", top_gaussians=1).transcribe(SAMPLES, 16000)
    assert best_only.sentences[0].score < recognizer.transcribe(SAMPLES, 16000).sentences[0].score


def test_transcribe_command(toy, run, tmp_path, write):
    soundfile.write(one := tmp_path / "a 2.wav", SAMPLES, 16000)
    model = ("--model", toy / "model")
    assert run("transcribe", one, *model)[:2] == (0, " ".join(WORDS) + "\n")
    assert run("transcribe", one, *model, "--format", "json").json["words"][0]["text"] == "mesa"
    result = run("transcribe", one, write("bad.wav", "x"), tmp_path / "absent.wav", *model)
    assert result[:2] == (1, f"a 2\t{' '.join(WORDS)}\n")
    assert "bad.wav" in result.err
    assert "absent.wav" in result.err
    assert run("transcribe", tmp_path / "bad.wav", *model).status == 2
    assert run("transcribe", one, *model, "-o", one).status == 2
    flagged = run("transcribe", one, *model, "--second-pass", "stack", "--max-expansions", "1")
    assert "partial result" in flagged.err
    assert flagged.out.split() == WORDS


def test_narrow_audio_warns_once(toy, run, tmp_path):
    for name in "ab":
        soundfile.write(tmp_path / f"{name}.wav", SAMPLES[::2], 8000)
    assert run("transcribe", tmp_path, "-m", toy / "model").err.count("8000 Hz") == 1


def test_another_language_model(toy, run, write, tmp_path):
    soundfile.write(audio := tmp_path / "a.wav", SAMPLES, 16000)
    arpa, text = tmp_path / "lm.arpa", write("text", "MESA SOL\nSOL ELA\n")
    assert run("lm", "train", text, "-o", arpa, "--order", "2", "--json").json == {"ngrams": [6, 6]}
    assert run("lm", "perplexity", arpa, write("t", "mesa nova"), "--json").json["oov"] == 1
    heard = run("transcribe", audio, "-m", toy / "model", "--lm", arpa).out
    assert {"mesa"} <= set(heard.split()) <= {"mesa", "sol", "ela"}
    run("lm", "train", write("text", " ".join(f"ж{k}" for k in range(200))), "-o", arpa)
    assert "only 0 of" in run("transcribe", audio, "-m", toy / "model", "--lm", arpa).err


def test_words_can_be_added_and_boosted(toy, run, write, tmp_path):
    samples, _ = toy_speech.speak(["sol", "lama", "mel"], np.random.default_rng(0))
    recognizer = escuta.Recognizer(toy / "model", beam=0, word_beam=0)
    assert "lama" not in recognizer.transcribe(samples, 16000).text.lower()
    recognizer.add_words("Lama")
    assert recognizer.transcribe(samples, 16000).text == "sol Lama mel"

    soundfile.write(audio := tmp_path / "a.wav", SAMPLES, 16000)
    homophone = ("transcribe", audio, "-m", toy / "model", "--lexicon", write("x", "cem s e m\n"))
    assert "cem" not in run(*homophone, "--add-words", write("new.txt", "cem\n")).out
    assert "olá cem sol" in run(*homophone, "--boost", "olá cem sol").out
    run(*homophone, "--lm-text", write("t", "Mesa, lama."), "--guesses", tmp_path / "guesses")
    assert (tmp_path / "guesses").read_text() == "lama\tl a m a\n"


def test_evaluate_agrees_with_score(toy, run, write, tmp_path):
    flags = ("--word-penalty2", "900", "--word-penalty", "900", "--hypotheses", tmp_path / "hyp")
    evaluated = run("evaluate", toy / "test", "-m", toy / "model", "--json", *flags).json
    said = "".join(f"{path.stem} {path.read_text()}\n" for path in (toy / "test").rglob("*.txt"))
    assert (
        evaluated["wer"]
        == run("score", write("ref", said), tmp_path / "hyp", "--json").json["wer"]
        > 0
    )
    assert evaluated["rtf"] > 0
    assert evaluated["audio_seconds"] > 10
    assert set(evaluated["speakers"]) == {"s0", "s1"}


def test_help_does_not_load_numba():
    code = "import sys, escuta.cli; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_change_in_a_callee_renames_cached_kernels(tmp_path):
    digests = []
    for name, addition in (("a", ""), ("b", "# changed")):
        copy = shutil.copytree(
            escuta.__path__[0],
            tmp_path / name / "escuta",
            ignore=lambda *_: ["models", "__pycache__"],
        )
        with (copy / "lanes.py").open("a") as source:
            source.write(addition)
        digests.append(
            [source_digest(copy.parent, f"escuta.{m}") for m in ("hmm.graph", "lm.tokens")]
        )
    assert digests[0][0] != digests[1][0]
    assert digests[0][1] == digests[1][1]


def test_the_report_shows_errors_and_keeps_text_as_text(toy, run, write, tmp_path):
    soundfile.write(
        write("c/<b>/<script>.txt", "mesa zebra olá").with_suffix(".wav"), SAMPLES, 16000
    )
    run("evaluate", tmp_path / "c", "-m", toy / "model", "--report", tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "<del>zebra</del><ins>nove</ins>" in page
    assert "zebra&nbsp;(1)" in page
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
