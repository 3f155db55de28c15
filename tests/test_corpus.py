import contextlib
import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from escuta import EscutaError, read_corpus
from escuta.text import words
from escuta.transcript.textgrid import Tier, read_tiers, textgrid_lines


def listing(corpus):
    return [(u.id, u.speaker, u.text) for u in corpus.utterances]


def test_plain_folders(write, tmp_path):
    for name in ("ana/01.wav", "bia/01.WAV", "a.wav", "a 2.flac", "ana/._01.wav", "mute.wav"):
        write(name, "")
    for name in ("ana/01.txt", "bia/01.lab", "a.txt", "a 2.TXT", "orphan.txt", "README.txt"):
        write(name, name)
    write("metadata.csv", "speaker,age\nana,30\n")
    corpus = read_corpus(tmp_path)
    assert listing(corpus) == [
        ("a 2", None, "a 2.TXT"),
        ("a", None, "a.txt"),
        ("ana/01", "ana", "ana/01.txt"),
        ("bia/01", "bia", "bia/01.lab"),
    ]
    assert ["mute.wav" in corpus.failures[0], "orphan.txt" in corpus.failures[1]] == [True, True]
    assert "4 speaker(s)" in corpus.summary()
    assert not read_corpus(tmp_path, "transcribe").failures


@pytest.mark.parametrize(
    ("rule", "speakers"), [(None, 3), ("folder", 1), ("prefix", 2), ("file", 3)]
)
def test_speaker_rules(rule, speakers, write, tmp_path):
    files = [write(name, "") for name in ("ana_1.wav", "ana-2.wav", "bia_1.wav")]
    for sources in (tmp_path, files):
        assert len(read_corpus(sources, "transcribe", speaker_from=rule).by_speaker()) == speakers


def test_sources_stay_apart(write, tmp_path):
    files = [write(name, "") for name in ("x/s/1.wav", "y/s/1.wav", "y/s/1.mp3")]
    for sources, speakers in (([tmp_path / "x", tmp_path / "y"], 2), (files, 3)):
        corpus = read_corpus(sources, "transcribe")
        assert (len({u.id for u in corpus.utterances}), len(corpus.by_speaker())) == (3, speakers)


def test_librispeech(write, tmp_path):
    write("7/8/7-8.trans.txt", "7-8-0 A B\n7-8-1 LOST\n")
    write("7/8/7-8-0.flac", "")
    corpus = read_corpus(tmp_path)
    assert listing(corpus) == [("7-8-0", "7", "A B")]
    assert "7-8.trans.txt:2" in corpus.failures[0]


def test_kaldi_commands_are_never_run(write, tmp_path):
    write("audio/a b.wav", "")
    commands = [
        "audio/a b.wav",
        "flac -c -d -s b.flac |",
        f"touch {tmp_path}/ran |",
        "sox b.wav -t wav - speed 2 |",
    ]
    write("data/wav.scp", "".join(f"u{k} {command}\n" for k, command in enumerate(commands)))
    write("data/text", "u0 hello there\nu1\nu2 x\nu3 x\n")
    write("data/utt2spk", "u0 ana\nu1 ana\n")
    corpus = read_corpus(tmp_path / "data")
    assert listing(corpus) == [("u0", "ana", "hello there"), ("u1", "ana", "")]
    assert corpus.utterances[0].audio.exists()
    assert ["wav.scp:3" in corpus.failures[0], "wav.scp:4" in corpus.failures[1]] == [True, True]
    assert not (tmp_path / "ran").exists()
    write("data/text", "u0 a\nu0 b\n")
    with pytest.raises(EscutaError, match="text:2: the id u0"):
        read_corpus(tmp_path / "data")


def test_sphinx_gives_the_part_that_is_needed(write, tmp_path):
    for part in ("train", "test"):
        write(f"etc/db_{part}.fileids", f"ana/{part}1\n")
        write(f"etc/db_{part}.transcription", f"<s> A(2) B </s> ({part}1)\n")
        write(f"wav/ana/{part}1.sph", "")
    lexicon = write("etc/db.dic", "")
    assert listing(read_corpus(tmp_path, "train")) == [("train1", "ana", "<s> A B </s> ")]
    assert read_corpus(tmp_path).utterances[0].id == "test1"
    assert read_corpus(tmp_path / "etc/db_train.fileids").lexicon == lexicon


TABLES = {
    "metadata.csv": 'file_name,transcription\nwavs/a.wav,"Sim, ""já"""\nwavs/b.wav,Não\n',
    "metadata.tsv": 'a.wav\tSim, "já"\nb.wav\tNão\n',
    "list.csv": '\ufeffMy corpus;\r\nText;Audio\r\n"Sim, ""já""";wavs\\a.wav\r\n;\r\nNão;b\r\n',
    "train_metadata.csv": 'a|Sim, "já"|Sim, "já"\nb|Nº|Não\n',
    "bare.csv": 'a.wav,Sim, "já"\nb.wav,Não\n'.replace('"já"', "já"),
    "manifest.jsonl": '{"audio_filepath": "/gone/a.wav", "text": "Sim, \\"já\\""}\n'
    '{"audio": "b.wav", "text": "Não"}',
}


@pytest.mark.parametrize("name", TABLES)
def test_tables_give_the_same_corpus(name, write, tmp_path):
    write("wavs/a.wav", "")
    write("wavs/b.wav", "")
    for source in (write(name, TABLES[name]), tmp_path):
        found = [(u.id, u.place, words(u.text)) for u in read_corpus(source).utterances]
        assert found == [("a", "wavs/a", ["sim", "já"]), ("b", "wavs/b", ["não"])]


@given(
    st.sampled_from(["", "path,text,start\n"]),
    st.text('a1,;|\t"\n{}', max_size=30),
    st.sampled_from(["csv", "jsonl"]),
)
def test_any_table_gives_a_corpus_or_a_clear_error(tmp_path_factory, header, text, suffix):
    (folder := tmp_path_factory.getbasetemp() / "tables").mkdir(exist_ok=True)
    (folder / "a.wav").touch()
    (folder / f"x.{suffix}").write_text(header + text)
    with contextlib.suppress(EscutaError):
        assert {u.audio.name for u in read_corpus(folder / f"x.{suffix}").utterances} == {"a.wav"}


def test_common_voice(write, tmp_path):
    for part in ("train", "test"):
        write(f"clips/{part}.mp3", "")
        write(
            f"{part}.tsv",
            f'client_id\tpath\tsentence\tup_votes\nana\t{part}.mp3\t"Oi\t2\nana\tlost.mp3\tx\t1\n',
        )
    corpus = read_corpus(tmp_path, "train")
    assert listing(corpus) == [("train", "ana", '"Oi')]
    assert "train.tsv:3" in corpus.failures[0]


def test_kaldi_segments(write, tmp_path):
    write("wav.scp", "../../r r.wav\n")
    write("segments", "u1 ../../r 0.5 2\nu2 ../../r 2 -1\nu3 ../../r 3 1\n")
    write("text", "u1 a\nu2 b\nu3 c\n")
    corpus = read_corpus(tmp_path)
    assert [(u.span, u.place) for u in corpus.utterances] == [((0.5, 2), "r"), ((2, math.inf), "r")]
    assert "segments:3" in corpus.failures[0]


def test_htk_script_with_labels(write, tmp_path):
    write("wav/u1.wav", "")
    write("train.scp", "wav/u1.wav mfc/u1.mfc\n")
    write("words.mlf", '#!MLF!#\n"*/u1.lab"\nA\nB\n.\n')
    write("phones0.mlf", "")
    assert listing(read_corpus(tmp_path, "train")) == [("u1", None, "A B")]


@pytest.mark.parametrize("case", [str.upper, str.lower])
def test_timit(case, write, tmp_path):
    for name in ("train/dr1/fab0/sa1", "train/dr1/fab0/sx9", "test/dr2/mcd0/si5"):
        write(case(f"{name}.wav"), "")
        write(case(f"{name}.txt"), "0 9000 She had.\n")
        write(case(f"{name}.phn"), "0 9 h#\n9 19 ax-h\n19 29 q\n29 39 tcl\n39 49 ux\n")
    assert listing(read_corpus(tmp_path, "train")) == [(case("fab0_sx9"), case("fab0"), "She had.")]
    assert listing(read_corpus(tmp_path, phones=True)) == [
        (case("mcd0_si5"), case("mcd0"), "ax cl uw")
    ]


@pytest.mark.parametrize(("short", "encoding"), [(False, "utf-8"), (True, "utf-16")])
def test_a_truncated_textgrid_is_refused(write, short, encoding):
    tiers = [Tier("Ana", [('olá "2" [3] !', 0.5, 1), ("sim", 1, 2)]), Tier("p", [("x", 1)], True)]
    lines = "".join(textgrid_lines(tiers, 2)).splitlines()
    if short:
        values = (x.split(" = ")[-1] for x in lines[3:] if not x.endswith(":"))
        lines[3:] = (value.removeprefix("tiers? ") for value in values)
    text = "\n".join(lines)
    assert read_tiers(write("a.TextGrid", f"{text}\n".encode(encoding))) == tiers
    for end in range(len(text)):
        with pytest.raises(EscutaError, match="truncated" if end > 30 else "TextGrid"):
            read_tiers(write("a.TextGrid", text[:end].encode(encoding)))


def test_a_damaged_textgrid_is_named_or_read(write, tmp_path):
    write("a.wav", "")
    write("b.wav", "")
    write("b.txt", "b")
    text, rng = (
        "".join(textgrid_lines([Tier("Ana", [("olá", 0.5, 1)]), Tier("p", [("x", 1)], True)], 2)),
        random.Random(0),
    )
    for _ in range(200):
        at = rng.randrange(len(text))
        write(
            "a.TextGrid",
            text[:at] + rng.choice(["", "-", '"']) + text[at + rng.choice([1, 9, 999]) :],
        )
        corpus = read_corpus(tmp_path)
        assert corpus.utterances[-1].text == "b"
        assert all("a.TextGrid" in failure for failure in corpus.failures)
