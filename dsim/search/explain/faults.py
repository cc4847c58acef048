"""Finds the faults that a failure needs, and decides what becomes of those yet to strike."""

from collections.abc import Callable, Collection, Sequence
from typing import Literal

from dsim_traces.plans.fault import Fault
from dsim_traces.plans.kinds import Crash, Kill, Recover, Restart

# What a new run does with the faults that had not struck when it left the trace.
Future = Literal["kept", "redrawn", "left out"]


def harmful(plan: Sequence[Fault]) -> list[int]:
    """The positions of all that are not repairs. A restart is one only if it ends an outage."""
    return [
        at
        for at, fault in enumerate(plan)
        if not fault.is_repair or (isinstance(fault, Restart) and not _outages_ended(plan, at))
    ]


def with_only(plan: Sequence[Fault], kept: Collection[int]) -> list[int]:
    """The positions of these harmful faults and of the repairs, so that what ended still ends.

    A restart goes when its outage does, since it would crash a host that is up.
    """
    gone = set(harmful(plan)).difference(kept)
    return [
        at
        for at, fault in enumerate(plan)
        if at not in gone
        and not (
            isinstance(fault, Restart) and at not in kept and gone >= set(_outages_ended(plan, at))
        )
    ]


def redrawn(repairs: Sequence[Fault], other: Sequence[Fault], now: float) -> list[Fault]:
    """The faults of `other` that are due from now on, and the `repairs` that a plan has left.

    The plan's recovery keeps its time, so that correct code has as long to recover as it had.
    """
    recovery = next((fault.at for fault in repairs if isinstance(fault, Recover)), None)
    if recovery is None:
        return list(repairs)
    end = next((at for at, fault in enumerate(other) if isinstance(fault, Recover)), len(other))
    new = [fault for fault in other[:end] if now <= fault.at < recovery]
    return [*new, *repairs, *(fault.replace(at=recovery) for fault in other[end + 1 :])]


def needed(
    struck: Sequence[int], every: Sequence[int], fails_with: Callable[[list[int]], bool | None]
) -> tuple[list[int], bool]:
    """Takes faults away while the run still fails. `fails_with` gives None once it may not run.

    Also says whether it got as far as a set of which no single one can go.
    """
    kept = list(every)
    for fewer in [], list(struck):
        if len(fewer) < len(kept) and fails_with(fewer):
            kept = fewer
    size = max(1, len(kept) // 2)
    while kept:
        at, count = 0, len(kept)
        while at < len(kept):
            fewer = kept[:at] + kept[at + size :]
            if (fails := fails_with(fewer)) is None:
                return kept, False
            kept, at = (fewer, at) if fails else (kept, at + size)
        if size == 1 and len(kept) == count:
            break
        size = max(1, size // 2)
    return kept, True


def _outages_ended(plan: Sequence[Fault], restart: int) -> list[int]:
    """A role such as the leader may be any host."""
    hosts, outages = set(plan[restart].targets()), []
    for at in reversed(range(restart)):
        fault = plan[at]
        if isinstance(fault, Recover) or (isinstance(fault, Restart) and hosts <= set(fault.hosts)):
            break
        if isinstance(fault, Crash | Kill) and (
            fault.length is None or fault.when or fault.at + fault.length > plan[restart].at
        ):
            has_role = any(name.startswith("@") for name in (*hosts, *fault.hosts))
            if has_role or hosts.intersection(fault.hosts):
                outages.append(at)
    return outages
