"""Finds out whether a user's model could have refused any operation that completed.

A model does not say which of its functions observe the state, so it is asked. An operation
observes if the model refuses it with another result, or in another state. The asking stops at the
first that does, which in most histories is among the first few.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from typing import Any

from dsim_verify.linearizability.calls import Call
from dsim_verify.linearizability.spec import twin_of
from dsim_verify.linearizability.user_states import Held

# The next states, or the exception that the step raised.
Step = Callable[[Held, Call, Any], list[Held] | Exception]

# The first few operations of each function are asked about at length, and the others briefly.
_THOROUGH_CALLS = 3
# Repeating an operation uses up what it takes, such as a semaphore's permits.
_REPEATS = 16
_STATES_KEPT = 8
_CALLS_REMEMBERED = 10_000


class Probe:
    def __init__(self, initial: Held) -> None:
        self.has_observed = False
        self._states = [initial]
        self._asked: set[Hashable] = set()
        self._calls: Counter[str] = Counter()

    def consider(self, step: Step, state: Held, call: Call, after: list[Held]) -> None:
        """`call` has completed, and leads from `state` to `after`."""
        if not after:
            self.has_observed = True
            return
        if after[0] not in self._states:
            self._states = [self._states[0], *self._states[1:][-_STATES_KEPT:], after[0]]
        if (twin := twin_of(call)) in self._asked:
            return
        if len(self._asked) == _CALLS_REMEMBERED:
            self._asked.clear()
        thorough = self._calls[call.f] < _THOROUGH_CALLS
        self.has_observed = _minds_result(step, state, call, thorough) or self._minds_state(
            step, after[0], call, thorough
        )
        self._asked.add(twin)
        self._calls[call.f] += 1

    def _minds_state(self, step: Step, after: Held, call: Call, thorough: bool) -> bool:
        """A step that raises where the operation does not belong has noticed that, too."""
        result = call.operation.result
        for _ in range(_REPEATS if thorough else 1):
            outcome = step(after, call, result)
            if isinstance(outcome, Exception) or not outcome:
                return True
            if outcome[0] == after:
                break
            after = outcome[0]
        outcomes = (step(other, call, result) for other in self._states[: None if thorough else 1])
        return any(isinstance(outcome, Exception) or not outcome for outcome in outcomes)


def _minds_result(step: Step, state: Held, call: Call, thorough: bool) -> bool:
    """A step may choke on a result of the wrong shape without judging it, so that is no sign."""
    outcomes = (step(state, call, other) for other in _others(call.operation.result, thorough))
    return any(isinstance(outcome, AssertionError) or outcome == [] for outcome in outcomes)


def _others(result: Any, thorough: bool) -> Iterator[Any]:
    yield _altered(result, 1)
    if thorough:
        yield from (_altered(result, -1), _altered(result, 10**9), _altered(result, -(10**9)))
        yield from (None, True, False)
        if isinstance(result, list) and result:
            yield from (result[1:], result + result)


def _altered(value: Any, by: int) -> Any:
    match value:
        case bool():
            return not value
        case int() | float():
            return value + by
        case str():
            return f"{value}?" if by > 0 else value[:-1]
        case list() | tuple():
            return [_altered(item, by) for item in value] or [by]
        case dict():
            return {name: _altered(item, by) for name, item in value.items()} or {"?": by}
    return by
