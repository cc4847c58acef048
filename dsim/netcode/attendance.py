"""Who is at a match besides those who start it: late players and spectators."""

from collections.abc import Generator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from dsim.kernel.parameters import Duration, ForAdversary, Option
from dsim.kernel.streams import Stream
from dsim.netcode.progress import Progress
from dsim.world.host import Host
from dsim_traces.durations import format_duration
from dsim_traces.errors import UsageError


def _late_players(rng: Stream, options: Mapping[str, Any]) -> int:
    return rng.randint(1, options["players"] - 1) if rng.chance(1 / 3) else 0


Spectators = Annotated[
    int, Option("Hosts that only watch.", min=0, max=8), ForAdversary((0, 0, 0, 1, 1, 2))
]
LatePlayers = Annotated[
    int, Option("Players that join after the start.", min=0, max=7), ForAdversary(_late_players)
]
JoinAt = Annotated[
    Duration | None,
    Option("When late players ask to join. By default, a quarter into the run.", min=0),
]


@dataclass(frozen=True, slots=True)
class Attendance:
    spectators: tuple[str, ...] = ()
    late: tuple[str, ...] = ()
    join_at_us: int = 0

    @classmethod
    def of(cls, players: list[str], options: Mapping[str, Any]) -> "Attendance":
        late, join_at, duration = options["late_players"], options["join_at"], options["duration"]
        if late >= len(players):
            raise UsageError(
                f"--late-players must be less than --players, which is {len(players)}, "
                "since someone has to start the match"
            )
        if late and join_at is not None and join_at >= duration:
            raise UsageError(
                f"--join-at must be less than --duration, which is {format_duration(duration)}"
            )
        return cls(
            tuple(f"s{number}" for number in range(1, options["spectators"] + 1)),
            tuple(players[len(players) - late :]),
            duration // 4 if join_at is None else join_at,
        )

    def arrive(self, host: Host, progress: Progress) -> Generator[Any, Any, None]:
        """Keeps a late player away until its time has come."""
        if host.name in self.late and (wait_us := int(self.join_at_us - host.sim.now)) > 0:
            progress.left(host.name, needed=False)
            yield host.sleep(wait_us)
            progress.expected(host.name)
