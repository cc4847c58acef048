"""Refuses an event that lacks the fields of its name, so that other checkers can rely on them.

A field that may be left out cannot be insisted on, so a warning names what stood in its place.
"""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice

from dsim_traces.histories.unread import is_value_name
from dsim_traces.steps import Event
from dsim_verify.checker import EventError, Handler
from dsim_verify.findings import Findings

_MAX_COUNT = (1 << 64) - 1
MAX_MEMBERS_NAMED = 10

# What any event has, and what loggers add to every line. Nobody expects these to be checked.
ENVELOPE = frozenset(
    {"event", "node", "time", "timestamp", "@timestamp", "ts", "level", "logger", "msg", "message"}
)


@dataclass(frozen=True, slots=True)
class Shape:
    """The fields of one kind of event. A count is a whole number from 0 up."""

    counts: tuple[str, ...] = ()
    optional_counts: tuple[str, ...] = ()
    node_names: tuple[str, ...] = ()
    values: tuple[str, ...] = ()
    needs_node: bool = True
    optional_values: tuple[str, ...] = ()
    # Members that a checker reads and validates itself.
    others: tuple[str, ...] = ()
    # Members that look as if they were checked in this event, and are not.
    ignored: tuple[str, ...] = ()

    def require(self, event: Event) -> None:
        fields = event.fields
        if event.node is None and self.needs_node:
            raise _error(event, "node", "a string or a whole number")
        for name in self.counts:
            count = fields.get(name)
            if type(count) is not int or not 0 <= count <= _MAX_COUNT:
                raise _error(event, name, "a whole number from 0 to 2^64 - 1")
        for name in self.optional_counts:
            count = fields.get(name)
            if count is not None and (type(count) is not int or not 0 <= count <= _MAX_COUNT):
                raise _error(event, name, "a whole number from 0 to 2^64 - 1")
        for name in self.node_names:
            if type(fields.get(name)) not in (str, int):
                raise _error(event, name, "a string or a whole number")
        for name in self.values:
            if name not in fields:
                raise _error(event, name, "any JSON value")
            if fields[name] is None:
                self._refuse_misnamed(event, name)

    def _refuse_misnamed(self, event: Event, name: str) -> None:
        for other, member in event.fields.items():
            is_read = other in self.values + self.optional_values + self.others
            if member is not None and not is_read and is_value_name(other):
                raise EventError(
                    event.position,
                    f'"{name}" of the "{event.name}" event is null, and {quoted([other])} is not '
                    f'read. Put the value under "{name}"',
                )


class Vocabulary:
    def __init__(self, shapes: Mapping[str, Shape]) -> None:
        self._shapes = shapes
        # By the event's name, the members that were not read.
        self._unread: dict[str, dict[str, None]] = {}

    def handlers(self) -> Mapping[str, Handler]:
        return {
            name: partial(self._read, shape) if _optional(shape) or shape.ignored else shape.require
            for name, shape in self._shapes.items()
        }

    def finish(self) -> Findings:
        warnings = []
        for name, members in self._unread.items():
            warning = f'these members of "{name}" events were not read: {quoted(members)}'
            if optional := _optional(self._shapes[name]):
                warning += f". Such an event may have {quoted(optional)}"
            warnings.append(warning)
        return Findings(warnings=tuple(warnings))

    def _read(self, shape: Shape, event: Event) -> None:
        shape.require(event)
        fields, optional = event.fields, _optional(shape)
        if optional and fields.keys().isdisjoint(optional):
            unread = unread_members(
                event, shape.counts + shape.node_names + shape.values + shape.others
            )
        else:
            unread = [name for name in shape.ignored if name in fields]
        if unread and len(known := self._unread.setdefault(event.name, {})) <= MAX_MEMBERS_NAMED:
            known.update(dict.fromkeys(unread))


def unread_members(event: Event, read: Collection[str]) -> list[str]:
    return [name for name in event.fields if name not in read and name.lower() not in ENVELOPE]


def quoted(names: Collection[str]) -> str:
    first = islice(names, MAX_MEMBERS_NAMED)
    text = ", ".join(json.dumps(name[:40], ensure_ascii=False) for name in first)
    return f"{text} and more" if len(names) > MAX_MEMBERS_NAMED else text


def _optional(shape: Shape) -> tuple[str, ...]:
    return shape.optional_counts + shape.optional_values


def _error(event: Event, field: str, wanted: str) -> EventError:
    if field not in event.fields:
        return EventError(event.position, f'the "{event.name}" event needs "{field}", {wanted}')
    found = event.fields[field]
    kinds = {list: "a list", dict: "an object", type(None): "null", bool: "a boolean"}
    described = kinds.get(type(found)) or repr(found)[:40]
    return EventError(
        event.position, f'"{field}" of the "{event.name}" event must be {wanted}, not {described}'
    )
