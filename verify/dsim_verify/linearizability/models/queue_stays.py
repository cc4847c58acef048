"""Decides a queue history in n log n steps, if no value is enqueued twice.

An element's stay runs from its enqueue to its dequeue. Once each element has its dequeue or none,
a history is linearizable unless (Henzinger, Sezgin and Vafeiadis, CONCUR 2013; Lee and Mathur,
arXiv 2410.04581):

1. a dequeue returns before its element's enqueue is invoked, or has no element of its own;
2. an empty dequeue has no instant that is clear of all stays, each taken at its shortest; or
3. in a FIFO queue, one element surely arrived before another and surely left after it.

Timed-out calls come down to that case. An optional enqueue that no dequeue needs is only in the
way. An element that no completed dequeue gave may leave by a blind dequeue, one with no result.
Rules 2 and 3 only ever ask that all elements which arrived by one rank can leave by another, so
it is best to hand out blind dequeues, earliest first, in the order in which enqueues returned.

In a prefix an element can also have an optional dequeue of its own. Whether it should wait for
that or use up a blind one is settled by branch and bound, among the few calls that were open.

A time here is a rank, and stands for the instant just after that rank.
"""

from bisect import bisect_right
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from heapq import heappop, heappush
from operator import attrgetter, itemgetter

from dsim_verify.linearizability.budget import Budget
from dsim_verify.linearizability.calls import NEVER, Call, Decision, Linearizable, Refuted

_MAX_BRANCHES = 256


@dataclass(slots=True, eq=False)
class _Stay:
    enqueue: Call | None  # None for an initial element.
    arrives_from: int
    arrives_by: int
    dequeue: Call | None = None
    leaves_from: int = NEVER
    leaves_by: int = NEVER

    def leave(self, dequeue: Call | None) -> None:
        self.dequeue = dequeue
        self.leaves_from = NEVER if dequeue is None else max(dequeue.invoked, self.arrives_from)


def decide_queue(
    initial: tuple[Hashable, ...], calls: list[Call], ordered: bool, budget: Budget
) -> Decision | None:
    """None if a value repeats, or if a prefix needs too many branches."""
    values = [*initial, *(call.value for call in calls if call.f == "enqueue")]
    if len(set(values)) < len(values):
        return None
    history = _History(initial, calls, ordered, budget)
    history.assign(set(), set())
    earliest = history.first_breach()
    if history.unmatched == NEVER == earliest:
        return Linearizable(history.order)
    if history.unmatched < earliest:
        return Refuted(history.unmatched, history.unmatched)
    breach = history.best_breach() if history.own and history.blind else earliest
    if breach is None or breach == NEVER:
        if history.unmatched != NEVER:
            return Refuted(earliest, history.unmatched)
        return None if breach is None else Linearizable(history.order)
    # Until its dequeue returns, an element might have left by a blind one instead.
    ends = (stay.leaves_by for stay in history.stays if stay.arrives_from < breach)
    latest = max([breach, *(end for end in ends if end != NEVER)])
    return Refuted(earliest, min(latest, history.unmatched))


class _History:
    def __init__(
        self, initial: tuple[Hashable, ...], calls: list[Call], ordered: bool, budget: Budget
    ) -> None:
        self.ordered = ordered
        self.budget = budget
        self.blind: list[Call] = []
        self.empties: list[Call] = []
        # The optional dequeue that names an element which no completed one gave.
        self.own: dict[_Stay, Call] = {}
        # The first return that breaks rule 1.
        self.unmatched = NEVER

        stays = {
            value: _Stay(None, 2 * at - 1, 2 * at)
            for at, value in enumerate(initial, -len(initial))
        }
        dequeues = []
        for call in calls:
            if call.f == "enqueue":
                stays[call.value] = _Stay(call, call.invoked, call.returned)
            elif not call.has_result:
                self.blind.append(call)
            elif call.result is not None:
                dequeues.append(call)
            elif call.returned != NEVER:
                self.empties.append(call)
        self._pair(stays.copy(), dequeues)
        # In the order of `arrives_from`.
        self.stays = [stay for stay in stays.values() if stay.arrives_by != NEVER]
        self.by_arrival = sorted(self.stays, key=attrgetter("arrives_by"))
        self.left_over = [stay for stay in self.by_arrival if stay.leaves_by == NEVER]

    def _pair(self, free: dict[Hashable, _Stay], dequeues: list[Call]) -> None:
        for call in sorted(dequeues, key=attrgetter("returned")):
            stay = free.pop(call.result, None)
            if stay is None or stay.arrives_from > call.returned:
                self.unmatched = min(self.unmatched, call.returned)
            elif call.returned != NEVER:
                stay.leave(call)
                stay.leaves_by = call.returned
                stay.arrives_by = min(stay.arrives_by, call.returned)
            elif stay.arrives_by != NEVER:
                self.own[stay] = call

    def assign(self, hurried: set[_Stay], undecided: set[_Stay]) -> None:
        """Hands out blind dequeues, also to the `hurried` among elements that have their own.

        The `undecided` borrow one without using it up, which is at least as good as either choice.
        """
        blind = iter(self.blind)
        offer = next(blind, None)
        for stay in self.left_over:
            own = self.own.get(stay)
            if own is None or stay in hurried:
                stay.leave(offer)
                offer = next(blind, None)
            elif stay in undecided and offer is not None and offer.invoked < own.invoked:
                stay.leave(offer)
            else:
                stay.leave(own)

    def best_breach(self) -> int | None:
        """A rank by which every assignment fails, or NEVER with one in place that does not."""
        branches: list[tuple[set[_Stay], set[_Stay]]] = [(set(), set(self.own))]
        best = 0
        for _ in range(_MAX_BRANCHES):
            if not branches:
                return best
            hurried, undecided = branches.pop()
            self.assign(hurried, undecided)
            if (breach := self.first_breach()) != NEVER:
                best = max(best, breach)
                continue
            borrowers = [
                stay
                for stay in self.left_over
                if stay in undecided and stay.dequeue is not self.own[stay]
            ]
            if not borrowers:
                return NEVER
            # Mostly a few elements are in the way, and the rest can wait for their own dequeues.
            self.assign(hurried, set())
            if (breach := self.first_breach()) == NEVER:
                return NEVER
            late = (stay for stay in borrowers if stay.leaves_from > breach)
            stay = next(late, borrowers[0])
            rest = undecided - {stay}
            branches += (hurried, rest), (hurried | {stay}, rest)
        return None

    def first_breach(self) -> int:
        """The first return that breaks rule 2 or 3, or NEVER."""
        self.budget.spend(len(self.stays) + len(self.empties))
        breaches = [call.returned for time, call in self._clear_times() if time >= call.returned]
        first = min(breaches, default=NEVER)
        if self.ordered:
            ahead, count, all_gone = self.by_arrival, 0, -1
            for stay in self.stays:
                # This stops at `stay` itself, if not before.
                while ahead[count].arrives_by < stay.arrives_from:
                    if ahead[count].leaves_from > all_gone:
                        all_gone = ahead[count].leaves_from
                    count += 1
                if stay.leaves_by < all_gone and stay.leaves_by < first:
                    first = stay.leaves_by
        return first

    def _clear_times(self) -> Iterator[tuple[int, Call]]:
        """For each empty dequeue, the first time from its invocation that no stay must cover."""
        starts, ends = [-NEVER], [-NEVER]
        for stay in self.by_arrival if self.empties else ():
            if stay.arrives_by > ends[-1]:
                if stay.arrives_by < stay.leaves_from:
                    starts.append(stay.arrives_by)
                    ends.append(stay.leaves_from)
            elif stay.leaves_from > ends[-1]:
                ends[-1] = stay.leaves_from
        for call in self.empties:
            yield max(call.invoked, ends[bisect_right(starts, call.invoked) - 1]), call

    def order(self) -> list[Call]:
        """Each call as early as can be, with no stay across an empty dequeue."""
        empties = list(self._clear_times())[::-1]
        timed: list[tuple[int, Call]] = []
        arrival = departure = -NEVER
        stays = self._fifo() if self.ordered else sorted(self.stays, key=attrgetter("leaves_from"))
        for stay in stays:
            while empties and empties[-1][0] < stay.leaves_from:
                timed.append(empties.pop())
                arrival = max(arrival, timed[-1][0])
            if self.ordered:
                arrival = max(arrival, stay.arrives_from)
            departure = max(departure, stay.leaves_from)
            if stay.enqueue is not None:
                timed.append((max(arrival, stay.arrives_from), stay.enqueue))
            if stay.dequeue is not None and departure != NEVER:
                timed.append((departure, stay.dequeue))
        timed += reversed(empties)
        return [call for _, call in sorted(timed, key=itemgetter(0))]

    def _fifo(self) -> Iterator[_Stay]:
        """Of the elements that could arrive next, always the one that can leave first."""
        stays, count = self.stays, 0
        ready: list[tuple[int, int]] = []
        gone: set[_Stay] = set()
        for due in self.by_arrival:
            while count < len(stays) and stays[count].arrives_from < due.arrives_by:
                heappush(ready, (stays[count].leaves_from, count))
                count += 1
            while due not in gone:
                stay = stays[heappop(ready)[1]]
                gone.add(stay)
                yield stay
