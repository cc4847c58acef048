"""The workloads that `fuzz` draws for a cluster under the adversary.

Times are in trips, which are the profile's longest delay. A run lasts only for some tens of them,
so its time-outs are tight, or clients would spend it all waiting for one lost answer.
"""

from collections.abc import Callable, Mapping
from typing import Any

from dsim.consensus.liveness_bound import progress_bound
from dsim.kernel.streams import Stream
from dsim.world.net.profiles import PROFILES

Options = Mapping[str, Any]

NODES = (1, 2, *[3] * 26, 4, 4, *[5] * 9, 7)
CLIENTS = (2, 3, 3, 5, 5, 5)
# Only here does a sync take about as long as a message, so that either can come first.
PROFILE = (*["lan"] * 8, "wan", "global")
SNAPSHOT_EVERY = (100, 100, 100, 100, 5, 3, 2, 1)

_LEISURELY = 20


def interval(rng: Stream, options: Options) -> int:
    return _trip(options) * (_LEISURELY if rng.chance(0.05) else rng.choice((1, 1, 2, 4, 8)))


def duration(rng: Stream, options: Options) -> int:
    """The few runs with few commands leave enough time after the faults to test liveness."""
    if options["interval"] >= _LEISURELY * _trip(options):
        return 3 * _bound(options) // 2 + 1
    return _trip(options) * rng.choice((50, 80, 80, 120))


def in_trips(trips: int) -> Callable[[Stream, Options], int | None]:
    """A run that can test liveness keeps the profile's time-outs, for which its bound holds."""

    def draw(_: Stream, options: Options) -> int | None:
        return trips * _trip(options) if options["duration"] < _bound(options) else None

    return draw


def _trip(options: Options) -> int:
    return max(1, options["delay_max"] or PROFILES[options["profile"]].delay[1])


def _bound(options: Options) -> int:
    return progress_bound(PROFILES[options["profile"]], options["nodes"])
