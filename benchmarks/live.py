"""The figures on grammars and streams: python benchmarks/live.py EXPERIMENT [PART [MODEL]]

PART is `test`, or `dev` for the speech on which settings were chosen.
"""

import sys
import time
from collections import Counter

import numpy as np
from common import CORPORA, LIBRI, header, row

import escuta
from escuta.audio import read_audio
from escuta.corpus import Corpus, Utterance
from escuta.text import words

CHUNK = 1600  # samples


def said(utterance: Utterance) -> str:
    return " ".join(words(utterance.text or ""))


def grammar(recognizer: escuta.Recognizer, part: str) -> None:
    """The 20 commonest utterances of an4 are the commands; each file is heard alone."""
    train, test = (escuta.read_corpus(CORPORA / "an4", use).utterances for use in ("train", "test"))
    commands = [text for text, _ in Counter(map(said, train + test)).most_common(20)]
    an4, libri = test if part == "test" else train, escuta.read_corpus(LIBRI / part).utterances
    recognizer.set_grammar(commands)
    header("Speech", "Files", "Right %", "Wrong command %", "Rejected %")
    for name, utterances in {
        "Commands": [u for u in an4 if said(u) in commands],
        "Other an4 speech": [u for u in an4 if said(u) not in commands],
        "LibriSpeech": libri[::3],
    }.items():
        results = recognizer.transcribe_corpus(
            Corpus([u._replace(speaker=u.id) for u in utterances])
        )
        right = np.mean([r.transcript.text == said(r.utterance) for r in results])
        rejected = np.mean([not r.transcript.words for r in results])
        shares = right, 1 - right - rejected, rejected
        row(name, len(results), *(f"{100 * share:.1f}" for share in shares))


def streams(recognizer: escuta.Recognizer, part: str) -> None:
    """A new stream for each file, and one for each speaker with a second between the files."""
    recognizer.warm_up()
    speakers = escuta.read_corpus(LIBRI / part).by_speaker()
    header("Stream", "WER %", "RTF", "Final: median ms", "99th percentile", "Longest")
    for name, groups in {
        "For each file": [[u] for own in speakers for u in own],
        "For each speaker": speakers,
    }.items():
        references, heard, waits, seconds, start = {}, {}, [], 0.0, time.thread_time()
        for group in groups:
            gap = np.zeros(16000, np.float32)
            samples = np.concatenate([x for u in group for x in (read_audio(u.audio).samples, gap)])
            stream, finals = recognizer.stream(16000), []
            for at in range(0, len(samples), CHUNK):
                before = time.thread_time()
                if new := [u.text for u in stream.feed(samples[at : at + CHUNK]) if u.final]:
                    waits.append(1000 * (time.thread_time() - before))
                    finals += new
            finals += [update.text for update in stream.finish()]
            references[group[0].id] = " ".join(map(said, group))
            heard[group[0].id] = " ".join(finals)
            seconds += len(samples) / 16000 - len(group)
        rtf, wer = (time.thread_time() - start) / seconds, escuta.score(references, heard).wer
        row(
            name,
            f"{wer:.2f}",
            f"{rtf:.4f}",
            *np.percentile(waits, [50, 99, 100]).round().astype(int),
        )


def files(recognizer: escuta.Recognizer, part: str) -> None:
    """What the streams are to be compared with."""
    result = recognizer.evaluate(LIBRI / part, speaker_from="file")
    print(f"File by file: WER {result.wer:.2f}, RTF {result.rtf:.4f}")


if __name__ == "__main__":
    experiment, part, model = [*sys.argv[1:], None, None][:3]
    experiments = {run.__name__: run for run in (grammar, streams, files)}
    experiments[experiment](escuta.Recognizer(model), part or "test")
