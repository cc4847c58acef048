"""The workloads that `fuzz` draws for a cluster under the adversary.

Times are in trips, which are the profile's longest delay. A run lasts only for some tens of them,
so its time-outs are tight, or clients would spend it all waiting for one lost answer.
"""

from collections.abc import Mapping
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
KEYS = (1, 1, 1, 1, 2)
READS = (0.0, 0.3, 0.5, 0.7, 0.7, 0.85)
ROAM = (0.0, 0.5, 1.0, 1.0)

_LEISURELY = 20


def interval(rng: Stream, options: Options) -> int:
    """One or two servers have little to disagree about, so liveness is their main test."""
    is_leisurely = rng.chance(0.06 if options["nodes"] > 2 else 0.5)
    return _trip(options) * (_LEISURELY if is_leisurely else rng.choice((1, 1, 2, 4, 8)))


def duration(rng: Stream, options: Options) -> int:
    """The few runs with few commands leave enough time after the faults to test liveness."""
    if options["interval"] >= _LEISURELY * _trip(options):
        return 3 * _bound(options) // 2 + 1
    return _trip(options) * rng.choice((50, 80, 80, 120))


def election_min(_: Stream, options: Options) -> int | None:
    """A run that can test liveness keeps the profile's time-outs, as does one that sets any."""
    is_free = options["election_max"] is None and options["heartbeat"] is None
    return 5 * _trip(options) if is_free and options["duration"] < _bound(options) else None


def election_max(_: Stream, options: Options) -> int | None:
    return 7 * _trip(options) if _is_tight(options) else None


def heartbeat(_: Stream, options: Options) -> int | None:
    return 3 * _trip(options) if _is_tight(options) else None


def _is_tight(options: Options) -> bool:
    return bool(options["election_min"] == 5 * _trip(options))


def _trip(options: Options) -> int:
    """Longer if the user's own time-outs would otherwise not fit into a run."""
    delay = options["delay_max"] or PROFILES[options["profile"]].delay[1]
    timeout = options["election_max"] or options["election_min"] or 0
    return int(max(delay, options["delay_min"] or 0, timeout // 7))


def _bound(options: Options) -> int:
    return progress_bound(PROFILES[options["profile"]], options["nodes"])
