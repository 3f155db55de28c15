"""A client of `escuta serve` on this machine."""

import json
import secrets
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing
from http.client import HTTPConnection

from timing.data import Speech
from timing.processes import Failure

_HOST = "127.0.0.1"
_PATIENCE = 300  # seconds, enough for compiling


def free_port() -> int:
    with socket.create_server((_HOST, 0)) as listener:
        return listener.getsockname()[1]


def post(server: subprocess.Popen, port: int, speech: Speech) -> Iterator[tuple[str, str]]:
    """Send one file after another, and yield each id with its words."""
    if not _listens(server, port):
        return
    boundary = secrets.token_hex()
    part = f"--{boundary}\r\nContent-Disposition: form-data; name="
    head = f'{part}"model"\r\n\r\nescuta\r\n{part}"file"; filename="speech.wav"\r\n\r\n'.encode()
    headers = {"Content-Type": f"multipart/form-data; boundary={boundary}"}
    with closing(HTTPConnection(_HOST, port, timeout=_PATIENCE)) as connection:
        for utterance in speech.utterances:
            body = head + utterance.audio.read_bytes() + f"\r\n--{boundary}--\r\n".encode()
            connection.request("POST", "/v1/audio/transcriptions", body, headers)
            if (reply := connection.getresponse()).status != 200:
                raise Failure(f"{utterance.id}: status {reply.status}: {reply.read(300)!r}")
            yield utterance.id, json.load(reply)["text"]


def _listens(server: subprocess.Popen, port: int) -> bool:
    """Wait until it does, or has exited."""
    deadline = time.monotonic() + _PATIENCE
    while server.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex((_HOST, port)) == 0:
                return True
        if time.monotonic() > deadline:
            raise Failure(f"nothing listens on port {port} after {_PATIENCE} s")
        time.sleep(0.1)
    return False
