import pytest

from escuta import EscutaError, read_corpus


def listing(corpus):
    return [(u.id, u.speaker, u.text) for u in corpus.utterances]


def test_plain_folders(write, tmp_path):
    for name in ("ana/01.wav", "bia/01.WAV", "a.wav", "a 2.flac", "ana/._01.wav", "mute.wav"):
        write(name, "")
    for name in ("ana/01.txt", "bia/01.lab", "a.txt", "a 2.TXT", "orphan.txt", "README.txt"):
        write(name, name)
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
