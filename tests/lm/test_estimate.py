import itertools
from collections import Counter

import numpy as np
import pytest

from escuta import EscutaError, lm


def random_text(seed, lines=300, words=60):
    rng = np.random.default_rng(seed)
    sentences = (rng.zipf(1.3, rng.integers(1, 9)) % words for _ in range(lines))
    return "\n".join(" ".join(f"w{word}" for word in sentence) for sentence in sentences)


def plain_kneser_ney(text, order, vocabulary):
    """Chen and Goodman's equations, on dictionaries."""
    seen = Counter()
    for line in text.split("\n"):
        words = ["<s>", *line.split(), "</s>"]
        for n, end in itertools.product(range(1, order + 1), range(2, len(words) + 1)):
            seen[tuple(words[end - n : end])] += end >= n
    seen = +seen
    preceded = Counter(gram[1:] for gram in seen)
    counts = {g: c if len(g) == order or g[0] == "<s>" else preceded[g] for g, c in seen.items()}

    def discount(length, count):
        n = Counter(c for gram, c in counts.items() if len(gram) == length)
        if all(n[k] for k in (1, 2, 3, 4)):
            y = n[1] / (n[1] + 2 * n[2])
            values = [k - (k + 1) * y * n[k + 1] / n[k] for k in (1, 2, 3)]
            if min(values) > 0:
                return [0, *values][min(count, 3)]
        return min(count, 3) / 2

    discounts = {(n, c): discount(n, c) for n in range(1, order + 1) for c in range(4)}

    def probability(history, word):
        lower = probability(history[1:], word) if history else 1 / vocabulary
        after = {gram[-1]: c for gram, c in counts.items() if gram[:-1] == history}
        taken = {w: discounts[len(history) + 1, min(c, 3)] for w, c in after.items()}
        kept = after.get(word, 0) - taken.get(word, 0)
        return (kept + sum(taken.values()) * lower) / sum(after.values()) if after else lower

    return probability


@pytest.mark.parametrize("order", [1, 2, 3, 5])
def test_equals_the_equations(order):
    text = random_text(order)
    model = lm.train(text, order=order)
    probability = plain_kneser_ney(text, order, len(model.words) - 1)
    for line in [*text.split("\n")[:5], *random_text(9, 5, 10).split("\n")]:
        words = ("<s>", *line.split(), "</s>")
        expected = [
            probability(words[max(0, k - order + 1) : k], words[k]) for k in range(1, len(words))
        ]
        np.testing.assert_allclose(
            10 ** model.log10_probabilities(line.split()), expected, rtol=1e-5
        )


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (random_text(0), {"order": 4, "min_counts": [2, 3]}),
        (random_text(1), {"max_words": 9}),
        (random_text(2), {"vocabulary": ["w1", "w2", "unseen"]}),
        ("a b\nb c a\nc\na a", {}),
        ("yes please\n" * 50, {}),
        ("a\nb", {"order": 6}),
    ],
    ids=range(6),
)
def test_sums_to_one_in_every_context(text, options, tmp_path):
    lm.write_arpa(lm.train(text, **options), tmp_path / "lm.arpa")
    model = lm.read_arpa(tmp_path / "lm.arpa")
    words = [word for word in model.words if word != "<s>"]
    for history in itertools.chain(*(itertools.product(words[2:5], repeat=n) for n in range(4))):
        total = sum(10 ** model.log10_probabilities([*history, word])[-2] for word in words)
        assert total == pytest.approx(1, abs=1e-4)


def test_limits_shrink_the_model():
    text = random_text(0)
    whole, cut = lm.train(text), lm.train(text, min_counts=[1, 2])
    assert cut.counts[:2] == whole.counts[:2]
    assert cut.counts[2] < whole.counts[2] / 2
    assert lm.train(text, max_words=2).words == ["<unk>", "<s>", "</s>", "w1", "w2"]
    with pytest.raises(EscutaError, match="must not fall"):
        lm.train(text, min_counts=[3, 2])


def test_one_warning_about_discounts(caplog):
    lm.train("a b\n" * 4)
    assert ["discounts" in record.message for record in caplog.records] == [True]


def test_text_as_people_write_it():
    clean = lm.train("é d'água\nnão sei")
    written = lm.train("<s> “É d’água!” </s>\n\n  Na\u0303o,\u00a0sei...\n")
    assert written.words == clean.words
    assert np.array_equal(written.log_prob, clean.log_prob)
    assert "NÃO" in lm.train("NÃO SEI").words


def test_perplexity_leaves_unknown_words_out():
    model = lm.train("a b\nb a a")
    result, scores = lm.perplexity(model, "A x b"), model.log10_probabilities(["a", "x", "b"])
    assert (result.oov, result.words, result.sentences) == (1, 3, 1)
    assert result.perplexity == pytest.approx(10 ** -scores[[0, 2, 3]].mean())
