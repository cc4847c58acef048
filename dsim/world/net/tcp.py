"""One end of a TCP connection, as the operating system sees it. Its segments are in the trace.

Acknowledgements are left out. Where their absence would matter, the wire says so.
"""

import errno
from dataclasses import dataclass

from dsim.kernel.timers import Timer
from dsim.world.net.addresses import Address
from dsim.world.net.networked import Networked
from dsim.world.net.ports import Binding, Ports, ports_of
from dsim.world.net.readiness import os_error
from dsim.world.net.streams import Backlog, Stream, ignore
from dsim.world.net.wire import Segment, Wire
from dsim_traces.durations import SECOND

# How much may be sent and not yet read: both sides' buffers in a real system, which tunes them.
_WINDOWS_BYTES = (128 * 1024, 256 * 1024, 1024 * 1024)
_MAX_SEGMENT_BYTES = 64 * 1024
_CHANCES_OF_A_SPLIT = (0, 0.3, 0.7)


@dataclass(frozen=True, slots=True)
class KeepAlive:
    idle_s: int
    interval_s: int
    probes: int


# A sender with no room probes its peer even without keep-alive.
_WHILE_FULL = KeepAlive(60, 60, 15)


class Connection(Stream):
    peer: "Connection"
    wire: Wire

    def __init__(self, host: Networked, local: Address, remote: Address) -> None:
        super().__init__(local, remote)
        self.host, self.ports = host, ports_of(host)
        self.binding: Binding | None = None
        self.user_timeout_us = 0
        self.was_made = False
        # Whether this end has gone without a word, so that its peer may wait for ever.
        self.has_vanished = False
        self.boot = host.boot
        self._keep_alive: KeepAlive | None = None
        self._probe: Timer | None = None
        self._heard_at = host.sim.engine.now
        self.window = self._unread_by_peer = self._read_bytes = 0
        self._splits = 0.0
        self._has_peers_end = self._ended_first = self._has_sent_reset = False

    @classmethod
    def dial(cls, ports: Ports, local: Address, peer: Networked, remote: Address) -> "Connection":
        near, far = cls(ports.host, local, remote), cls(peer, remote, local)
        near.peer, far.peer = far, near
        near.wire, far.wire = Wire(near, far), Wire(far, near)
        near.is_connecting = near.has_dialled = True
        near._tune()
        near._send("connect")
        return near

    @property
    def room(self) -> int:
        return self.window - self._unread_by_peer

    def limit_window(self, size: int) -> None:
        """The peer reports its reading at half a window, which must still come."""
        self.window = max(size, self._unread_by_peer * 2)

    def keep_alive(self, settings: KeepAlive | None) -> None:
        self._keep_alive = settings
        self.plan_probe()

    def write(self, data: memoryview) -> int:
        """The seed cuts the bytes up, as a real network may."""
        if self.error or self.writing_is_over:
            raise os_error(self.take_error() or errno.EPIPE)
        if self.is_connecting or (data and self.room <= 0):
            raise os_error(errno.EAGAIN)
        taken, rng, start = bytes(data[: self.room]), self.ports.rng, 0
        self._unread_by_peer += len(taken)
        self.has_asked |= bool(taken)
        while start < len(taken):
            size = min(len(taken) - start, _MAX_SEGMENT_BYTES)
            if size > 1 and self._splits and rng.chance(self._splits):
                size = rng.randint(1, size - 1)
            piece = taken[start : start + size]
            self._send("data", data=piece.decode() if piece.isascii() else piece)
            start += size
        return len(taken)

    def end_writing(self) -> None:
        if not self.writing_is_over:
            self.writing_is_over, self._ended_first = True, not self._has_peers_end
            self._send("end")
            self.on_change()

    @property
    def is_over(self) -> bool:
        return self.is_broken or (self.writing_is_over and self._has_peers_end)

    def close(self, *, abort: bool = False) -> None:
        """Data that arrives from now on is answered with a reset."""
        self.is_closed, self.on_change = True, ignore
        self.keep_alive(None)
        _open_on(self.host).pop(self, None)
        if not self.host.sim.engine.root.alive:  # The run is over.
            return
        ending = "killed" if self.boot.alive else self.ports.crash_ending()
        if ending == "silent" and not self.is_broken:
            self._vanish()
        elif self.is_connecting or self.is_broken:
            self._break(0)
        elif abort or self.received or ending == "reset":
            self._break(0)
            self._send("reset")
        else:
            self.end_writing()
        self.received.clear()
        if self.binding is not None:
            if self._ended_first and not self.is_broken and not self.has_dialled:
                self.ports.release_later(self.binding)
            else:
                self.ports.release(self.binding)

    def on_segment(self, segment: Segment) -> None:
        kind = segment["tcp"]
        self._heard_at = self.host.sim.engine.now
        if kind == "connect":
            self._answer(segment)
        elif self.is_closed or self.is_broken:
            self._turn_away(segment)
        elif kind == "reset":
            usual = errno.EPIPE if self._has_peers_end else errno.ECONNRESET
            self._break(errno.ECONNREFUSED if self.is_connecting else 0 if self.is_over else usual)
        elif kind == "data" and self.reading_is_over and self.writing_is_over:
            self._break(errno.ECONNRESET)  # After shutdown(SHUT_RDWR), nobody can take it.
            self._send("reset")
        else:
            if kind == "accept":
                self.is_connecting, self.was_made = False, True
                self.wire.stop()
                self._watch_for_cuts()
            elif kind == "data":
                data = segment["data"]
                self.received += data.encode() if isinstance(data, str) else data
                self.has_asked = False
            elif kind == "end":
                self.reading_is_over = self._has_peers_end = True
            else:
                self._unread_by_peer -= segment["bytes"]
            self.on_change()

    def on_missed(self, segment: Segment) -> None:
        kind, peer = segment["tcp"], self.peer
        if self.ports.is_silent or (kind == "connect" and self.host.up):
            if kind != "reset" and not (peer.is_closed or peer.is_broken):
                peer.wire.send_again(segment)
        else:
            self._turn_away(segment)

    def on_timeout(self) -> None:
        self._vanish()
        self._break(errno.ETIMEDOUT)

    def _answer(self, segment: Segment) -> None:
        if self.peer.is_broken and not self.peer.boot.alive:
            return
        backlog: Backlog | None = self.ports.receiver_at("tcp", self.local, self.peer.host)
        self.boot, self.wire = self.host.boot, Wire(self, self.peer)
        if backlog is None:
            self._turn_away(segment)
        elif backlog.is_full:  # Linux says nothing, and the client tries again.
            if not self.peer.is_broken:
                self.peer.wire.send_again(segment)
        else:
            self.was_made = True
            self._tune()
            self._send("accept")
            backlog.add(self)
            self._watch_for_cuts()

    def _turn_away(self, segment: Segment) -> None:
        kind = segment["tcp"]
        is_unwanted = kind in ("connect", "accept", "data") or self.has_vanished
        # One reset is enough, unless it may have been lost with its host.
        if is_unwanted and kind != "reset" and not (self._has_sent_reset and self.boot.alive):
            self.is_broken = True
            if self.has_vanished:
                self.wire = Wire(self, self.peer)
            self._send("reset")

    def _break(self, error: int) -> None:
        self.error = error
        self.is_broken = self.reading_is_over = self.writing_is_over = True
        self.is_connecting = False
        self.wire.stop()
        self.plan_probe()
        self.on_change()

    def _vanish(self) -> None:
        self.has_vanished = self.is_broken = True
        self.wire.stop()
        self.peer.start_probing()

    def _watch_for_cuts(self) -> None:
        _open_on(self.host)[self] = None
        self.plan_probe()

    @property
    def _is_cut_off(self) -> bool:
        near, far, is_cut = self.host.name, self.peer.host.name, self.host.network.is_cut
        return self.was_made and (is_cut(near, far) or is_cut(far, near))

    def start_probing(self) -> None:
        """Probes that have gone unanswered already still count."""
        if self._probe is None:
            self.plan_probe()

    def plan_probe(self) -> None:
        """Probes that a peer answers change nothing, so only the others are simulated."""
        if self._probe is not None:
            self._probe.cancel()
            self._probe = None
        is_full = self.was_made and self.room <= 0 and not self.is_closed
        settings, engine = _WHILE_FULL if is_full else self._keep_alive, self.host.sim.engine
        if settings and not self.is_broken and (self.peer.has_vanished or self._is_cut_off):
            idle_us = settings.idle_s * SECOND
            delay_us = idle_us - (engine.now - self._heard_at) % idle_us
            self._send_probe(settings, delay_us, settings.probes)

    def _send_probe(self, settings: KeepAlive, delay_us: float, left: int) -> None:
        heard_at = self._heard_at

        def probe() -> None:
            if self._heard_at != heard_at:
                self.plan_probe()
            elif left == 0:
                self.on_timeout()
            elif self.peer.has_vanished or self._is_cut_off:
                self._send_probe(settings, settings.interval_s * SECOND, left - 1)
                if not (self._is_cut_off or self.peer.ports.is_silent):
                    self._send("probe")
            else:  # The partition has healed, and the peer answers.
                self._probe = None

        self._probe = self.host.sim.engine.timer(self.boot, delay_us, "tcp keep-alive", probe)

    def _tune(self) -> None:
        self._splits = self.ports.rng.choice(_CHANCES_OF_A_SPLIT)
        self.window = self.ports.rng.choice(_WINDOWS_BYTES)

    def _note_read(self, size: int) -> None:
        self._read_bytes += size
        if 2 * self._read_bytes >= self.peer.window and not self.is_broken:
            self._send("room", bytes=self._read_bytes)
            self._read_bytes = 0

    def _send(self, kind: str, **fields: object) -> None:
        self._has_sent_reset |= kind == "reset"
        ports = f"{self.local[1]}>{self.remote[1]}"
        self.wire.transmit({"tcp": kind, "ports": ports, **fields})


class _OpenConnections(dict[Connection, None]):
    def start_probing(self) -> None:
        for connection in self:
            connection.start_probing()


def _open_on(host: Networked) -> _OpenConnections:
    if (found := host.slots.find(_OpenConnections)) is None:
        found = host.slots.put(_OpenConnections, _OpenConnections())
        host.network.on_change.append(found.start_probing)
    return found
