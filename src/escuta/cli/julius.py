"""`escuta julius`."""

from typing import Any
lazy import asyncio

from typer import Context

from escuta.cli.console import finish
from escuta.cli.serve import require_server
lazy from escuta.interop import run_julius
lazy from escuta.recognizer import Recognizer
lazy from escuta.server import ModuleSetup, Service, run_module

# Julius's flags have one dash, and -h names its acoustic model.
CONTEXT = {
    "allow_extra_args": True,
    "ignore_unknown_options": True,
    "help_option_names": ["--help"],
}


def julius(context: Context) -> None:
    """Recognise as Julius does: escuta julius -C file.jconf [Julius's flags].

    It reads HTK's text models and ARPA files or grammars, and prints Julius's result lines.
    Options that are not supported are named on standard error.
    """
    finish(run_julius(context.args, lambda text: print(text, end="", flush=True), _serve))


def _serve(recognizer: Recognizer, setup: dict[str, Any]) -> None:
    require_server()
    asyncio.run(run_module(Service(recognizer), ModuleSetup(**setup)))
