"""Models whose units are not only words: noise, and TIMIT's phones."""

import numpy as np
import soundfile
import toy_speech

import escuta


def test_marks_become_a_noise_that_recognition_passes_over(toy, write, tmp_path):
    rng = np.random.default_rng(0)

    def with_laugh(before, after):
        halves = [toy_speech.speak(words, rng)[0] for words in (before, after)]
        return np.r_[halves[0], rng.normal(0, 0.2, 6000), halves[1]]

    for k in range(30):
        before, after = rng.choice(list(toy_speech.WORDS), (2, 3)).tolist()
        text = write(f"c/s/{k}.txt", " ".join([*before, "[risos]", *after]))
        soundfile.write(text.with_suffix(".wav"), with_laugh(before, after), 16000)
    model = escuta.train(tmp_path / "c", lexicon=toy / "lexicon.txt")
    assert model.hears_noise
    assert "risos" not in model.lm.words
    assert (
        escuta.Recognizer(model).transcribe(with_laugh(["mesa"], ["sol"]), 16000).text == "mesa sol"
    )


def test_timit_phone_recognition(run, write, tmp_path):
    rng = np.random.default_rng(0)
    names = dict(
        zip(toy_speech.TONES, ["aa", "ix", "eh", "ux", "s", "em", "sh", "el"], strict=True)
    )
    for k in range(50):
        words = rng.choice(list(toy_speech.WORDS), 5).tolist()
        phones = ["h#", *(names[p] for word in words for p in toy_speech.WORDS[word].split()), "h#"]
        labels = write(
            f"t/{'TRAIN' if k > 7 else 'TEST'}/DR1/M{k % 3}/SX{k}.PHN",
            "".join(f"0 1 {p}\n" for p in phones),
        )
        soundfile.write(
            labels.with_suffix(".WAV"), toy_speech.speak(words, rng)[0], 16000, format="NIST"
        )
    assert run("train", tmp_path / "t", "--phones", "-o", tmp_path / "m").status == 0
    result = run("evaluate", tmp_path / "t", "-m", tmp_path / "m", "--json").json
    assert (result["sentences"], result["wer"] < 10) == (8, True)
    folded = run(
        "score", write("r", "u h# ao ix q tcl t\n"), write("h", "u aa ih t\n"), "--timit", "--json"
    )
    assert (folded.json["words"], folded.json["wer"]) == (3, 0)
