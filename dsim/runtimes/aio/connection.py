"""One end of a TCP connection, as the operating system sees it. Its segments are in the trace.

A crash is that of a process: the peers of its connections are reset, and its ports refuse.
"""

import os
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, Protocol

from dsim.runtimes.aio.addresses import address_of
from dsim.runtimes.aio.scheduling import Scheduler
from dsim.runtimes.aio.wire import Segment, Wire
from dsim.world.host import Host

# How much may be sent and not yet read: both sides' buffers in a real system.
WINDOW_BYTES = 256 * 1024
_MAX_SEGMENT_BYTES = 64 * 1024


class Listener(Protocol):
    """Called from the event loop."""

    def on_data(self, data: bytes) -> None:
        """No bytes is the end of the stream."""

    def on_room(self) -> None: ...

    def on_reset(self) -> None: ...


def os_error(number: int) -> OSError:
    return OSError(number, os.strerror(number))


class ConnectedLoop(Scheduler):
    """As much of an event loop as connections and servers need."""

    ports: dict[int, None]
    servers: dict[int, Any]
    connections: dict["Connection", None]
    is_accepting: bool

    @abstractmethod
    def server_for(self, connection: "Connection") -> Any: ...


class Connection:
    def __init__(self, host: Host, port: int, peer_host: Host, peer_port: int) -> None:
        self.local = address_of(host), port
        self.remote = address_of(peer_host), peer_port
        self.room = WINDOW_BYTES
        # None until the connection is made, and again once this end has closed.
        self.loop: ConnectedLoop | None = None
        self.listener: Listener | None = None
        # Told whether the peer accepted.
        self.on_answer: Callable[[bool], None] | None = None
        self._host = host
        self._ports = f"{port}>{peer_port}"
        self._read_bytes = 0
        self._splits = 0.0
        self._early: list[Segment] = []
        self._has_reset = False
        self._wire: Wire

    @classmethod
    def dial(cls, loop: ConnectedLoop, port: int, peer: Host, peer_port: int) -> "Connection":
        near, far = cls(loop.host, port, peer, peer_port), cls(peer, peer_port, loop.host, port)
        near._wire = Wire(loop.host, peer, far._arrive, far._turn_away)
        far._wire = Wire(peer, loop.host, near._arrive, near._turn_away)
        near._open(loop)
        near._send("connect")
        return near

    def attach(self, listener: Listener) -> None:
        self.listener = listener
        early, self._early = self._early, []
        for segment in early:
            assert self.loop is not None
            self.loop.call_soon(self._handle, segment)

    def write(self, data: bytes) -> None:
        """At most `room` bytes. The seed cuts them up, as a real network may."""
        assert self.loop is not None
        self.room -= len(data)
        rng, start = self.loop.rng, 0
        while start < len(data):
            size = min(len(data) - start, _MAX_SEGMENT_BYTES)
            if size > 1 and self._splits and rng.chance(self._splits):
                size = rng.randint(1, size - 1)
            piece = data[start : start + size]
            self._send("data", data=piece.decode() if piece.isascii() else piece)
            start += size

    def write_end(self) -> None:
        self._send("end")

    def note_read(self, size: int) -> None:
        self._read_bytes += size
        if 2 * self._read_bytes >= WINDOW_BYTES and self.loop is not None:
            self._send("room", bytes=self._read_bytes)
            self._read_bytes = 0

    def close(self) -> None:
        """What arrives from now on is answered with a reset."""
        if self.loop is not None:
            del self.loop.connections[self]
            self.loop = self.listener = self.on_answer = None

    def reset(self) -> None:
        self.close()
        if not self._has_reset:
            self._has_reset = True
            self._send("reset")

    def _open(self, loop: ConnectedLoop) -> None:
        self.loop = loop
        loop.connections[self] = None
        self._splits = loop.rng.choice((0, 0.3, 0.7))

    def _send(self, kind: str, **fields: object) -> None:
        self._wire.send({"tcp": kind, "ports": self._ports, **fields})

    def _arrive(self, segment: Segment) -> None:
        loop = self.loop
        if segment["tcp"] == "connect":
            loop = self._host.boot.slots.find(ConnectedLoop)  # type: ignore[type-abstract]
            server = loop.server_for(self) if loop else None
            if loop is not None and server is not None:
                self._open(loop)
                self._send("accept")
                loop.is_awake = True
                loop.call_soon(server.accept, self)
                loop.run_ready()
                return
            loop = None
        if loop is None or not loop.boot.alive:
            self._turn_away(segment)
            return
        loop.is_awake = True
        loop.call_soon(self._handle, segment)
        loop.run_ready()

    def _turn_away(self, segment: Segment) -> None:
        if segment["tcp"] in ("connect", "accept", "data"):
            self._has_reset = False  # The last one may have been lost with its host.
            self.reset()

    def _handle(self, segment: Segment) -> None:
        kind, listener = segment["tcp"], self.listener
        if self.on_answer is not None:
            on_answer, self.on_answer = self.on_answer, None
            on_answer(kind == "accept")
        elif listener is None:
            self._early.append(segment)
        elif kind == "data":
            data = segment["data"]
            listener.on_data(data.encode() if isinstance(data, str) else data)
        elif kind == "end":
            listener.on_data(b"")
        elif kind == "room":
            self.room += segment["bytes"]
            listener.on_room()
        else:
            self._has_reset = True
            listener.on_reset()
