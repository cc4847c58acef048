"""Operations in the form that models and deciders work on, and what a decider answers."""

import sys
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from dsim_traces.operations import Operation

State = Hashable
NEVER = sys.maxsize


@dataclass(slots=True, eq=False)
class Call:
    """An operation that did not fail, as one model has read it.

    If `returned` is NEVER the call is optional: it takes effect once, at any time after `invoked`,
    or not at all. Its result is then mostly unknown, but not always: a prefix of a history knows
    the results of calls that complete after its end.
    """

    f: str  # The model's own name for it.
    value: Any  # Frozen, like the result. The model chooses the shape of both.
    result: Any
    has_result: bool
    invoked: int
    returned: int
    operation: Operation


@dataclass(frozen=True, slots=True)
class Linearizable:
    # Works out an order: all calls that returned, and those optional ones that take effect.
    order: Callable[[], list[Call]]


@dataclass(frozen=True, slots=True)
class Refuted:
    """The first return that no order explains has a rank from `earliest` to `latest`."""

    earliest: int = 0
    latest: int = NEVER


Decision = Linearizable | Refuted


def prefix(calls: list[Call], rank: int) -> list[Call]:
    """The history as it stood just after `rank`. If it is refuted, so is every longer one."""
    return [
        call
        if call.returned <= rank or call.returned == NEVER
        else Call(call.f, call.value, call.result, True, call.invoked, NEVER, call.operation)
        for call in calls
        if call.invoked <= rank
    ]
