"""The speech that rows are timed on, as Kaldi data directories, which Escuta reads too."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import soundfile
from common import LIBRI

from escuta.files import read_lines, write_text

LEXICON, TRIGRAM, LM_TEXT = (LIBRI / n for n in ("lexicon.txt", "trigram.arpa", "lm-text.txt"))
HTK_MODEL = LIBRI / "htk-model"


class Utterance(NamedTuple):
    id: str
    audio: Path
    text: str
    speaker: str


@dataclass(frozen=True)
class Speech:
    name: str
    utterances: tuple[Utterance, ...]

    @classmethod
    def of(cls, part: str, speakers: int = 1, utterances: int = 1) -> Speech:
        """Every Nth speaker of a part of libri, and every Nth of their utterances."""
        audio, text, speaker = (
            dict(line.split(maxsplit=1) for _, line in read_lines(LIBRI / "kaldi" / part / name))
            for name in ("wav.scp", "text", "utt2spk")
        )
        chosen = sorted(set(speaker.values()))[::speakers]
        names = sorted(name for name in audio if speaker[name] in chosen)[::utterances]
        steps = {"speakers": speakers, "utterances": utterances}
        return cls(
            f"libri/{part}" + "".join(f", 1/{n} of {what}" for what, n in steps.items() if n > 1),
            tuple(Utterance(n, Path(audio[n]), text[n], speaker[n]) for n in names),
        )

    @cached_property
    def seconds(self) -> float:
        return sum(soundfile.info(each.audio).duration for each in self.utterances)

    def write(self, folder: Path) -> Path:
        for name, field in (("wav.scp", "audio"), ("text", "text"), ("utt2spk", "speaker")):
            write_lines(folder / name, (f"{u.id} {getattr(u, field)}" for u in self.utterances))
        return folder


def pronunciations() -> list[tuple[str, str]]:
    """Each line of the lexicon as its word and its phones."""
    return [(word, " ".join(rest)) for word, *rest in (t.split() for _, t in read_lines(LEXICON))]


def write_lines(path: Path, lines: Iterable[object]) -> Path:
    write_text(path, (f"{line}\n" for line in lines))
    return path
