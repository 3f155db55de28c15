"""Inputs unlike those that Escuta was tuned on, made from libri."""

from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np
import soundfile

from escuta.audio import read_audio
from escuta.training.augmentation import with_noise
from timing.data import LM_TEXT, Speech, Utterance, pronunciations, write_lines
from timing.own import command

_GRAMMAR_WORDS, _LARGE_VOCABULARY = 100, 200_000
_NOISE_DB = 15


def noisy(speech: Speech, folder: Path) -> Speech:
    """With synthetic pink noise."""
    rng, copies = np.random.default_rng(0), []
    for utterance in speech.utterances:
        audio = with_noise(read_audio(utterance.audio), _NOISE_DB, 1, rng)
        soundfile.write(
            path := folder / f"{utterance.id}.wav", audio.samples.clip(-1, 1), audio.rate
        )
        copies.append(utterance._replace(audio=path))
    return Speech(speech.name, tuple(copies))


def clips(speech: Speech, seconds: int, count: int, folder: Path) -> Speech:
    """Up to `count` pieces of that length, with no text, each its own speaker."""
    pieces = (
        (f"{utterance.id}-{k:02}", samples, rate)
        for utterance in speech.utterances
        for rate in [soundfile.info(utterance.audio).samplerate]
        for k, samples in enumerate(soundfile.blocks(utterance.audio, seconds * rate))
        if len(samples) == seconds * rate
    )
    made = []
    for name, samples, rate in islice(pieces, count):
        soundfile.write(path := folder / f"{name}.wav", samples, rate)
        made.append(Utterance(name, path, "", name))
    return Speech(speech.name, tuple(made))


def word_loop(speech: Speech, folder: Path) -> Path:
    """A grammar of any sequence of the commonest words."""
    said = Counter(word for utterance in speech.utterances for word in utterance.text.split())
    words = " | ".join(word for word, _ in said.most_common(_GRAMMAR_WORDS))
    lines = "#JSGF V1.0;", "grammar loop;", f"public <words> = ({words})+;"
    return write_lines(folder / "loop.gram", lines)


def large_vocabulary(folder: Path) -> tuple[Path, Path]:
    """A lexicon, filled up with synthetic compounds of its words, and an unpruned 4-gram."""
    lexicon, model = folder / "large-lexicon.txt", folder / "large-4-gram.bin"
    if not model.exists():
        entries, rng = pronunciations(), np.random.default_rng(0)
        short = [entry for entry in entries if entry[0].isalpha() and len(entry[0]) <= 6]
        words = {word for word, _ in entries}
        while len(words) < _LARGE_VOCABULARY:
            (head, start), (tail, end) = (short[k] for k in rng.integers(len(short), size=2))
            if head + tail not in words:
                words.add(head + tail)
                entries.append((head + tail, f"{start} {end}"))
        write_lines(lexicon, map(" ".join, entries))
        command("lm", "train", LM_TEXT, "--order", 4, "--vocabulary", lexicon, "-o", model)
    return lexicon, model
