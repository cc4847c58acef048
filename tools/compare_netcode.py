"""Prints the table that compares the four kinds of netcode. All its figures are in virtual time.

.venv/bin/python tools/compare_netcode.py [--seeds N] [--seconds N]
"""

import argparse
from statistics import median

import dsim

SCENARIOS = ("lockstep", "authoritative", "prediction", "rollback")
PROFILES = ("lan", "wan")
PLAYERS = 2
LOSS = 0.01
COLUMNS = (
    "network",
    "scenario",
    "input lag p50 / p99 (ms)",
    "stalls a minute",
    "time stalled",
    "correction p50 / p99 (cm)",
    "kB/s",
)


def row(profile: str, scenario: str, seeds: int, seconds: int) -> list[str]:
    duration = seconds * dsim.SECOND
    options = {"players": PLAYERS, "profile": profile, "loss": LOSS, "duration": duration}
    results = [dsim.run(scenario, seed=seed, options=options) for seed in range(seeds)]
    for seed, result in enumerate(results):
        if result.verdict != "ok":
            raise SystemExit(f"{scenario} on {profile} is {result.verdict} with seed {seed}")

    def typical(stat: str, scale: float, form: str) -> str:
        values = [result.stats[stat] for result in results if result.stats[stat] is not None]
        return format(median(values) * scale, form) if values else "none"

    def percentiles(stat: str, scale: float, form: str) -> str:
        middle, tail = (typical(stat.format(percent), scale, form) for percent in (50, 99))
        return middle if middle == "none" else f"{middle} / {tail}"

    played = PLAYERS * seconds
    return [
        profile,
        f"`{scenario}`",
        percentiles("input_lag_p{}_ms", 1, ".0f"),
        typical("stalls", 60 / played, ".0f"),
        typical("stalled_ms", 1 / (1000 * played), ".1%"),
        percentiles("correction_p{}", 100, ".1f"),
        typical("bytes_sent", 1 / (1000 * played), ".1f"),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=20)
    arguments = parser.parse_args()
    if min(arguments.seeds, arguments.seconds) < 1:
        parser.error("--seeds and --seconds are at least 1")
    print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    for profile in PROFILES:
        for scenario in SCENARIOS:
            cells = row(profile, scenario, arguments.seeds, arguments.seconds)
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
