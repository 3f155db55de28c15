"""The WebSocket protocol of Vosk's server: one reply to each message of audio."""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from starlette.websockets import WebSocket, WebSocketDisconnect

from escuta.errors import EscutaError
from escuta.grammar import phrases
from escuta.live import Stream, Update
from escuta.live.sources import without_header
from escuta.server.service import Refusal, Service
from escuta.transcript import Transcript
from escuta.transcript.joining import together

MAX_MESSAGE_BYTES = 1 << 20
MAX_PHRASE_LETTERS = 100_000
MAX_ALTERNATIVES = 100
_UNKNOWN = "[unk]"
_NORMAL, _BAD_DATA, _POLICY, _LATER = 1000, 1007, 1008, 1013  # WebSocket's closing codes


async def converse(socket: WebSocket, service: Service) -> None:
    await socket.accept()
    with suppress(WebSocketDisconnect):
        try:
            with service.streams.take():
                await _answer(socket, service)
            code, problem = _NORMAL, ""
        except Refusal as refusal:
            code, problem = _LATER, str(refusal)
        except EscutaError as error:
            code, problem = _BAD_DATA, str(error)
        except TimeoutError:
            code, problem = _POLICY, f"nothing came for {service.limits.idle_seconds:g} s"
        if problem:
            await socket.send_text(json.dumps({"error": problem}))
        await socket.close(code)


async def _answer(socket: WebSocket, service: Service) -> None:
    session = _Session(service)
    while not session.over:
        async with asyncio.timeout(service.limits.idle_seconds):
            message = await socket.receive()
        if message["type"] == "websocket.disconnect":
            raise WebSocketDisconnect
        data = message["bytes"] if message.get("text") is None else message["text"]
        if (reply := await service.streams.work(session.reply, data)) is not None:
            async with asyncio.timeout(service.limits.idle_seconds):
                # Spaced as Vosk spaces it, for clients that match its replies as text.
                await socket.send_text(json.dumps(reply, separators=(", ", " : ")))


class _Session:
    def __init__(self, service: Service) -> None:
        self._recognizer, self._pause = service.recognizer.with_options(), service.pause
        self._rate = self._recognizer.model.features.sample_rate
        self._stream: Stream | None = None
        self._words, self._alternatives, self._unknown, self._partial = True, 0, "", ""
        self.over = False

    def reply(self, message: bytes | str) -> dict[str, Any] | None:
        if isinstance(message, bytes):
            if self._stream is None:
                rate, message = without_header(message, self._rate)
                self._stream = self._recognizer.stream(rate, pause=self._pause)
            return self._result(self._stream.feed(message), final=False)
        try:
            command = json.loads(message)
        except ValueError, RecursionError:
            command = None
        match command:
            case {"config": dict(config)}:
                self._configure(config)
                return None
            case {"eof": _}:
                self.over = True
                return self._result(self._stream.finish() if self._stream else [], final=True)
            case {"reset": _}:
                return self._result(self._stream.flush() if self._stream else [], final=True)
        raise EscutaError("a text message must be JSON with `config`, `eof` or `reset`")

    def _configure(self, config: dict[str, Any]) -> None:
        def number(name: str, usual: int, allowed: Callable[[int], bool]) -> int:
            with suppress(TypeError, ValueError, OverflowError):
                if allowed(value := round(float(config.get(name, usual)))):
                    return value
            raise EscutaError(f"`{name}` is out of range, or has changed after audio was sent")

        if "model" in config:
            raise EscutaError("`model` cannot be chosen: the server has one, and takes no paths")
        rate, count = self._rate, self._alternatives
        self._rate = number("sample_rate", rate, lambda n: n == rate or not self._stream)
        self._alternatives = number(
            "max_alternatives",
            count,
            lambda n: n == count or (0 <= n <= MAX_ALTERNATIVES and not self._stream),
        )
        if self._alternatives != count:
            self._recognizer = self._recognizer.with_options(sentences=self._alternatives or 1)
        self._words = bool(config.get("words", self._words))
        if "phrase_list" in config:
            self._use_phrases(config["phrase_list"] or [])

    def _use_phrases(self, texts: Any) -> None:
        listed = isinstance(texts, list) and all(isinstance(text, str) for text in texts)
        if not listed or sum(map(len, texts)) > MAX_PHRASE_LETTERS:
            raise EscutaError(
                f"`phrase_list` must be texts, of {MAX_PHRASE_LETTERS} letters in all"
            )
        self._unknown = _UNKNOWN * any(_UNKNOWN in text for text in texts)
        self._recognizer.set_grammar(replace(phrases(texts), loose=True) if texts else None)

    def _result(self, updates: list[Update], final: bool) -> dict[str, Any]:
        if updates:
            self._partial = "" if updates[-1].final else updates[-1].text
        finals = [update.transcript for update in updates if update.final]
        if not finals and not final:
            return {"partial": self._partial}
        whole = together(finals)
        words = [
            {"conf": confidence, "start": start, "end": end, "word": text}
            for text, start, end, confidence in whole.words
        ]
        best = {"result": words} if words and self._words else {}
        text = self._unknown if whole.rejected else whole.text
        return _listed(whole, best, text) if self._alternatives else best | {"text": text}


def _listed(transcript: Transcript, best: dict[str, Any], text: str) -> dict[str, Any]:
    found = [{"confidence": score, "text": words} for words, score in transcript.sentences]
    found = found or [{"confidence": 0.0, "text": text}]
    return {"alternatives": [found[0] | best, *found[1:]]}
