import gc
import http.client
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys

import numpy as np
import openai
import pytest
from serving import PCM, SAID, SAMPLES, SPANS, encoded, eventually, serving
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

import escuta
from escuta.live import Stream
from escuta.options import ServerLimits
from escuta.server import Access, Service, create_app

TEXT, TOKEN = " ".join(SAID), "sixteen-letters-or-more"
ROUTE = "/v1/audio/transcriptions"


@pytest.fixture(scope="module")
def recognizer(toy):
    return escuta.Recognizer(toy / "model")


@pytest.fixture(scope="module")
def service(recognizer):
    return Service(recognizer)


@pytest.fixture(scope="module")
def address(service):
    with serving(create_app(service, Access(origins=("https://friend.example",)))) as address:
        yield address


def client(address, key="unused"):
    direct = openai.DefaultHttpxClient(trust_env=False)
    return openai.OpenAI(
        base_url=f"http://{address}/v1", api_key=key, max_retries=0, http_client=direct
    )


def transcribe(address, file=None, key="unused", **fields):
    calls = client(address, key).audio.transcriptions
    return calls.create(model="whisper-1", file=file or ("a.wav", encoded()), **fields)


def request(address, path, body=None, **headers):
    connection = http.client.HTTPConnection(address)
    names = {name.replace("_", "-"): value for name, value in headers.items()}
    connection.request("GET" if body is None else "POST", path, body, names)
    response = connection.getresponse()
    response.text = response.read().decode()
    connection.close()
    return response


def form(address, path, **fields):
    body = b"".join(
        b'--x1x\r\nContent-Disposition: form-data; name="%s"%s\r\n\r\n%s\r\n'
        % (name.encode(), b'; filename="a.wav"' * isinstance(value, bytes), os.fsencode(value))
        for name, value in fields.items()
    )
    return request(
        address, path, body + b"--x1x--", Content_Type="multipart/form-data; boundary=x1x"
    )


def socket_to(address, query="", **how):
    return connect(f"ws://{address}/{query}", proxy=None, **how)


def converse(connection, data=PCM, **config):
    connection.send(json.dumps({"config": config}))
    replies = []
    for message in [*(data[at : at + 8000] for at in range(0, len(data), 8000)), '{"eof" : 1}']:
        connection.send(message)
        replies.append(json.loads(connection.recv()))
    return replies


def texts(replies):
    return [reply["text"] for reply in replies if reply.get("text")]


def test_the_openai_client(address):
    assert transcribe(address).text == TEXT
    assert (
        transcribe(address, ("a.flac", encoded(format="FLAC")), response_format="text")
        == TEXT + "\n"
    )
    assert transcribe(address, response_format="srt").startswith("1\n00:00:01,")
    assert transcribe(address, response_format="vtt").startswith("WEBVTT")
    units = ["word", "segment"]
    verbose = transcribe(address, response_format="verbose_json", timestamp_granularities=units)
    openai.types.audio.TranscriptionVerbose.model_validate(verbose.to_dict())
    assert [segment.text.strip() for segment in verbose.segments] == SAID
    assert np.array([(w.start, w.end) for w in verbose.words]) == pytest.approx(
        np.array(SPANS), abs=0.05
    )
    assert list(transcribe(address, stream=True))[-1].text == TEXT
    assert [model.id for model in client(address).models.list()] == ["escuta"]
    for fields, message in (
        ({"file": ("a.wav", b"rubbish")}, "not readable as audio"),
        ({"file": ("../../a.m4a", b"rubbish")}, "not readable as audio"),
        ({"language": "fr"}, "language"),
        ({"response_format": "diarized_json"}, "must be one of"),
    ):
        with pytest.raises(openai.BadRequestError, match=message):
            transcribe(address, **fields)


def test_alignment(address, toy):
    route = "/v1/audio/alignments"
    found = form(address, route, file=encoded(), text=TEXT)
    assert re.findall('"text": "([a-z]{3,})"', found.text) == TEXT.split()
    grid = form(address, route, file=encoded(), text=TEXT, response_format="textgrid")
    assert grid.text.startswith('File type = "ooTextFile"')
    assert form(address, route, file=encoded()).status == 400
    assert "must be an uploaded" in form(address, ROUTE, file=str(toy / "test/s0/s0_0.wav")).text


def test_vosk(address):
    with socket_to(address) as connection:
        replies = converse(connection, sample_rate=16000.0)
        with pytest.raises(ConnectionClosed, match="1000"):
            connection.recv()
    assert texts(replies) == SAID and any(reply.get("partial") for reply in replies)
    words = [word for reply in replies for word in reply.get("result", [])]
    assert [word["start"] for word in words] == pytest.approx([s for s, _ in SPANS], abs=0.05)
    with socket_to(address) as connection:
        replies = converse(connection, encoded(), words=0, phrase_list=["ela mesa", "sol", "[unk]"])
    assert texts(replies) == [SAID[0], "[unk]"] and not any("result" in reply for reply in replies)
    with socket_to(address) as connection:
        replies = converse(connection, max_alternatives=3)
    assert [r["alternatives"][0]["text"] for r in replies if "alternatives" in r] == [*SAID, ""]


def test_rubbish_and_vanishing_disturb_nobody(address, service):
    with socket_to(address) as good:
        for message in (
            "{",
            "[" * 10_000,
            '{"config": {"sample_rate": NaN}}',
            '{"config": {"phrase_list": [1]}}',
            '{"config": {"phrase_list": ["?"]}}',
            '{"config": {"model": "a/path"}}',
            b"OggS" * 10,
        ):
            with socket_to(address) as bad:
                bad.send(message)
                assert "error" in json.loads(bad.recv())
        with socket_to(address) as bad, pytest.raises(ConnectionClosed):
            bad.send(bytes(2 << 20))
            bad.recv()
        for data in (PCM[:70_001], np.random.default_rng(0).bytes(100_000)):
            with socket_to(address) as vanishing:
                vanishing.send(data)
                vanishing.socket.shutdown(socket.SHUT_RDWR)
        head = f"POST {ROUTE} HTTP/1.1\r\nHost: {address}\r\nContent-Length: 99\r\n"
        for data in (head + "Content-Type: multipart/form-data; boundary=x\r\n\r\n--x", "\0" * 99):
            with socket.create_connection(address.split(":")) as raw:
                raw.sendall(data.encode())
        assert (
            request(address, ROUTE, b"\xff", Content_Type="multipart/form-data; boundary=x").status
            == 400
        )
        assert texts(converse(good)) == SAID
    assert eventually(lambda: service.streams.taken == service.uploads.taken == 0)
    gc.collect()
    assert not [held for held in gc.get_objects() if type(held) is Stream]


def test_host_and_origin(address):
    assert request(address, "/", Host="localhost:1").status == 200
    assert request(address, "/", Host="other.example").status == 403
    assert request(address, ROUTE, b"", Origin="https://other.example").status == 403
    assert request(address, "/v1/models", Origin="null").status == 403
    assert request(address, "/v1/models", Origin=f"http://{address}").status == 200
    friend = request(address, "/v1/models", Origin="https://friend.example")
    assert friend.headers["Access-Control-Allow-Origin"] == "https://friend.example"
    with pytest.raises(InvalidStatus, match="403"):
        socket_to(address, origin="https://other.example")


def test_the_token(service):
    with pytest.raises(escuta.EscutaError, match="ESCUTA_TOKEN"):
        Access("0.0.0.0")
    with serving(create_app(service, Access(token=TOKEN))) as address:
        assert transcribe(address, key=TOKEN).text == TEXT
        with pytest.raises(openai.AuthenticationError):
            transcribe(address, ("a.wav", b"a"))
        assert request(address, "/").status == 200
        with pytest.raises(InvalidStatus, match="403"):
            socket_to(address, "?token=%C3%A9")
        with socket_to(address, f"?token={TOKEN}") as connection:
            assert texts(converse(connection)) == SAID


def test_limits(recognizer):
    limits = ServerLimits(
        max_upload_mb=0.3, max_minutes=0.05, max_uploads=1, max_streams=1, idle_seconds=1
    )
    service = Service(recognizer, limits)
    with serving(create_app(service)) as address:
        assert request(address, ROUTE, b"", Content_Length="999999999").status == 413
        chunks, kind = iter([b"a=", bytes(400_000)]), "application/x-www-form-urlencoded"
        assert request(address, ROUTE, chunks, Content_Type=kind).status == 413
        assert "0.05 minutes" in form(address, ROUTE, file=encoded()).text
        stalled = http.client.HTTPConnection(address)
        stalled.request("POST", ROUTE, b"a", {"Content-Length": "9", "Content-Type": kind})
        assert eventually(lambda: service.uploads.taken)
        assert request(address, ROUTE, b"").status == 503
        with socket_to(address) as first, socket_to(address) as second:
            assert "limit of 1 streams" in second.recv()
            assert "nothing came" in first.recv()
        assert stalled.getresponse().status == 408
        stalled.close()
        assert form(address, ROUTE, file=encoded(SAMPLES[:40_000])).status == 200


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_with_a_fake_microphone(toy, write):
    from playwright.sync_api import expect, sync_playwright

    command = [sys.executable, "-m", "escuta", "serve", "-m", toy / "model", "--port", "0"]
    sound, environment = write("<b>a.wav", encoded()), os.environ | {"ESCUTA_TOKEN": TOKEN}
    flags = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    flags += [f"--use-file-for-fake-audio-capture={sound}%noloop"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as server:
        try:
            url = next(line for line in server.stderr if "Serving" in line).split()[-1]
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(
                    executable_path=shutil.which("chromium"), args=flags
                )
                page = browser.new_page()
                page.goto(url)
                page.get_by_label("Token").fill(TOKEN)
                page.get_by_role("button", name="Speak").click()
                expect(page.locator("#words p")).to_have_count(2, timeout=60_000)
                page.get_by_role("button", name="Stop").click()
                expect(page.get_by_role("button", name="Speak")).to_be_visible()
                expect(page.locator(".word span")).to_have_text(TEXT.split())
                page.locator("#file").set_input_files(sound)
                expect(page.get_by_role("status")).to_contain_text(
                    "<b>a.wav: 5 words", timeout=60_000
                )
                start = float(page.locator(".word small").last.inner_text())
                assert start == pytest.approx(SPANS[-1][0], abs=0.05)
                page.locator(".word").last.click()
                assert (
                    page.locator("audio").evaluate("player => player.currentTime") >= start - 0.01
                )
        finally:
            server.send_signal(signal.SIGINT)
        assert "Traceback" not in server.stderr.read()
