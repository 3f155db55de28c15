"""What a corpus holds, whatever its layout."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from escuta.audio import Span
from escuta.errors import log


class Utterance(NamedTuple):
    id: str
    audio: Path
    text: str | None = None  # as written; None if there is no transcript
    speaker: str | None = None  # None if it shares a speaker with no other utterance
    span: Span | None = None  # of the audio file, if not all of it
    place: str = ""  # where results for the audio file go in an output folder, with no suffix
    source: Path | None = None  # the transcript's own file, if it has one

    @property
    def name(self) -> str:
        """For messages."""
        return f"{self.audio} at {self.span[0]:g} s" if self.span else str(self.audio)

    @property
    def voice(self) -> str:
        """Utterances with one voice are normalised and adapted together."""
        if self.span:  # "A" in one interview is not "A" in the next
            return f"{self.speaker or ''}\0{self.audio}"
        return self.speaker or f"\0{self.id}"

    def absolute(self) -> Utterance:
        """For a process with another working directory."""
        return self._replace(audio=self.audio.absolute())


@dataclass
class Corpus:
    utterances: list[Utterance] = field(default_factory=list)
    layout: str = ""
    speaker_rule: str = ""  # what was assumed about speakers
    lexicon: Path | None = None  # one that came with the corpus
    listings: list[Path] = field(default_factory=list)  # the files that describe it
    failures: list[str] = field(default_factory=list)  # inputs left out, each with its cause

    @property
    def files(self) -> list[Path]:
        """All that it was read from."""
        own = (path for u in self.utterances for path in (u.audio, u.source) if path)
        return [*self.listings, *dict.fromkeys(own)]

    def fail(self, message: str) -> None:
        log.warning(message)
        self.failures.append(message)

    def by_speaker(self) -> list[list[Utterance]]:
        groups: dict[object, list[Utterance]] = defaultdict(list)
        for utterance in self.utterances:
            groups[utterance.voice].append(utterance)
        return list(groups.values())

    def summary(self) -> str:
        return (
            f"{len(self.utterances)} utterance(s), {len(self.by_speaker())} speaker(s) "
            f"({self.layout}; {self.speaker_rule})"
        )


class Share(Corpus):
    """Part of a corpus, in set groups. It reports failures to `whole`, or only lists them."""

    def __init__(self, groups: list[list[Utterance]], whole: Corpus | None = None) -> None:
        super().__init__([utterance for group in groups for utterance in group])
        self._groups, self._report = groups, whole.fail if whole else self.failures.append

    def fail(self, message: str) -> None:
        self._report(message)

    def by_speaker(self) -> list[list[Utterance]]:
        return self._groups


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
