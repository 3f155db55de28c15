"""Real-time streams and unruly clients against one server: python benchmarks/server.py [STREAMS]

It reads the server's memory from /proc, so it needs Linux.
"""

import asyncio
import json
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from common import LIBRI, header, row
from websockets.asyncio.client import connect

import escuta
from escuta.audio import read_audio

SECONDS, CHUNK_SECONDS, BYTES_A_SECOND = 45, 0.2, 32_000
VISITORS = 100  # in each round


def voices(count: int) -> list[bytes]:
    speakers = [s for p in ("test", "dev") for s in escuta.read_corpus(LIBRI / p).by_speaker()]
    spoken = [np.concatenate([read_audio(u.audio).samples for u in own]) for own in speakers]
    data = [(samples * 32767).astype("<i2").tobytes() for samples in spoken]
    return [data[k % len(data)][: SECONDS * BYTES_A_SECOND] for k in range(count)]


async def speak(url: str, data: bytes, delay: float) -> list[float]:
    """How long after each chunk was spoken its reply came."""
    await asyncio.sleep(delay)
    size, lags, start = round(CHUNK_SECONDS * BYTES_A_SECOND), [], time.monotonic()
    async with connect(url) as socket:
        for at in range(0, len(data), size):
            spoken = start + (at + size) / BYTES_A_SECOND
            await asyncio.sleep(spoken - time.monotonic())
            await socket.send(data[at : at + size])
            assert "error" not in json.loads(await socket.recv())
            lags.append(time.monotonic() - spoken)
    return lags


async def visit(url: str, data: bytes, number: int) -> None:
    """Speak for a second, then send rubbish or vanish."""
    socket = await connect(url)
    await socket.send(data[BYTES_A_SECOND : 2 * BYTES_A_SECOND])
    await socket.recv()
    if number % 2:
        await socket.send("{")
        await socket.wait_closed()
    else:
        socket.transport.abort()


def memory(pid: int) -> int:
    return int(re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) // 1000


async def measure(url: str, pid: int, streams: int) -> None:
    data = voices(streams)
    found = await asyncio.gather(*(speak(url, own, 5 * k / streams) for k, own in enumerate(data)))
    lags = np.percentile(np.concatenate(found), [50, 99, 100])
    last = max(np.median(own[-10:]) for own in found)
    header("Streams", "Median lag ms", "99th percentile", "Longest", "Worst at the end", "MB")
    row(streams, *(round(1000 * lag) for lag in (*lags, last)), memory(pid))
    header("Clients that vanished or sent rubbish", "MB")
    for done in range(1, 5):
        for number in range(VISITORS):
            await visit(url, data[number % streams], number)
        row(done * VISITORS, memory(pid))


if __name__ == "__main__":
    command = [sys.executable, "-m", "escuta", "serve", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(line for line in server.stderr if "Serving" in line).split("//")[1]
            count = int(sys.argv[1]) if sys.argv[1:] else 20
            asyncio.run(measure(f"ws://{address.strip()}", server.pid, count))
        finally:
            server.terminate()
