"""The figures on training and recognition: python benchmarks/accuracy.py FOLDER EXPERIMENT...

Models are kept in FOLDER and used again from there. Times leave out compiling.
"""

import dataclasses
import itertools
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile
from common import CORPORA, LIBRI, header, row

import escuta
from escuta.audio import read_audio
from escuta.corpus import Corpus
from escuta.lexicon import read_lexicon
from escuta.scoring import Counts
from escuta.training.augmentation import with_noise, with_reverberation

FOLDER = Path(sys.argv[1])
LIBRI_WORDS = {"lexicon": LIBRI / "lexicon.txt", "lm": LIBRI / "trigram.arpa"}
PTBR = CORPORA / "ptbr"


def trained(name: str, corpus: object, **options: object) -> escuta.Model:
    if not (FOLDER / name).exists():
        start = time.process_time()
        model = escuta.train(corpus, **options)
        model.training["seconds"] = round(time.process_time() - start)
        model.save(FOLDER / name)
    return escuta.Model.load(FOLDER / name)


def libri(name: str, **options: object) -> escuta.Model:
    return trained(name, LIBRI / "train", **LIBRI_WORDS, **options)


def tested(
    name: str, model: escuta.Model, corpus: object = LIBRI / "test", **options: object
) -> object:
    speakers = options.pop("speaker_from", None)
    result = escuta.Recognizer(model, **options).evaluate(corpus, speaker_from=speakers)
    size = [model.training[key] for key in ("states", "gaussians")]
    row(name, *size, model.training.get("seconds", ""), f"{result.wer:.2f}", f"{result.rtf:.4f}")
    return result


def triphones() -> None:
    tested("--until triphone", libri("triphone", until="triphone"))
    tested("... --updates baum-welch", libri("baum-welch", until="triphone", updates="baum-welch"))


def stages() -> None:
    tested("--until mono", libri("mono", until="mono"))
    tested("--until lda", libri("lda", until="lda"))
    tested("--no-network", libri("gaussians", network=False))


def default() -> None:
    result = tested("default", libri("sat"))
    heard = [word.confidence for each in result.results for word in each.transcript.words]
    right = np.array([a == b for u in result.score.utterances for a, b in u.pairs if b])
    sure, share = np.array(heard), right.mean()
    area = (
        (sure[right][:, None] > sure[~right]) + (sure[right][:, None] == sure[~right]) / 2
    ).mean()
    entropy = -share * np.log(share) - (1 - share) * np.log(1 - share)
    nce = 1 + np.log(np.where(right, sure, 1 - sure)).mean() / entropy
    print(f"Confidence: AUC {area:.3f}, NCE {nce:.3f}")
    tested("... each file alone", libri("sat"), speaker_from="file")


def decoders() -> None:
    tested("... --no-least-risk", libri("sat"), least_risk=False)
    tested("... --second-pass stack", libri("sat"), second_pass="stack")
    tested("... --adapt-passes 0", libri("sat"), adapt_passes=0)
    for preset in ("fast", "accurate"):
        tested(f"... --preset {preset}", libri("sat"), preset=preset)


def thorough() -> None:
    tested("--thorough, --preset accurate", libri("thorough", thorough=True), preset="accurate")


def an4() -> None:
    tested("an4", trained("an4", CORPORA / "an4"), CORPORA / "an4")


def closed() -> None:
    """The training speech itself, with a language model of its own transcripts."""
    model, corpus = libri("triphone", until="triphone"), escuta.read_corpus(LIBRI / "train")
    own = escuta.lm.train("\n".join(utterance.text for utterance in corpus.utterances))
    counts = tested("closed set", model, corpus, lm=own).score.counts
    print(f"Words correct {counts.correct:.2f}%, sentences {counts.sentence_accuracy:.2f}%")


def hours() -> None:
    utterances = escuta.read_corpus(LIBRI / "train").utterances
    for step in (16, 4):
        model = trained(
            f"every-{step}", Corpus(utterances[::step]), until="triphone", **LIBRI_WORDS
        )
        tested(f"{model.training['hours']:.2f} h", model)


def portuguese() -> None:
    text = {"lm_text": PTBR / "raw-text.txt"}
    model = trained("pt", PTBR / "train", language="pt-BR", **text)
    tested("pt-BR G2P", model, PTBR / "test")
    tested("... on common-voice", model, PTBR / "common-voice")
    # Both lexicons over the words of FalaBrasil's, so that only the pronunciations differ.
    theirs = read_lexicon(PTBR / "falabrasil.dic")
    known = sorted(theirs.keys() & model.lexicon.keys())
    shared = escuta.lm.train(
        (PTBR / "raw-text.txt").read_text("utf-8"), vocabulary=known, language="pt-BR"
    )
    tested("pt-BR G2P, shared words", model, PTBR / "test", lm=shared)
    other = trained("falabrasil", PTBR / "train", language="pt-BR", lexicon=theirs, lm=shared)
    tested("falabrasil.dic, shared words", other, PTBR / "test")
    letters = trained("letters", PTBR / "train", lm=model.lm)
    tested("letters", dataclasses.replace(letters, language="pt-BR"), PTBR / "test")


def bundled(path: Path | None = None, part: str = "test", step: int = 1) -> None:
    """The noise and the room are synthetic."""
    model, rng = escuta.Model.load(path), np.random.default_rng(0)
    clean = escuta.read_corpus(LIBRI / part).utterances[::step]
    effects = {
        "clean": lambda audio: audio,
        "pink noise at 15 dB": lambda audio: with_noise(audio, 15, 1, rng),
        "reverberation, RT60 0.5 s": lambda audio: with_reverberation(audio, 0.5, 0, rng),
    }
    for name, effect in effects.items():
        with tempfile.TemporaryDirectory() as scratch:
            changed = [u._replace(audio=Path(scratch, f"{u.id}.wav")) for u in clean]
            for old, new in zip(clean, changed, strict=True):
                soundfile.write(new.audio, effect(read_audio(old.audio)).samples, 16000, "FLOAT")
            tested(f"bundled, {name}", model, Corpus(changed))
    said = (u.text for u in escuta.read_corpus(CORPORA / "an4", "train").utterances)
    words = {"lm": escuta.lm.train("\n".join(said)), "lexicon": CORPORA / "an4/etc/an4.dic"}
    tested("bundled, an4 with its LM", model, CORPORA / "an4", **words)


def adapted() -> None:
    """Each test speaker's first half adapts the model for their second."""
    model, before, after = libri("sat"), Counts(), Counts()
    recognizer = escuta.Recognizer(model)
    for own in itertools.islice(escuta.read_corpus(LIBRI / "test").by_speaker(), 0, None, 2):
        first, second = Corpus(own[: len(own) // 2]), Corpus(own[len(own) // 2 :])
        before += recognizer.evaluate(second).score.counts
        after += escuta.Recognizer(escuta.adapt(model, first)).evaluate(second).score.counts
    print(f"Adapted: {before.words} words, WER {before.wer:.2f} to {after.wer:.2f}")


if __name__ == "__main__":
    header("System", "States", "Gaussians", "Training s", "WER %", "RTF")
    for experiment in sys.argv[2:]:
        globals()[experiment]()
