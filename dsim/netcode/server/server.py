"""The server: the one simulation that counts.

After a crash it goes on from its last checkpoint, and the play since then is lost. A checkpoint
reserves the frame numbers that may be used before the next, and a restart begins after them. So a
number never stands for two states, and clients can always tell which snapshot is newer.
"""

from collections.abc import Generator
from typing import Any

from dsim.netcode.fixed_step import FixedStep
from dsim.netcode.game import FRAMES_PER_SECOND, State
from dsim.netcode.handshake import Hello, offer
from dsim.netcode.match import Match
from dsim.netcode.metrics import wire_size
from dsim.netcode.poses import PoseLog
from dsim.netcode.server.messages import SNAPSHOTS_PER_SECOND, Inputs, Snapshot
from dsim.netcode.server.packing import Packer
from dsim.netcode.server.seat import Seat
from dsim.netcode.server.sync_test import SyncTest
from dsim.world.host import Host
from dsim_traces.durations import MS, SECOND

_CHECKPOINT_US = 500 * MS
_RESERVED_US = 1_500 * MS


class Server:
    """Lasts for one boot."""

    def __init__(
        self, match: Match, host: Host, mode: str, margin: int, snapshot_rate: int
    ) -> None:
        self.tick_rate, self.snapshot_rate = match.pacing.tick_rate, snapshot_rate
        # A new event would change the hashes of runs at the default rates.
        defaults = FRAMES_PER_SECOND, SNAPSHOTS_PER_SECOND
        self._logs_snapshots = (self.tick_rate, snapshot_rate) != defaults
        self._match, self._host, self._mode = match, host, mode
        self._game = match.new_game(match.seed)
        self._packer = Packer(match.layout(self._game))
        self._seats = {name: Seat(margin) for name in match.players}
        self._poses = PoseLog(host)
        self._frame = 0
        if checkpoint := host.disk.read("checkpoint"):
            self._frame, saved = checkpoint
            self._game.restore(saved)
        self._epoch = self._reserved = self._frame
        self._sync_test = None if match.server_sync_test is False else SyncTest(match, checkpoint)

    def run(self) -> Generator[Any, Any, None]:
        match, host = self._match, self._host
        yield from self._checkpoint()
        rates = {"tick_rate": self.tick_rate, "snapshot_rate": self.snapshot_rate}
        stated = rates if self._logs_snapshots else {}
        match.sim.emit("session", mode=self._mode, frame=self._frame, resync=False, **stated)
        match.sim.process(self._keep_checkpoints())
        FixedStep(host, match.pacing).start(self._step, self._draw)
        welcome = offer(match, self._game)
        while True:
            sender, message = yield host.receive()
            match message:
                # Inputs sent to an earlier boot may have been applied by it.
                case Inputs(epoch, first, values) if epoch == self._epoch:
                    self._seats[sender].buffer.add(first, values)
                case Hello():
                    match.send(host, sender, welcome)

    def is_snapshot_due(self, frame: int) -> bool:
        """Spreads the snapshots evenly, also when their rate does not divide the tick rate."""
        return frame * self.snapshot_rate % self.tick_rate < self.snapshot_rate

    def _keep_checkpoints(self) -> Generator[Any, Any, None]:
        while True:
            yield self._host.sleep(_CHECKPOINT_US)
            yield from self._checkpoint()

    def _checkpoint(self) -> Generator[Any, Any, None]:
        reserved = self._frame + _RESERVED_US * self.tick_rate // SECOND
        self._host.disk.write("checkpoint", (reserved, self._game.save()))
        yield self._host.disk.sync()
        self._reserved = reserved

    def _step(self) -> bool:
        if self._frame == self._reserved:
            return False
        self._frame += 1
        game, metrics = self._game, self._match.metrics
        inputs = [self._input_of(*each) for each in enumerate(self._seats.values())]
        game.step(inputs)
        if self._sync_test:
            self._sync_test.follow(self._frame, inputs)
        kept = game.keep()
        self._host.sim.emit(
            "frame", frame=self._frame, checksum=game.checksum_of(kept), inputs=inputs
        )
        metrics.note_frame(metrics.frames + 1)  # The numbers that a restart skips do not count.
        if self._mode == "prediction":
            self._report_moves(kept)
        if self.is_snapshot_due(self._frame):
            self._send_snapshots(kept, inputs)
        return True

    def _input_of(self, player: int, seat: Seat) -> Any:
        seat.next_frame()
        if seat.fresh and not self._game.is_legal(seat.input):
            self._host.sim.emit("reject", player=player, frame=self._frame, input=seat.input)
            self._match.metrics.count("rejected")
            seat.reject()
        return seat.input

    def _report_moves(self, kept: Any) -> None:
        game = self._game
        state: State = {}
        for player, seat in enumerate(self._seats.values()):
            seat.note_step(game.is_free(player))
            if seat.free:
                state = state or game.named(kept)
                if (body := game.body_of(player)) in state:
                    self._host.sim.emit(
                        "moved", player=player, input=seat.applied, body=state[body], free=seat.free
                    )

    def _send_snapshots(self, kept: Any, inputs: list[Any]) -> None:
        game = self._game
        state = game.correction(kept, self._packer.pack)
        shared_size = wire_size([self._epoch, self._frame, state, inputs])
        if self._logs_snapshots:
            self._host.sim.emit("snapshot", frame=self._frame)
        for name in (*self._seats, *self._match.attendance.spectators):
            seat = self._seats.get(name)
            acks = (seat.buffer.received, seat.applied) if seat else (0, 0)
            snapshot = Snapshot(self._epoch, self._frame, state, inputs, *acks)
            self._match.send(self._host, name, snapshot, shared_size + sum(map(wire_size, acks)))

    def _draw(self) -> None:
        self._poses.show(self._frame, self._frame, self._game.poses)
