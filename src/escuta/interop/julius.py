"""Running as Julius would, from its options."""

import codecs
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from escuta.audio import Audio, from_samples
from escuta.errors import EscutaError, log, some
from escuta.features.htk_file import SUFFIXES, is_feature_file
from escuta.files import read_lines, write_text
from escuta.hearing import Heard
from escuta.interop.julius_lines import SILENT, Layout
from escuta.interop.julius_models import open_julius
from escuta.jconf import Jconf, parse_arguments
from escuta.live import Update, sources
from escuta.recognizer import Recognizer

_INPUTS = {
    **dict.fromkeys(("rawfile", "file"), "audio"),
    **dict.fromkeys(("mfcfile", "htkparam", "mfc"), "features"),
    **dict.fromkeys(("mic", "alsa", "oss", "pulseaudio", "portaudio"), "mic"),
    "stdin": "stdin",
    "adinnet": "adinnet",
}
# Going on without these would recognise something else than was asked for.
_REFUSED = {
    "-d": "give the ARPA files that mkbingram read, with -nlr and -nrl",
    "-dnnconf": "only Gaussian mixtures are",
    "-wlist": "join the word lists, and give them with -w",
    **dict.fromkeys(("-AM", "-LM", "-SR"), "run one recogniser at a time"),
    **dict.fromkeys(("-cvn", "-vtln"), "the model's features cannot be computed"),
}
# What these ask for is always so.
_ALREADY = (
    *("-multipath", "-iwsp", "-nostrip", "-nocutsilence", "-nopausesegment", "-nocvn", "-novtln"),
    *("-nolattice", "-noconfnet", "-nombr", "-nozmean", "-nolog", "-norealtime"),
)

Write = Callable[[str], object]
Serve = Callable[[Recognizer, dict[str, Any]], object]
"""Speaks the module protocol; it is given its `input`, and any `port` and `adinnet_port`."""


def run_julius(arguments: Sequence[str], write: Write, serve: Serve) -> list[str]:
    """Recognise as `julius ARGUMENTS` would, with its lines to `write`. Returns the failures."""
    jconf = parse_arguments(arguments)
    if option := jconf.last(*_REFUSED):
        raise option.fault(f"is not supported; {_REFUSED[option.flag]}")
    source, listing = _source(jconf), None
    if setup := _module_setup(jconf, source):
        recognizer, _ = open_julius(jconf, _encoding(jconf), 1)
        _name_unused(jconf)
        serve(recognizer, setup)
        return []
    if source in ("audio", "features") and (option := jconf.last("-filelist")):
        listing = [line for _, line in read_lines(option.path) if line[0] != "#"]
    session = _Session.open(jconf, write, files=source in ("audio", "features"))
    _name_unused(jconf)
    if source in ("mic", "stdin"):
        session.listen(source)
        return []
    names = _typed_names() if listing is None else listing
    return session.files(names, features=source == "features")


def _name_unused(jconf: Jconf) -> None:
    jconf.every(*_ALREADY)
    if unused := jconf.unused():
        log.warning(f"Not supported here, and so ignored: {some(unused, 200)}")


def _module_setup(jconf: Jconf, source: str) -> dict[str, Any] | None:
    if not (module := jconf.last("-module")):
        if source == "adinnet":
            raise jconf.every("-input")[-1].fault("adinnet is supported only with -module")
        return None
    if source in ("audio", "features"):
        raise module.fault("is not supported with files; give -input mic, stdin or adinnet")
    setup: dict[str, Any] = {"input": source}
    if module.arguments:
        setup["port"] = module.whole(0, 65535)
    if source == "adinnet" and (option := jconf.last("-adport")):
        setup["adinnet_port"] = option.whole(0, 65535)
    return setup


def _source(jconf: Jconf) -> str:
    if not (option := jconf.last("-input")):
        return "features"  # Julius's default
    if option.word not in _INPUTS:
        raise option.fault(
            f"{option.word[:40]} is not supported; use rawfile, mfcfile, mic, stdin or adinnet"
        )
    return _INPUTS[option.word]


def _typed_names() -> Iterator[str]:
    while True:
        print("enter filename->", end="", file=sys.stderr, flush=True)
        if not (line := sys.stdin.readline()):
            return
        if line.strip():
            yield line.strip()


def _encoding(jconf: Jconf) -> str:
    """-charconv names that of the models' files, and then that of the output."""
    if not (option := jconf.last("-charconv", "-nocharconv")) or option.flag == "-nocharconv":
        return "utf-8"
    try:
        given, wanted = (codecs.lookup(name).name for name in option.words(2))
    except LookupError, ValueError:
        raise option.fault("names an unknown encoding") from None
    if wanted != "utf-8":
        raise option.fault("to other than UTF-8 is not supported; pipe the output through iconv")
    return given


@dataclass
class _Session:
    recognizer: Recognizer
    layout: Layout
    write: Write
    to_files: bool
    shortest: float  # seconds
    longest: float

    @classmethod
    def open(cls, jconf: Jconf, write: Write, files: bool) -> _Session:
        sentences = count.whole(1, 10_000) if (count := jconf.last("-output")) else 1
        switches = [
            jconf.has(f)
            for f in ("-quiet", "-separatescore", "-walign", "-palign", "-fallback1pass")
        ]
        short, long = (
            o.number / 1000 if (o := jconf.last(f)) else -1 for f in ("-rejectshort", "-rejectlong")
        )
        to_files = files and jconf.has("-outfile")
        recognizer, marks = open_julius(jconf, _encoding(jconf), sentences)
        return cls(recognizer, Layout(marks, sentences, *switches), write, to_files, short, long)

    def files(self, names: Iterable[str], features: bool) -> list[str]:
        failures, done = [], 0
        for name in names:
            try:
                self._file(name, features)
                done += 1
            except EscutaError as error:
                log.warning(str(error))
                failures.append(str(error))
        if failures and not done:
            raise EscutaError("no input could be read")
        log.info(f"{done} files processed")
        return failures

    def listen(self, source: str) -> None:
        rate, heard = self.recognizer.model.features.sample_rate, self._observed()
        self.recognizer.warm_up()
        heard.clear()
        audio = (
            sources.microphone(None) if source == "mic" else sources.piped(sys.stdin.buffer, rate)
        )
        stream = self.recognizer.stream(audio.rate)

        def show(updates: list[Update]) -> None:
            if any(update.final for update in updates):
                self.write("".join(self._lines([one for one in heard if _said(one)], self.layout)))
            heard.clear()

        log.info("<<< please speak >>>")
        with closing(audio.chunks) as chunks, suppress(KeyboardInterrupt):
            for chunk in chunks:
                show(stream.feed(chunk))
        show(stream.finish())

    def _file(self, name: str, features: bool) -> None:
        path, heard = Path(name), self._observed()
        if features != is_feature_file(path):
            kind = "rawfile" if features else "mfcfile"
            raise EscutaError(
                f"{name}: feature files end in {' or '.join(SUFFIXES)}; try -input {kind}"
            )
        if self.to_files and path.suffix == ".out":
            raise EscutaError(f"{name}: -outfile would overwrite it")
        self.recognizer.transcribe(
            path if path.suffix.lower() != ".raw" else _raw(path, self.recognizer), jobs=1
        )
        if not features:
            self.write(f"Stat: adin_file: input speechfile: {name}\n")
        elif not self.layout.quiet:
            self.write(f"\ninput MFCC file: {name}\n")
        self.write("".join(self._lines(heard, self.layout)) or SILENT)
        if self.to_files:
            full = replace(self.layout, quiet=False, separate_scores=True)
            write_text(path.with_suffix(".out"), "".join(self._lines(heard, full, False)) or SILENT)

    def _observed(self) -> list[Heard]:
        heard: list[Heard] = []
        self.recognizer.listener.observer = heard.append
        return heard

    def _lines(self, heard: list[Heard], layout: Layout, first_pass: bool = True) -> Iterator[str]:
        for one in heard:
            if (seconds := one.prepared.recording.seconds) < self.shortest:
                yield "<input rejected by short input>\n"
            elif 0 <= self.longest <= seconds:
                yield "<input rejected by long input>\n"
            else:
                yield from layout.first_pass(one) if first_pass else ()
                yield from layout.result(one)


def _said(heard: Heard) -> bool:
    return heard.rejected or bool(heard.decoded.sentences[0].steps)


def _raw(path: Path, recognizer: Recognizer) -> Iterator[Audio]:
    """Julius's bare form: 16-bit big-endian samples, at the model's rate."""
    try:
        samples = np.fromfile(path, ">i2")
        return iter([from_samples(samples, recognizer.model.features.sample_rate)])
    except (OSError, EscutaError) as error:
        raise EscutaError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
