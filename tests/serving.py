"""A server in a thread of the tests, on loopback."""

import io
import socket
import threading
import time
from contextlib import contextmanager

import soundfile
import toy_speech
import uvicorn

from escuta.server import configuration

SAID = ["sol mesa ela", "nove mel"]
SAMPLES, SPANS = toy_speech.talk(SAID, noise=0.001)
PCM = (SAMPLES * 32767).astype("<i2").tobytes()


def encoded(samples=SAMPLES, format="WAV"):
    soundfile.write(out := io.BytesIO(), samples, 16000, format=format)
    return out.getvalue()


def free_socket():
    return socket.create_server(("127.0.0.1", 0))


def eventually(condition):
    for _ in range(3000):
        if condition():
            return True
        time.sleep(0.01)
    return False


@contextmanager
def serving(app):
    listener, server = free_socket(), uvicorn.Server(configuration(app))
    address = f"127.0.0.1:{listener.getsockname()[1]}"
    thread = threading.Thread(target=server.run, args=[[listener]])
    thread.start()
    try:
        assert eventually(lambda: server.started)
        yield address
    finally:
        server.should_exit = True
        thread.join()
