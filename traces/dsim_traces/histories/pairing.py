"""Pairs each invocation with its completion."""

import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from dsim_traces.errors import UsageError
from dsim_traces.operations import Operation, Status
from dsim_traces.steps import Json

Time = int | float | Decimal

COMPLETIONS: dict[str, Status] = {"ok": "ok", "fail": "fail", "info": "info"}
MAX_TIME = 1e30  # No clock reads more, and sums of such numbers may not fit in a float.
_MAX_CACHED_NAMES = 1000


@dataclass(frozen=True, slots=True)
class NemesisEntry:
    f: str
    rank: int  # That of the next invocation or completion.
    at: int


@dataclass(frozen=True)
class History:
    operations: list[Operation]  # In the order of invocation.
    format: str  # In words, such as "EDN".
    warnings: tuple[str, ...] = ()
    nemesis: tuple[NemesisEntry, ...] = ()
    # If False, all operations overlap, and those of one process happened in the order listed.
    has_real_time: bool = True
    # The time of each invocation and completion, by its rank. Empty if the format has none.
    times: Sequence[Time | None] = ()
    # Jepsen's entries count nanoseconds. Rows may not say, which makes this None.
    seconds_per_tick: float | None = 1e-9


class PairingError(UsageError):
    """An entry is malformed, or does not fit the entries before it."""

    def __init__(self, at: int, cause: str) -> None:
        super().__init__(at, cause)
        self.at = at
        self.cause = cause

    def __str__(self) -> str:
        return f"entry {self.at}: {self.cause}"


class Pairing:
    """Takes entries in the order in which they happened.

    With `keep=False`, `operations` stays empty and only open operations are held.
    `unit` is what messages call a position.
    """

    def __init__(self, keep: bool = True, unit: str = "entry") -> None:
        self.operations: list[Operation] = []
        self.nemesis: list[NemesisEntry] = []
        self._keep = keep
        self._unit = unit
        self._open: dict[object, Operation] = {}
        self._names: dict[str, str] = {}
        self._rank = 0

    def add(
        self, process: Any, type: Any, f: Any, key: Any, value: Any, at: int
    ) -> Operation | None:
        """The operation that this entry begins or completes, or None for the nemesis."""
        # This runs once an entry, so the usual case makes no further call.
        client = process
        if process.__class__ is not int and (client := client_of(process, at)) is None:
            if self._keep:
                self.nemesis.append(NemesisEntry(plain_name(str(f)), self._rank, at))
            return None
        try:
            type, f = self._names[type], self._names[f]
        except (KeyError, TypeError):
            type, f = self._name(type, "type", at), self._name(f, "function (f)", at)
        if type == "invoke":
            if client in self._open:
                raise self._still_open(self._open[client], at)
            begun = Operation(process, f, key, value, None, "info", self._rank, None, at, None)
            self._rank += 1
            self._open[client] = begun
            if self._keep:
                self.operations.append(begun)
            return begun
        status = COMPLETIONS.get(type)
        if status is None:
            raise PairingError(at, f"the type {shown(type)} is none of invoke, ok, fail and info")
        operation = self._open.pop(client, None)
        if operation is None:
            raise self._never_invoked(process, status, at)
        if f != operation.f:
            raise self._mismatch(operation, shown(f), shown(operation.f), at)
        if key is not None and not same(key, operation.key):
            raise self._mismatch(operation, f"key {shown(key)}", f"key {shown(operation.key)}", at)
        operation.status = status
        operation.completed = self._rank
        operation.completed_at = at
        self._rank += 1
        if status == "ok":
            operation.result = value
        return operation

    def _name(self, text: object, what: str, at: int) -> str:
        if not isinstance(text, str) or not (name := plain_name(text)):
            found = "missing" if text is None else f"{shown(text)}, which is not a name"
            raise PairingError(at, f"the {what} is {found}")
        if len(self._names) < _MAX_CACHED_NAMES:
            self._names[text] = name
        return name

    def _still_open(self, earlier: Operation, at: int) -> PairingError:
        return PairingError(
            at,
            f"process {shown(earlier.process)} invokes again while its {shown(earlier.f)} from "
            f"{self._unit} {earlier.invoked_at} is open. A completion is missing (a timeout is "
            "an info), or two clients share one process",
        )

    def _never_invoked(self, process: Json, status: Status, at: int) -> PairingError:
        last = next((op for op in reversed(self.operations) if same(op.process, process)), None)
        if last is None:
            likely = "The start of the history may be missing, or its entries out of order"
        elif last.status == "info":
            likely = (
                f"Its last one ended with info at {self._unit} {last.completed_at}. "
                "If this is the late answer to that one, remove the info"
            )
        else:
            likely = (
                f"Its last one ended at {self._unit} {last.completed_at}: "
                "an invocation is missing, or this entry is repeated"
            )
        return PairingError(
            at, f"{status} for process {shown(process)}, which has no open invocation. {likely}"
        )

    def _mismatch(self, operation: Operation, got: str, invoked: str, at: int) -> PairingError:
        return PairingError(
            at,
            f"process {shown(operation.process)} completes {got}, but invoked {invoked} at "
            f"{self._unit} {operation.invoked_at}. Entries are missing, or two clients share "
            "one process",
        )


def history_from_entries(entries: Iterable[Mapping[str, Any]]) -> History:
    """Takes Jepsen's entries, or one row an operation. Positions count from 1."""
    from dsim_traces.histories.layouts import assemble  # It imports this module.

    return assemble(enumerate(entries, 1), "Python", "entry")


Watch = Callable[[], None] | None


def client_of(process: object, at: int) -> object:
    """What tells this process from others, or None for the nemesis."""
    if isinstance(process, str):
        return None if plain_name(process) == "nemesis" else process
    if process is None:
        raise PairingError(at, "the process is missing")
    if isinstance(process, int | float) and not isinstance(process, bool):
        return process
    return (repr(process),)


def plain_name(text: str) -> str:
    return text.strip().removeprefix(":").lower()


def same(one: object, other: object) -> bool:
    """Equality under which true is not 1."""
    if one != other:
        return False
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return all(map(same, one, other))
    if isinstance(one, dict) and isinstance(other, dict):
        return all(same(member, other[name]) for name, member in one.items())
    return isinstance(one, bool) == isinstance(other, bool)


def shown(value: object) -> str:
    """A user's value, short enough for a message."""
    if value is None or isinstance(value, bool):
        return "nil" if value is None else str(value).lower()
    return reprlib.repr(value)
