"""Tuning a user's own Julius executable, by running it."""

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import soundfile

from escuta.audio import read_audio
from escuta.corpus import Corpus, Utterance
from escuta.errors import EscutaError
from escuta.files import PathLike
from escuta.jconf import jconf_text as jconf_text
from escuta.jconf import julius_arguments, read_jconf
from escuta.options import DecoderOptions
from escuta.parallel import ordered_map
from escuta.scoring import Score, score
from escuta.scoring.rates import scored_words
from escuta.text import NO_LANGUAGE
from escuta.tuning.space import Values
from escuta.tuning.trials import Outcome

_FILE_LINE = re.compile(r"input speechfile: .*?(\d+)\.wav$", re.M)
_SENTENCE_LINE = re.compile(r"^sentence1:(.*)$", re.M)
_RATE_LINE = re.compile(r"sample frequency\s*=\s*(\d+)")


class JuliusEngine:
    """The starting settings are whatever the jconf says. Time is measured, less loading."""

    def __init__(
        self,
        executable: PathLike,
        jconf: PathLike,
        sample: Corpus,
        held_out: Corpus,
        folder: Path,
        timeout: float,
        encoding: str,
        channel: int | None,
        jobs: int | None,
    ) -> None:
        if not hasattr(os, "wait4"):
            raise EscutaError("tuning Julius needs Linux, macOS or WSL, to measure its time")
        if not (found := shutil.which(executable)):
            raise EscutaError(f"{executable}: no such program; name it with --julius")
        if not Path(jconf).is_file():
            raise EscutaError(f"{jconf}: no such file")
        self.jconf, self._program = Path(jconf).resolve(), Path(found).resolve()
        given = read_jconf(self.jconf)
        if server := given.last("-module"):
            raise server.fault("would make Julius wait for a client; tune a jconf without it")
        self._files = given.files
        self._folder, self._timeout, self._encoding, self._jobs = folder, timeout, encoding, jobs
        self.start: Values = {}
        banner, self._loading, failure = self._execute({}, range(0))
        if failure:
            raise EscutaError(f"{jconf}: Julius cannot start with it: {failure}")
        rate = int(stated[1]) if (stated := _RATE_LINE.search(banner)) else 16000
        self._utterances, self._seconds = sample.utterances + held_out.utterances, list[float]()
        for k, utterance in enumerate(self._utterances):
            audio = read_audio(utterance.audio, channel, utterance.span).resampled(rate)
            soundfile.write(folder / f"{k}.wav", audio.samples.clip(-1, 1), rate, "PCM_16")
            self._seconds.append(audio.seconds)
        self.words = [
            len(scored_words(utterance.text or "", NO_LANGUAGE)) for utterance in sample.utterances
        ]
        self.durations = self._seconds[: len(self.words)]

    def identity(self) -> Any:
        texts = (path.read_bytes() for path in self._files)
        return {"jconf": hashlib.sha256(b"".join(texts)).hexdigest()}

    def settings(self, changes: Values) -> Values:
        julius_arguments(changes)
        DecoderOptions().updated(changes)
        return changes

    def run(self, candidates: list[Values], part: slice) -> Iterator[Outcome]:
        def attempt(settings: Values) -> Outcome:
            result, seconds, failure = self._recognise(settings, range(len(self.words))[part])
            return Outcome([scored.counts.errors for scored in result.utterances], seconds, failure)

        return ordered_map(attempt, candidates, self._jobs)

    def hastened(self, settings: Values) -> Values:
        return settings

    def held_out(self, settings: Values) -> tuple[Score, float]:
        result, seconds, _ = self._recognise(settings, range(len(self.words), len(self._seconds)))
        return result, seconds / sum(self._seconds[len(self.words) :])

    def _recognise(self, settings: Values, numbers: range) -> tuple[Score, float, str]:
        output, seconds, failure = self._execute(settings, numbers)
        pieces = _FILE_LINE.split(output)[1:]
        heard = {
            number: found[1] if (found := _SENTENCE_LINE.search(text)) else ""
            for number, text in zip(pieces[::2], pieces[1::2], strict=True)
        }
        if not failure and not heard:
            failure = f"Julius read no audio: {_last_words(output)}"
        utterances: list[Utterance] = self._utterances
        said = {str(k): utterances[k].text or "" for k in numbers}
        return score(said, heard), max(seconds - self._loading, seconds / 100), failure

    def _execute(self, settings: Values, numbers: range) -> tuple[str, float, str]:
        """Julius's output, its processor seconds, and why it failed if it did."""
        limit = self._timeout + (
            self._timeout / 60 * sum(self._seconds[k] for k in numbers) if numbers else 0
        )
        with (
            tempfile.NamedTemporaryFile("w", dir=self._folder) as listing,
            tempfile.TemporaryFile(dir=self._folder) as output,
        ):
            listing.write("".join(f"{self._folder / f'{k}.wav'}\n" for k in numbers))
            listing.flush()
            command: list[Any] = [
                self._program,
                "-C",
                self.jconf,
                "-input",
                "rawfile",
                "-filelist",
                listing.name,
            ]
            command += [item for line in julius_arguments(settings) for item in line]
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
            timer = threading.Timer(limit, process.kill)
            timer.start()
            try:
                _, status, usage = os.wait4(process.pid, 0)
                process.returncode, late = os.waitstatus_to_exitcode(status), not timer.is_alive()
            finally:
                timer.cancel()
                process.kill()
            output.seek(0)
            text = output.read().decode(self._encoding, "replace")
        failure = (
            f"exit status {process.returncode}: {_last_words(text)}" if process.returncode else ""
        )
        return (
            text,
            usage.ru_utime + usage.ru_stime,
            f"timed out after {limit:.0f} s" if late else failure,
        )


def _last_words(output: str) -> str:
    lines = output.strip().split("\n")
    return next((line for line in lines if line.lower().startswith("error")), lines[-1])[:200]
