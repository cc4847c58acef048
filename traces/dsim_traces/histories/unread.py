"""Notices values that stand under a name which no reader knows, and so would be read as nil."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from dsim_traces.histories.pairing import PairingError, shown
from dsim_traces.operations import Operation

_VALUE_NAME = re.compile(
    r"v|vals?|values?|data|payload|body|content|item|elem|element|args?|arguments?|in|input"
    r"|out|output|res|result|ret|retval|return|returned|returnvalue|response|reply"
)
# What Jepsen and loggers say about an operation, which is never its value.
_REMARK_NAME = re.compile(
    r"(?:sub)?index|ts|t|(?:wall|start|end)?time(?:stamp)?(?:ns|us|ms|s)?|date|latency\w*"
    r"|duration\w*|elapsed\w*|node|host|server|thread|err|error|exception|debug|level|logger"
    r"|note|notes|comment|final"
)
_LOCKING = frozenset({"acquire", "release", "lock", "unlock"})
_WITHOUT_ARGUMENT = frozenset({"read", "r", "get", "dequeue", "deq", "pop", "poll", "drain"})
_WITHOUT_RESULT = frozenset({"write", "w", "put", "set", "append", "enqueue"})
_MAX_NAMES = 1000


@lru_cache(maxsize=_MAX_NAMES)
def _letters(name: object) -> str:
    return re.sub(r"[\W_]", "", str(name).lower())


def is_remark(name: object) -> bool:
    return bool(_REMARK_NAME.fullmatch(_letters(name)))


def is_value_name(name: object) -> bool:
    return bool(_VALUE_NAME.fullmatch(_letters(name)))


def refuse_misnamed_value(operation: Operation, members: Mapping[Any, Any], at: int) -> None:
    """For the entry that has just begun or completed `operation`, and has no value."""
    if operation.completed is not None and (
        operation.status != "ok" or (operation.value is not None and operation.f in _WITHOUT_RESULT)
    ):
        return
    for name, member in members.items():
        if member is not None and is_value_name(name):
            what = "was given" if operation.completed is None else "returned"
            raise PairingError(at, f'what an operation {what} goes under "value", not "{name}"')


class UnreadMembers:
    """Tells a remark from a value under a name that says nothing.

    A member that somewhere stands beside a value is a remark. One that only ever stands where
    the value is missing may be the value, and a verdict on nil in its place would mean nothing.
    So may any member of a read or a write, if none of its kind has a value.
    """

    def __init__(self, noun: str, advice: str) -> None:
        self._noun, self._advice = noun, advice
        self._beside_a_value: dict[object, bool] = {}
        # For each name and function, the first place, and whether a nil was written there.
        self._suspects: dict[tuple[object, str], tuple[int, bool]] = {}

    def beside_a_value(self, members: Mapping[Any, Any]) -> None:
        for name, member in members.items():
            self._note(name, member is not None)

    def in_place_of_a_value(
        self, members: Mapping[Any, Any], operation: Operation, at: int, *, says_nil: bool
    ) -> None:
        f = operation.f
        if operation.completed_at is None:
            needs_value = f not in _WITHOUT_ARGUMENT
        else:
            needs_value = operation.status == "ok" and operation.value is None
        for name, member in members.items():
            self._note(name, False)
            if needs_value and member is not None and f not in _LOCKING:
                self._suspects.setdefault((name, f), (at, says_nil))

    def warnings(self, operations: list[Operation]) -> tuple[str, ...]:
        """Raises PairingError if a value may have been left out."""
        if self._suspects:
            valued = {op.f for op in operations if op.value is not None or op.result is not None}
            for (name, f), (at, says_nil) in self._suspects.items():
                if says_nil:
                    is_doubtful = f not in valued and not self._beside(name)
                else:
                    never_has_one = f not in valued and f in _WITHOUT_ARGUMENT | _WITHOUT_RESULT
                    is_doubtful = never_has_one or not self._beside(name)
                if is_doubtful:
                    raise PairingError(
                        at,
                        f"this {f} has no value, and dsim does not know the {self._noun} "
                        f"{shown(name)}. {self._advice}. If it is only a remark, remove it or "
                        'name it "note"',
                    )
        names = list(self._beside_a_value)
        # One of them may be the key, under a name that we do not know.
        return (f"these {self._noun}s are ignored: {shown(names)}",) if names else ()

    def _beside(self, name: object) -> bool:
        return self._beside_a_value.get(name, False)

    def _note(self, name: object, beside_a_value: bool) -> None:
        if name in self._beside_a_value or len(self._beside_a_value) < _MAX_NAMES:
            self._beside_a_value[name] = beside_a_value or self._beside(name)
