"""One object's history so far, kept as an order that explains it.

A call that returns can go at the end of any valid order, since nothing has to follow it yet. So
while the model accepts it there, or near there, no search is needed. Otherwise the end of the order
is searched again, and then ever more of it. Only a search of all of it can refute.
"""

from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from copy import copy
from operator import attrgetter

from dsim_traces.operations import Operation
from dsim_verify.linearizability.budget import Budget, BudgetSpentError
from dsim_verify.linearizability.calls import NEVER, Call, Decision, Linearizable, Refuted, State
from dsim_verify.linearizability.search import decide
from dsim_verify.linearizability.spec import Spec

# A state can be as large as the history, so only this many are kept.
_STATES_KEPT = 256
_GONE = object()
_FIRST_REACH = 4
# Refuting a part of the order proves nothing, so it gets little work.
_PARTIAL_WORK = 20_000


def by_invocation(calls: Iterable[Call]) -> list[Call]:
    return sorted(calls, key=attrgetter("invoked"))


def starting_from(spec: Spec, state: State) -> Spec:
    moved = copy(spec)
    moved.initial = state
    return moved


class RunningOrder:
    def __init__(self, spec: Spec, budget: Budget) -> None:
        self.spec = spec
        self.budget = budget
        # Every call that has returned, and some optional ones.
        self.order: list[Call] = []
        # The state before each call of the order, and after the last.
        self.states: list[State] = [spec.initial]
        # Calls that are open or timed out, apart from reads: those in the order, and the others.
        self.used: dict[Operation, Call] = {}
        self.spare: dict[Operation, Call] = {}

    def offer(self, call: Call) -> None:
        if not self.spec.is_read(call):
            self.spare[call.operation] = call

    def require(self, call: Call, running: Iterable[Operation]) -> Refuted | None:
        """`call` has just returned, while `running` are open."""
        if guessed := self.used.pop(call.operation, None):
            at = self.position(guessed)
            self.order[at] = call
            before = self.states[at]
            if before is not _GONE and self.states[at + 1] in self.spec.step(before, call):
                return None
            return self._repair(at)
        self.spare.pop(call.operation, None)
        for after in self.spec.step(self.states[-1], call):
            self._append(call, after)
            return None
        if self._fits_earlier(call) or self._fits_after_one_of(running, call):
            return None
        self.order.append(call)
        return self._repair(len(self.order) - 1)

    def withdraw(self, operation: Operation) -> Refuted | None:
        """It failed."""
        self.spare.pop(operation, None)
        if guessed := self.used.pop(operation, None):
            at = self.position(guessed)
            del self.order[at]
            return self._repair(at)
        return None

    def position(self, call: Call) -> int:
        at = len(self.order) - 1
        while self.order[at] is not call:
            at -= 1
        return at

    def calls(self) -> list[Call]:
        return by_invocation([*self.order, *self.spare.values()])

    def decide(self, state: State, calls: Iterable[Call], budget: Budget) -> Decision:
        listed = by_invocation(calls)
        budget.spend(len(listed))
        return decide(starting_from(self.spec, state), listed, budget)

    def _append(self, call: Call, after: State) -> None:
        self.order.append(call)
        self.states.append(after)
        self._let_a_state_go()

    def _let_a_state_go(self) -> None:
        if len(self.states) > _STATES_KEPT:
            self.states[-_STATES_KEPT - 1] = _GONE

    def _fits_earlier(self, call: Call) -> bool:
        """Puts it where it changes nothing, after all that returned before it was invoked."""
        order, states = self.order, self.states
        for at in range(len(order) - 1, -1, -1):
            state = states[at]
            if order[at].returned < call.invoked or state is _GONE:
                break
            if state in self.spec.step(state, call):
                order.insert(at, call)
                states.insert(at, state)
                self._let_a_state_go()
                return True
        return False

    def _fits_after_one_of(self, running: Iterable[Operation], call: Call) -> bool:
        step = self.spec.step
        for operation in running:
            if first := self.spare.get(operation):
                for between in step(self.states[-1], first):
                    for after in step(between, call):
                        self.used[operation] = self.spare.pop(operation)
                        self._append(first, between)
                        self._append(call, after)
                        return True
        return False

    def _repair(self, sound: int) -> Refuted | None:
        """Only the first `sound` calls of the order still hold."""
        reach = _FIRST_REACH
        while (start := sound - reach) > 0 and self.states[start] is not _GONE:
            trial = Budget(_PARTIAL_WORK)
            found: Decision = Refuted()
            with suppress(BudgetSpentError):
                found = self._search_from(start, self.states[start], trial)
            self.budget.spend(trial.spent)
            if isinstance(found, Linearizable):
                self._adopt(start, self.states[start], found.order())
                return None
            reach *= 4
        found = self._search_from(0, self.spec.initial, self.budget)
        if isinstance(found, Refuted):
            return found
        self._adopt(0, self.spec.initial, found.order())
        return None

    def _search_from(self, start: int, state: State, budget: Budget) -> Decision:
        return self.decide(state, [*self.order[start:], *self.spare.values()], budget)

    def _adopt(self, start: int, state: State, order: list[Call]) -> None:
        for call in self.order[start:]:
            if call.returned == NEVER:
                self.spare[call.operation] = self.used.pop(call.operation)
        for call in order:
            if call.returned == NEVER:
                self.used[call.operation] = self.spare.pop(call.operation)
        self.order[start:] = order
        path = self._path(state, order)
        self.states[start:] = [_GONE] * (len(order) + 1 - len(path)) + path
        self._let_a_state_go()

    def _path(self, state: State, order: list[Call]) -> list[State]:
        """The last states along `order`. A step may offer several, of which few lead on."""
        layers: deque[dict[State, State]] = deque(maxlen=_STATES_KEPT - 1)
        reached = {state: state}
        for call in order:
            reached = {to: since for since in reached for to in self.spec.step(since, call)}
            self.budget.spend(len(reached))
            layers.append(reached)
        assert reached, "the search gave an order that the model refuses"
        path = [next(iter(reached))]
        for layer in reversed(layers):
            path.append(layer[path[-1]])
        return path[::-1]
