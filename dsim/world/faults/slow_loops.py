"""Draws the adversary's slow event loops, under which a time-out can land at any await.

Correct code may count on a time-out that is far longer than its work. So a loop is slow for a long
time only at about the speed of a real one, and slower than that only for a moment, as on a busy
machine.
"""

from collections.abc import Sequence

from dsim.kernel.streams import Stream
from dsim_traces.durations import MS
from dsim_traces.plans.fault import Fault
from dsim_traces.plans.kinds import SlowLoop

_REAL_TURN_US = (5, 60)
_BUSY_TURNS_US = (100, 200, 500, MS, 2 * MS)
_LONGEST_BUSY_US = 100 * MS
_MOST_BUSY_SPELLS = 3


def draw_slow_loops(rng: Stream, hosts: Sequence[str], until: int) -> list[Fault]:
    def whom() -> tuple[str, ...]:
        return tuple(hosts) if rng.chance(0.5) else (rng.choice(hosts),)

    plan: list[Fault] = []
    if rng.chance(0.5):
        plan.append(SlowLoop(at=0, length=until, hosts=whom(), by=rng.randint(*_REAL_TURN_US)))
    if rng.chance(0.5):
        spells = rng.randint(1, _MOST_BUSY_SPELLS)
        share = max(1, until // spells)
        for start in range(0, until - share + 1, share)[:spells]:
            # Most programs do much of their work just after they start.
            at = start + rng.randrange(share) if start or rng.chance(0.4) else 0
            length = min(until - at, _LONGEST_BUSY_US // spells)
            most_us = rng.choice(_BUSY_TURNS_US)
            by = rng.randint(most_us // 2, most_us)
            plan.append(SlowLoop(at=at, length=length, hosts=whom(), by=by))
    return plan
