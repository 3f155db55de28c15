import gzip
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from escuta import EscutaError, lm

ARPA = """\\data\\
ngram 1=4
ngram 2=3
ngram 3=1

\\1-grams:
-99\t<s>\t-0.5
-1.0\t</s>
-0.4\tá\t-0.25
-0.6\tb\t-1.25e-1

\\2-grams:
-0.2\t<s> á\t-0.75
-0.3\tá b
-0.1\tb </s>

\\3-grams:
-0.05\t<s> á b

\\end\\
"""
EXPECTED = {
    "á b": [-0.2, -0.05, -0.1],
    "á á": [-0.2, -0.75 - 0.25 - 0.4, -0.25 - 1.0],
    "b á": [-0.5 - 0.6, -0.125 - 0.4, -0.25 - 1.0],
}
FORMS = {
    "clean": ARPA,
    "prose": "A model, with ngram 1=9 in its\n\\data-like prose.\n\n" + ARPA,
    "padded": ARPA.replace("ngram 1=4", "ngram  1 =    4 "),
    "spaces": ARPA.replace("\t", "  "),
    "windows": "\ufeff" + ARPA.replace("\n", "\r\n"),
    "dense": ARPA.replace("\n\n", "\n").rstrip(),
    "unsorted": ARPA.replace("-0.3\tá b\n-0.1\tb </s>", "-0.1\tb </s>\n-0.3\tá b"),
    "infinite": ARPA.replace("-99", "-inf"),
    "capital marks": ARPA.replace("s>", "S>"),
}


@pytest.mark.parametrize("form", FORMS)
def test_literal_scores(form, write):
    plain = write("lm.arpa", FORMS[form])
    for path in (plain, write("lm.arpa.gz", gzip.compress(plain.read_bytes()))):
        model = lm.read_arpa(path)
        for sentence, expected in EXPECTED.items():
            np.testing.assert_allclose(model.log10_probabilities(sentence.split()), expected, 1e-6)


def test_a_history_that_pruning_removed(write):
    text = ARPA.replace("ngram 2=3", "ngram 2=2").replace("-0.2\t<s> á\t-0.75\n", "")
    scores = lm.read_arpa(write("lm.arpa", text)).log10_probabilities(["á", "b"])
    np.testing.assert_allclose(scores, [-0.5 - 0.4, -0.05, -0.1], 1e-6)


def test_unigrams_only_and_many(write):
    lines = "".join(f"-{4 + k / 1e5} w{k}\n" for k in range(70_000))
    model = lm.read_arpa(write("lm.arpa", f"\\data\\\nngram 1=70000\n\\1-grams:\n{lines}\\end\\"))
    np.testing.assert_allclose(model.log10_probabilities(["w69999"]), [-4.69999, 0], 1e-6)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\\end\\", "", "truncated"),
        ("b\n\n\\end\\\n", "", ":18: .*truncated"),
        ("ngram 2=3", "ngram 2=99999999999", "truncated"),
        ("ngram 2=3", "ngram 2=4", "lists 4 2-grams, but there are 3"),
        ("ngram 2=3", "ngram 2=2", ":15: .*more n-grams"),
        ("-0.3\t", "-0,3\t", ":14: expected a log10"),
        ("á b\n-0.1", "á c\n-0.1", ":14: .*not among the 1-grams"),
        ("-0.6\tb", "-0.6\tá", ":10: .*twice"),
        ("b </s>", "á b", "'á b' is listed twice"),
        ("\\data\\", "some text", "not an ARPA file"),
    ],
)
def test_faults_are_named(old, new, message, write):
    with pytest.raises(EscutaError, match=message):
        lm.read_arpa(write("lm.arpa", ARPA.replace(old, new)))


@given(
    st.lists(st.lists(st.text("abçé日", min_size=1, max_size=2), min_size=1), min_size=1),
    st.integers(1, 4),
)
def test_what_is_written_reads_back(tmp_path_factory, sentences, order):
    model = lm.train("\n".join(map(" ".join, sentences)), order=order)
    lm.write_arpa(model, path := tmp_path_factory.getbasetemp() / "round.arpa.gz")
    back = lm.read_arpa(path)
    assert (back.words, back.counts) == (model.words, model.counts)
    for name in ("word", "first", "log_prob", "backoff"):
        np.testing.assert_allclose(getattr(back, name), getattr(model, name), atol=2e-5)


def test_damage_gives_a_model_or_a_clear_error(write):
    rng, refused = random.Random(0), 0
    for _ in range(500):
        at = rng.randrange(len(ARPA))
        text = (
            ARPA[:at]
            + rng.choice(["", "\n", " ", "9", "e", "\\", "b"])
            + ARPA[at + rng.randrange(9) :]
        )
        try:
            assert not np.isnan(
                lm.read_arpa(write("x", text)).log10_probabilities(["b", "á"])
            ).any()
        except EscutaError:
            refused += 1
    assert 100 < refused < 500
