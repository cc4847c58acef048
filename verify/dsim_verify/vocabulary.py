"""Refuses an event that lacks the fields of its name, so that other checkers can rely on them."""

from collections.abc import Mapping
from dataclasses import dataclass

from dsim_traces.steps import Event
from dsim_verify.checker import EventError, Handler
from dsim_verify.findings import Findings

_MAX_COUNT = (1 << 64) - 1


@dataclass(frozen=True, slots=True)
class Shape:
    """The fields of one kind of event. A count is a whole number from 0 up."""

    counts: tuple[str, ...] = ()
    optional_counts: tuple[str, ...] = ()
    node_names: tuple[str, ...] = ()
    values: tuple[str, ...] = ()
    needs_node: bool = True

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


class Vocabulary:
    def __init__(self, shapes: Mapping[str, Shape]) -> None:
        self._shapes = shapes

    def handlers(self) -> Mapping[str, Handler]:
        return {name: shape.require for name, shape in self._shapes.items()}

    def finish(self) -> Findings:
        return Findings()


def _error(event: Event, field: str, wanted: str) -> EventError:
    if field not in event.fields:
        return EventError(event.position, f'the "{event.name}" event needs "{field}", {wanted}')
    found = event.fields[field]
    kinds = {list: "a list", dict: "an object", type(None): "null", bool: "a boolean"}
    described = kinds.get(type(found)) or repr(found)[:40]
    return EventError(
        event.position, f'"{field}" of the "{event.name}" event must be {wanted}, not {described}'
    )
