"""A quick part of what tools/compare_sockets.py runs, and programs in which it found faults."""

import runpy
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Linux is what is simulated")
TOOL = runpy.run_path(str(Path(__file__).parents[3] / "tools/compare_sockets.py"))


@pytest.mark.parametrize("kind", TOOL["KINDS"])
def test_generated_calls_do_what_they_do_on_linux(kind):
    TOOL["compare"](kind, 8, 0)


@pytest.mark.parametrize(
    ("kind", "calls"),
    [
        ("tcp", "read nothing 0, end both 0, send 1, send 0, send 1, has peer 0"),
        ("udp", "send 0, read nothing 1, recv 1, end reading 1, poll 1, end both 0, epoll 0"),
        ("datagram pair", "send 0, count unread 1, end reading 0, send 1, end writing 0, send 0"),
        ("datagram pair", "send 1, close 1, send 0, send 0, recv 0"),
        ("new tcp", "set timeout 0, connect 0, poll 0, connect 0"),
        ("new tcp", "listen 1, count unread 1, set timeout 1, recv 1"),
        ("new unix", "listen 1, end both 1, poll 1, connect 0"),
    ],
)
def test_corner_is_as_on_linux(kind, calls):
    TOOL["check"](kind, [(call[:-2], int(call[-1])) for call in calls.split(", ")])


def test_comparison_shows_the_call_that_differs(monkeypatch):
    monkeypatch.setattr("dsim.world.net.streams.UnixStream.room", 2)
    with pytest.raises(AssertionError, match="4, but 2 under dsim"):
        TOOL["check"]("pair", [("send", 0)])
