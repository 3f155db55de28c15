import itertools
import math
import random
import re

import numpy as np
import pytest
import soundfile
import toy_speech
from hypothesis import given
from hypothesis import strategies as st

import escuta
from escuta import EscutaError
from escuta.grammar import parse_jsgf, read_grammar
from escuta.grammar.acceptor import determinised
from escuta.grammar.expansion import WordGraph
from escuta.grammar.julius import parse_compiled
from escuta.lm.automaton import score_words

HEAD = "#JSGF V1.0 UTF-8 pt;\ngrammar test;\n"
SENTENCES = [s for n in range(6) for s in itertools.product("abc", repeat=n)]
GRAMMAR = "S : NS_B NUM NS_E # left-recursive\nNUM: NUM DIGIT\nNUM: THING\n"
VOCA = "% NS_B\n<s> silB\n% NS_E\n</s> silE\n% THING\nSun s o l\n% DIGIT\nnove 9 o m sp\nmel\n"
# As Julius's mkdfa compiles those.
DFA = "0 1 1 0 0\n1 2 2 0 0\n1 3 1 0 0\n2 0 3 0 0\n3 -1 -1 1 0\n"
DICT = "0\t[<s>]\tsilB\n1\t[</s>]\tsilE\n2\t[Sun]\ts o l\n3\t[nove]\t9 o m sp\n3\t[mel]\tm E l\n"


def compiled(grammar):
    return determinised(WordGraph(grammar, lambda p: getattr(p, "spelling", p).lower().split()))


def language(grammar):
    acceptor = compiled(grammar)
    return {sentence for sentence in SENTENCES if acceptor.accepts(sentence)}


def say(recognizer, text, seed=0):
    samples, _ = toy_speech.speak(text.split(), np.random.default_rng(seed))
    return recognizer.transcribe(samples, 16000)


def random_expression(rng, depth):
    """As JSGF, and as a regular expression."""
    if not depth or rng.random() < 0.2:
        return rng.choice(
            [("a", "a"), ("b {tag}", "b"), ('"c"', "c"), ("<NULL>", ""), ("<VOID>", "x")]
        )
    (a, x), (b, y) = random_expression(rng, depth - 1), random_expression(rng, depth - 1)
    return rng.choice(
        [
            (f"{a} {b}", x + y),
            (f"{a} /* and */ {b}", x + y),
            (f"({a} | {b})", f"({x}|{y})"),
            (f"(/3/ {a} | /0.5/ {b})", f"({x}|{y})"),
            (f"[{a}]", f"({x})?"),
            (f"({a})*", f"({x})*"),
            (f"({a})+", f"({x})+"),
        ]
    )


def test_jsgf_matches_regular_expressions():
    rng = random.Random(0)
    for _ in range(200):
        text, pattern = random_expression(rng, 3)
        wanted = {s for s in SENTENCES if re.fullmatch(f"{pattern}|a", "".join(s))}
        assert language(parse_jsgf(f"{HEAD}public <s> = {text} | a;")) == wanted, text


def derived(rules):
    """Every sentence of up to five words, by applying the rules until nothing is new."""
    known = {word: {(word,)} for word in "abc"} | {name: set() for name in rules}
    while True:
        size = sum(map(len, known.values()))
        for name, bodies in rules.items():
            for body in bodies:
                found = {()}
                for symbol in body:
                    found = {a + b for a in found for b in known[symbol] if len(a + b) <= 5}
                known[name] |= found
        if size == sum(map(len, known.values())):
            return known["S"]


def test_recursive_rules_are_exact_or_refused():
    rng, exact = random.Random(0), 0
    for _ in range(600):
        rules = {
            name: [rng.choices("STUabcabc", k=rng.randint(1, 2)) for _ in range(2)] + [["a"]]
            for name in "STU"
        }
        bodies = {n: " | ".join(map(" ".join, own)) for n, own in rules.items()}
        text = re.sub("[STU]", r"<\g<0>>", "".join(f"{n} = {b};" for n, b in bodies.items()))
        try:
            found = language(parse_jsgf(f"{HEAD}public {text}"))
        except EscutaError as error:
            assert "middle of its own" in str(error)
        else:
            assert found == derived(rules), text
            exact += 1
    assert exact > 250


def test_weights_are_ratios():
    acceptor = compiled(parse_jsgf(f"{HEAD}public <s> = /6/ a | /2f/ b | /0/ c;"))
    assert acceptor.words == ["</s>", "a", "b"]
    scores = score_words(acceptor.machine, np.array([1, 0, 2, 0], np.int32))
    assert scores == pytest.approx([math.log(0.75), 0, math.log(0.25), 0])


def test_imports(write):
    write("org/x/parts.gram", "#JSGF V1.0;grammar org.x.parts; public <p> = <q>; <q> = b;")
    write("more.gram", "#JSGF V1.0;grammar more; public <m> = c;")
    text = "import <org.x.parts.*>; <q> = a; public <s> = <test.q> <p> <parts.p> <more.m>;"
    assert language(read_grammar(write("g.gram", HEAD + text))) == {tuple("abbc")}
    with pytest.raises(EscutaError, match="only a grammar in a file"):
        parse_jsgf(HEAD + text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("public <s> = a\n<t> = b;", r":4: .*lack its `;`"),
        ("public <s> = <t>;", ":3: the rule <t> is not defined"),
        ("<s> = a;", "no rule is `public`"),
        ("public <s> = (a;", r":3: expected `\)`"),
        ("public <s> = a; <s> = b;", "already defined"),
        ("public <s> = /-1/ a | /1/ b;", "not a weight"),
        ("public <s> = a <s> b | c;", "middle of its own"),
        ("public <s> = <VOID> a;", "no sentence"),
        ("import <../x.y>; public <s> = a;", "beside this grammar"),
        ("public <s> = " + "(" * 5000, "nest over"),
        ("public " + "".join(f"<r{k}> = <r{k + 1}>;" for k in range(500)) + "<r500> = a;", "nest"),
        ("public <s> = (a|b)* a" + " (a|b)" * 40 + ";", "steps"),
        (
            "public " + "".join(f"<r{k}> = <r{k + 1}><r{k + 1}>;" for k in range(50)) + "<r50>=a;",
            "steps",
        ),
    ],
    ids=range(13),
)
def test_faults_are_named(write, monkeypatch, text, message):
    monkeypatch.setattr("escuta.grammar.expansion.MAX_STEPS", 50_000)
    with pytest.raises(EscutaError, match=message):
        compiled(read_grammar(write("g.jsgf", HEAD + text)))


PIECES = [
    *'ab<>()[]{}|*+/;=":%#\\ \n',
    "public <s> =",
    "<s>",
    "S :",
    "% A\n",
    "-1",
    "0 ",
    "1 ",
    "/*",
]
rubbish = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


@given(rubbish, st.integers(0, 60))
def test_damaged_grammars_give_errors(tmp_path, junk, at):
    files = {"g.jsgf": HEAD + "public <s> = a [b]* {t} | /2/ <t>;<t> = c;", "g.txt": "a b\nc\n"}
    files |= {"g.grammar": GRAMMAR, "g.voca": VOCA, "g.dfa": DFA, "g.dict": DICT}
    for damaged in files:
        for name, text in files.items():
            (tmp_path / name).write_text(text[:at] + junk + text[at:] if name == damaged else text)
        try:
            assert len(compiled(read_grammar(tmp_path / damaged)).words) > 1
        except EscutaError as error:
            assert str(error).startswith(str(tmp_path))


def test_julius_source_and_compiled_forms_agree(write):
    write("g.voca", VOCA)
    source = compiled(read_grammar(write("g.grammar", GRAMMAR)))
    lines = (enumerate(text.splitlines()) for text in (DFA, DICT))
    machine = compiled(parse_compiled(*lines, "dfa", "dict"))
    for sentence in (
        s for n in range(4) for s in itertools.product(["sun", "nove", "mel"], repeat=n)
    ):
        wanted = sentence[:1] == ("sun",) and "sun" not in sentence[1:]
        assert source.accepts(sentence) == machine.accepts(sentence) == wanted


@pytest.mark.parametrize("second_pass", ["lattice", "stack", "none"])
def test_only_its_sentences_are_recognised(toy, write, second_pass):
    write("g.voca", VOCA)
    grammar = write("g.grammar", GRAMMAR)
    recognizer = escuta.Recognizer(toy / "model", grammar=grammar, second_pass=second_pass)
    assert say(recognizer, "sol nove mel nove").text == "Sun nove mel nove"
    for other in ("mesa ela", "sol nove mesa", "nove"):
        result = say(recognizer, other)
        assert (result.rejected, result.text) == (True, "")
    assert (
        say(recognizer.with_options(rejection=0, beam=0, word_beam=0), "mesa ela").text[:3] == "Sun"
    )


def test_grammars_are_swapped(toy):
    recognizer = escuta.Recognizer(toy / "model", grammar=["Lama!", "sol e mel"])
    # The toy model is too sharp for the contexts that this word has and its training lacked.
    lenient = recognizer.with_options(rejection=0)
    assert (say(lenient, "lama").text, list(recognizer.model.guessed)) == ("Lama", ["lama"])
    assert say(recognizer, "mesa").rejected
    assert not recognizer.transcribe(np.zeros(8000), 16000).rejected
    recognizer.set_grammar(HEAD + "public <s> = mesa+;")
    assert say(recognizer, "mesa mesa").text == "mesa mesa"
    recognizer.set_grammar(None)
    assert say(recognizer, "sol ela").text == "sol ela"


def test_the_command(toy, run, write, tmp_path):
    for name in ("mesa", "sol"):
        samples, _ = toy_speech.speak([name], np.random.default_rng(0))
        soundfile.write(tmp_path / f"{name}.wav", samples, 16000)
    grammar = write("lists/g.txt", "\ufeff# commands\r\nmesa\r\n\r\nela\r\n")
    done = run("transcribe", tmp_path, "-m", toy / "model", "--grammar", grammar)
    assert (done.status, done.out) == (0, "mesa\tmesa\nsol\t\n")
    assert "sol.wav: rejected" in done.err
    write("g.voca", VOCA.replace("9 o m", "9 u m"))
    done = run(
        "transcribe", tmp_path, "-m", toy / "model", "--grammar", write("g.grammar", GRAMMAR)
    )
    assert "g.voca:8: the word 'nove' has the phone 'u'" in done.err


def test_real_commands(corpora):
    recognizer = escuta.Recognizer(grammar=["yes", "no", "go", "stop", "start", "help", "repeat"])
    results = recognizer.evaluate(corpora / "an4", speaker_from="file").results
    inside = [
        r
        for r in results
        if recognizer.listener.grammar.lm.accepts(r.utterance.text.lower().split())
    ]
    assert (
        sum(r.transcript.text == r.utterance.text.lower().strip() for r in inside)
        >= 0.85 * len(inside)
        > 0
    )
    assert sum(bool(r.transcript.words) for r in results) <= len(inside) + 3
