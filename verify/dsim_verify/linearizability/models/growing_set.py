"""Decides the history of a set that only grows, in about the time that it takes to read it.

Each element appears at one instant. That is after its first add is invoked and after each
`contains` that missed it is invoked, and before any add of it, or any `contains` that found it,
returns. Values may repeat. The history is linearizable exactly if each such window is open and:

1. of any two reads, one lists all that the other does, and the later one if they do not overlap;
2. a read returns after the windows of its elements have opened; and
3. a read lists every element whose window closed before those opened, or before it was invoked.

For then the reads can go in order of size, each as early as rule 2 allows, with the new elements
between them. Without `contains`, whether a read breaks a rule is known when it returns, so the
first to do so is the first return that no order explains.

A time here is a rank, and stands for the instant just after that rank.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable
from itertools import groupby, repeat
from operator import attrgetter, itemgetter

from dsim_verify.linearizability.budget import Budget
from dsim_verify.linearizability.calls import NEVER, Call, Decision, Linearizable, Refuted


def decide_growing_set(
    initial: frozenset[Hashable], calls: list[Call], budget: Budget
) -> Decision | None:
    """None if there is a remove, or an add that says whether it changed the set."""
    opens = dict.fromkeys(initial, -2)
    closes = dict.fromkeys(initial, -1)
    reads: list[Call] = []
    probes: list[Call] = []
    for call in calls:
        if call.f == "add" and call.result is None:
            opens.setdefault(call.value, call.invoked)
            if call.returned < closes.get(call.value, NEVER):
                closes[call.value] = call.returned
        elif call.f in ("add", "remove"):
            return None
        elif call.returned != NEVER:
            (reads if call.f == "read" else probes).append(call)
    for call in probes:
        if call.result:
            closes[call.value] = min(closes.get(call.value, NEVER), call.returned)
        elif call.value in opens:
            opens[call.value] = max(opens[call.value], call.invoked)
    if probes and any(opens.get(element, NEVER) > rank for element, rank in closes.items()):
        return Refuted(0, max(call.returned for call in calls if call.returned != NEVER))
    wrong = _first_wrong_read(reads, opens, closes, budget)
    if wrong is None:
        return Linearizable(lambda: _order(initial, calls, reads, opens))
    if probes:
        return Refuted(0, max(call.returned for call in (wrong, *probes)))
    return Refuted(wrong.returned, wrong.returned)


def _first_wrong_read(
    reads: list[Call], opens: dict[Hashable, int], closes: dict[Hashable, int], budget: Budget
) -> Call | None:
    by_close = sorted(closes, key=closes.__getitem__)
    closings = sorted(closes.values())
    chain: list[tuple[Hashable, ...]] = [()]  # What reads have listed, by size.
    opened = [-1]  # For each of those, when the last of its windows opened.
    returns, largest = [-1], [0]  # The largest size listed by each rank.
    for read in sorted(reads, key=attrgetter("returned")):
        size = len(read.result)
        budget.spend(1 + size // 16)
        members = set(read.result)
        at = bisect_right(chain, size, key=len)
        new = members.difference(chain[at - 1])
        last_opened = max([opened[at - 1], *map(opens.get, new, repeat(NEVER))])
        time = max(last_opened, read.invoked)
        if (
            len(members) != size
            or len(new) != size - len(chain[at - 1])
            or (at < len(chain) and members.difference(chain[at]))
            or size < largest[bisect_left(returns, read.invoked) - 1]
            or time > read.returned
            or not members.issuperset(by_close[: bisect_right(closings, time)])
        ):
            return read
        if new:
            chain.insert(at, read.result)
            opened.insert(at, last_opened)
        returns.append(read.returned)
        largest.append(max(largest[-1], size))
    return None


def _order(
    initial: frozenset[Hashable], calls: list[Call], reads: list[Call], opens: dict[Hashable, int]
) -> list[Call]:
    # Calls go by time, then by stage: new elements have the even stage before their first reads.
    appears = dict.fromkeys(initial, (-1, 0))
    timed: list[tuple[tuple[int, int], Call]] = []
    now, stage = -1, 0
    for _, group in groupby(sorted(reads, key=_size), _size):
        alike = list(group)
        new = set(alike[0].result).difference(appears)
        appears.update((element, (max(now, opens[element]), stage)) for element in new)
        now = max([now, *map(opens.__getitem__, new)])
        timed += (((max(now, read.invoked), stage + 1), read) for read in alike)
        now, stage = max(now, alike[-1].invoked), stage + 2
    found = [call for call in calls if call.result is True and call.returned != NEVER]
    adds = [call for call in calls if call.f == "add"]
    for call in adds + found:
        if call.returned != NEVER and call.value not in appears:
            appears[call.value] = max(now, opens[call.value]), stage
    # The sort is stable, so at one time and stage a `contains` comes after the add that it saw.
    for call in adds + found:
        if call.value in appears:
            timed.append((max(appears[call.value], (call.invoked, 0)), call))
    missed = (call for call in calls if call.result is False and call.returned != NEVER)
    timed += (((call.invoked, -1), call) for call in missed)
    return [call for _, call in sorted(timed, key=itemgetter(0))]


def _size(read: Call) -> int:
    return len(read.result)
