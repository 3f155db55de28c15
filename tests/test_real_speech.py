"""End to end on real speech; see ESCUTA_CORPORA in the README."""

import numpy as np
import pytest

import escuta
from escuta.alignment import tolerant
from escuta.audio import read_audio
from escuta.corpus import Corpus
from escuta.transcript.textgrid import read_tiers


@pytest.fixture(scope="module")
def english():
    return escuta.Recognizer()


def test_an4_with_default_settings(corpora, run, tmp_path):
    assert run("train", corpora / "an4", "-o", tmp_path / "m").status == 0
    result = run("evaluate", corpora / "an4", "-m", tmp_path / "m", "--json").json
    assert (result["words"], result["wer"] <= 7.0) == (773, True)


def test_librispeech_triphones(corpora):
    libri = corpora / "libri"
    words = {"lexicon": libri / "lexicon.txt", "lm": libri / "trigram.arpa"}
    model = escuta.train(libri / "train", until="triphone", **words)
    assert escuta.Recognizer(model).evaluate(libri / "kaldi/test").wer <= 28.0


def test_portuguese_from_plain_text(corpora):
    ptbr = corpora / "ptbr"
    model = escuta.train(ptbr / "train", language="pt-BR", lm_text=ptbr / "raw-text.txt")
    assert escuta.Recognizer(model).evaluate(ptbr / "test").wer <= 10.0
    assert len(escuta.read_corpus(ptbr / "common-voice").by_speaker()) == 37


def test_the_perplexity_is_kenlms(corpora):
    texts = [
        (corpora / "libri" / name).read_text("utf-8")
        for name in ("lm-text.txt", "heldout-text.txt")
    ]
    assert escuta.lm.perplexity(escuta.lm.train(texts[0]), texts[1]).perplexity == pytest.approx(
        281.2, abs=0.1
    )


def test_the_bundled_model(corpora, english):
    assert (
        english.evaluate(Corpus(escuta.read_corpus(corpora / "libri/dev").utterances[::4])).wer < 26
    )


def test_level_offset_and_padding_hardly_change_the_words(corpora, english):
    recordings = [
        read_audio(u.audio).samples
        for u in escuta.read_corpus(corpora / "libri/dev").utterances[::17]
    ]

    def heard(change):
        return {str(k): english.transcribe(change(x), 16000).text for k, x in enumerate(recordings)}

    plain = heard(lambda x: x)
    for change in (lambda x: x / 31.6, lambda x: x + 0.2, lambda x: np.pad(x, 80000)):
        assert escuta.score(plain, heard(change)).wer < 5
    # At 16 bits, so quiet a recording also gains rounding noise.
    assert escuta.score(plain, heard(lambda x: np.int16(np.round(x * 32768 / 31.6)))).wer < 15


def test_word_boundaries_agree_with_the_reference(corpora, run, tmp_path):
    assert run("align", corpora / "libri/align", "-o", tmp_path).status == 0
    apart = []
    for path in tmp_path.rglob("*.TextGrid"):
        reference = corpora / "libri/align-reference" / path.relative_to(tmp_path)
        ours, theirs = (read_tiers(grid)[0].entries for grid in (path, reference))
        apart += [np.abs(np.subtract(a[1:], b[1:])) for a, b in zip(ours, theirs, strict=True)]
    assert np.mean(apart) <= 0.02
    assert np.mean(np.array(apart) <= 0.05) >= 0.93


def test_mending_locally_is_like_searching_the_whole_again(corpora, english, monkeypatch):
    def words():
        return {word[:3] for path, text in damaged for word in english.align(path, text).words}

    damaged = []
    for k, utterance in enumerate(escuta.read_corpus(corpora / "libri/dev").utterances[::10]):
        said = utterance.text.split()
        said[len(said) // 2 : len(said) // 2 + k % 2] = ["with"] * (k % 3 == 0)
        damaged.append((utterance.audio, " ".join(said)))
    local = words()
    monkeypatch.setattr(tolerant, "_FAR_REACHING", 0)
    assert len(local & words()) > 0.98 * len(local)
