import itertools
import random

import numpy as np
import pytest

from escuta import EscutaError, lm
from escuta.lm.editing import favour


def text(seed, words="abcdef", lines=200):
    rng = random.Random(seed)
    weights = [rng.random() ** 3 for _ in words]
    return "\n".join(
        " ".join(rng.choices(words, weights, k=rng.randint(1, 6))) for _ in range(lines)
    )


def probability(model, *words):
    return 10 ** model.log10_probabilities(words)[-2]


ONE, TWO = lm.train(text(0)), lm.train(text(1, "defghi"), order=2)
WIDE = text(2, [f"w{k}" for k in range(150)] + list("abc"), 400)
MODELS = {
    **{
        f"{smoothing} {name}": lambda s=smoothing, t=source, o=options: lm.train(
            t, smoothing=s, **o
        )
        for smoothing in ("witten-bell", "katz")
        for name, source, options in [
            ("wide", WIDE, {}),
            ("cut", WIDE, {"min_counts": [2], "order": 4}),
            ("closed", text(3), {"max_words": 2}),
            ("tiny", "a b\n" * 9, {}),
        ]
    },
    "mixed": lambda: lm.mix([ONE, TWO], [1, 3]),
    "pruned": lambda: lm.prune(lm.train(text(0), order=4), 60),
    "favoured": lambda: favour(ONE, ["new", "a"], [["b", "x", "c", "y"], ["b", "a"]]),
}


@pytest.mark.parametrize("name", MODELS)
def test_sums_to_one_in_every_context(name):
    model = MODELS[name]()
    words = [word for word in model.words if word != "<s>"]
    for history in itertools.chain(*(itertools.product("abx", repeat=n) for n in range(4))):
        assert sum(probability(model, *history, word) for word in words) == pytest.approx(
            1, abs=1e-4
        )


def test_witten_bell_and_katz_follow_their_formulas():
    model = lm.train("a b\na b\na c", order=2, smoothing="witten-bell")
    unigram = (2 + 4 / 5) / (9 + 4)  # 9 tokens of 4 types; 5 words with <unk>
    assert probability(model, "a", "b") == pytest.approx((2 + 2 * unigram) / (3 + 2))

    sizes = {1: 400, 2: 120, 3: 50, 4: 25, 5: 14, 6: 8}  # so many bigrams are seen so many times
    lines = [
        f"w{count}x{k}" for count, size in sizes.items() for k in range(size) for _ in range(count)
    ]
    model, trusted = lm.train("\n".join(lines), order=2, smoothing="katz"), 6 * 8 / 400
    ratio = (3 * 50 / (2 * 120) - trusted) / (1 - trusted)
    assert probability(model, "w2x0") == pytest.approx(ratio * 2 / len(lines))
    assert probability(model, "w6x0") == pytest.approx(6 / len(lines))


def test_mixing_interpolates_and_fits_its_weights():
    mixed = lm.mix([ONE, TWO], [0.25, 0.75])
    assert probability(mixed, "d") == pytest.approx(
        probability(ONE, "d") / 4 + probability(TWO, "d") * 0.75
    )
    held_out = text(0, lines=240) + "\n" + text(1, "defghi", 60)
    weights = lm.fit_weights([ONE, TWO], held_out)
    assert weights == pytest.approx([0.8, 0.2], abs=0.08)
    best, even = (
        lm.perplexity(lm.mix([ONE, TWO], w), held_out).perplexity for w in (weights, [1, 1])
    )
    assert best < even


def test_pruning_first_drops_what_changes_the_model_least():
    model = lm.train(text(4, "abcd", 60), order=2, smoothing="witten-bell")
    pruned = lm.prune(model, sum(model.counts) - 5)
    words = [word for word in model.words if word != "<s>"]
    unigram = dict(zip(model.words, np.exp(model.log_prob), strict=False))

    def listed(of):
        return {
            (of.words[h - 1], of.words[w]) for h, w in zip(of.history, of.word, strict=True) if h
        }

    def divergence(history, dropped):
        p = {
            w: probability(model, history, w) if history != "<s>" else probability(model, w)
            for w in words
        }
        rest = [w for w in words if w == dropped or (history, w) not in listed(model)]
        backoff = sum(p[w] for w in rest) / sum(unigram[w] for w in rest)
        seen = unigram["</s>" if history == "<s>" else history]
        return seen * sum(p[w] * np.log(p[w] / (backoff * unigram[w])) for w in rest)

    assert listed(model) - listed(pruned) == set(
        sorted(listed(model), key=lambda g: divergence(*g))[:5]
    )


def test_favoured_words_and_phrases_become_likely():
    model = favour(ONE, ["new"], [["f", "x", "f"]])
    assert probability(model, "<unk>", "new") == pytest.approx(2e-4, rel=0.01)
    assert probability(model, "a", "f", "x") > 0.01
    assert probability(model, "f", "x", "f") > 0.3
    assert probability(model, "a", "b") == pytest.approx(probability(ONE, "a", "b"), rel=0.01)


def test_commands_and_the_binary_form(run, write, tmp_path):
    one, two, held = tmp_path / "1.arpa", tmp_path / "2.bin", write("held", text(0, lines=30))
    run("lm", "train", write("t", text(0)), "-o", one, "--smoothing", "katz")
    run("lm", "convert", one, "-o", two)
    assert run("lm", "score", one, held).out == run("lm", "score", two, held).out != ""
    assert run("lm", "mix", one, two, "--held-out", held, "-o", tmp_path / "m", "--json").json[
        "weights"
    ] == [0.5, 0.5]
    assert (
        sum(run("lm", "prune", two, "--size", 40, "-o", tmp_path / "p", "--json").json["ngrams"])
        == 40
    )


def test_a_damaged_binary_is_refused_or_safe(tmp_path):
    lm.write_lm(ONE, path := tmp_path / "lm.bin")
    data, rng, refused = path.read_bytes(), random.Random(0), 0
    for k in range(300):
        at = rng.randrange(14, len(data))
        (path := tmp_path / f"{k}.bin").write_bytes(
            data[:at] + rng.randbytes(1) + data[at + 1 :] * bool(k % 5)
        )
        try:
            assert len(lm.read_lm(path).log10_probabilities("abcdef")) == 7
        except EscutaError:
            refused += 1
    assert refused > 120
