"""Prints the table in docs/consensus.md that compares the algorithms on each profile."""

from statistics import median

import dsim
from dsim.world.net.profiles import PROFILES

ALGORITHMS = ("raft", "paxos", "multipaxos")
SEEDS = range(5)
COMMANDS = 40
HEARTBEATS_PER_COMMAND = 5
COLUMNS = ("election, ms", "commit p50, ms", "commit p99, ms", "messages a commit")


def figures(algorithm: str, profile: str, seed: int) -> list[float | None]:
    interval = HEARTBEATS_PER_COMMAND * PROFILES[profile].heartbeat
    options = {"profile": profile, "interval": interval, "duration": COMMANDS * interval}
    stats = dsim.run(algorithm, seed=seed, options=options | {"reads": 0}).stats
    times = [stats.get(name) for name in ("first_leader_ms", "commit_p50_ms", "commit_p99_ms")]
    return [*times, stats["messages"] / stats["commits"]]


def row(algorithm: str, profile: str) -> str:
    columns = zip(*(figures(algorithm, profile, seed) for seed in SEEDS), strict=True)
    cells = ["no leader" if None in column else f"{median(column):,.0f}" for column in columns]
    return f"| `{profile}` | `{algorithm}` | {' | '.join(cells)} |"


def table() -> str:
    head = [f"| profile | algorithm | {' | '.join(COLUMNS)} |", "|---|---|--:|--:|--:|--:|"]
    return "\n".join(head + [row(name, profile) for profile in PROFILES for name in ALGORITHMS])


if __name__ == "__main__":
    print(table())
