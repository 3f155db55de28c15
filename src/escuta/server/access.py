"""Who may use the server, and how much they may send."""

import asyncio
import ipaddress
import secrets
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from escuta.errors import EscutaError
from escuta.server.service import Refusal, Service

SHORTEST_TOKEN = 16
PUBLIC = ("/", "/page.js", "/capture.js")  # the page, which asks for the token


@dataclass(frozen=True)
class Access:
    host: str = "127.0.0.1"
    token: str = ""
    names: tuple[str, ...] = ()  # of this server, besides localhost and any address
    origins: tuple[str, ...] = ()  # of other sites whose pages may call it

    def __post_init__(self) -> None:
        address = _address(self.host)
        local = self.host == "localhost" or (address is not None and address.is_loopback)
        if (self.token or not local) and len(self.token) < SHORTEST_TOKEN:
            raise EscutaError(
                f"serving on {self.host} needs a secret of at least {SHORTEST_TOKEN} characters in "
                "the variable ESCUTA_TOKEN"
            )
        for origin in self.origins:
            if origin.count("/") != 2 or not origin.startswith(("http://", "https://")):
                raise EscutaError(f"--allow-origin {origin}: expected the form https://example.org")

    def check(self, request: HTTPConnection) -> None:
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        try:
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            name = ""
        # Only through a name can another site's page be led to this server (DNS rebinding).
        known = {known.lower() for known in ("localhost", self.host, *self.names)}
        if name not in known and _address(name) is None:
            raise Refusal(403, "this Host is not the server's; see --allow-host")
        if origin not in (None, f"http://{host}", f"https://{host}", *self.origins):
            raise Refusal(403, "pages of this Origin may not use the server; see --allow-origin")
        socket = request.scope["type"] == "websocket"
        if self.token and (socket or request.scope["path"] not in PUBLIC):
            scheme, _, given = request.headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer":  # a browser cannot give a WebSocket a header
                given = request.query_params.get("token", "") if socket else ""
            if not secrets.compare_digest(given.encode(), self.token.encode()):
                raise Refusal(401, "the token is missing or wrong")


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def error_response(status: int, message: str) -> JSONResponse:
    """In the form that OpenAI's clients read."""
    kind = "server_error" if status >= 500 else "invalid_request_error"
    body = {"error": {"message": message, "type": kind, "param": None, "code": None}}
    return JSONResponse(body, status, {"Retry-After": "1"} if status == 503 else None)


class Gate:
    """Refuses a request before its body is read, or as soon as that is too long or too slow."""

    def __init__(self, app: ASGIApp, access: Access, service: Service) -> None:
        self._app, self._access, self._service = app, access, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if scope["type"] != "lifespan":
                self._access.check(request := HTTPConnection(scope))
            if scope.get("method") != "POST":
                await self._app(scope, receive, send)
                return
            self._check_size(int(request.headers.get("content-length", 0)))
            with self._service.uploads.take():
                await self._app(scope, self._limited(receive), send)
        except Refusal as refusal:
            if scope["type"] == "websocket":
                await send({"type": "websocket.close"})  # which the client sees as 403
            else:
                await error_response(refusal.status, str(refusal))(scope, receive, send)

    def _check_size(self, size: int) -> None:
        if size > (most := self._service.limits.max_upload_mb) * 2**20:
            raise Refusal(413, f"uploads are limited to {most:g} MB")

    def _limited(self, receive: Receive) -> Receive:
        size, seconds = 0, self._service.limits.idle_seconds
        patience: float | None = seconds

        async def limited() -> Message:
            nonlocal size, patience
            try:
                message = await asyncio.wait_for(receive(), patience)
            except TimeoutError:
                raise Refusal(408, f"the upload stalled for {seconds:g} s") from None
            size += len(message.get("body", b""))
            self._check_size(size)
            patience = patience if message.get("more_body") else None
            return message

        return limited
