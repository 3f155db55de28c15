"""A recording's alignments as tiers, and those in each file format."""

import csv
import io
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from escuta.transcript.formats import ctm
from escuta.transcript.htk_names import htk_string
from escuta.transcript.results import AlignedWord, Alignment
from escuta.transcript.textgrid import Tier, textgrid_lines, tiled

Format = Literal["textgrid", "json", "ctm", "csv", "htk"]
SUFFIXES = {"textgrid": ".TextGrid", "json": ".json", "ctm": ".ctm", "csv": ".csv", "htk": ".lab"}

_ALIGNED_TIER = re.compile(r"(.* - )?(words|phones|syllables|flags)")


def is_aligned_tier(name: str) -> bool:
    return bool(_ALIGNED_TIER.fullmatch(name))


@dataclass(frozen=True)
class Annotation:
    """All that was aligned in one audio file."""

    name: str
    duration: float
    speakers: Mapping[str, Alignment]  # one named "" gets tiers with plain names
    kept: Sequence[Tier] = ()  # the user's own

    def tiers(self) -> list[Tier]:
        tiers = []
        for speaker, alignment in self.speakers.items():
            syllables = [syllable for word in alignment.words for syllable in word.syllables]
            flags = [
                (f"{f.kind}: {f.text}" if f.text else f.kind, (f.start + f.end) / 2)
                for f in alignment.flags
            ]
            prefix = f"{speaker} - " if speaker else ""
            tiers += [
                Tier(prefix + "words", alignment.words),
                Tier(prefix + "phones", alignment.phones),
            ]
            tiers += [Tier(prefix + "syllables", syllables)] * bool(syllables)
            # Praat keeps one point at a time, so flags that coincide share theirs.
            points: dict[float, str] = {}
            for text, time in flags:
                points[time] = (
                    f"{points[time]}; {text}" if (time := round(time, 4)) in points else text
                )
            tiers += [
                Tier(prefix + "flags", [(points[t], t) for t in sorted(points)], True)
            ] * bool(flags)
        return tiers

    def lines(self, format: Format) -> Iterator[str]:
        if format == "textgrid":
            made = self.tiers()
            own = [tier for tier in self.kept if tier.name not in {new.name for new in made}]
            end = max([self.duration, *(tier.entries[-1][-1] for tier in own if tier.entries)])
            return textgrid_lines(own + made, end)
        return {"json": self._json, "ctm": self._ctm, "csv": self._csv, "htk": self._htk}[format]()

    def _words(self) -> list[tuple[AlignedWord, str]]:
        spoken = ((word, speaker) for speaker, own in self.speakers.items() for word in own.words)
        return sorted(spoken, key=lambda pair: pair[0].start)

    def _json(self) -> Iterator[str]:
        flags = [
            f._asdict() | _speaker(name) for name, own in self.speakers.items() for f in own.flags
        ]
        head = json.dumps(
            {"id": self.name, "duration": self.duration, "flags": flags}, ensure_ascii=False
        )
        yield head[:-1] + ', "words": ['
        for k, (word, speaker) in enumerate(self._words()):
            parts = {
                name: [p._asdict() for p in getattr(word, name)] for name in ("phones", "syllables")
            }
            yield (
                "," * bool(k)
                + "\n"
                + json.dumps(word._asdict() | parts | _speaker(speaker), ensure_ascii=False)
            )
        yield "\n]}\n"

    def _ctm(self) -> Iterator[str]:
        return ctm(self.name, (word for word, _ in self._words()))

    def _csv(self) -> Iterator[str]:
        yield "tier,speaker,start,end,text,score\r\n"
        for speaker, own in self.speakers.items():
            for tier in Annotation("", 0, {"": own}).tiers():
                rows = ((f"{f.kind} {f.text}".strip(), f.start, f.end, "") for f in own.flags)
                for text, start, end, score, *_ in rows if tier.points else tier.entries:
                    line = io.StringIO()
                    csv.writer(line).writerow(
                        [tier.name, _cell(speaker), start, end, _cell(text), score]
                    )
                    yield line.getvalue()

    def _htk(self) -> Iterator[str]:
        """Phones, with each word beside its first; times are in units of 100 ns."""
        words = [word for word, _ in self._words()]
        starts = {word.start: word.text for word in words}
        for text, start, end in tiled(
            (phone for word in words for phone in word.phones), self.duration
        ):
            word = f" {htk_string(starts[start])}" if text and start in starts else ""
            yield f"{round(start * 1e7)} {round(end * 1e7)} {htk_string(text) or 'sil'}{word}\n"


def _speaker(name: str) -> dict[str, Any]:
    return {"speaker": name} if name else {}


def _cell(text: str) -> str:
    """Spreadsheets would run these as formulas. A lone @, the schwa of SAMPA, is safe."""
    return "'" + text if len(text) > 1 and text[0] in "=+-@\t\r" else text
