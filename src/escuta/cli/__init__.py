"""The `escuta` command. Its modules import the library only once a command runs."""

import atexit
import gc
import io
import os
import sys
from typing import Annotated

import typer

from escuta import __version__
from escuta.cli import (
    adapt,
    align,
    check,
    g2p,
    htk,
    julius,
    listen,
    lm,
    recognise,
    score,
    serve,
    train,
    tune,
)
from escuta.cli.console import show_log
from escuta.errors import EscutaError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    recognise.transcribe,
    listen.listen,
    serve.serve,
    align.align,
    train.train,
    adapt.adapt,
    recognise.evaluate,
    score.score,
    tune.tune,
    check.check,
    g2p.g2p,
):
    app.command()(command)
app.command(context_settings=julius.CONTEXT)(julius.julius)
app.add_typer(lm.app, name="lm")
app.add_typer(htk.importing, name="import")
app.add_typer(htk.exporting, name="export")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"escuta {__version__}")
        raise typer.Exit


@app.callback()
def escuta(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Train, run, align and tune speech recognisers.

    Exit status: 0 done; 1 some inputs failed and the rest are done; 2 nothing could be done.
    """


def main(arguments: list[str] | None = None) -> None:
    # Our threads run over utterances; BLAS's own would only spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Loading makes nearly this many objects, which all stay; seeking cycles only costs time.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    show_log()
    try:
        app(arguments, prog_name="escuta")
    except (EscutaError, OSError, MemoryError) as error:
        print(f"error: {str(error) or 'out of memory'}", file=sys.stderr)
        sys.exit(2)
