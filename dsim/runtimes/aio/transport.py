"""asyncio's stream transport, over a simulated connection."""

import asyncio
import errno
import socket
from collections import deque
from collections.abc import Callable
from typing import Any

from dsim.runtimes.aio.addresses import SocketView
from dsim.runtimes.aio.connection import Connection, os_error
from dsim.runtimes.aio.scheduling import Scheduler

_HIGH_WATER_BYTES = 64 * 1024


class StreamTransport(asyncio.Transport):
    """Writes in one turn of the loop may be joined, and are then cut anywhere."""

    def __init__(
        self,
        loop: Scheduler,
        connection: Connection,
        protocol: Any,
        on_lost: Callable[[], None] | None = None,
    ) -> None:
        super().__init__(
            SocketView(socket.SOCK_STREAM, connection.local, connection.remote).extra()
        )
        self._loop = loop
        self._connection = connection
        self._protocol = protocol
        self._on_lost = on_lost
        self._unsent = bytearray()
        self._unread: deque[bytes] = deque()
        self._low, self._high = _HIGH_WATER_BYTES // 4, _HIGH_WATER_BYTES
        self._is_flushing = self._writing_paused = self._reading_paused = False
        self._is_ending = self._has_ended = self._closing = self._is_lost = False
        connection.attach(self)

    # Writing

    def write(self, data: Any) -> None:
        if not isinstance(data, bytes | bytearray | memoryview):
            raise TypeError(f"data argument must be a bytes-like object, not {type(data).__name__}")
        if self._is_ending and not self._closing:
            raise RuntimeError("Cannot call write() after write_eof()")
        if self._closing or not self._loop.boot.alive:
            return
        self._unsent += data
        if len(self._unsent) > self._low or not self._loop.rng.chance(0.5):
            self._flush()
        elif not self._is_flushing:
            self._is_flushing = True
            self._loop.call_soon(self._flush)
        self._check_water()

    def write_eof(self) -> None:
        if not self._is_ending:
            self._is_ending = True
            self._flush()

    def can_write_eof(self) -> bool:
        return True

    def get_write_buffer_size(self) -> int:
        return max(0, len(self._unsent) - self._connection.room)

    def get_write_buffer_limits(self) -> tuple[int, int]:
        return self._low, self._high

    def set_write_buffer_limits(self, high: int | None = None, low: int | None = None) -> None:
        if high is None:
            high = _HIGH_WATER_BYTES if low is None else 4 * low
        low = high // 4 if low is None else low
        if not high >= low >= 0:
            raise ValueError(f"high ({high!r}) must be >= low ({low!r}) must be >= 0")
        self._low, self._high = low, high
        self._check_water()

    def on_room(self) -> None:
        self._flush()
        self._check_water()

    def _flush(self) -> None:
        self._is_flushing = False
        if self._is_lost or not self._loop.boot.alive:
            return
        if size := min(len(self._unsent), self._connection.room):
            self._connection.write(bytes(self._unsent[:size]))
            del self._unsent[:size]
        if self._is_ending and not self._unsent:
            if not self._has_ended:
                self._has_ended = True
                self._connection.write_end()
            if self._closing:
                self._lose(None)

    def _check_water(self) -> None:
        size = self.get_write_buffer_size()
        if not self._writing_paused and size > self._high:
            self._writing_paused = True
            self._protocol.pause_writing()
        elif self._writing_paused and size <= self._low and not self._is_lost:
            self._writing_paused = False
            self._protocol.resume_writing()

    # Reading

    def is_reading(self) -> bool:
        return not self._reading_paused and not self._closing

    def pause_reading(self) -> None:
        self._reading_paused = True

    def resume_reading(self) -> None:
        if self._reading_paused:
            self._reading_paused = False
            self._loop.call_soon(self._read)

    def on_data(self, data: bytes) -> None:
        self._unread.append(data)
        self._read()

    def on_reset(self) -> None:
        self._lose(os_error(errno.ECONNRESET))

    def _read(self) -> None:
        """Hands over one piece a turn, as a real loop does."""
        if not self._unread or not self.is_reading():
            return
        data = self._unread.popleft()
        try:
            if data:
                self._hand_over(data)
            elif not self._protocol.eof_received():
                self.close()
        except Exception as error:
            self._connection.reset()
            self._lose(error)
            raise
        if self._unread:
            self._loop.call_soon(self._read)

    def _hand_over(self, data: bytes) -> None:
        if not isinstance(self._protocol, asyncio.BufferedProtocol):
            self._connection.note_read(len(data))
            self._protocol.data_received(data)
            return
        with memoryview(self._protocol.get_buffer(-1)).cast("B") as buffer:
            if not (size := min(len(buffer), len(data))):
                raise RuntimeError("get_buffer() returned an empty buffer")
            buffer[:size] = data[:size]
        if size < len(data):
            self._unread.appendleft(data[size:])
        self._connection.note_read(size)
        self._protocol.buffer_updated(size)

    # Closing

    def close(self) -> None:
        self._closing = self._is_ending = True
        self._flush()

    def abort(self) -> None:
        if not self._is_lost and self._loop.boot.alive:
            self._connection.reset()
            self._lose(None)

    def is_closing(self) -> bool:
        return self._closing or not self._loop.boot.alive

    def get_protocol(self) -> Any:
        return self._protocol

    def set_protocol(self, protocol: Any) -> None:
        self._protocol = protocol

    def _lose(self, error: Exception | None) -> None:
        if not self._is_lost:
            self._is_lost = self._closing = True
            self._unsent.clear()
            # As in Linux, to close with data unread resets the peer, which may be waiting to write.
            if any(self._unread):
                self._connection.reset()
            self._connection.close()
            self._loop.call_soon(self._tell_lost, error)

    def _tell_lost(self, error: Exception | None) -> None:
        try:
            self._protocol.connection_lost(error)
        finally:
            if self._on_lost is not None:
                self._on_lost()
