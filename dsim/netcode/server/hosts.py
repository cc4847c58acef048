"""The hosts and options of the two scenarios, whatever the game."""

from collections.abc import Callable, Generator, Mapping
from typing import Annotated, Any

from dsim.kernel.parameters import Duration, ForAdversary, Option
from dsim.kernel.streams import Stream
from dsim.netcode.match import Match
from dsim.netcode.server.client import MAX_PENDING, Client
from dsim.netcode.server.interpolating import InterpolatingClient, Spectator
from dsim.netcode.server.messages import SERVER, SNAPSHOTS_PER_SECOND
from dsim.netcode.server.predicting import PredictingClient
from dsim.netcode.server.server import Server
from dsim.world.host import Host
from dsim_traces.durations import MS, SECOND
from dsim_traces.errors import UsageError

_INTERPOLATION_US, _EXTRAPOLATION_US = 100 * MS, 250 * MS


def _draw_snapshot_rate(rng: Stream, options: Mapping[str, Any]) -> int | None:
    rate = rng.choice((None, None, None, 8, 25, 45))
    return rate and min(rate, options["tick_rate"])


SnapshotRate = Annotated[
    int | None,
    Option("Snapshots a second. By default 20, or the tick rate if that is less.", min=1),
    ForAdversary(_draw_snapshot_rate),
]
# A buffer that runs dry spoils every prediction in flight, so most seeds get a deep one.
Margin = Annotated[
    int, Option("Inputs that the server keeps in hand.", min=0, max=30, draw=(2, 0, 4, *[8] * 5))
]
Cheating = Annotated[
    float, Option("Share of inputs that are illegal.", min=0, max=1, draw=(0.0, 0.0, 0.005, 0.02))
]


def authoritative(
    match: Match,
    jitter_buffer: Margin = 2,
    cheating: Cheating = 0.0,
    interpolation: Annotated[
        Duration,
        Option(
            "How far behind the newest snapshot a client draws.",
            min=0,
            max=5 * SECOND,
            draw=(100 * MS, 100 * MS, 50 * MS, 0, 200 * MS),
        ),
    ] = _INTERPOLATION_US,
    extrapolation: Annotated[
        Duration,
        Option(
            "How far past the newest snapshot a client may draw.",
            min=0,
            draw=(250 * MS, 100 * MS, 50 * MS, 0),
        ),
    ] = _EXTRAPOLATION_US,
    snapshot_rate: SnapshotRate = None,
) -> None:
    """A server simulates and sends snapshots, between which the clients interpolate."""
    kind = _planted(match, InterpolatingClient)
    _add_hosts(
        match,
        "authoritative",
        jitter_buffer,
        _snapshot_rate(match, snapshot_rate),
        lambda host: kind(match, host, cheating, interpolation, extrapolation),
        (interpolation, extrapolation),
    )


def prediction(
    match: Match,
    jitter_buffer: Margin = 2,
    cheating: Cheating = 0.0,
    window: Annotated[
        int | None,
        Option(
            "Most inputs that a client predicts. By default, enough for the network.",
            min=1,
            max=MAX_PENDING,
            draw=(*[None] * 7, 16),
        ),
    ] = None,
    sync_test: Annotated[
        bool | None,
        Option("Step each frame twice, to expose unsaved state. By default, for your own game."),
    ] = None,
    snapshot_rate: SnapshotRate = None,
) -> None:
    """Clients simulate ahead of a server, and reconcile with each of its snapshots."""
    match.server_sync_test = sync_test if match.spare_factory else bool(sync_test)
    kind = _planted(match, PredictingClient)
    rate = _snapshot_rate(match, snapshot_rate)
    # An input is pending for a round trip, its wait in the buffer and the wait for a snapshot.
    round_trip = 2 * match.network.profile.delay[1] // match.pacing.step_us
    enough = round_trip + jitter_buffer + 4 * match.pacing.tick_rate // rate
    frames = window or min(enough, MAX_PENDING)
    _add_hosts(
        match, "prediction", jitter_buffer, rate, lambda host: kind(match, host, cheating, frames)
    )


def _planted(match: Match, correct: type) -> Any:
    return match.bug if match.bug and issubclass(match.bug, correct) else correct


def _snapshot_rate(match: Match, given: int | None) -> int:
    tick_rate = match.pacing.tick_rate
    if given is not None and given > tick_rate:
        raise UsageError(f"--snapshot-rate must be at most --tick-rate, which is {tick_rate}")
    return given or min(SNAPSHOTS_PER_SECOND, tick_rate)


def _add_hosts(
    match: Match,
    mode: str,
    margin: int,
    snapshot_rate: int,
    client: Callable[[Host], Client],
    playback_us: tuple[int, int] = (_INTERPOLATION_US, _EXTRAPOLATION_US),
) -> None:
    spectators = match.attendance.spectators
    match.progress.resend_us = SECOND // snapshot_rate
    match.progress.extra_us = max(0, margin * match.pacing.step_us - SECOND // 2)
    match.risky_events = ("sync", "sync", "frame", "session")
    match.metrics.count("rejected", 0)

    # Steps name a process after its generator, so this name is in the hash.
    def run(host: Host) -> Generator[Any, Any, None]:
        if host.name == SERVER:
            code = _planted(match, Server)(match, host, mode, margin, snapshot_rate)
        elif host.name in spectators:
            code = Spectator(match, host, 0.0, *playback_us)
        else:
            code = client(host)
        yield from code.run()

    for name in (SERVER, *match.players, *spectators):
        match.network.host(name, run)
