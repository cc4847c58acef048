"""Drops the part of a history that can no longer matter, without changing any later verdict.

All that a past hands on is a state, and the timed-out calls that it has not used up. So the past
can go at a moment when no call is open, if the state is the same in every valid order and one
order uses up no more than any other. Where that cannot be shown, the past stays, and only
later stretches go that end in the state they began with and use nothing up.
"""

from collections.abc import Callable, Hashable
from contextlib import suppress

from dsim_verify.linearizability.budget import Budget, BudgetSpentError
from dsim_verify.linearizability.calls import NEVER, Call, Linearizable, State
from dsim_verify.linearizability.running_order import RunningOrder, by_invocation, starting_from

_WORK_PER_CALL = 100
_LEAST_WORK = 20_000
_MARKS_TRIED = 32


class Forgetter:
    """Tries once in `stride` calls. `twin` is equal for calls that do the same in every state."""

    def __init__(self, kept: RunningOrder, twin: Callable[[Call], Hashable], stride: int) -> None:
        self._kept = kept
        self._twin = twin
        self._stride = stride
        # The length of the order at which `at_rest` is next worth calling.
        self.due = stride
        # The same for following every order, which is for when no call settles the state.
        self._walk_due = 2 * stride
        self._cut_due = 0
        # Settling calls that ran alone, each with a state that accepts it. A cut is made one mark
        # late, so that a violation can be shown with the calls that led up to it.
        self._marks: list[tuple[Call, State]] = []

    def at_rest(self, last: Call, alone: bool) -> None:
        """`last` has just returned, and no call is open. If `alone`, none returned while it ran."""
        kept, marks = self._kept, self._marks
        work = _LEAST_WORK + _WORK_PER_CALL * (len(kept.order) + len(kept.spare))
        # Doubling the wait after an attempt that fails keeps their total cost linear.
        if alone and kept.order[-1] is last and kept.spec.settles(last):
            marks.append((last, kept.states[-2]))
            if len(marks) > 1 and len(kept.order) >= self._cut_due:
                self._cut_due = 2 * len(kept.order)
                with suppress(BudgetSpentError):
                    if self._cut_at(*marks[-2], Budget(work)):
                        self._cut_due = 0
                        del marks[:-1]
            self._drop_round_trip()
            self.due = len(kept.order) + self._stride
            self._walk_due = self.due + self._stride
        elif len(kept.order) >= self._walk_due and not kept.used and not kept.spare:
            if self._ends_in_one_state(work):
                marks.clear()
                self.due, self._cut_due = self._stride, 0
                self._drop(len(kept.order), kept.states[-1])
            self._walk_due = 2 * max(len(kept.order), self._stride)

    def _drop_round_trip(self) -> None:
        """Drops the calls since a mark that left today's state, if they use no optional one."""
        kept, marks = self._kept, self._marks
        for index in reversed(range(len(marks) - 1)[-_MARKS_TRIED:]):
            mark = marks[index][0]
            if kept.spec.settles(mark) == (kept.states[-1],):
                after = kept.position(mark) + 1
                if all(call.returned != NEVER for call in kept.order[after:]):
                    del kept.order[after:], kept.states[after:-1], marks[index + 1 :]
                return

    def _cut_at(self, mark: Call, before: State, budget: Budget) -> bool:
        kept = self._kept
        at = kept.position(mark)
        used = [call for call in kept.order[:at] if call.returned == NEVER]
        spent = self._used_by_every_order(mark, at, used, budget) if used else []
        if spent is None:
            return False
        for call in used:
            kept.spare[call.operation] = kept.used.pop(call.operation)
        for call in spent:
            del kept.spare[call.operation]
        self._drop(at, before)
        return True

    def _used_by_every_order(
        self, mark: Call, at: int, used: list[Call], budget: Budget
    ) -> list[Call] | None:
        """Those of `used` that reaching `mark` must use up, if they are also enough.

        After the mark, twins that were invoked before it are interchangeable, so only their
        number counts. Before it, an earlier twin can do all that a later one can.
        """
        kept, twin = self._kept, self._twin
        returned = [call for call in kept.order[: at + 1] if call.returned != NEVER]
        twins: dict[Hashable, list[Call]] = {}
        for call in by_invocation([*kept.used.values(), *kept.spare.values()]):
            if call.invoked < mark.returned:
                twins.setdefault(twin(call), []).append(call)
        needed: dict[Hashable, list[Call]] = {}
        for call in used:
            needed.setdefault(twin(call), []).append(call)

        def suffices(optional: list[Call]) -> bool:
            found = kept.decide(kept.spec.initial, returned + optional, budget)
            return isinstance(found, Linearizable)

        for kind, calls in needed.items():
            others = [call for other, group in twins.items() if other != kind for call in group]
            while calls and suffices(others + twins[kind][: len(calls) - 1]):
                calls.pop()
        spent = [call for calls in needed.values() for call in calls]
        earliest = [call for kind, calls in needed.items() for call in twins[kind][: len(calls)]]
        return spent if len(spent) == len(used) or suffices(earliest) else None

    def _ends_in_one_state(self, work: int) -> bool:
        """Follows every valid order of calls that all returned, as far as `work` allows."""
        spec, order = self._kept.spec, self._kept.order
        moments = {rank: call for call in order for rank in (call.invoked, call.returned)}
        # Each possibility is a state, and the open calls that have taken effect.
        possible: set[tuple[State, frozenset[Call]]] = {(spec.initial, frozenset())}
        running: set[Call] = set()
        for rank in sorted(moments):
            call = moments[rank]
            if rank == call.invoked:
                running.add(call)
                continue
            unexplored = [each for each in possible if call not in each[1]]
            while unexplored:
                state, done = unexplored.pop()
                for other in running - done:
                    work -= 1
                    for after in spec.step(state, other):
                        if (found := (after, done | {other})) not in possible:
                            possible.add(found)
                            if other is not call:
                                unexplored.append(found)
                if work < 0:
                    return False
            running.remove(call)
            possible = {(state, done - {call}) for state, done in possible if call in done}
        return len(possible) == 1

    def _drop(self, count: int, state: State) -> None:
        kept = self._kept
        del kept.order[:count]
        kept.states[: count + 1] = [state]
        kept.spec = starting_from(kept.spec, state)
