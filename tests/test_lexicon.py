import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from escuta import EscutaError
from escuta.lexicon import Lexicon, read_lexicon


@pytest.mark.parametrize(
    "text",
    [
        "é E\né e\n'ali 9 3: 2\n",
        ";;; comment\r\n'ALI\t9 3: 2\r\n\r\nÉ(2)  E\r\nE\u0301 e # a note\r\n",
        "\ufeffé [é] E sp\né [] e sp\né e sil\n'ali [two words] 9 3: 2 sp\n<s> [] sil\n",
        "é 1.0 E\né 0.25 0.1 1.0 1.0 e\n’ali 1e-3 9 3: 2\n!SIL SIL\n",
    ],
)
def test_forms_give_the_same_entries(text, write):
    assert dict(read_lexicon(write("x", text))) == {
        "é": [("E",), ("e",)],
        "'ali": [("9", "3:", "2")],
    }


def test_faults_name_line_word_and_phone(write):
    with pytest.raises(EscutaError, match=r"x:2: the word 'b' has no phones"):
        read_lexicon(write("x", "a a\nb\n"))
    with pytest.raises(EscutaError, match=r"x:2: the word 'b' has the phone 'Q'"):
        read_lexicon(write("x", "a a\nb a Q\n"), phones=["a"])
    with pytest.raises(EscutaError, match=r"x:2: not utf-8 .*--encoding"):
        read_lexicon(path := write("x", "a a\né e\n".encode("cp1252")))
    assert "é" in read_lexicon(path, encoding="cp1252")


@given(
    st.dictionaries(
        st.text("aBç'-", min_size=1),
        st.lists(st.sampled_from(["9", "ɐ̃", "E", "a:"]), min_size=1),
        min_size=1,
    )
)
def test_what_is_written_reads_back(tmp_path_factory, entries):
    lexicon = Lexicon()
    for word, phones in entries.items():
        lexicon.add(word, tuple(phones))
    (path := tmp_path_factory.getbasetemp() / "lexicon").write_bytes(lexicon.to_text().encode())
    assert read_lexicon(path) == lexicon


@given(st.text("ab ()[]#;.1\t\n"))
def test_any_text_gives_pronunciations_or_a_clear_error(tmp_path_factory, text):
    (path := tmp_path_factory.getbasetemp() / "lexicon").write_bytes(text.encode())
    with contextlib.suppress(EscutaError):
        assert all(word and all(known) for word, known in read_lexicon(path).items())
