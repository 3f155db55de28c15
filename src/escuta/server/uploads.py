"""Whole recordings: OpenAI's transcription call, and alignment in the same manner."""

import asyncio
import json
import math
import mimetypes
import zlib
from collections.abc import Callable, Iterator
from pathlib import PurePath
from typing import Any, get_args

from starlette.datastructures import FormData, UploadFile
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response

from escuta.audio import Audio, decoded_blocks
from escuta.errors import EscutaError
from escuta.server.service import Refusal, Service
from escuta.transcript import Transcript, formats, tiers

_TRANSCRIPT_FORMATS = ("json", "text", "srt", "vtt", "verbose_json")
_MAX_FIELDS = 64

Job = Callable[[Iterator[Audio]], Response]


async def transcribe(request: Request, service: Service) -> Response:
    async with request.form(max_files=1, max_fields=_MAX_FIELDS) as form:
        service.recognizer.model.require_language(_text(form, "language"))
        kind = _one_of(form, "response_format", _TRANSCRIPT_FORMATS)
        units = form.getlist("timestamp_granularities[]") or ["segment"]

        def job(blocks: Iterator[Audio]) -> Response:
            # With few uploads, a long one may have the idle cores too.
            jobs = max(1, service.jobs // max(1, service.uploads.taken))
            transcript = service.recognizer.transcribe(blocks, jobs=jobs)
            if _text(form, "stream") == "true":
                return Response("".join(_events(transcript)), media_type="text/event-stream")
            if kind == "json":
                return JSONResponse({"text": transcript.text})
            if kind == "verbose_json":
                return JSONResponse(_verbose(transcript, service.recognizer.model.language, units))
            lines = formats.subtitles(transcript, vtt=kind == "vtt")
            return PlainTextResponse(transcript.text + "\n" if kind == "text" else "".join(lines))

        return await _done(job, form, request, service)


async def align(request: Request, service: Service) -> Response:
    async with request.form(max_files=1, max_fields=_MAX_FIELDS) as form:
        service.recognizer.model.require_language(_text(form, "language"))
        kind = _one_of(form, "response_format", ("json", *get_args(tiers.Format)))
        if not (text := _text(form, "text")).strip():
            raise EscutaError("the field `text` must hold what is said")
        ipa, syllables = (_text(form, name) == "true" for name in ("ipa", "syllables"))

        def job(blocks: Iterator[Audio]) -> Response:
            found = service.recognizer.align(blocks, text, ipa=ipa, syllables=syllables, jobs=1)
            lines = tiers.Annotation("audio", found.duration, {"": found}).lines(kind)
            media = "application/json" if kind == "json" else "text/plain"
            return Response("".join(lines), media_type=media)

        return await _done(job, form, request, service)


def _text(form: FormData, name: str) -> str:
    if not isinstance(value := form.get(name, ""), str):
        raise EscutaError(f"the field `{name}` must be text, not a file")
    return value


def _one_of(form: FormData, name: str, choices: tuple[str, ...]) -> Any:
    if (value := _text(form, name) or choices[0]) not in choices:
        raise EscutaError(f"`{name}` must be one of {', '.join(dict.fromkeys(choices))}")
    return value


async def _done(job: Job, form: FormData, request: Request, service: Service) -> Response:
    """Run the job on the upload's audio, for as long as its client waits."""
    if not isinstance(upload := form.get("file"), UploadFile):
        raise EscutaError("the field `file` must be an uploaded recording")
    media = (upload.content_type or "").partition(";")[0]
    # A browser's own recording has a type, such as audio/webm, but no name.
    guess = mimetypes.guess_extension(media.replace("audio/", "video/")) or ""
    suffix, minutes = PurePath(upload.filename or "").suffix or guess, service.limits.max_minutes
    left = asyncio.ensure_future(request.receive())

    def blocks() -> Iterator[Audio]:
        upload.file.seek(0)
        seconds = 0.0
        for block in decoded_blocks(upload.file, suffix):
            if left.done():
                raise ClientDisconnect
            if (seconds := seconds + block.seconds) > 60 * minutes:
                raise Refusal(413, f"recordings are limited to {minutes:g} minutes")
            yield block

    try:
        # Reading it through first refuses a long or damaged one without its waiting its turn.
        await asyncio.to_thread(lambda: sum(1 for _ in blocks()))
        return await service.uploads.work(job, blocks())
    finally:
        left.cancel()


def _verbose(transcript: Transcript, language: str, units: list) -> dict[str, Any]:
    result: dict[str, Any] = {"task": "transcribe", "language": language}
    result |= {"duration": transcript.duration, "text": transcript.text}
    if "word" in units:
        result["words"] = [
            {"word": text, "start": start, "end": end, "confidence": confidence}
            for text, start, end, confidence in transcript.words
        ]
    if "segment" in units:
        result["segments"] = list(_segments(transcript))
    return result


def _segments(transcript: Transcript) -> Iterator[dict[str, Any]]:
    for number, words in enumerate(formats.cues(transcript.words)):
        text = "".join(f" {word.text}" for word in words)
        yield {
            "id": number,
            "start": words[0].start,
            "end": words[-1].end,
            "text": text,
            "avg_logprob": sum(math.log(word.confidence) for word in words) / len(words),
            "no_speech_prob": math.prod(1 - word.confidence for word in words),
            "compression_ratio": len(text.encode()) / len(zlib.compress(text.encode())),
            # Clients require these, which describe a neural decoder.
            "seek": 0,
            "tokens": [],
            "temperature": 0.0,
        }


def _events(transcript: Transcript) -> Iterator[str]:
    for event in (
        {"type": "transcript.text.delta", "delta": transcript.text},
        {"type": "transcript.text.done", "text": transcript.text},
    ):
        yield f"data: {json.dumps(event)}\n\n"
