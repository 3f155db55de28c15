"""`escuta listen`."""

import shutil
import signal
import sys
from contextlib import closing
from typing import Annotated, Any, Literal

from typer import Argument, Option

from escuta.cli import flags
from escuta.cli.console import as_json, deliver
from escuta.cli.opening import open_recognizer, recognizer_flags
from escuta.errors import log
from escuta.options import PAUSE_SECONDS, DecoderOptions
lazy from escuta.live import Update, sources

Pause = Annotated[float, Option(help="Seconds of silence that end an utterance.")]
Device = Annotated[str | None, Option(help="The microphone's number, or part of its name.")]


@flags.flags_for(recognizer_flags, DecoderOptions)
def listen(
    source: Annotated[
        Literal["-", "mic"] | None,
        Argument(
            help="Standard input or the microphone; by default the first if it is redirected."
        ),
    ] = None,
    rate: Annotated[
        int | None, Option(help="Hz of raw input; by default the model's, or the microphone's.")
    ] = None,
    pause: Pause = PAUSE_SECONDS,
    device: Device = None,
    list_devices: Annotated[bool, Option("--list-devices", help="Name the microphones.")] = False,
    encoding: flags.Encoding = "utf-8",
    json: Annotated[bool, Option("--json", help="An object a line, partial results too.")] = False,
    **settings: Any,
) -> None:
    """Recognise the microphone, or 16-bit mono audio on standard input, as it comes."""
    if list_devices:
        deliver(sources.devices())
        return
    from_pipe = source == "-" or not (source or device or sys.stdin.isatty())
    recognizer = open_recognizer(settings, encoding)
    recognizer.warm_up()
    audio = (
        sources.piped(sys.stdin.buffer, rate or recognizer.model.features.sample_rate)
        if from_pipe
        else sources.microphone(device, rate)
    )
    stream, stopped = recognizer.stream(audio.rate, pause=pause), list[bool]()

    def stop(*_: object) -> None:
        # The first Ctrl-C lets the last words through; a second does not wait for a stalled pipe.
        stopped.append(True)
        signal.signal(signal.SIGINT, before)

    before = signal.signal(signal.SIGINT, stop)
    log.info(f"Listening at {audio.rate} Hz; Ctrl-C stops.")
    try:
        with closing(audio.chunks) as chunks:
            for chunk in chunks:
                _show(stream.feed(chunk), json)
                if stopped:
                    break
    finally:
        signal.signal(signal.SIGINT, before)
    _show(stream.finish(), json)


def _show(updates: list[Update], json: bool) -> None:
    for update in updates:
        if sys.stderr.isatty() and not json:
            tail = "" if update.final else update.text[1 - shutil.get_terminal_size().columns :]
            print(f"\r\x1b[K{tail}", end="", file=sys.stderr, flush=True)
        if json or (update.final and update.words):
            print(as_json(update.to_dict()) if json else update.text + "\n", end="", flush=True)
        elif update.rejected:
            log.info(f"Rejected at {update.start:.1f} s: no sentence of the grammar.")
