"""`escuta serve`."""

import os
from importlib import import_module
from typing import Annotated, Any, Literal

from typer import Option

from escuta.cli import flags
from escuta.cli.listen import Device, Pause
from escuta.cli.opening import open_recognizer, recognizer_flags
from escuta.errors import EscutaError
from escuta.options import PAUSE_SECONDS, DecoderOptions, ServerLimits
lazy from escuta.server import Access, ModuleSetup, Service, run


def require_server() -> None:
    try:
        import_module("escuta.server")
    except ImportError as error:
        raise EscutaError(f"serving needs: pip install 'escuta[server]' ({error})") from None


def _port(text: str) -> Any:
    return Option(min=0, max=65535, help=text)


@flags.flags_for(ServerLimits, recognizer_flags, DecoderOptions)
def serve(
    host: Annotated[
        str, Option(help="Address to listen on. Beyond loopback, ESCUTA_TOKEN must be set.")
    ] = "127.0.0.1",
    port: Annotated[int, _port("Of HTTP and the WebSocket; 0 is any free one.")] = 2700,
    allow_host: Annotated[
        list[str] | None, Option(help="A name by which clients reach it; may be repeated.")
    ] = None,
    allow_origin: Annotated[
        list[str] | None, Option(help="A site whose pages may use it; may be repeated.")
    ] = None,
    module: Annotated[
        bool, Option("--module", help="Also speak Julius's module protocol, on loopback.")
    ] = False,
    module_port: Annotated[int, _port("With --module.")] = 10500,
    module_input: Annotated[
        Literal["mic", "stdin", "adinnet"], Option(help="Where --module's audio comes from.")
    ] = "mic",
    adinnet_port: Annotated[int, _port("With --module-input adinnet.")] = 5530,
    device: Device = None,
    pause: Pause = PAUSE_SECONDS,
    encoding: flags.Encoding = "utf-8",
    jobs: flags.Jobs = None,
    **settings: Any,
) -> None:
    """Serve recognition by the protocols of OpenAI, Vosk and Julius, and a page to try it."""
    require_server()
    token = os.environ.get("ESCUTA_TOKEN", "")
    access = Access(host, token, tuple(allow_host or ()), tuple(allow_origin or ()))
    limits = ServerLimits().updated(flags.given(settings, ServerLimits))
    service = Service(open_recognizer(settings, encoding), limits, pause, jobs)
    julius = ModuleSetup(module_port, module_input, adinnet_port, device) if module else None
    run(service, access, port, julius)
