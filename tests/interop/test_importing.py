import numpy as np
import pytest
import soundfile
from htk_samples import BACKWARD, HMMDEFS, MACROS, MODEL, ONE, SKIPS, TWO, hmm
from hypothesis import given
from hypothesis import strategies as st

import escuta
from escuta import EscutaError
from escuta.acoustic.tables import tree_of_tables
from escuta.acoustic.tree import Position, tied_states
from escuta.audio import read_audio
from escuta.corpus import Corpus
from escuta.features import mfcc
from escuta.features.htk_file import read_parameters


@pytest.fixture
def imported(write, tmp_path):
    def imported(changes=None, **options):
        for name, text in (MODEL | (changes or {})).items():
            if text is not None:
                write(f"htk/{name}", text)
        return escuta.import_htk(tmp_path / "htk", g2p=False, **options)

    return imported


def states(model, left, phone, right, position=Position.INSIDE):
    acoustic = model.acoustic
    context = [acoustic.phone_ids[name] for name in (left, phone, right)]
    own = tied_states(acoustic.tree, np.array([[*context, position]], np.int32))[0]
    first = acoustic.mixtures.first[own[: acoustic.lengths[context[1]]]]
    return acoustic.mixtures.means[first, 0].tolist()


def transitions(model, phone):
    size = model.acoustic.lengths[number := model.acoustic.phone_ids[phone]] + 2
    return model.acoustic.transitions[number, :size, :size]


def test_macros_and_any_number_of_states(imported):
    model = imported()
    assert (states(model, "a", "b", "a"), states(model, "a", "c", "a")) == ([6, 7, 8, 9], [8])
    mixtures = model.acoustic.mixtures
    assert mixtures.states == 9  # a shared state stands once
    assert mixtures.weights[-2:].tolist() == [0.25, 0.75]
    assert mixtures.means[-2:].tolist() == [[9, 1], [10, 0]]
    assert mixtures.variances[-2:].tolist() == [[2, 2], [1, 4]]


def test_tees_skips_and_loops(imported):
    model = imported()
    assert transitions(model, "sp")[0] == pytest.approx([0, 0.7, 0.3])
    assert transitions(model, "b")[[0, 1, 3], [2, 3, 5]] == pytest.approx([0.1, 0.2, 0.1])
    assert transitions(model, "sil")[2] == pytest.approx([0, 0, 0.7, 0.3])


def test_the_list_comes_before_the_trees(imported):
    model = imported()
    assert states(model, "sil", "a", "b") == [3, 4]
    assert states(model, "sil", "a", "sil") == [5, 4]  # where the tree says 3
    assert [states(model, left, "a", "c")[0] for left in ("a", "b", "c")] == [3, 6, 6]


def test_without_trees_a_triphone_takes_after_its_like(imported):
    assert states(imported({"trees": None}), "b", "a", "c") == [5, 4]


def test_word_internal_triphones(imported):
    listed = "sil\nsp\nb\nc\na+b sil-a+b\nb-a+b\n"
    model = imported({"trees": None, "tiedlist": listed})
    assert states(model, "b", "a", "b") == [5, 4]
    assert states(model, "b", "a", "b", Position.FIRST) == [3, 4]


def test_other_names_for_the_pauses(imported):
    renamed = {name: text.replace("sil", "quiet") for name, text in MODEL.items()}
    model = imported(renamed)
    assert (states(model, "a", "sil", "a"), model.lexicon["ab"]) == ([1, 2], [("a", "b")])
    assert model.lexicon.printed("ab", ("a", "b")) == "ab"


@given(st.integers(0, 999), st.integers(1, 7), st.integers(1, 9))
def test_a_tree_answers_as_its_tables(seed, width, count):
    rng, full = np.random.default_rng(seed), (len(Position), width, width)
    tables = [rng.integers(count, size=np.where(rng.random(3) < 0.7, full, 1)) for _ in range(2)]
    position, left, right = np.indices(full).reshape(3, -1)
    contexts = np.c_[left, 0 * left, right, position].astype(np.int32)
    found = tied_states(tree_of_tables([tables], width), contexts)
    assert found.T.tolist() == [np.broadcast_to(table, full).ravel().tolist() for table in tables]


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("macros", "<DIAGC>", "<FULLC>", r"macros:3: full covariances \(<FULLC>\)"),
        ("macros", "<STREAMINFO> 1 2", "<STREAMINFO> 2 1 1", "macros:2: several streams"),
        ("macros", "<NULLD>", "<GAMMAD>", "macros:3: duration models"),
        ("macros", "<MIXTURE> 1 0.25", "<TMIX> pool 1", r"macros:\d+: tied-mixture"),
        ("macros", '~u "centre"', '~j "lda"', r"macros:\d+: transforms \(~j\)"),
        ("macros", "<MFCC_0>", "<PLP_0>", "PLP_0, are not supported"),
        ("macros", "<VECSIZE> 2", "<VECSIZE> 2000000000", "macros:3: expected a vector size"),
        ("macros", "1.0 4e0", "1.0 0", "macros:6: <VARIANCE> must lie"),
        ("macros", "1.0 4e0", "1.0 nan", "macros:6: <VARIANCE> must lie"),
        ("macros", "0 0.6 0.4\n", "0 0.6 0.6\n", "macros:8: row 2 .* does not sum to 1"),
        ("hmmdefs", '"s1"', '"s0"', "hmmdefs:5: ~s 's0' is used before"),
        ("hmmdefs", TWO, BACKWARD, r"hmmdefs:\d+: transitions backward"),
        ("hmmdefs", hmm("b-a+b", [5, 4], TWO), hmm("b-a+b", [5], ONE), "different numbers"),
        ("hmmdefs", HMMDEFS[60:], "", "hmmdefs:.*(needs a name|the file ends|before it is)"),
        ("tiedlist", "c\n", "d\n", "tiedlist:4: the model 'd' is not defined"),
        ("trees", '"s6"', "0", "trees:7: node 0 has two parents"),
        ("config", "# coding", "WARPFREQ = 1.1", "config:1: WARPFREQ = 1.1 is not supported"),
        ("config", "MFCC_0", "MFCC_E", "TARGETKIND is MFCC_E, but the model is for MFCC_0"),
        ("dict", "0.5 c", "0.5 x", "dict:5: .*'x'"),
    ],
    ids=range(19),
)
def test_refusals_name_their_cause(imported, name, old, new, message):
    with pytest.raises(EscutaError, match=message):
        imported({name: MODEL[name].replace(old, new, 1)})


def test_a_binary_model_is_named(imported):
    with pytest.raises(EscutaError, match="hmmdefs: a binary model"):
        imported({"hmmdefs": MACROS.encode() + b":\x04\0\x27\xc1\x80"})


def test_the_command(imported, run, tmp_path):
    imported()
    result = run("import", "htk", tmp_path / "htk", "-o", tmp_path / "m", "--no-g2p", "--json")
    assert result.json == {"phones": 6, "states": 9, "gaussians": 10, "words": 2}
    assert states(escuta.Model.load(tmp_path / "m"), "b", "a", "c") == [6, 4]


@pytest.fixture(scope="module")
def libri(corpora):
    folder = corpora / "libri"
    words = {"lexicon": folder / "lexicon.txt", "lm": folder / "trigram.arpa"}
    return escuta.import_htk(folder / "htk-model", g2p=False, **words)


def test_features_are_hcopys(corpora, libri):
    [file] = (corpora / "libri/htk-model").glob("*.mfc")
    [audio] = (corpora / "libri/dev").rglob(f"{file.stem}.wav")
    ours = mfcc(read_audio(audio), libri.features)
    assert np.abs(ours - read_parameters(file).values).max() <= 0.01


def test_htks_model_recognises_raw_audio(corpora, libri):
    dev = escuta.read_corpus(corpora / "libri/dev").utterances
    speech = Corpus([utterance for utterance in dev if utterance.speaker == "672"])
    assert escuta.Recognizer(libri).evaluate(speech, jobs=1).wer < 28


def test_a_model_with_long_phones_is_adapted(imported, write, tmp_path):
    longer = HMMDEFS.replace(hmm("c", [8], ONE), hmm("c", [6, 7, 8, 9], SKIPS))
    model, rng = imported({"hmmdefs": longer}), np.random.default_rng(0)
    for name in "xy":
        noise = rng.normal(size=32000) * np.geomspace(1e-3, 0.1, 32000)
        soundfile.write(write(f"speech/{name}.txt", "ab c").with_suffix(".wav"), noise, 16000)
    before, after = model.acoustic, escuta.adapt(model, tmp_path / "speech").acoustic
    assert np.array_equal(after.transitions, before.transitions)
    assert not np.allclose(after.mixtures.means, before.mixtures.means)
