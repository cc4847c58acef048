"""Fills in what Elle lets a history of transactions leave out: `f`, `process` and invocations."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from dsim_traces.histories.pairing import (
    COMPLETIONS,
    History,
    PairingError,
    client_of,
    plain_name,
    same,
    shown,
)
from dsim_traces.histories.untimed import Transaction, untimed_history

_STEP_NAMES = ("r", "w", "append")
NO_SESSIONS = "no entry names a process, so each transaction counts as a session of its own"


def is_transaction(value: object) -> bool:
    return isinstance(value, list | tuple) and all(
        isinstance(step, list | tuple) and len(step) == 3 and _name(step[0]) in _STEP_NAMES
        for step in value
    )


def is_abridged(first: Mapping[str, Any]) -> bool:
    """Whether the first entry of a client is a transaction that lacks `f` or `process`."""
    return _holds_steps(first) and ("f" not in first or "process" not in first)


def filled_in(
    entries: Iterable[tuple[int, Any]], first: Mapping[str, Any]
) -> Iterator[tuple[int, Any]]:
    """Adds only what `first` lacks too, so that a damaged entry is still an error."""
    waiting: list[tuple[int, Any]] = []  # The open transactions, with the processes given to them.
    for number, (at, entry) in enumerate(entries):
        if isinstance(entry, Mapping) and not is_nemesis(entry):
            entry = dict(entry)
            if "f" not in first:
                entry.setdefault("f", "txn")
            if "process" not in first:
                if "process" in entry:
                    raise PairingError(at, "this entry names a process, but the first does not")
                if _name(entry.get("type")) == "invoke":
                    waiting.append((number, entry.get("value")))
                    entry["process"] = number
                else:
                    entry["process"] = _invoker(waiting, entry.get("value"), at)
        yield at, entry


def _invoker(waiting: list[tuple[int, Any]], value: object, at: int) -> int:
    fitting = [each for each in waiting if same(_as_invoked(each[1]), _as_invoked(value))]
    if len(waiting) == 1:
        fitting = waiting
    if len(fitting) != 1:
        raise PairingError(
            at,
            f"this completion names no process, and {len(fitting) or 'none'} of the open "
            'transactions have its steps. Give each entry a "process"',
        )
    process = fitting[0][0]
    waiting.remove(fitting[0])
    return process


def _as_invoked(value: Any) -> object:
    if not is_transaction(value):
        return value
    return [[_name(f), key, None if _name(f) == "r" else each] for f, key, each in value]


def is_completion(first: Mapping[str, Any]) -> bool:
    return _holds_steps(first) and _name(first.get("type")) in COMPLETIONS


def of_completions(entries: list[tuple[int, Any]], format: str) -> History | None:
    """None unless every entry of a client is the completion of a transaction."""
    transactions: list[Transaction] = []
    has_sessions = False
    for number, (at, entry) in enumerate(entries):
        if not isinstance(entry, Mapping):
            return None
        if is_nemesis(entry):
            continue
        status = COMPLETIONS.get(_name(entry.get("type")))
        if status is None or "key" in entry or _name(entry.get("f", "txn")) != "txn":
            return None
        if not is_transaction(value := entry.get("value")):
            raise PairingError(at, f"a transaction is a list of steps, not {shown(value)}")
        if transactions and has_sessions != ("process" in entry):
            raise PairingError(at, "some entries name a process, and some do not")
        has_sessions = "process" in entry
        client_of(process := entry.get("process", number), at)
        steps = [[_name(f), key, each] for f, key, each in entry["value"]]
        transactions.append(Transaction(process, status, steps, at, at))
    warnings = [] if has_sessions else [NO_SESSIONS]
    return untimed_history(transactions, f"{format}, completions only", warnings)


def is_nemesis(entry: Mapping[Any, Any]) -> bool:
    return _name(entry.get("process")) == "nemesis"


def _holds_steps(entry: Mapping[str, Any]) -> bool:
    return bool(entry.get("value")) and is_transaction(entry["value"])


def _name(text: object) -> str:
    return plain_name(text) if isinstance(text, str) else ""
