import pytest
from htk_samples import JCONF
from hypothesis import given
from hypothesis import strategies as st

from escuta import EscutaError
from escuta.jconf import (
    decoder_settings,
    julius_arguments,
    parse_arguments,
    read_jconf,
    read_settings,
)
from escuta.jconf.syntax import quoted


def test_syntax(write, tmp_path, monkeypatch):
    monkeypatch.setenv("WORDS", "big")
    write("inner/base.jconf", b"# \xa4\xb3\r\n" + JCONF.encode())
    outer = write("a.jconf", "-C inner/base.jconf\n-v ${WORDS}.dic -nlr '$(WORDS) lm'\n-b 7")
    jconf = parse_arguments(["-b", "5", "-C", str(outer)])
    assert [
        jconf.last(flag).path.relative_to(tmp_path).as_posix()
        for flag in ("-h", "-hlist", "-v", "-nlr")
    ] == [
        "inner/my models/hmmdefs",
        "inner/tied",
        "big.dic",
        "big lm",
    ]
    assert (jconf.last("-b").number, jconf.last("-lmp").numbers(2)) == (7, [9.5, -3])
    assert jconf.unused() == ["-iwcd1", "-gprune", "-tmix", "-b2"]


def test_the_search(write, caplog):
    assert read_settings(write("a.jconf", JCONF)) == {
        "lm_weight": 9.5,
        "word_penalty": -3,
        "max_active": 1200,
        "right_context": "best",
        "right_context_best": 4,
        "top_gaussians": 6,
        "stack_width": 50,
        "second_pass": "stack",
    }
    assert "not -h, -hlist" in caplog.text


@given(st.floats(0, 99), st.floats(-99, 99), st.integers(0, 9999), st.integers(0, 9))
def test_settings_round_trip(weight, penalty, limit, top):
    settings = {"lm_weight": weight, "word_penalty": penalty, "top_gaussians": top}
    settings |= {"max_active": limit, "beam": limit}
    words = [word for option in julius_arguments(settings) for word in option]
    assert decoder_settings(parse_arguments(words)) == settings


@given(st.text("a é#'\"", min_size=1))
def test_any_name_survives_quoting(tmp_path_factory, name):
    (path := tmp_path_factory.getbasetemp() / "a.jconf").write_text(f"-h {quoted(name)}", "utf-8")
    assert read_jconf(path).last("-h").word == name


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("-lpm 8 -2", "'-lpm' is not an option of Julius; try -lm"),
        ("-lmp 8", "-lmp takes 2 argument"),
        ("-b wide", "-b takes numbers, not 'wide'"),
        ("-b 1e30", "-b: .*max_active"),
        ("-iwcd1 least", "-iwcd1 takes max, avg or best N"),
        ("-h $ESCUTA_UNSET", "the environment has no variable 'ESCUTA_UNSET'"),
        ("-C a.jconf", "-C .*does one include itself"),
        ("-C absent", "-C .*absent: no such file"),
    ],
)
def test_faults_have_their_line(write, text, message):
    with pytest.raises(EscutaError, match=f"a.jconf:2: {message}"):
        read_settings(write("a.jconf", f"# first\n{text}\n"))
