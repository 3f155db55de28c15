import io
import json
import signal
import sys
import types
from itertools import pairwise

import numpy as np
import pytest
import soundfile
import soxr
import toy_speech

import escuta
from escuta.audio import read_audio
from escuta.corpus import Corpus

SAID = ["sol mesa ela", "nove mel", "olá sem mesa sol"]


@pytest.fixture(scope="module")
def recognizer(toy):
    return escuta.Recognizer(toy / "model")


def finals(updates):
    return [update for update in updates if update.final]


def heard(recognizer, chunks, rate=16000):
    stream = recognizer.stream(rate)
    return [update for chunk in chunks for update in stream.feed(chunk)] + stream.finish()


@pytest.mark.parametrize("gap", ["noise", "zeros"])
def test_utterances_and_their_times(recognizer, gap):
    samples, spans = toy_speech.talk(SAID, noise=0.002 * (gap == "noise"))
    stream, updates, arrivals = recognizer.stream(), [], []
    for at in range(0, len(samples), 160):
        updates += (new := stream.feed(samples[at : at + 160]))
        arrivals += [at / 16000] * len(finals(new))
    assert [update.text for update in finals(updates)] == SAID
    assert not updates[0].final and SAID[0].startswith(updates[0].text)
    times = [word[1:3] for update in finals(updates) for word in update.words]
    assert np.array(times) == pytest.approx(np.array(spans), abs=0.05)
    for update, arrival in zip(finals(updates), arrivals, strict=True):
        assert 0.55 < arrival - update.words[-1].end < 0.6 + 0.3
    assert stream.finish() == []
    with pytest.raises(escuta.EscutaError, match="finished"):
        stream.feed(samples)


@pytest.mark.parametrize("rate", [16000, 44100])
def test_chunks_make_no_difference(recognizer, rate):
    samples = (soxr.resample(toy_speech.talk(SAID)[0], 16000, rate) * 32767).astype("<i2")
    whole, data, rng = (
        heard(recognizer, [samples], rate),
        samples.tobytes(),
        np.random.default_rng(0),
    )
    assert [update.text for update in finals(whole)] == SAID
    cuts = [0, 0, 1, *sorted(rng.integers(1, len(data), 400)), len(data)]
    assert heard(recognizer, (data[a:b] for a, b in pairwise(cuts)), rate) == whole
    assert heard(recognizer, np.array_split(samples, 7), rate) == whole


def test_silence_noise_and_scraps_give_nothing(recognizer):
    noise = np.random.default_rng(0).normal(0, 0.01, 80_000)
    for samples in (np.zeros(80_000), noise, noise[:100], []):
        assert heard(recognizer, [samples]) == []


def test_speech_with_no_pause_is_cut(recognizer):
    words = ["sol", "mesa"] * 60
    samples = np.concatenate([toy_speech.speak([w], np.random.default_rng(0))[0] for w in words])
    stream = recognizer.stream(pause=10)
    found = finals(stream.feed(samples) + stream.finish())
    assert len(found) > 2 and max(update.end - update.start for update in found) < 30.5
    assert escuta.score({"": " ".join(words)}, {"": " ".join(u.text for u in found)}).wer < 5


def test_a_grammar_is_swapped_in_an_open_stream(toy):
    recognizer = escuta.Recognizer(toy / "model", grammar=SAID[:1])
    stream, samples = recognizer.stream(), toy_speech.talk(SAID[:2])[0]
    assert [(u.text, u.rejected) for u in finals(stream.feed(samples))] == [
        (SAID[0], False),
        ("", True),
    ]
    recognizer.set_grammar(SAID[1:])
    assert [(u.text, u.rejected) for u in finals(stream.feed(samples))] == [
        ("", True),
        (SAID[1], False),
    ]


def test_flush_ends_an_utterance_at_once(recognizer):
    stream, (samples, spans) = recognizer.stream(), toy_speech.talk(["sol mesa"])
    for _ in range(2):
        stream.feed(samples[: int(16000 * spans[-1][1]) + 800])
        assert [update.text for update in stream.flush()] == ["sol mesa"]


def wav(samples, rate=16000, **how):
    soundfile.write(out := io.BytesIO(), samples, rate, **({"format": "WAV"} | how))
    return out.getvalue()


def test_listening_to_standard_input(toy, run, monkeypatch):
    def listen(data, *arguments):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        return run("listen", "-m", toy / "model", *arguments)

    samples = toy_speech.talk(SAID)[0]
    fast = soxr.resample(samples, 16000, 48000)
    assert listen(wav(samples)[44:]).out.splitlines() == SAID
    assert listen(wav(fast, 48000)[44:], "-", "--rate", 48000).out.splitlines() == SAID
    endless = wav(fast, 48000)
    lines = listen(endless[:4] + bytes(4) + endless[8:40] + bytes(4) + endless[44:], "--json").out
    updates = [json.loads(line) for line in lines.splitlines()]
    assert [u["text"] for u in updates if u["final"]] == SAID and len(updates) > len(SAID)
    assert "compressed" in listen(wav(samples, format="FLAC")).err
    assert "16-bit and mono" in listen(wav(np.c_[samples, samples])).err


def test_listening_to_a_mock_microphone(toy, run, monkeypatch):
    data, opened = wav(toy_speech.talk(SAID[:1])[0])[44:], []

    class Input:
        def __init__(self, rate, size, device, channels, kind, callback):
            opened.append((rate, device, channels, kind))
            callback(data)

        def __enter__(self):
            signal.raise_signal(signal.SIGINT)

        def __exit__(self, *_):
            opened.append("closed")

    device = types.SimpleNamespace(
        RawInputStream=Input,
        PortAudioError=OSError,
        query_devices=lambda *_: {"default_samplerate": 16e3},
    )
    monkeypatch.setitem(sys.modules, "sounddevice", device)
    assert run("listen", "-m", toy / "model", "--device", "3").out == SAID[0] + "\n"
    assert opened == [(16000, 3, 1, "int16"), "closed"]


def test_real_speech_is_nearly_as_well_heard_as_from_files(corpora):
    recognizer = escuta.Recognizer()
    own = Corpus(escuta.read_corpus(corpora / "libri/dev").utterances[::12])
    found = {
        u.id: " ".join(x.text for x in finals(heard(recognizer, [read_audio(u.audio).samples])))
        for u in own.utterances
    }
    live = escuta.score({u.id: u.text for u in own.utterances}, found).wer
    assert live < recognizer.evaluate(own, speaker_from="file").wer + 4
