"""The hosts and options of the two scenarios, whatever the game."""

from collections.abc import Callable, Generator
from typing import Annotated, Any

from dsim.kernel.parameters import Duration, Option
from dsim.netcode.fixed_step import FRAME_US
from dsim.netcode.match import Match
from dsim.netcode.server.client import MAX_PENDING, Client
from dsim.netcode.server.interpolating import InterpolatingClient
from dsim.netcode.server.messages import FRAMES_PER_SNAPSHOT, SERVER
from dsim.netcode.server.predicting import PredictingClient
from dsim.netcode.server.server import Server
from dsim.world.host import Host
from dsim_traces.durations import MS, SECOND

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
    ] = 100 * MS,
    extrapolation: Annotated[
        Duration,
        Option(
            "How far past the newest snapshot a client may draw.",
            min=0,
            draw=(250 * MS, 100 * MS, 50 * MS, 0),
        ),
    ] = 250 * MS,
) -> None:
    """A server simulates and sends snapshots, between which the clients interpolate."""
    kind = match.bug or InterpolatingClient
    _add_hosts(
        match,
        "authoritative",
        jitter_buffer,
        lambda host: kind(match, host, cheating, interpolation, extrapolation),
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
) -> None:
    """Clients simulate ahead of a server, and reconcile with each of its snapshots."""
    kind = match.bug or PredictingClient
    # An input is pending for a round trip, its wait in the buffer and the wait for a snapshot.
    round_trip = 2 * match.network.profile.delay[1] // FRAME_US
    frames = window or round_trip + jitter_buffer + 4 * FRAMES_PER_SNAPSHOT
    _add_hosts(match, "prediction", jitter_buffer, lambda host: kind(match, host, cheating, frames))


def _add_hosts(match: Match, mode: str, margin: int, client: Callable[[Host], Client]) -> None:
    match.risky_events = ("sync", "sync", "frame", "session")
    match.metrics.count("rejected", 0)

    # Steps name a process after its generator, so this name is in the hash.
    def run(host: Host) -> Generator[Any, Any, None]:
        code = Server(match, host, mode, margin) if host.name == SERVER else client(host)
        yield from code.run()

    for name in (SERVER, *match.players):
        match.network.host(name, run)
