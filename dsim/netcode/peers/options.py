"""The options of lockstep and rollback, and what `fuzz` draws them from."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from dsim.kernel.parameters import Duration, ForAdversary, Option
from dsim.kernel.streams import Stream
from dsim.netcode.match import Match
from dsim.netcode.peers.hosts import add_peers
from dsim.netcode.peers.lockstep import Lockstep
from dsim.netcode.peers.rollback import Rollback
from dsim.netcode.peers.rules import Rules
from dsim.world.net.profiles import PROFILES
from dsim_traces.durations import MS, SECOND
from dsim_traces.errors import UsageError

_MAX_DELAY = 120


def _timeout(rng: Stream, options: Mapping[str, Any]) -> int:
    """Short ones have players dropped within a short run."""
    trips = 4 * PROFILES[options["profile"]].delay[1]
    return trips + rng.choice((100, 250, 2000)) * MS


def _draw_delays(rng: Stream, options: Mapping[str, Any]) -> str | None:
    if not rng.chance(1 / 3):
        return None
    return ",".join(str(rng.choice((0, 1, 2, 4, 8))) for _ in range(options["players"]))


def _delays(match: Match, listed: str | None, shared: int) -> tuple[int, ...]:
    """Players that the list leaves out have the shared delay."""
    delays = [shared] * len(match.players)
    for player, text in enumerate(() if listed is None else listed.split(",")):
        text = text.strip()
        if not (text.isascii() and text.isdigit() and len(text) < 4 and int(text) <= _MAX_DELAY):
            raise UsageError(
                f"--input-delays must be numbers from 0 to {_MAX_DELAY} with commas between, "
                f"such as 2,6, not {listed!r}"
            )
        if player == len(delays):
            raise UsageError(f"--input-delays has more numbers than the {player} players")
        delays[player] = int(text)
    return tuple(delays)


InputDelays = Annotated[
    str | None,
    Option("An input delay for each player, such as 2,6."),
    ForAdversary(_draw_delays),
]
Rejoin = Annotated[
    bool,
    Option("Let a crashed or dropped player in again. --late-players implies it."),
    ForAdversary((False, True)),
]
Timeout = Annotated[Duration, Option("Silence after which a player is lost.", min=1, draw=_timeout)]
ChecksumEvery = Annotated[
    int, Option("Frames between exchanges of checksums.", min=1, max=60, draw=(10, 10, 1, 30))
]
ForcedResync = Annotated[bool, Option("Repair a desync, which is then no violation.")]
ResyncEvery = Annotated[int, Option("Frames between resyncs regardless. Implies --resync.", min=0)]


def lockstep_hosts(
    match: Match,
    topology: Annotated[
        Literal["p2p", "relay"], Option("How inputs travel.", draw=("p2p", "relay"))
    ] = "p2p",
    input_delay: Annotated[
        int | None,
        Option(
            "Frames from reading an input to using it. By default, enough for the profile.",
            min=0,
            max=120,
            draw=(None, None, 0, 2, 6),
        ),
    ] = None,
    timeout: Timeout = 2 * SECOND,
    checksum_every: ChecksumEvery = 10,
    resync: ForcedResync = False,
    resync_every: ResyncEvery = 0,
    input_delays: InputDelays = None,
    rejoin: Rejoin = False,
) -> None:
    """Players exchange only inputs, and nobody steps before all have arrived."""
    relayed = topology == "relay"
    if input_delay is None:
        # Each hop can take the longest delay, and then wait for the next frame.
        hop = match.network.profile.delay[1] // match.pacing.step_us + 1
        input_delay = (1 + relayed) * hop + 1
    rules = Rules(
        relayed=relayed,
        delays=_delays(match, input_delays, input_delay),
        timeout_us=timeout,
        checksum_every=checksum_every,
        resync=resync or resync_every > 0,
        resync_every=resync_every,
        rejoin=rejoin or bool(match.attendance.late),
        logs_inputs=input_delays is not None,
    )
    add_peers(match, rules, match.bug or Lockstep)


def rollback_hosts(
    match: Match,
    input_delay: Annotated[
        int, Option("Frames from reading an input to using it.", min=0, max=120, draw=(2, 2, 0, 4))
    ] = 2,
    window: Annotated[int, Option("Most frames of prediction.", min=1, max=60)] = 8,
    save_every: Annotated[
        int, Option("Frames between saves.", min=1, max=60, draw=(1, 1, 2, 4, 10))
    ] = 1,
    sync_test: Annotated[bool, Option("Rewind every frame, to expose unsaved state.")] = False,
    timeout: Timeout = 2 * SECOND,
    checksum_every: ChecksumEvery = 10,
    resync: ForcedResync = False,
    resync_every: ResyncEvery = 0,
    input_delays: InputDelays = None,
    rejoin: Rejoin = False,
) -> None:
    """Players predict each other's inputs, and restore and step again after a wrong guess."""
    rules = Rules(
        relayed=False,
        delays=_delays(match, input_delays, input_delay),
        timeout_us=timeout,
        checksum_every=checksum_every,
        resync=resync or resync_every > 0,
        resync_every=resync_every,
        window=window,
        save_every=save_every,
        sync_test=sync_test,
        rejoin=rejoin or bool(match.attendance.late),
        logs_inputs=input_delays is not None,
    )
    add_peers(match, rules, match.bug or Rollback)
