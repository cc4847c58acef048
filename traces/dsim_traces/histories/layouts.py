"""Makes a history of maps, which are either Jepsen's entries or one row an operation."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from decimal import Decimal
from itertools import chain
from typing import Any

from dsim_traces.histories import elle
from dsim_traces.histories.circumstances import Circumstances
from dsim_traces.histories.pairing import History, Pairing, PairingError, Time, plain_name, shown
from dsim_traces.histories.rows import history_of_rows, is_row
from dsim_traces.histories.unread import UnreadMembers, is_remark, refuse_misnamed_value
from dsim_traces.operations import ENTRY_TYPES
from dsim_traces.records import FORMAT

Numbered = Iterable[tuple[int, Any]]

_EXAMPLE = '{"process": 0, "type": "invoke", "f": "write", "value": 3}'
_RESAVED_TRACE = "this is a trace's header. A trace starts with it, and has one object a line"
_MEMBERS = frozenset({"process", "type", "event", "f", "key", "value"})
_FRACTIONS = (float, Decimal)
_MAX_CACHED_SHAPES = 1000
_MAX_NAMES_SHOWN = 6


def assemble(
    maps: Numbered, format: str, unit: str, circumstances: Circumstances | None = None
) -> History:
    """`circumstances` is filled in, if it is given."""
    rest = iter(maps)
    first = next(rest, None)
    if first is None:
        return History([], format)
    everything: Numbered = chain([first], rest)
    if isinstance(first[1], Mapping) and first[1].get("format") == FORMAT:
        raise PairingError(first[0], _RESAVED_TRACE)
    if isinstance(first[1], Mapping) and is_row(first[1]):
        return history_of_rows(everything, f"{format}, one row an operation", unit, circumstances)
    skipped: dict[str, None] = {}
    if isinstance(first[1], Mapping) and is_event(first[1]):
        everything = _client_events(everything, skipped)
    history = _of_entries(iter(everything), format, unit, circumstances)
    if not skipped:
        return history
    warning = (
        f"only the clients' operations are checked, and not the events {shown(list(skipped))}. "
        "If they are of Raft, Paxos or a game, verify the file with that --model too"
    )
    return replace(history, warnings=(*history.warnings, warning))


def is_event(entry: Mapping[Any, Any]) -> bool:
    """Whether this is a line of an event log, rather than an entry in Jepsen's own shape."""
    names = _lowered(entry)
    return "event" in names and not (_is_type(names.get("type")) and "process" in names)


def is_client_entry(entry: Mapping[Any, Any]) -> bool:
    names = _lowered(entry)
    typed = _is_type(names.get("event")) or _is_type(names.get("type"))
    return typed and "process" in names and "f" in names


def _is_type(name: object) -> bool:
    return isinstance(name, str) and plain_name(name) in ENTRY_TYPES


def _lowered(entry: Mapping[Any, Any]) -> dict[str, Any]:
    return {plain_name(str(name)): value for name, value in entry.items()}


def _client_events(maps: Numbered, skipped: dict[str, None]) -> Iterator[tuple[int, Any]]:
    found = False
    for at, entry in maps:
        if not isinstance(entry, Mapping):
            yield at, entry
            continue
        names = _lowered(entry)
        type = names.get("event") if _is_type(names.get("event")) else names.get("type")
        # "info" alone is also a level of logging.
        if _is_type(type) and ("process" in names or "f" in names):
            found = True
            yield at, names | {"type": type}
        elif isinstance(name := names.get("event"), str) and len(skipped) < _MAX_NAMES_SHOWN:
            skipped[name] = None
    if not found:
        raise PairingError(1, f"these are events, and none is a client's entry like {_EXAMPLE}")


def _of_entries(
    rest: Iterator[tuple[int, Any]], format: str, unit: str, circumstances: Circumstances | None
) -> History:
    """The first entry of a client shows whether the file is abridged in one of Elle's ways."""
    head, first = [], {}
    for at, entry in rest:
        head.append((at, entry))
        if not (isinstance(entry, Mapping) and elle.is_nemesis(first := _lowered(entry))):
            break
    maps: Numbered = chain(head, rest)
    if elle.is_completion(first):
        maps = list(maps)
        if history := elle.of_completions(list(_in_lower_case(maps)), format):
            return history
    if not elle.is_abridged(first):
        return _paired(maps, format, unit, circumstances)
    history = _paired(elle.filled_in(_in_lower_case(maps), first), format, unit, circumstances)
    if "process" in first:
        return history
    return replace(history, warnings=(*history.warnings, elle.NO_SESSIONS))


def _in_lower_case(maps: Numbered) -> Iterator[tuple[int, Any]]:
    for at, entry in maps:
        if isinstance(entry, Mapping):
            if len(lowered := _lowered(entry)) < len(entry):
                raise PairingError(at, "the entry has one name twice, in different spellings")
            entry = lowered
        yield at, entry


def _paired(maps: Numbered, format: str, unit: str, circumstances: Circumstances | None) -> History:
    pairing = Pairing(unit=unit)
    add = pairing.add
    harmless: set[object] = set(_MEMBERS)  # Members as they are spelled here, and remarks.
    is_plain = harmless.issuperset
    unread = UnreadMembers("member", 'If that is the value, name it "value"')
    earliest: int | None = None
    latest, any_completed = 0, False
    times: list[Time | None] = []
    warnings: tuple[str, ...] = ()
    for at, found in maps:
        entry, others = found, None
        if found.__class__ is not dict or not is_plain(found):
            entry, others = _respelled(found, at, harmless)
        get = entry.get
        if (process := get("process")) is None:
            raise PairingError(
                at,
                f"the process is missing. An entry looks like {_EXAMPLE}, and a row has "
                "a function, a call time and a return time",
            )
        operation = add(process, get("type"), get("f"), get("key"), get("value"), at)
        if circumstances is not None:
            if operation is None:
                circumstances.fault_values.append(get("value"))
            else:
                circumstances.note_node(operation.invoked, found)
        if others and operation:
            if get("value") is None:
                refuse_misnamed_value(operation, others, at)
                unread.in_place_of_a_value(others, operation, at, says_nil="value" in entry)
            else:
                unread.beside_a_value(others)
        if "final?" in found and operation:
            operation.final = found["final?"] is True
        if type(time := found.get("time")) is int and operation:
            times.append(time)
            if earliest is None:
                earliest = latest = time
            elif time > latest:
                latest = time
            # Clocks wobble, but a log that was joined on starts again from about the beginning.
            elif 2 * time < earliest + latest and any_completed and not warnings:
                warnings = (
                    f"the time goes far back at {unit} {at}, but entries count in the order of "
                    "the file. If it was joined from several, sort it by time",
                )
            any_completed |= operation.completed is not None
        elif operation:
            times.append(time if type(time) in _FRACTIONS else None)
    warnings += unread.warnings(pairing.operations)
    return History(pairing.operations, format, warnings, tuple(pairing.nemesis), times=times)


def _respelled(
    entry: object, at: int, harmless: set[object]
) -> tuple[dict[str, Any], dict[Any, Any]]:
    """The members that count, and those that are neither that nor known remarks."""
    if not isinstance(entry, Mapping):
        raise PairingError(at, f"an entry is a map such as {_EXAMPLE}, but this is {shown(entry)}")
    members: dict[str, Any] = {}
    others = {}
    for written, value in entry.items():
        name = plain_name(str(written))
        if name in members:
            raise PairingError(at, f"the entry has {shown(name)} twice")
        if name in _MEMBERS:
            members[name] = value
        elif not is_remark(name):
            others[written] = value
        elif len(harmless) < _MAX_CACHED_SHAPES:
            harmless.add(written)
    return members, others
