"""Makes operations of rows that each hold a call time and a return time."""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from math import inf
from typing import Any

from dsim_traces.histories.circumstances import Circumstances
from dsim_traces.histories.pairing import History, PairingError, Time, client_of, plain_name, shown
from dsim_traces.histories.unread import UnreadMembers, is_remark, is_value_name
from dsim_traces.operations import Operation, Status

# Where a row has two names for one role, such as "op" and "method", the earlier one wins.
_NAMES = {
    "process": "process processid client clientid thread threadid worker proc pid",
    "f": "f op operation function func fn method action command cmd kind",
    "key": "key k",
    "value": "input in argument arguments arg args value val",
    "result": "output out result returnvalue retval response",
    "call": "call invoke invoked invocation called start started begin",
    "return": "return returned complete completed completion end ended finish finished ret stop",
    "error": "error err exception",
    "status": "status outcome ok success type",
}
_ROLES = {name: (role, order) for role in _NAMES for order, name in enumerate(_NAMES[role].split())}
_TIME_NAME = re.compile(r"(?:time|t)?(\w+?)(?:timestamp|time|ts|at)?(ns|us|ms|s)?")
_STATUS_WORDS: dict[Status, str] = {
    "ok": "ok success succeeded true",
    "fail": "fail failed",
    "info": "info timeout timedout unknown pending",
}
_STATUSES = {word: status for status, words in _STATUS_WORDS.items() for word in words.split()}
_NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3})?", re.ASCII)
_FRACTION = re.compile(r"(?<=:\d\d)[.,](\d+)", re.ASCII)
_TICKS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def role_of(written: object) -> tuple[str, int] | None:
    """What a column holds, and how far down that role's list of names it is."""
    name = _letters(str(written))
    if name in _ROLES:
        return _ROLES[name]
    timed = _TIME_NAME.fullmatch(name) if len(name) < 40 else None
    role = _ROLES.get(timed[1]) if timed else None
    return role if role and role[0] in ("call", "return") else None


def is_row(row: Mapping[Any, Any]) -> bool:
    names = {plain_name(str(name)): value for name, value in row.items()}
    if "event" in names or plain_name(str(names.get("type"))) == "invoke":
        return False
    if names.get("process") is not None and client_of(names["process"], 0) is None:
        return {"call", "return"} <= {role[0] for name in row if (role := role_of(name))}
    return any(role[0] == "call" for name in row if (role := role_of(name)))


def _unit_of(written: object) -> str | None:
    timed = _TIME_NAME.fullmatch(_letters(str(written)))
    return timed and timed[2]


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())


@lru_cache(maxsize=256)
def _columns(names: tuple[object, ...]) -> dict[str, object]:
    found: dict[tuple[str, int], object] = {}
    for name in names:
        if role := role_of(name):
            if role in found:
                raise ValueError(f"{shown(found[role])} and {shown(name)} mean the same")
            # Beside "end", a "return" may well be the value.
            if role[0] == "return" and (ends := [found[r] for r in found if r[0] == "return"]):
                raise ValueError(
                    f"{shown(ends[0])} and {shown(name)} could both be the return time. "
                    'If one is the result, name it "output"'
                )
            found[role] = name
    times = [name for (role, _), name in found.items() if role in ("call", "return")]
    if len({unit for name in times if (unit := _unit_of(name))}) > 1:
        raise ValueError(f"the times {shown(times)} have different units. Give them one")
    return {role: found[role, order] for role, order in sorted(found, reverse=True)}


@lru_cache(maxsize=256)
def _unread_columns(names: tuple[object, ...]) -> tuple[object, ...]:
    """Those with no role, and second names for the input or the output. Remarks are left out."""
    used = _columns(names).values()
    return tuple(
        name
        for name in names
        if name not in used and (is_value_name(name) or not (role_of(name) or is_remark(name)))
    )


def history_of_rows(
    rows: Iterable[tuple[int, Any]], format: str, unit: str, circumstances: Circumstances | None
) -> History:
    operations: list[Operation] = []
    calls: list[Time] = []
    returns: list[Time | None] = []
    clock = _Clock()
    has_returns = False
    kept: list[Any] = []
    unread = UnreadMembers("column", 'If that is a value, name it "input" or "output"')
    for at, row in rows:
        try:
            fields = _fields(row)
            has_returns |= "return" in fields
            process = fields.get("process")
            if process is not None and client_of(process, at) is None:
                continue
            call, back = clock.read(fields.get("call")), clock.read(fields.get("return"))
            if call is None:
                raise ValueError("the call time is missing")
            if back is not None and back < call:
                raise ValueError(
                    "the return time is before the call time. "
                    "If the operation never returned, leave its return empty"
                )
            operations.append(_operation(fields, back is not None, at))
            if "unread" in fields:
                _note_unread(unread, fields, operations[-1])
        except ValueError as error:
            raise PairingError(at, str(error)) from None
        calls.append(call)
        returns.append(back)
        if circumstances is not None or not kept:  # The first names the unit of time.
            kept.append(row)
    if operations and not has_returns:
        raise PairingError(operations[0].invoked_at, 'no row has a return time, such as "return"')
    ordered, times = _ranked(operations, calls, returns)
    if circumstances is not None:
        for operation, row in zip(operations, kept, strict=True):
            circumstances.note_node(operation.invoked, row)
    named = _TICKS.get(_unit_of(_columns(tuple(kept[0]))["call"]) or "") if kept else None
    warnings = _overlaps(operations, calls, returns, unit) + unread.warnings(operations)
    tick = 1.0 if clock.reads_dates else named
    return History(ordered, format, warnings, times=times, seconds_per_tick=tick)


def _note_unread(unread: UnreadMembers, fields: dict[str, Any], operation: Operation) -> None:
    others = fields["unread"]
    has_both = "value" in fields and "result" in fields
    for name, cell in others.items():
        if cell is not None and is_value_name(name) and not has_both:
            raise ValueError(f'values go under "input" and "output", not {shown(name)}')
    if operation.value is None and operation.result is None:
        unread.in_place_of_a_value(others, operation, operation.invoked_at, says_nil=has_both)
    else:
        unread.beside_a_value(others)


def _fields(row: object) -> dict[str, Any]:
    if not isinstance(row, dict | Mapping):
        raise ValueError(f"a row is a map, but this is {shown(row)}")
    names = tuple(row)
    fields = {role: row[name] for role, name in _columns(names).items()}
    if unread := _unread_columns(names):
        fields["unread"] = {name: row[name] for name in unread}
    given = fields.get("value")
    if "f" not in fields and isinstance(given, Mapping) and (f := _request_type(given, fields)):
        fields["f"] = f
    elif "f" not in fields and isinstance(given, Mapping):
        # Porcupine's shape: the input holds the function, the key and the value.
        inner = {role: given[name] for role, name in _columns(tuple(given)).items()}
        fields |= {"f": inner.get("f", inner.get("status")), "value": inner.get("value")}
        fields.setdefault("key", inner.get("key"))
        if unread := _unread_columns(tuple(given)):
            fields.setdefault("unread", {}).update((name, given[name]) for name in unread)
            if "value" not in inner:
                del fields["value"]
        if isinstance(output := fields.get("result"), Mapping):
            if not _holds_only_a_value(output):
                raise ValueError('an output that is a map can hold only "value"')
            fields["result"] = next(iter(output.values()), None)
    if "f" not in fields and _status(str(fields.get("status"))) is None:
        fields["f"] = fields.pop("status", None)  # A "type" of read or write.
    return fields


def _request_type(given: Mapping[Any, Any], fields: dict[str, Any]) -> str | None:
    """The function of a request such as etcd's, whose input and output are kept whole."""
    names = {_letters(str(name)): value for name, value in given.items()}
    if any((role := role_of(name)) and role[0] == "f" for name in names):
        return None
    if _status(str(fields.get("status", "ok"))) is None:
        return None  # The row's own "type" is the function.
    if names.keys() <= {"type", "key", "value"} and _holds_only_a_value(fields.get("result")):
        return None
    return names["type"] if isinstance(names.get("type"), str) else None


def _holds_only_a_value(output: object) -> bool:
    if not isinstance(output, Mapping):
        return True
    return [_letters(str(name)) for name in output] in ([], ["value"])


@lru_cache(maxsize=256)
def _status(word: str) -> Status | None:
    return _STATUSES.get(_letters(word))


_function = lru_cache(maxsize=256)(plain_name)


def _operation(fields: dict[str, Any], returned: bool, at: int) -> Operation:
    f, word = fields.get("f"), fields.get("status")
    if not isinstance(f, str) or not (f := _function(f)):
        raise ValueError('the function is missing: name it under "f" or "op", such as "read"')
    status: Status | None = "ok" if returned else "info"
    if word not in (None, ""):
        status = _status(str(word))
    elif returned and fields.get("error"):
        raise ValueError("the row has an error but no status: say whether it is a fail or an info")
    if status is None:
        raise ValueError(f"the status {shown(word)} is none of ok, fail and info")
    if status == "ok" and not returned:
        raise ValueError("the status is ok, but the return time is missing")
    value = fields.get("value")
    # With one column for both, it holds what a read saw, as in Jepsen's completions.
    result = fields.get("result", value) if status == "ok" else None
    process = fields.get("process")
    if process is None:
        process = f"row {at}"
    completed_at = at if returned or status == "fail" else None
    return Operation(
        process, f, fields.get("key"), value, result, status, 0, None, at, completed_at
    )


class _Clock:
    """Reads times exactly, and refuses a mix of kinds that cannot be compared."""

    def __init__(self) -> None:
        self._kind: str | None = None

    @property
    def reads_dates(self) -> bool:
        return self._kind not in (None, "a number")

    def read(self, written: object) -> Time | None:
        if written is None or written in ("", inf):
            return None
        time, kind = (written, "a number") if type(written) is int else _time(written)
        if kind != self._kind:
            if self._kind:
                raise ValueError(f"{shown(written)} is {kind}, but an earlier time is {self._kind}")
            self._kind = kind
        return time


def _time(written: object) -> tuple[Time, str]:
    text = str(written).strip()
    if _NUMBER.fullmatch(text):
        return Decimal(text), "a number"
    # datetime would drop the digits past microseconds.
    fraction = _FRACTION.search(text)
    try:
        moment = datetime.fromisoformat(_FRACTION.sub("", text, 1).upper())
    except ValueError:
        raise ValueError(
            f"the time {shown(written)} is neither a number nor like 2024-05-01T12:00:00.25Z"
        ) from None
    kind = "a date with a time zone" if moment.tzinfo else "a date without a time zone"
    since = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH
    microseconds = Decimal(since // timedelta(microseconds=1))
    return microseconds.scaleb(-6) + Decimal(f"0.{fraction[1]}" if fraction else 0), kind


def _ranked(
    operations: list[Operation], calls: list[Time], returns: list[Time | None]
) -> tuple[list[Operation], list[Time]]:
    """The operations in the order of their calls, and the time of each rank."""
    # The sort is stable and calls come first, so equal times are concurrent.
    times = calls + [call if end is None else end for call, end in zip(calls, returns, strict=True)]
    ordered = []
    by_time = sorted(range(len(times)), key=times.__getitem__)
    for rank, index in enumerate(by_time):
        if index < len(operations):
            operations[index].invoked = rank
            ordered.append(operations[index])
        elif (operation := operations[index - len(operations)]).completed_at is not None:
            operation.completed = rank
    return ordered, [times[index] for index in by_time]


def _overlaps(
    operations: list[Operation], calls: list[Time], returns: list[Time | None], unit: str
) -> tuple[str, ...]:
    """A client may pipeline its calls, but an overlap more often means a wrong clock."""
    busy: dict[object, tuple[Time, int]] = {}
    for index in sorted(range(len(calls)), key=calls.__getitem__):
        operation, back = operations[index], returns[index]
        if operation.status != "ok" or back is None or back == calls[index]:
            continue
        client = client_of(operation.process, operation.invoked_at)
        if client in busy and calls[index] < busy[client][0]:
            return (
                f"process {shown(operation.process)} has two operations open at once ({unit} "
                f"{busy[client][1]} and {unit} {operation.invoked_at}). They count as concurrent",
            )
        busy[client] = (back, operation.invoked_at)
    return ()
