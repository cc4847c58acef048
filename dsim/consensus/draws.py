"""The workloads that `fuzz` draws for a cluster. Times are in the profile's election timeouts."""

from collections.abc import Mapping
from typing import Any

from dsim.consensus.liveness_bound import progress_bound
from dsim.kernel.streams import Stream
from dsim.world.net.profiles import PROFILES

NODES = (1, 2, *[3] * 12, 4, *[5] * 6, 6, 7)
CLIENTS = (1, 2, 3, 3, 5)
PROFILE = ("lan", "lan", "lan", "wan", "global")
# A limit of one splits what is sent together otherwise, such as old entries and a leader's no-op.
BATCH = (64, 4, 2, 1, 1, 1, 1)
SNAPSHOT_EVERY = (100, 100, 20, 5, 2)
KEYS = (1, 1, 1, 2, 3)
READS = (0.0, 0.3, 0.5, 0.5, 0.7)
ROAM = (0.0, 0.5, 1.0)


def interval(rng: Stream, options: Mapping[str, Any]) -> int:
    return _beat(options) // rng.choice((1, 2, 2, 4, 8))


def duration(rng: Stream, options: Mapping[str, Any]) -> int:
    """Most seeds spend their time on faults. Some leave enough after them to test liveness."""
    bound = progress_bound(PROFILES[options["profile"]], options["nodes"])
    if rng.chance(0.1):
        return bound + 2 * bound // 3
    return _beat(options) * rng.choice((12, 20))


def election_min(rng: Stream, options: Mapping[str, Any]) -> int | None:
    """A narrow range has servers campaign at the same time."""
    return _beat(options) * 9 // 10 if rng.chance(0.15) else None


def _beat(options: Mapping[str, Any]) -> int:
    return options["election_max"] or PROFILES[options["profile"]].election_timeout[1]
