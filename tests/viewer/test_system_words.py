"""Sockets, files, signals and printed lines read as words, in `dsim show` and in the viewer."""

import socket
from pathlib import Path

import pytest

import dsim
from dsim.cli.text.payloads import payload_text
from dsim.cli.text.system_events import system_event_lines
from dsim.viewer.page import trace_page

REQUEST = "PUT /café HTTP/1.1\r\nHost: <img src=x>\r\n\r\n"
RESPONSE = b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n\x1f\x8b"
SERVER = f"""
import os, signal, socket, time
signal.signal(signal.SIGTERM, lambda *_: print("\\x1b[31mstopping\\x1b[0m"))
with socket.create_server(("", 80)) as listener, listener.accept()[0] as peer:
    peer.recv(999)
    peer.sendall({RESPONSE!r})
os.mkdir("saves")
with open("saves/one", "w") as file:
    file.write("12")
time.sleep(9)
"""
FAULTS = """
at 0s hold a copy of the next message from nobody for 1ms
at 1s send SIGTERM to web
at 1500ms fill the disk of web
at 2s crash web losing unsynced writes
"""
WORDS = [
    "TCP connect 32768 → 80",
    "TCP accept 80 → 32768",
    "TCP close 80 → 32768",
    "UDP 5000 → 53",
    "PUT /café HTTP/1.1",
    "HTTP/1.1 200 OK",
    "Content-Encoding: gzip",
    "makes the folder 'saves'",
    "creates 'saves/one'",
    "writes 2 bytes to 'saves/one' at 0",
    "hold a copy of the next message from nobody",
    "send SIGTERM to web",
    "web is sent SIGTERM",
    "handles SIGTERM",
    "stopping",
    "fill the disk of web",
    "crash web losing unsynced writes",
    "web crashes with unsynced writes: 3 lost",
    "lost: create saves/one",
]
EVERY_STEP = """async (steps) => {
  const frame = () => new Promise(requestAnimationFrame);
  let text = "";
  for (let step = 1; step <= steps; step++) {
    await frame();
    await frame();
    text += document.querySelector("section.step").innerText;
    document.querySelector("[aria-label='Step forward']").click();
  }
  return text;
}"""


def client(host):
    with socket.socket(type=socket.SOCK_DGRAM) as asker:
        asker.bind(("", 5000))
        asker.sendto(b"\x00\xff", ("nobody", 53))
    with socket.create_connection(("web", 80)) as peer:
        peer.sendall(REQUEST.encode())
        while peer.recv(999):
            pass


def site(sim):
    network = dsim.Network(sim)
    network.host("web", dsim.program("server.py"))
    network.host("client", client)
    network.host("nobody", lambda host: None)


def test_show_and_the_viewer_say_the_same(visit, cli, capsys):
    Path("server.py").write_text(SERVER)
    Path("faults.txt").write_text(FAULTS)
    # With this seed, TCP splits neither the request nor the response.
    dsim.run(site, seed=2, faults="faults.txt", trace="t.jsonl")
    capsys.readouterr()  # The run echoes what its program prints.
    shown = cli("show", "t.jsonl").out
    page = visit(trace_page("t.jsonl"), fragment="#step=1&view=timeline")
    viewed = page.evaluate(EVERY_STEP, len(list(dsim.read_trace("t.jsonl"))))
    for text in shown, viewed:
        assert [words for words in WORDS if words not in text] == []
        assert "[31m" not in text
    assert "web gets PUT /café from client" in viewed
    assert "\\x1f\\x8b" in viewed
    assert "0x00ff" in viewed
    assert page.locator("img").count() == 0


@pytest.mark.parametrize(
    "effect",
    [
        {"event": "file", "create": "a", "owner": "me"},
        {"event": "program", "exits": 0, "why": "done"},
        {"event": "crash", "node": "car", "speed": 3},
    ],
)
def test_an_event_of_the_users_own_keeps_its_fields(effect):
    assert system_event_lines(effect) == []


def test_a_payload_that_only_looks_like_a_segment_keeps_its_fields():
    assert "'mine': 1" in payload_text({"tcp": "data", "ports": "1>2", "data": "x", "mine": 1})
