import io
import random
import unicodedata

import pytest
import toy_speech
from hypothesis import given
from hypothesis import strategies as st

import escuta
from escuta.lexicon import JointSequence, Lexicon, portuguese
from escuta.lexicon.joint_sequence import _chunks

SAID = """casa ˈka.zɐ, saúde sa.ˈu.dʒɪ, exceção e.se.ˈsɐ̃w̃, próximo ˈpɾɔ.si.mʊ, táxi ˈtak.si,
lixo ˈli.ʃʊ, exato e.ˈza.tʊ, leite ˈlej.tʃɪ, rainha ʁa.ˈĩ.ɲɐ, também tɐ̃.ˈbẽj̃, cantam ˈkɐ̃.tɐ̃w̃,
muito ˈmũj̃.tʊ, mulher mu.ˈʎɛʁ, quatro ˈkwa.tɾʊ, quente ˈkẽ.tʃɪ, guerra ˈɡɛ.ʁɐ, mesmo ˈmez.mʊ,
honra ˈõ.ʁɐ, sol ˈsɔw, avô a.ˈvo, põe ˈpõj̃, de dʒɪ, tv ˈte.ˈve, tranquilo tɾɐ̃.ˈkwi.lʊ"""


@pytest.mark.parametrize(("word", "said"), [entry.split() for entry in SAID.split(",")])
def test_portuguese(word, said):
    found = ".".join("ˈ" * s.stressed + "".join(s.phones) for s in portuguese.syllables(word))
    assert found == unicodedata.normalize("NFC", said)


@given(st.text("abcdefghijklmnopqrstuvwxyzáãçéêíóõüñ'-ж", max_size=12))
def test_any_word_gets_known_phones(word):
    assert set(portuguese.pronounce(word)) <= portuguese.PHONES


def by_rule(word):
    sounds = word.replace("ch", "C").replace("ce", "se").replace("c", "k").replace("x", "ks")
    return tuple(sounds.replace("h", ""))


@pytest.fixture(scope="module")
def made_up():
    rng = random.Random(0)
    onsets = ["c", "ch", "x", "t", "h", "m"]
    return sorted(
        {"".join(rng.choice(onsets) + rng.choice("aeo") for _ in range(4)) for _ in range(900)}
    )


@pytest.mark.parametrize("size", [0, 400])
def test_a_trained_g2p_learns_the_rules(made_up, size):
    lexicon = Lexicon()
    for word in made_up[::2]:
        lexicon.add(word, by_rule(word))
    model = JointSequence.train(lexicon, size=size)
    assert sum(model(word) == by_rule(word) for word in made_up[1::2]) > 0.95 * len(made_up) / 2
    assert (model("máchoж"), model("ж")) == (("m", "a", "C", "o"), ())
    assert not size or sum(model.ngrams.counts) == size


@given(
    st.lists(st.lists(st.sampled_from(["a", "b", "ch"]), max_size=7).map(tuple), min_size=1),
    st.integers(2, 5),
)
def test_chunks_are_the_slices_of_each_pronunciation(spoken, most):
    starts, chunks = _chunks(spoken, most)
    slices = [[p[j : j + n] for n in range(most + 1)] for p in spoken for j in range(len(p) + 1)]
    assert [[chunks[k] for k in row] for row in starts] == slices
    assert len(set(chunks)) == len(chunks)


def test_the_command(run, write, made_up, tmp_path, monkeypatch):
    assert run("g2p", "--language", "pt-BR", "Tia", "2").out == "tia\ttʃ i ɐ\ndois\td o j s\n"
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"cat\nsnarp\n")))
    assert run("g2p", "--language", "en").out == "cat\tK AE T\nsnarp\tS N AA R P\n"
    lexicon = write("lexicon", "".join(f"{word} {' '.join(by_rule(word))}\n" for word in made_up))
    assert run("g2p", "train", lexicon, "-o", tmp_path / "g").status == 0
    assert run("g2p", "-m", tmp_path / "g", "cexa", "ж")[:2] == (1, "cexa\ts e k s a\n")


def test_guesses_are_listed_and_can_be_corrected(toy, run, write, tmp_path):
    partial = write("partial", toy_speech.LEXICON.replace("sem s e m\n", ""))
    assert "sem (" in run("train", toy / "train", "--lexicon", partial, "-o", tmp_path / "m").err
    assert (tmp_path / "m/guessed.txt").read_text().startswith("sem\ts ")
    both = ("--lexicon", partial, "--lexicon", fixed := write("fixed", "sem s E m\n"))
    run("train", toy / "train", *both, "-o", tmp_path / "m")
    assert escuta.Model.load(tmp_path / "m").lexicon["sem"] == [("s", "E", "m")]
    assert not (tmp_path / "m/guessed.txt").exists()
    lexicon = escuta.Recognizer(toy / "model", lexicon=fixed).model.lexicon
    assert (lexicon["sem"], len(lexicon)) == ([("s", "E", "m")], len(toy_speech.WORDS))


def test_portuguese_needs_no_lexicon(toy, run, write, tmp_path):
    text = write("text", "Olá, sol! Ela e 9 mesas sem mel. A mesa.")
    run("train", toy / "train", "--language", "pt_br", "--lm-text", text, "-o", tmp_path / "m")
    result = run(
        "evaluate",
        toy / "test",
        "-m",
        tmp_path / "m",
        "--json",
        "--lm-weight",
        3,
        "--lm-weight2",
        3,
    )
    assert "Language: pt-BR" in result.err
    assert result.json["oov"] == 0
    assert result.json["wer"] < 25
    refused = run("transcribe", toy / "test", "-m", tmp_path / "m", "--language", "en")
    assert (refused.status, "is for pt-BR" in refused.err) == (2, True)
    aligned = escuta.Recognizer(tmp_path / "m").align(
        toy / "test/s0/s0_0.wav", (toy / "test/s0/s0_0.txt").read_text(), syllables=True
    )
    for word in aligned.words:
        assert "".join(s.text for s in word.syllables).replace("ˈ", "") == "".join(
            p.text for p in word.phones
        )
        assert (word.syllables[0].start, word.syllables[-1].end) == (word.start, word.end)
