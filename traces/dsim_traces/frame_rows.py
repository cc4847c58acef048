"""Puts a frame together from lines that each give one entity of it."""

from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, field

from dsim_traces.frame_names import plain
from dsim_traces.steps import Event, Json

# Entities of different kinds may share an id.
_KINDS = ("type", "kind", "class", "component", "field")


@dataclass(slots=True)
class _Frame:
    event: Event
    has_ids: bool
    rows: list[dict[str, Json]] = field(default_factory=list)
    checksums: list[Json] = field(default_factory=list)
    # For each entity, the index of its first row.
    indexes: dict[str, int] = field(default_factory=dict)

    def whole(self) -> Event:
        fields = self.event.fields
        if any(checksum != self.checksums[0] for checksum in self.checksums):
            fields.pop("checksum", None)
            for row, checksum in zip(self.rows, self.checksums, strict=True):
                row["checksum"] = checksum
        is_list = self.has_ids or len(self.rows) > 1
        fields["state"] = {"entities": self.rows} if is_list else self.rows[0]
        return self.event


class EntityRows:
    """Holds up to `held` frames back, since the rows of one need not be together."""

    def __init__(self, held: int | None) -> None:
        self._held = held
        self._frames: OrderedDict[tuple[str | None, int], _Frame] = OrderedDict()
        self._latest: dict[str | None, int] = {}
        self._replaced: _Frame | None = None

    def add(self, event: Event, row: dict[str, Json], has_id: bool) -> Event:
        """Gives the event that will hold the row. Call `ready` next."""
        number, checksum = event.fields["frame"], event.fields.get("checksum")
        key = event.node, number
        entity = repr([row.get("id"), *(row[name] for name in row if plain(name) in _KINDS)])
        follows = self._latest.get(event.node) == number
        self._latest[event.node] = number
        self._replaced = None
        if frame := self._frames.get(key):
            if has_id:
                index = frame.indexes.get(entity)
                is_again = index is not None and (index == 0 or not follows)
            else:
                is_again = not follows or checksum != frame.checksums[0] or row == frame.rows[0]
            if is_again:  # The frame is logged anew, as after a rollback.
                self._replaced, frame = self._frames.pop(key), None
        if frame is None:
            frame = self._frames[key] = _Frame(event, has_id)
        frame.indexes.setdefault(entity, len(frame.rows))
        frame.rows.append(row)
        frame.checksums.append(checksum)
        return frame.event

    def ready(self) -> Iterator[Event]:
        if self._replaced:
            yield self._replaced.whole()
        if self._held is not None and len(self._frames) > self._held:
            yield self._frames.popitem(last=False)[1].whole()

    def rest(self) -> Iterator[Event]:
        while self._frames:
            yield self._frames.popitem(last=False)[1].whole()
