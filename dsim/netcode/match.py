"""What the hosts of one netcode run have in common."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from dsim.kernel.simulation import Simulation
from dsim.netcode.attendance import Attendance
from dsim.netcode.fixed_step import Pacing
from dsim.netcode.game import Adapter, State
from dsim.netcode.metrics import HEADER_BYTES, Metrics, wire_size
from dsim.netcode.progress import Progress
from dsim.network import Network
from dsim.world.host import Host


@dataclass
class Match:
    sim: Simulation
    network: Network
    # The hosts of the players, p1 to pN. Player 0 is p1.
    players: list[str]
    duration: int
    pacing: Pacing
    metrics: Metrics
    progress: Progress
    # Only the host of the match may read it. Guests get it in the handshake.
    seed: int
    # Takes a seed, and a subclass of the built-in game or None.
    factory: Callable[[int, Any], Any]
    attendance: Attendance
    # The planted bug, as the scenario listed it.
    bug: Any = None
    # The kinds of fault and the hosts that the swarm may draw, by default all, and its aims.
    fault_kinds: tuple[str, ...] | None = None
    fault_hosts: tuple[str, ...] | None = None
    risky_events: tuple[str, ...] = ("frame", "frame", "session")
    # Called in the last step of the run.
    on_end: list[Callable[[], None]] = field(default_factory=list)
    # For a user's game: takes a seed, and makes a copy that changes nothing in the run.
    spare_factory: Callable[[int], Any] | None = None
    # Whether a server makes a sync test. None is a test that logs nothing unless it fails.
    server_sync_test: bool | None = False
    _scene_shown: bool = False
    _layout: State | None = None

    def new_game(self, seed: int, kind: Any = None) -> Adapter:
        game = self.adapt(self.factory(seed, kind))
        if not self._scene_shown:
            self._scene_shown = True
            if shapes := game.shapes():
                self.sim.emit("scene", shapes=shapes)
        return game

    def adapt(self, made: Any) -> Adapter:
        game = Adapter(made)
        if game.has("set_tick_rate"):
            made.set_tick_rate(self.pacing.tick_rate)
        return game

    def layout(self, new_game: Adapter) -> State:
        """The first game's state at frame 0. Another's may have its names in another order."""
        state = new_game.state()
        self._layout = self._layout or state
        return self._layout

    def send(self, host: Host, to: str, message: object, size: int | None = None) -> None:
        """`size` is that of the message alone, if the caller knows better than `wire_size`."""
        self.metrics.bytes_sent += HEADER_BYTES + (wire_size(message) if size is None else size)
        host.send(to, message)
