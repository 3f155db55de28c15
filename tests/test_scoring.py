import contextlib
import random
import re
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from escuta import EscutaError
from escuta.scoring import align_words, read_transcripts, score

SENTENCE = st.lists(st.sampled_from("abc"), max_size=8)


@given(SENTENCE, SENTENCE)
def test_alignments_have_the_fewest_errors(said, heard):
    row = list(range(len(heard) + 1))
    for word in said:
        above, row = row, [row[0] + 1]
        for k, other in enumerate(heard):
            row.append(min(above[k] + (word != other), above[k + 1] + 1, row[k] + 1))
    pairs = align_words(said, heard)
    assert sum(a != b for a, b in pairs) == row[-1]
    assert ([a for a, _ in pairs if a], [b for _, b in pairs if b]) == (said, heard)


@pytest.mark.skipif(not shutil.which("sctk"), reason="needs sclite")
def test_agrees_with_sclite(write):
    rng, said, heard = random.Random(0), {}, {}
    for k in range(300):
        words = [f"w{rng.randrange(500)}" for _ in range(rng.randint(1, 20))]
        changes = (rng.choices([w, "", "x", w + " y"], [20, 1, 3, 1])[0] for w in words)
        said[f"s_{k}"], heard[f"s_{k}"] = " ".join(words), " ".join(changes)
    paths = [
        write(n, "".join(f"{t} ({i})\n" for i, t in d.items()))
        for n, d in (("r", said), ("h", heard))
    ]
    command = ["sctk", "sclite", "-r", paths[0], "-h", paths[1], "-i", "rm", "-o", "pra", "stdout"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    theirs = [tuple(map(int, row)) for row in re.findall(r"#I\) \d+ (\d+) (\d+) (\d+)", report)]
    counts = [u.counts for u in score(*map(read_transcripts, paths)).utterances]
    ours = [(c.substitutions, c.deletions, c.insertions) for c in counts]
    assert list(map(sum, ours)) == list(map(sum, theirs))
    # Between alignments with equally few errors, sclite takes the one with fewer substitutions.
    assert sum(a == b for a, b in zip(ours, theirs, strict=True)) > 0.9 * len(ours)


def test_the_command(run, write):
    said = write("ref", "a_1 One, two three four.\na_2 five\nb_1\nb_2 six seven\n")
    heard = write("hyp", "a_1 one too three four more\na_2 FIVE\nb_1 um\nc_1 what\n")
    result = run("score", said, heard, "--json")
    found = result.json
    assert [found[k] for k in ("words", "substitutions", "deletions", "insertions")] == [7, 1, 2, 3]
    rates = [found[k] for k in ("wer", "awr", "correct", "sentence_accuracy")]
    assert rates == pytest.approx([600 / 7, 100 / 7, 400 / 7, 20], abs=1e-3)
    assert found["speakers"]["a"]["wer"] == 40
    assert found["confusions"] == [{"reference": "two", "hypothesis": "too", "count": 1}]
    assert found["wer_interval"][0] < found["wer"] < found["wer_interval"][1]
    assert (found["missing_hypotheses"], found["missing_references"]) == (["b_2"], ["c_1"])
    assert "two -> too" in run("score", said, heard).out


@pytest.mark.parametrize(
    "text",
    [
        "u1 é b\nu2\n",
        "\ufeffu1\té b\r\n\r\nu2\t\r\n",
        "é b (u1)\n(u2)\n",
        '#!MLF!#\n"*/u1.rec"\n0 10 sil\n10 20 \\303\\251 -5.0\nb\n///\nc\n.\n"u2.lab"\n.\n',
    ],
)
def test_forms_give_the_same_transcripts(text, write):
    read = read_transcripts(write("x", text))
    assert {name: words.split() for name, words in read.items()} == {"u1": ["é", "b"], "u2": []}


@given(st.sampled_from(["", "#!MLF!#\n"]), st.text('a1 ()"./\\\t\n'))
def test_any_text_gives_transcripts_or_a_clear_error(tmp_path_factory, header, text):
    (path := tmp_path_factory.getbasetemp() / "ref").write_bytes((header + text).encode())
    with contextlib.suppress(EscutaError):
        read = read_transcripts(path)
        assert score(read, read).wer == 0


def test_the_paired_test_equals_the_exact_one(run, write):
    said = write("ref", "".join(f"u{k} a b\n" for k in range(20)))
    first = write("one", "".join(f"u{k} a {'x' if k < 8 else 'b'}\n" for k in range(20)))
    second = write("two", "".join(f"u{k} a {'x' if k in (0, 9) else 'b'}\n" for k in range(20)))
    test = run("score", said, first, "--against", second, "--json").json["against"]
    assert test["difference"] == 15
    assert test["p_value"] == pytest.approx(2 * (1 + 8) / 2**8, abs=0.01)  # 7 of 8 signs agree
    assert run("score", said, first, "--against", first, "--json").json["against"]["p_value"] == 1
