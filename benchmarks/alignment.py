"""The figures on alignment and long recordings: python benchmarks/alignment.py EXPERIMENT [MODEL]

The model is the bundled one by default. `phones` needs one trained on ptbr/train.
"""

import difflib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from common import CORPORA, LIBRI, header, row

import escuta
from escuta.aligning import ForcedAligner
from escuta.audio import read_audio
from escuta.transcript.textgrid import read_tiers


def matched(ours: list, theirs: list) -> list[tuple]:
    texts = [[item[0].lower() for item in items] for items in (ours, theirs)]
    blocks = difflib.SequenceMatcher(None, *texts, autojunk=False).get_matching_blocks()
    return [(ours[a + k], theirs[b + k]) for a, b, size in blocks for k in range(size)]


def distances(pairs: list[tuple]) -> np.ndarray:
    return 1000 * np.abs([np.subtract(ours[1:3], theirs[1:3]) for ours, theirs in pairs])


def agreement(name: str, apart: np.ndarray) -> None:
    header("Boundaries", "Count", "Mean ms", "Within 20 ms %", "Within 50 ms %")
    shares = (f"{100 * (apart <= limit + 1e-6).mean():.1f}" for limit in (20, 50))
    row(name, apart.size, f"{apart.mean():.1f}", *shares)


def aligned(model: escuta.Model, folder: Path) -> list:
    return list(ForcedAligner(model).corpus(escuta.read_corpus(folder), None, None))


def words(model: escuta.Model) -> None:
    pairs, results = [], aligned(model, LIBRI / "align")
    for utterance, alignment in results:
        reference = read_tiers(LIBRI / "align-reference" / f"{utterance.place}.TextGrid")[0]
        pairs += matched(list(alignment.words), list(reference.entries))
    agreement("Words, libri/align", distances(pairs))
    print(sum(bool(alignment.flags) for _, alignment in results), "of", len(results), "flagged")


def phones(model: escuta.Model) -> None:
    """The two phone sets differ, so each reference boundary takes the nearest of ours."""
    apart = []
    for utterance, alignment in aligned(model, CORPORA / "ptbr/test"):
        lines = (CORPORA / f"ptbr/test-phone-labels/{utterance.id}.lab").read_text().splitlines()
        theirs = np.array([int(line.split()[1]) / 1e7 for line in lines[:-1] if line.strip()])
        ours = np.array([phone[1:3] for phone in alignment.phones]).ravel()
        apart += list(1000 * np.abs(theirs[:, None] - ours).min(axis=1))
    agreement("Phones, ptbr/test", np.array(apart))


def join(utterances: list, path: Path, times: int = 1) -> dict[str, float]:
    """Write the recordings as one; return where each starts."""
    starts = {}
    with soundfile.SoundFile(path, "w", 16000, 1, "PCM_16") as out:
        for utterance in utterances * times:
            starts.setdefault(utterance.id, out.frames / 16000)
            out.write(read_audio(utterance.audio).samples)
    return starts


def long(model: escuta.Model, part: str = "test") -> None:
    results, rng = aligned(model, LIBRI / part), np.random.default_rng(0)
    foreign = [u.text for u in escuta.read_corpus(LIBRI / "train").utterances]
    header("Transcript", "Words", "Within 50 ms %", "Damaged places flagged", "Other flags")
    with tempfile.TemporaryDirectory() as scratch:
        starts = join([u for u, _ in results], path := Path(scratch, "all.wav"))
        for name, share in (("Right", 0), ("5% removed, 5% inserted", 0.05)):
            count = round(share * len(results))
            removed, inserted = (rng.choice(len(results), count, replace=False) for _ in range(2))
            texts, expected, damage = [], [], []
            for k, (utterance, alignment) in enumerate(results):
                at = starts[utterance.id]
                if k in inserted:
                    texts.append(rng.choice(foreign))
                    damage.append((at, at))
                if k in removed:
                    damage.append((at, at + alignment.duration))
                else:
                    texts.append(utterance.text)
                    expected += [(w.text, w.start + at, w.end + at) for w in alignment.words]
            whole = escuta.Recognizer(model).align(path, "\n".join(texts))
            close = (distances(matched(list(whole.words), expected)).max(axis=1) <= 50.001).sum()
            near = np.array(
                [
                    [f.start - 2 < end and start < f.end + 2 for f in whole.flags]
                    for start, end in damage
                ],
                bool,
            ).reshape(len(damage), len(whole.flags))
            flagged = f"{near.any(axis=1).sum()} of {len(damage)}"
            row(
                name,
                len(expected),
                f"{100 * close / len(expected):.1f}",
                flagged,
                (~near.any(axis=0)).sum(),
            )


def speaker(model: escuta.Model) -> None:
    recognizer, corpus = escuta.Recognizer(model), escuta.read_corpus(LIBRI / "test")
    corpus.utterances = max(corpus.by_speaker(), key=lambda own: sum(len(u.text) for u in own))
    with tempfile.TemporaryDirectory() as scratch:
        join(corpus.utterances, path := Path(scratch, "all.wav"))
        heard = recognizer.transcribe(path)
    whole = escuta.score({"": " ".join(u.text for u in corpus.utterances)}, {"": heard.text})
    header("Words", "WER % file by file", "WER % as one recording")
    row(whole.counts.words, f"{recognizer.evaluate(corpus).wer:.2f}", f"{whole.wer:.2f}")


def memory(model: escuta.Model, lengths: tuple[int, ...] = (1, 10)) -> None:
    """Run it twice after an install: compiling takes memory too."""
    utterances = escuta.read_corpus(LIBRI / "align").utterances  # twelve minutes
    header("Command", "Hours", "Processor seconds", "Peak MB")
    with tempfile.TemporaryDirectory() as scratch:
        audio, text, out = (Path(scratch, name) for name in ("all.wav", "all.txt", "out.json"))
        model.save(folder := Path(scratch, "model"))
        for hours in lengths:
            join(utterances, audio, 5 * hours)
            text.write_text("\n".join([u.text for u in utterances] * 5 * hours))
            quick = ["--preset", "fast"]
            for command in (["align", audio, text], ["transcribe", audio, *quick]):
                line = [sys.executable, "-m", "escuta", *command, "-m", folder, "-o", out]
                process = subprocess.Popen(line, stdout=subprocess.DEVNULL)
                _, status, usage = os.wait4(process.pid, 0)
                assert status == 0
                row(
                    command[0],
                    hours,
                    round(usage.ru_utime + usage.ru_stime),
                    usage.ru_maxrss // 1024,
                )


if __name__ == "__main__":
    experiments = {run.__name__: run for run in (words, phones, long, speaker, memory)}
    experiments[sys.argv[1]](escuta.Model.load(*sys.argv[2:3]))
