import re
import sys

import av
import numpy as np
import pytest
import soundfile
import soxr
import toy_speech

import escuta
from escuta.audio import Audio, read_audio
from escuta.features import analyse
from escuta.features.stream import CepstraStream
from escuta.options import FeatureOptions
from escuta.transcript import Transcript, Word
from escuta.transcript.formats import subtitles

WORDS = np.random.default_rng(0).choice(list(toy_speech.WORDS), 450).tolist()
SAMPLES, SPANS = toy_speech.speak(WORDS, np.random.default_rng(0))


@pytest.mark.parametrize("rate", [16000, 22050])
def test_blocks_give_the_same_frames(rate):
    samples, options = np.float32(SAMPLES[:40000]), FeatureOptions()
    stream, blocks = CepstraStream(rate, options), np.split(samples, [5, 700, 701, 30000])
    frames = [stream.feed(Audio(block, rate), block is blocks[-1]).values for block in blocks]
    np.testing.assert_allclose(
        np.concatenate(frames), analyse(Audio(samples, rate), options).values, atol=1e-3
    )


def test_minutes_of_speech_in_every_format(toy, run, tmp_path):
    soundfile.write(path := tmp_path / "long.flac", soxr.resample(SAMPLES, 16000, 32000), 32000)
    command = (
        "transcribe",
        path,
        "-m",
        toy / "model",
        "--lattice-beam",
        500,
        "--word-beam",
        500,
        "--beam",
        500,
    )
    result = run(*command, "--json", "--sentences", 3).json
    assert escuta.score({"": " ".join(WORDS)}, {"": result["text"]}).wer < 6
    assert (result["duration"], result["words"][-1]["end"]) == pytest.approx(
        (len(SAMPLES) / 16000, SPANS[-1][1]), abs=0.05
    )
    assert len({sentence["text"] for sentence in result["sentences"]}) > 1
    assert [
        line.split()[4] for line in run(*command, "--format", "ctm").out.splitlines()
    ] == result["text"].split()
    run(*command, "-o", tmp_path / "a.srt")
    cues = [cue.split("\n") for cue in (tmp_path / "a.srt").read_text().strip().split("\n\n")]
    assert " ".join(line for cue in cues for line in cue[2:]) == result["text"]
    assert all(len(cue) <= 4 and max(map(len, cue[2:])) <= 42 for cue in cues)
    stamps = [stamp for cue in cues for stamp in cue[1].split(" --> ")]
    assert stamps == sorted(stamps)
    assert re.fullmatch(r"00:0\d:\d\d,\d{3}", stamps[-1])


def test_lattices_run_from_start_to_end(toy, run, tmp_path):
    soundfile.write(path := tmp_path / "a.wav", SAMPLES[:900_000], 16000)
    result = escuta.Recognizer(toy / "model", lattices=True).transcribe(path)
    reached = {0}
    for link in result.lattice:
        assert link.source in reached
        assert link.source < link.target
        reached.add(link.target)
    assert reached - {link.source for link in result.lattice} == {len(reached) - 1}
    assert (
        f"N={len(reached)} L={len(result.lattice)}"
        in run("transcribe", path, "-m", toy / "model", "--format", "slf").out
    )


def test_subtitle_text_stays_text():
    transcript = Transcript((Word("<b>-->", 3599.9, 3600.5, 1),), 3600.6)
    assert "".join(subtitles(transcript, vtt=True)).endswith(
        "00:59:59.900 --> 01:00:00.600\n&lt;b&gt;--&gt;\n\n"
    )
    assert "".join(subtitles(transcript, vtt=False)).count("-->") == 1


def test_m4a_and_its_missing_extra(tmp_path, monkeypatch, write):
    with av.open(str(path := tmp_path / "a.m4a"), "w") as container:
        track = container.add_stream("aac", rate=16000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.float32(SAMPLES[None, :64000]), "fltp", "mono")
        frame.rate, frame.pts = 16000, 0
        container.mux(track.encode(frame) + track.encode(None))
    part = read_audio(path, None, (1, 3)).samples
    assert np.corrcoef(part, SAMPLES[16000:48000])[0, 1] > 0.9
    with pytest.raises(escuta.EscutaError, match="not readable"):
        read_audio(write("list.m4a", "ffconcat version 1.0\nfile a.m4a\n"))
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(escuta.EscutaError, match=r"escuta\[av\]"):
        read_audio(path)
