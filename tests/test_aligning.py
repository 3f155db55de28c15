import csv
import json
import shutil
import subprocess

import numpy as np
import pytest
import soundfile
import toy_speech
from praatio import textgrid

import escuta
from escuta.transcript.textgrid import Tier, read_tiers, textgrid_lines


def sentence(count, seed):
    rng = np.random.default_rng(seed)
    words = rng.choice([word for word in toy_speech.WORDS if word != "e"], count).tolist()
    return words, *toy_speech.speak(words, rng)


@pytest.fixture(scope="module")
def recognizer(toy):
    return escuta.Recognizer(toy / "model")


def times(alignment):
    return np.array([word[1:3] for word in alignment.words])


def test_boundaries_are_not_shifted(recognizer):
    words, samples, spans = sentence(60, 0)
    alignment = recognizer.align(samples, " ".join(words), 16000)
    errors = times(alignment) - spans
    assert not alignment.flags
    assert abs(errors.mean()) < 0.005
    assert np.abs(errors).max() < 0.05
    assert [p.text for p in alignment.phones] == " ".join(map(toy_speech.WORDS.get, words)).split()


def test_spelling_is_kept_and_unknown_words_are_guessed(recognizer):
    samples, _ = toy_speech.speak(["olá", "sol", "mel", "sem"], np.random.default_rng(0))
    alignment = recognizer.align(samples, "“Olá”, Sol-Mel: semm!", 16000)
    assert [word.text for word in alignment.words] == ["Olá", "Sol-Mel", "semm"]


@pytest.mark.parametrize("count", [30, 700])  # the second is minutes long
def test_a_damaged_transcript(recognizer, count):
    words, samples, spans = sentence(count, 1)
    a, b = count // 4, count * 2 // 3
    text = [*words[:a], *words[a + 6 : b], *["same", "salmo", "lama"] * 4, *words[b:]]
    alignment = recognizer.align(samples, " ".join(text), 16000)
    expected = np.array(spans[:a] + spans[a + 6 :])
    found = np.abs(expected[:, None] - times(alignment)).max(axis=2).min(axis=1) < 0.05
    assert (~found).sum() <= 3
    kinds = {flag.kind: flag for flag in alignment.flags}
    assert kinds["unspoken"].start == pytest.approx(spans[b][0], abs=1)
    assert "salmo lama" in kinds["unspoken"].text
    assert any(flag.start < spans[a + 5][1] and flag.end > spans[a][0] for flag in alignment.flags)


def test_a_missing_chapter_is_skipped(recognizer):
    words, samples, spans = sentence(600, 2)
    alignment = recognizer.align(
        samples, " ".join(words[:300] + ["lama"] * 1500 + words[300:]), 16000
    )
    np.testing.assert_allclose(times(alignment)[-250:], spans[-250:], atol=0.06)


@pytest.mark.parametrize(
    ("seconds", "text"), [(0.001, "sol"), (0.2, "sol mesa " * 400), (2, ""), (50, "sol"), (1, "ж")]
)
def test_it_always_answers(recognizer, seconds, text):
    noise = np.random.default_rng(0).normal(0, 0.01, int(16000 * seconds))
    alignment = recognizer.align(noise, text, 16000)
    unspoken = " ".join(flag.text for flag in alignment.flags if flag.kind == "unspoken")
    assert len(alignment.words) + len(unspoken.split()) == len(text.split())
    assert alignment.duration == pytest.approx(seconds)


@pytest.fixture
def corpus(tmp_path, write):
    for seed, name in enumerate(("in/ana/01", "in/bia/01", "in/bia/bad")):
        words, samples, _ = sentence(8, seed)
        text = " ".join(words if seed < 2 else ["=lama", '"salmo"'] * 5 + words)
        soundfile.write(write(f"{name}.txt", text).with_suffix(".wav"), samples, 16000)
    return tmp_path / "in"


def test_a_corpus_is_mirrored_in_tiers_that_tile(toy, run, corpus, tmp_path):
    result = run("align", corpus, "-m", toy / "model", "-o", tmp_path / "out", "--json")
    assert (result.status, result.json["files"][0]["id"]) == (0, "bad")
    for name in ("ana/01", "bia/01", "bia/bad"):
        grid = textgrid.openTextgrid(tmp_path / f"out/{name}.TextGrid", True)
        assert grid.tierNames[:2] == ("words", "phones")
        for tier in grid.tiers[:2]:
            starts, ends, _ = zip(*tier.entries, strict=True)
            assert (0, *ends) == pytest.approx(
                (*starts, soundfile.info(corpus / f"{name}.wav").duration), abs=1e-6
            )
            assert min(np.subtract(ends, starts)) > 0


def test_formats_agree_and_inputs_are_safe(toy, run, corpus, tmp_path):
    one = ("align", corpus / "ana/01.wav", corpus / "ana/01.txt", "-m", toy / "model")
    words = json.loads(run(*one, "--format", "json").out)["words"]
    assert float(run(*one, "--format", "ctm").out.split()[2]) == pytest.approx(
        words[0]["start"], abs=1e-3
    )
    rows = list(csv.DictReader(run(*one, "--format", "csv").out.splitlines()))
    assert [row["text"] for row in rows if row["tier"] == "words"] == [
        word["text"] for word in words
    ]
    first = run(*one, "--format", "htk").out.splitlines()[1].split()
    assert (int(first[0]), first[3]) == (round(words[0]["start"] * 1e7), words[0]["text"])
    assert run(*one, "-o", corpus / "ana/01.txt", "--report", corpus / "ana/01.wav").status == 2
    literal = run(*one[:2], " ".join(word["text"] for word in words), *one[3:], "--json")
    assert literal.json["words"] == words


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_textgrid_keeps_its_tiers(toy, run, write, tmp_path, encoding):
    (a, first, _), (b, second, spans) = sentence(5, 3), sentence(5, 4)
    split, end = len(first) / 16000, (len(first) + len(second)) / 16000
    own = [
        Tier("Zé", [(" ".join(a), 0, split)]),
        Tier("Bia", [(" ".join(b), split, end)]),
        Tier("notes", [('a "b"', 1.0)], True),
    ]
    grid = write("in/talk.TextGrid", "".join(textgrid_lines(own, end)).encode(encoding))
    soundfile.write(grid.with_suffix(".wav"), np.r_[first, second], 16000)
    assert run("align", grid.parent, "-m", toy / "model", "-o", grid.parent).status == 2
    assert run("align", grid.parent, "-m", toy / "model", "-o", tmp_path / "out").status == 0
    tiers = read_tiers(tmp_path / "out/talk.TextGrid")
    assert tiers[:3] == own
    assert [tier.name for tier in tiers[3:]] == [
        "Zé - words",
        "Zé - phones",
        "Bia - words",
        "Bia - phones",
    ]
    np.testing.assert_allclose(
        [entry[1:] for entry in tiers[5].entries], np.add(spans, split), atol=0.05
    )


@pytest.mark.skipif(not shutil.which("praat"), reason="needs Praat")
def test_praat_opens_the_result(toy, run, corpus, write, tmp_path):
    run(
        "align",
        corpus / "bia/bad.wav",
        "olá “sol” " + 'me"sa ' + "lama " * 20,
        "-m",
        toy / "model",
        "-o",
        tmp_path / "a.TextGrid",
    )
    script = write(
        "s.praat", 'Read from file: "a.TextGrid"\nn = Get number of tiers\nwriteInfoLine: n\n'
    )
    assert subprocess.check_output(["praat", "--run", script], text=True).strip() == "3"


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_report_plays_a_word_in_a_browser(toy, run, corpus, tmp_path):
    from playwright.sync_api import sync_playwright

    run(
        "align",
        corpus / "ana/01.wav",
        "-m",
        toy / "model",
        "--report",
        page_path := tmp_path / "r.html",
    )
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.add_init_script(
            """const start = AudioBufferSourceNode.prototype.start;
            AudioBufferSourceNode.prototype.start = function (...given) {
                document.title = [...given, this.buffer.duration].join(" ");
                start.apply(this, given);
            };"""
        )
        page.goto(page_path.as_uri())
        page.locator("[aria-label=words] button").nth(2).click()
        page.wait_for_function("() => document.title.startsWith('0 ')")
        _, start, length, whole = map(float, page.title().split())
        assert page.evaluate("() => document.images[0].naturalWidth") > 500
    _, samples, spans = sentence(8, 0)
    assert (start, start + length, whole) == pytest.approx(
        (*spans[2], len(samples) / 16000), abs=0.05
    )


@pytest.mark.parametrize("starter", [True, False])
def test_training_on_a_long_recording(toy, run, write, tmp_path, starter):
    words, samples, _ = sentence(400, 5)
    soundfile.write(write("c/long.txt", " ".join(words)).with_suffix(".wav"), samples, 16000)
    common = (
        "align",
        tmp_path / "c",
        "--train",
        "--lexicon",
        toy / "lexicon.txt",
        "-o",
        tmp_path / "o",
    )
    assert "--model" in run(*common).err
    if not starter:
        shutil.copytree(toy / "train/s0", tmp_path / "c/s0")
    result = run(*common, "--save-model", tmp_path / "m", *["-m", toy / "model"] * starter)
    assert result.status == 0
    assert escuta.Model.load(tmp_path / "m").training["hours"] * 3600 > 0.9 * len(samples) / 16000
    assert [entry[0] for entry in read_tiers(tmp_path / "o/long.TextGrid")[0].entries] == words


def test_check_names_every_problem(toy, run, corpus, write):
    _, samples, _ = sentence(30, 0)
    soundfile.write(
        write("in/x/loud.txt", "sol").with_suffix(".wav"), (9 * samples).clip(-1, 1), 16000
    )
    soundfile.write(corpus / "x/mute.wav", samples, 16000)
    write("in/x/broken.wav", "?")
    write("in/x/broken.txt", "sol")
    result = run("check", corpus, "-m", toy / "model", "--json")
    problems = " ".join(result.json["problems"])
    for expected in (
        "mute.wav: no transcript",
        "broken.wav: not readable",
        "clipped",
        "is short for",
    ):
        assert expected in problems
    assert result.json["unknown_words"] == {"lama": 5, "salmo": 5}
    assert {fit["id"] for fit in result.json["worst_fits"][:2]} == {"loud", "bad"}
    assert (result.status, "9" in result.json["rare_phones"]) == (1, True)
    assert run("check", toy / "train", "--lexicon", toy / "lexicon.txt").status == 0
