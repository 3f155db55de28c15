"""Julius's module mode: one stream of audio, whose results go to every client."""

import asyncio
import socket
import sys
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass
from typing import Literal

from escuta import __version__
from escuta.errors import EscutaError, log
from escuta.live import Update, sources
from escuta.server import module_messages as messages
from escuta.server.module_grammars import GRAMMAR_COMMANDS, Grammars
from escuta.server.module_messages import element
from escuta.server.service import Service

_MOST_UNREAD = 1 << 20  # bytes that a client may leave waiting
_LONGEST_PACKET = 1 << 20
_PROCESS = "_default"


@dataclass(frozen=True)
class ModuleSetup:
    port: int = 10500
    input: Literal["mic", "stdin", "adinnet"] = "mic"
    adinnet_port: int = 5530
    device: str | None = None


class Module:
    def __init__(
        self, service: Service, setup: ModuleSetup, own: socket.socket, audio: socket.socket | None
    ) -> None:
        self._service, self._setup, self._sockets = service, setup, (own, audio)
        self._recognizer = service.recognizer.with_options()
        self._grammars = Grammars(service.recognizer)
        self._rate = self._recognizer.model.features.sample_rate
        if setup.input == "mic":
            self._rate = sources.microphone(setup.device).rate
        self._stream = self._recognizer.stream(self._rate, pause=service.pause)
        self._clients, self._has_client = set[asyncio.StreamWriter](), threading.Event()
        self._lock, self._sender = asyncio.Lock(), asyncio.Lock()
        self._active = self._wanted = True  # whether it listens, and whether it is asked to
        self._begun, self._on_change, self._waiting = False, "PAUSE", 0

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        own, audio = self._sockets
        servers = [await asyncio.start_server(self._serve, sock=own)]
        log.info(f"Julius's module protocol is on port {own.getsockname()[1]}")
        if audio:
            servers.append(await asyncio.start_server(self._receive_audio, sock=audio))
            log.info(f"Its adinnet audio goes to port {audio.getsockname()[1]}")
        else:
            loop = asyncio.get_running_loop()
            threading.Thread(target=self._read_audio, args=[loop], daemon=True).start()
        yield
        for server in servers:
            server.close()
        for client in self._clients:
            client.close()

    def _read_audio(self, loop: asyncio.AbstractEventLoop) -> None:
        """The microphone is open only while there is a client."""
        try:
            while self._has_client.wait():
                live = self._setup.input == "mic"
                source = sources.microphone(self._setup.device) if live else self._pipe()
                with closing(source.chunks) as chunks:
                    for chunk in chunks:
                        asyncio.run_coroutine_threadsafe(self._hear(chunk), loop).result()
                        if live and not self._has_client.is_set():
                            break
                asyncio.run_coroutine_threadsafe(self._hear(None), loop).result()
                if not live:
                    return
        except EscutaError as error:
            log.warning(f"--module has no more audio: {error}")

    def _pipe(self) -> sources.Source:
        # Not sys.stdin, whose lock Python would wait for at its exit.
        source = sources.piped(open(sys.stdin.fileno(), "rb", closefd=False), self._rate)  # noqa: SIM115
        self._stream = self._recognizer.stream(source.rate, pause=self._service.pause)
        return source

    async def _receive_audio(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        """Each packet has its length first; a length of 0 ends an utterance."""
        with closing(writer):
            if self._waiting >= self._service.limits.max_streams:
                return
            self._waiting += 1
            async with self._sender:  # senders take turns, as they do with Julius
                self._waiting -= 1
                with suppress(asyncio.IncompleteReadError, ConnectionError):
                    while True:
                        size = int.from_bytes(await reader.readexactly(4), "little")
                        if size > _LONGEST_PACKET or size % 2:
                            break
                        await self._hear(await reader.readexactly(size) or None)
                await self._hear(None)

    async def _hear(self, chunk: bytes | None) -> None:
        """Take audio, or with None end the utterance; then do what was waiting for that."""
        async with self._lock:
            stream = self._stream
            if self._active:
                await self._report(stream.flush if chunk is None else lambda: stream.feed(chunk))
            changed = self._grammars.listener is not self._recognizer.listener
            if changed and self._on_change != "WAIT":
                await self._report(stream.flush, drop=self._on_change == "TERMINATE")
            if not self._begun:
                self._recognizer.listener = self._grammars.listener
                await self._switch()

    async def _switch(self) -> None:
        if (active := self._wanted and not self._grammars.empty) != self._active:
            await self._report(self._stream.flush, drop=True)
            self._active = active
            self._tell(messages.started() if active else element("STOPPROC"))

    async def _report(self, step: Callable[[], list[Update]], drop: bool = False) -> None:
        updates = await asyncio.to_thread(step)
        if drop and self._begun:
            self._tell(messages.terminated())
        for update in () if drop else updates:
            if not self._begun:
                self._tell(messages.begun())
            if update.final:
                listener = self._recognizer.listener
                self._tell(messages.result(update, listener, self._grammars.matching(update)))
            self._begun = not update.final
        self._begun &= not drop

    def _tell(self, text: str) -> None:
        for client in self._clients:
            _send(client, text)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        async def line() -> str:
            return (await reader.readuntil(b"\n")).decode(errors="replace").strip()

        gone = (asyncio.IncompleteReadError, asyncio.LimitOverrunError, ConnectionError)
        with closing(writer), suppress(*gone):
            if len(self._clients) >= self._service.limits.max_streams:
                return
            self._clients.add(writer)
            self._has_client.set()
            try:
                _send(writer, messages.started() if self._active else element("STOPPROC"))
                # Anything else ends the connection, so a web page's request gets nowhere.
                while (reply := await self._obey(await line(), line)) is not None:
                    _send(writer, reply)
                    await self._hear(b"")
            finally:
                self._clients.remove(writer)
                if not self._clients:
                    self._has_client.clear()

    async def _obey(self, command: str, line: messages.Line) -> str | None:
        name, _, argument = command.partition(" ")
        match name:
            case "":
                return ""
            case "STATUS":
                return element("SYSINFO", PROCESS="ACTIVE" if self._active else "SLEEP")
            case "VERSION":
                return element("ENGINEINFO", TYPE="Escuta", VERSION=__version__, CONF="")
            case "PAUSE" | "RESUME" | "TERMINATE":
                self._wanted = name == "RESUME"
                if name == "TERMINATE":
                    async with self._lock:
                        await self._switch()
                return ""
            case "INPUTONCHANGE":
                if (mode := await line()) not in ("TERMINATE", "PAUSE", "WAIT"):
                    return None
                self._on_change = mode
                return ""
            case "LISTPROCESS" | "CURRENTPROCESS" | "SHIFTPROCESS":
                if name == "CURRENTPROCESS" and await line() not in ("", _PROCESS):
                    return element("RECOGPROCESS", STATUS="ERROR", REASON="NO SUCH PROCESS")
                grammar = self._grammars.listener.grammar is not None
                return messages.process(name, _PROCESS, grammar, self._wanted)
            case "ACTIVATEPROCESS" | "DEACTIVATEPROCESS":
                if await line() != _PROCESS:
                    return element("RECOGPROCESS", STATUS="ERROR", REASON="NO SUCH PROCESS")
                self._wanted = name == "ACTIVATEPROCESS"
                return element("RECOGPROCESS", INFO=name.replace("PROCESS", "D"), NAME=_PROCESS)
            case "ADDPROCESS" | "DELPROCESS":
                await line()
                return element("RECOGPROCESS", STATUS="ERROR", REASON="THERE IS ONE PROCESS")
            case _ if name in GRAMMAR_COMMANDS:
                return await self._grammars.obey(name, argument.strip(), line)
        return None  # DIE


def _send(client: asyncio.StreamWriter, text: str) -> None:
    if client.transport.get_write_buffer_size() > _MOST_UNREAD:
        client.transport.abort()
    elif not client.is_closing():
        client.write(text.encode())
