"""What both kinds of client do: join, send inputs until they arrive, and take snapshots."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Generator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from dsim.netcode.fixed_step import FixedStep
from dsim.netcode.game import Adapter, Input
from dsim.netcode.handshake import join
from dsim.netcode.match import Match
from dsim.netcode.poses import PoseLog
from dsim.netcode.server.messages import SERVER, Inputs, Snapshot
from dsim.netcode.server.packing import Packer
from dsim.world.host import Host

MAX_PENDING = 240
# Each boot numbers its inputs from a new multiple, so that none can pass for an earlier boot's.
_INPUTS_PER_BOOT = 10**9


@dataclass(frozen=True, slots=True)
class Pending:
    number: int
    played: Input
    sent: Input  # What a cheat has changed it to.
    read_at_us: float


class Client(ABC):
    """Lasts for one boot."""

    game: Adapter

    def __init__(self, match: Match, host: Host, cheating: float) -> None:
        self.match, self.host, self.sim = match, host, match.sim
        self.loop = FixedStep(host, match.pacing)
        self.poses = PoseLog(host)
        self.newest = Snapshot(epoch=-1, frame=0, state=None, inputs=[], received=0, applied=0)
        # The inputs that no snapshot has shown as applied.
        self.pending: deque[Pending] = deque(maxlen=MAX_PENDING)
        self._cheating = cheating
        self._play_rng = self.sim.rng(f"play {host.name}")
        self._cheat_rng = self.sim.rng(f"cheat {host.name}")
        self._number = 0
        self._send_due = self._stalled = False

    @cached_property
    def player(self) -> int:
        return self.match.players.index(self.host.name)

    def identity(self) -> dict[str, Any]:
        return {"player": self.player}

    @abstractmethod
    def session(self) -> dict[str, Any]:
        """Its mode, and the bounds that it promises to keep."""

    @abstractmethod
    def step(self) -> bool:
        """Returns False if it has to wait."""

    @abstractmethod
    def draw(self) -> None: ...

    @abstractmethod
    def before_snapshot(self, snapshot: Snapshot) -> None:
        """Only a snapshot that is newer than `newest` gets this far."""

    @abstractmethod
    def after_snapshot(self) -> None:
        """The game is in the state of `newest`, and `pending` has what that leaves out."""

    def run(self) -> Generator[Any, Any, None]:
        host = self.host
        yield from self.match.attendance.arrive(host, self.match.progress)
        boots = host.disk.read("boots", 0)
        host.disk.write("boots", boots + 1)
        yield host.disk.sync()
        self._number = boots * _INPUTS_PER_BOOT
        game = yield from join(self.match, host, SERVER)
        if game is None:
            return
        self.game, self._packer = game, Packer(self.match.layout(game))
        self.sim.emit("session", **self.identity(), frame=0, resync=False, **self.session())
        while True:
            _, message = yield host.receive()
            if isinstance(message, Snapshot) and message.frame > self.newest.frame:
                if not self.newest.frame:
                    self.loop.start(self._step, self._render)
                self._adopt(message)

    def take_state(self, state: Any) -> None:
        self.game.set_state(state)

    def read_input(self) -> Pending:
        self._number += 1
        played = sent = self.game.play(self.player, self._number % _INPUTS_PER_BOOT, self._play_rng)
        if self._cheating and self._cheat_rng.chance(self._cheating):
            illegal = self.game.cheat(self._cheat_rng)
            sent = played if illegal is None else illegal
        self.pending.append(Pending(self._number, played, sent, self.sim.now))
        return self.pending[-1]

    def note_stalled(self, stalled: bool) -> None:
        """Call it once a render frame."""
        metrics = self.match.metrics
        if stalled:
            metrics.stalled_us += self.loop.elapsed_us
            if not self._stalled:
                metrics.stalls += 1
                self.sim.emit("stall", frame=self.newest.frame)
        self._stalled = stalled

    def _adopt(self, snapshot: Snapshot) -> None:
        self.before_snapshot(snapshot)
        game, pending = self.game, self.pending
        if snapshot.epoch != self.newest.epoch:
            pending.clear()
        while pending and pending[0].number <= snapshot.applied:
            pending.popleft()
        self.newest = snapshot
        state = snapshot.state
        self.take_state(self._packer.unpack(state) if game.has("set_state") else state)
        # The frame is what arrived and the checksum is what the game holds, so a client that
        # ignores a snapshot, or any part of one, is found out.
        self.sim.emit("sync", frame=snapshot.frame, checksum=game.checksum())
        self.after_snapshot()

    def _step(self) -> bool:
        self._send_due = True
        return self.step()

    def _render(self) -> None:
        if self._send_due:
            self._send_due = False
            self._send_inputs()
        self.draw()

    def _send_inputs(self) -> None:
        received = self.newest.received
        values = [each.sent for each in self.pending if each.number > received]
        if values:
            message = Inputs(self.newest.epoch, self._number - len(values) + 1, values)
            self.match.send(self.host, SERVER, message)
