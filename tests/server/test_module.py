import socket
from contextlib import closing, contextmanager
from xml.etree import ElementTree

import pytest
from serving import PCM, SAID, free_socket, serving

import escuta
from escuta.server import ModuleSetup, Service, create_app
from escuta.server.module import Module

DFA = "0 1 1 0 0\n1 0 2 0 0\n2 -1 -1 1 0\nDFAEND\n"
FIRST = DFA + '0 [<"9>] 9 o m\n1 [mel] m E l\nDICEND\n'
SECOND = DFA + "0 [nove] 9 o m\n1 [sol] s o l\nDICEND\n"


class Client:
    def __init__(self, own, audio):
        self.own, self.audio = own, audio
        self.socket = socket.create_connection(own, 60)
        self.lines = self.socket.makefile(encoding="utf-8")

    def close(self):
        self.lines.close()
        self.socket.close()

    def until(self, *tags):
        """The messages up to one of those."""
        found = []
        while not found or found[-1].tag not in tags:
            found.append(ElementTree.fromstring("".join(iter(self._line, ".\n"))))
        return found

    def _line(self):
        line = self.lines.readline()
        assert line
        return line

    def ask(self, command, *tags):
        self.socket.sendall(command.encode())
        return self.until(*tags)[-1]

    def send(self, data):
        with socket.create_connection(self.audio, 60) as audio:
            for at in range(0, len(data), 3200):
                audio.sendall(len(packet := data[at : at + 3200]).to_bytes(4, "little") + packet)
            audio.shutdown(socket.SHUT_WR)
            assert audio.recv(1) == b""

    def hear(self):
        self.send(PCM)
        return [self.until("RECOGOUT", "RECOGFAIL")[-1] for _ in SAID]


def words(result):
    return " ".join(word.get("WORD") for word in result.iter("WHYPO")).strip()


@contextmanager
def connected(recognizer):
    sockets = free_socket(), free_socket()
    addresses = [own.getsockname() for own in sockets]
    module = Module(service := Service(recognizer), ModuleSetup(input="adinnet"), *sockets)
    with serving(create_app(service, module=module)), closing(Client(*addresses)) as client:
        assert [message.tag for message in client.until("INPUT")] == ["STARTPROC", "INPUT"]
        yield client


@pytest.fixture
def client(toy):
    with connected(escuta.Recognizer(toy / "model")) as client:
        yield client


def test_events_and_results(client):
    client.send(PCM)
    messages = client.until("RECOGOUT")
    order = ["STARTREC", "STARTRECOG", "ENDREC", "ENDRECOG", "INPUTPARAM", "RECOGOUT"]
    assert [message.get("STATUS", message.tag) for message in messages] == order
    assert words(messages[-1]) == SAID[0]
    first, sol = list(messages[-1].iter("WHYPO"))[:2]
    assert (first.get("CLASSID"), sol.get("PHONE")) == ("<s>", "s o l")
    assert 0.5 < float(sol.get("CM")) <= 1


def test_pausing(client):
    assert client.ask("VERSION\r\n", "ENGINEINFO").get("TYPE") == "Escuta"
    client.ask("PAUSE\n", "STOPPROC")
    client.send(PCM)
    client.socket.sendall(b"STATUS\n")
    assert [message.attrib for message in client.until("SYSINFO")] == [{"PROCESS": "SLEEP"}]
    client.ask("RESUME\n", "STARTPROC")
    assert [words(result) for result in client.hear()] == SAID
    with socket.create_connection(client.audio) as audio:
        audio.sendall((70_000).to_bytes(4, "little") + PCM[:70_000])
        client.until("STARTRECOG")
        assert "terminated" in client.ask("TERMINATE\n", "REJECTED").get("REASON")


def test_grammars(client):
    assert client.ask(f"CHANGEGRAM one\n{FIRST}", "GRAMMAR").get("STATUS") == "RECEIVED"
    assert client.ask(f"ADDGRAM two\n{SECOND}STATUS\n", "SYSINFO").get("PROCESS") == "ACTIVE"
    assert client.ask("GRAMINFO\n", "GRAMINFO").text.count("[active") == 2
    failed, found = client.hear()
    assert (failed.tag, words(found), found[0].get("GRAM")) == ("RECOGFAIL", '<"9> mel', "0")
    assert [word.get("CLASSID") for word in found.iter("WHYPO")][1:-1] == ["0", "1"]
    client.ask("DEACTIVATEGRAM\none\nADDWORD\n1\n1 [x] m E l\nDICEND\nSYNCGRAM\n", "GRAMMAR")
    assert [words(result) for result in client.hear()] == ["", "nove x"]
    wrong = client.ask(f"CHANGEGRAM\n{FIRST.replace('E l', 'Q l')}", "GRAMMAR")
    assert (wrong.get("REASON"), "'Q'" in wrong.get("DETAIL")) == ("WRONG DATA", True)
    client.ask("DELGRAM\n1\n", "STOPPROC")
    client.ask("ACTIVATEGRAM\n0\n", "STARTPROC")


def test_other_clients_disturb_nothing(client):
    for port, data in (
        (client.own, b"POST / HTTP/1.1\r\n\r\nPAUSE\n"),
        (client.own, b"CHANGEGRAM\n0 1"),
        (client.own, b"DIE\n"),
        (client.own, b"\xff" * 100_000),
        (client.audio, b"POST / HTTP/1.1\r\n"),
    ):
        with socket.create_connection(port) as other:
            other.sendall(data)
    assert client.ask("ADDPROCESS\nsome.jconf\n", "RECOGPROCESS").get("STATUS") == "ERROR"
    assert [words(result) for result in client.hear()] == SAID
