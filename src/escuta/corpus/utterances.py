"""What a corpus holds, whatever its layout."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from escuta.errors import log


@dataclass(frozen=True)
class Utterance:
    id: str
    audio: Path
    text: str | None = None  # as written; None if there is no transcript
    speaker: str | None = None  # None if it shares a speaker with no other utterance


@dataclass
class Corpus:
    utterances: list[Utterance] = field(default_factory=list)
    layout: str = ""
    speaker_rule: str = ""  # what was assumed about speakers
    lexicon: Path | None = None  # one that came with the corpus
    failures: list[str] = field(default_factory=list)  # inputs left out, each with its cause

    def fail(self, message: str) -> None:
        log.warning(message)
        self.failures.append(message)

    def by_speaker(self) -> list[list[Utterance]]:
        groups: dict[object, list[Utterance]] = defaultdict(list)
        for utterance in self.utterances:
            groups[utterance.speaker or (utterance.id,)].append(utterance)
        return list(groups.values())

    def summary(self) -> str:
        return (
            f"{len(self.utterances)} utterance(s), {len(self.by_speaker())} speaker(s) "
            f"({self.layout}; {self.speaker_rule})"
        )


def distinct_names(choices: list[list[str]]) -> list[str]:
    """Give each item the first of its names that no other item needs."""
    names = [options[0] for options in choices]
    for level in range(1, max(map(len, choices), default=0)):
        taken = Counter(names)
        names = [
            options[level] if taken[name] > 1 else name
            for name, options in zip(names, choices, strict=True)
        ]
    return names
