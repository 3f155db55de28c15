"""Synthetic speech in which each phone is a pair of tones, so its boundaries are known."""

import numpy as np
import soundfile

RATE = 16000
TONES = {
    "a": (700, 1300),
    "e": (450, 2100),
    "E": (600, 1800),
    "o": (400, 900),
    "s": (4500, 6000),
    "m": (250, 2900),
    "9": (1500, 3600),
    "l": (1000, 2500),
}
WORDS = {
    "sol": "s o l",
    "mel": "m E l",
    "mesa": "m e s a",
    "ela": "E l a",
    "olá": "o l a",
    "sem": "s e m",
    "e": "e",
    "nove": "9 o m",
}
NEW_WORDS = {"lama": "l a m a"}  # in no training sentence
LEXICON = "".join(f"{word} {phones}\n" for word, phones in WORDS.items())


def speak(words, rng, pitch=1.0):
    """The samples, and each word's start and end in seconds."""
    known = WORDS | NEW_WORDS
    parts, spans, length = [np.zeros(int(rng.uniform(0.15, 0.3) * RATE))], [], 0
    for k, word in enumerate(words):
        start = sum(map(len, parts))
        for phone in known[word].split():
            times = np.arange(int(rng.uniform(0.07, 0.13) * RATE)) / RATE
            tones = np.array(TONES[phone]) * pitch * rng.uniform(0.98, 1.02, 2)
            parts.append(rng.uniform(0.1, 0.2) * np.sin(2 * np.pi * np.outer(times, tones)).sum(1))
        length = sum(map(len, parts))
        spans.append((start / RATE, length / RATE))
        # With no pause, two words that meet in one phone could not be told from one.
        touching = k + 1 < len(words) and known[word][-1] == known[words[k + 1]][0]
        if k + 1 == len(words) or touching or rng.random() < 0.2:
            parts.append(np.zeros(int(rng.uniform(0.15, 0.3) * RATE)))
    samples = np.concatenate(parts)
    return samples + rng.normal(0, 0.002, len(samples)), spans


def write_corpus(root, speakers, sentences, seed):
    rng = np.random.default_rng(seed)
    for speaker in range(speakers):
        (folder := root / f"s{speaker}").mkdir(parents=True)
        pitch = rng.uniform(0.97, 1.03)
        for k in range(sentences):
            words = rng.choice(list(WORDS), rng.integers(3, 7)).tolist()
            soundfile.write(folder / f"s{speaker}_{k}.wav", speak(words, rng, pitch)[0], RATE)
            (folder / f"s{speaker}_{k}.txt").write_bytes(
                f"{' '.join(words).capitalize()}.".encode()
            )


def talk(sentences, noise=0.002):
    """Sentences with a second of pause around each, and the times of all their words."""
    rng = np.random.default_rng(0)
    parts, spans = [rng.normal(0, noise, RATE)], []
    for sentence in sentences:
        samples, own = speak(sentence.split(), rng)
        spans += (np.array(own) + sum(map(len, parts)) / RATE).tolist()
        parts += [samples, rng.normal(0, noise, RATE)]
    return np.concatenate(parts), spans
