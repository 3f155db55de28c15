"""The routes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response, WebSocket
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from escuta.errors import EscutaError
from escuta.server import uploads, vosk
from escuta.server.access import PUBLIC, Access, Gate, error_response
from escuta.server.module import Module
from escuta.server.service import Service

_PAGE = Path(__file__).parent / "page"
_POLICY = "default-src 'self'; style-src 'unsafe-inline'; media-src blob:; frame-ancestors 'none'"


def create_app(
    service: Service, access: Access | None = None, module: Module | None = None
) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with module.running() if module else nullcontext():
            yield

    app, access = FastAPI(openapi_url=None, lifespan=lifespan), access or Access()
    app.add_middleware(Gate, access, service)
    app.add_middleware(
        CORSMiddleware, allow_origins=access.origins, allow_methods=["*"], allow_headers=["*"]
    )

    @app.exception_handler(ClientDisconnect)
    @app.exception_handler(EscutaError)
    async def bad_input(_: Request, error: Exception) -> Response:
        return error_response(400, str(error))

    @app.exception_handler(HTTPException)
    async def bad_request(_: Request, error: HTTPException) -> Response:
        return error_response(error.status_code, error.detail)

    async def page(request: Request) -> Response:
        name = request.scope["route"].path[1:] or "index.html"
        return FileResponse(_PAGE / name, headers={"Content-Security-Policy": _POLICY})

    for path in PUBLIC:
        app.get(path)(page)

    @app.get("/v1/models")
    async def models() -> dict[str, Any]:
        own = {"id": "escuta", "object": "model", "created": 0, "owned_by": "escuta"}
        return {"object": "list", "data": [own | {"language": service.recognizer.model.language}]}

    @app.post("/v1/audio/transcriptions")
    async def transcriptions(request: Request) -> Response:
        return await uploads.transcribe(request, service)

    @app.post("/v1/audio/alignments")
    async def alignments(request: Request) -> Response:
        return await uploads.align(request, service)

    @app.websocket("/")
    async def stream(socket: WebSocket) -> None:
        await vosk.converse(socket, service)

    return app
