"""Standard error: messages and progress. Standard output: results."""

import json
import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import typer
lazy from rich import progress
lazy from rich.console import Console

from escuta.errors import EscutaError, log
from escuta.files import write_text
from escuta.parallel import Progress


class _ToStandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, so that a live progress bar can keep messages above itself.
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr)


def show_log() -> None:
    log.handlers = [_ToStandardError()]
    log.setLevel(logging.INFO)


@contextmanager
def progress_bars(*, name_stages: bool = False) -> Iterator[Progress]:
    """Bars on a terminal. Elsewhere nothing, or with `name_stages` a line at each piece of news."""
    tasks: dict[str, Any] = {}
    if not sys.stderr.isatty():

        def announce(stage: str, done: int, total: int) -> None:
            name, _, detail = stage.partition("\t")
            if name_stages and tasks.get(name) != detail:
                tasks[name] = detail
                log.info(f"{name}, {done} of {total}: {detail}" if detail else f"{name}...")

        yield announce
        return

    columns = (*progress.Progress.get_default_columns()[:3], progress.TimeElapsedColumn())
    console = Console(stderr=True)
    with progress.Progress(*columns, console=console, transient=not name_stages) as bars:

        def update(stage: str, done: int, total: int) -> None:
            if (name := stage.partition("\t")[0]) not in tasks:
                tasks[name] = bars.add_task(name)
            bars.update(
                tasks[name], description=stage.replace("\t", ": "), completed=done, total=total
            )

        yield update


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False) + "\n"


def deliver(text: str | Iterable[str], output: Path | None = None, *, touch: bool = True) -> None:
    if output is None:
        sys.stdout.writelines([text] if isinstance(text, str) else text)
    else:
        write_text(output, text, touch=touch)


def protect_inputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    def identities(paths: Iterable[Path | None]) -> dict[tuple[int, int], Path]:
        found = {path: path.stat() for path in paths if path and path.exists()}
        return {(status.st_dev, status.st_ino): path for path, status in found.items()}

    if existing := identities(outputs):
        for key in existing.keys() & identities(inputs).keys():
            raise EscutaError(f"{existing[key]}: this is an input; choose another output")


def finish(failures: Sequence[str]) -> None:
    if failures:
        log.warning(f"{len(failures)} input(s) failed, as named above; the rest are done.")
        raise typer.Exit(1)
