"""The server: thin protocols over one recogniser. See docs/server.md."""

import asyncio
import socket

import uvicorn
from fastapi import FastAPI

from escuta.errors import EscutaError, log
from escuta.server.access import Access
from escuta.server.app import create_app
from escuta.server.module import Module, ModuleSetup
from escuta.server.service import Service
from escuta.server.vosk import MAX_MESSAGE_BYTES

__all__ = ["Access", "ModuleSetup", "Service", "configuration", "create_app", "run", "run_module"]


def run(service: Service, access: Access, port: int, julius: ModuleSetup | None = None) -> None:
    listener = _listening(access.host, port)
    module = _module(service, julius) if julius else None
    service.warm_up()
    host = f"[{access.host}]" if ":" in access.host else access.host
    log.info(f"Serving on http://{host}:{listener.getsockname()[1]}")
    uvicorn.Server(configuration(create_app(service, access, module))).run([listener])


async def run_module(service: Service, julius: ModuleSetup) -> None:
    """Only Julius's protocol, with no HTTP beside it."""
    module = _module(service, julius)
    service.warm_up()
    async with module.running():
        await asyncio.Event().wait()


def _module(service: Service, julius: ModuleSetup) -> Module:
    audio = _listening("127.0.0.1", julius.adinnet_port) if julius.input == "adinnet" else None
    return Module(service, julius, _listening("127.0.0.1", julius.port), audio)


def configuration(app: FastAPI) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        log_level="error",  # a WebSocket's address can hold the token
        proxy_headers=False,
        server_header=False,
        ws_max_size=MAX_MESSAGE_BYTES,
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=2,
    )


def _listening(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise EscutaError(f"cannot listen on {host} port {port}: {error.strerror}") from None
    # Connections inherit it; without it each small reply would wait for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
