"""Reads the per-frame log of a game, as JSON or CSV, into events with the usual names."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import PureWindowsPath

from dsim_traces.errors import CutShortError
from dsim_traces.event_log import UNNAMED, make_floats_whole
from dsim_traces.frame_lines import EXAMPLE, json_lines, objects_in, unwrapped
from dsim_traces.frame_names import Layout, Naming, layout_of, plain
from dsim_traces.frame_rows import EntityRows
from dsim_traces.frame_table import Table, cell_value, find_header
from dsim_traces.histories.rows import role_of
from dsim_traces.histories.table import find_header as history_header
from dsim_traces.log_layouts import PEEK_BYTES, first_objects, is_spread, spread_objects
from dsim_traces.source import Source
from dsim_traces.steps import Event, Json

# A member of a frame that a crash may have cut short. It holds the text of the last value.
CUT = "(cut short)"
# A member of a frame from a table. It holds the names of the columns that make up its state.
COLUMNS = "(columns)"

_WHOLE = re.compile(r"[0-9]{1,20}(?:[.,]0{1,2})?")
_ROUNDED = re.compile(r"-?[0-9][.,][0-9]+E\+[0-9]+", re.IGNORECASE)
_USUAL = {"event", "node", "peer", "frame", "checksum", "confirmed", "state", "inputs"}
_OF_A_GAME = re.compile(rb'frame|tick|"(?:turn|step|setting|player|beyond)"')
# The events that only a game logs, each with the members that tell it from another's of that name.
_TELLTALES = {
    "frame": {"frame"},
    "sync-test": {"frame"},
    "sync": {"frame", "checksum"},
    "resync": {"frame", "checksum"},
    "desync": {"frame"},
    "state": {"frame", "state"},
    "advance": {"frame", "confirmed"},
    "leave": {"frame", "player"},
    "refused": {"peer", "setting"},
    "moved": {"player", "input"},
    "predicted": {"player", "input"},
    "extrapolate": {"beyond"},
}
# The members that are true or false. A table, and some loggers, give them as text.
_FLAGS = {"frame": ("confirmed",), "session": ("resync", "sync_test"), "predicted": ("free",)}


@dataclass(slots=True)
class Reading:
    """How to read one file, and what reading it brought to light."""

    naming: Naming = field(default_factory=Naming)
    # Set if the file is one peer's part of a match. It is the peer of lines that name none.
    peer: str | None = None
    # How many frames with a row for each entity may wait for more rows. None is all.
    held: int | None = None
    warnings: list[str] = field(default_factory=list)


def peer_names(files: list[str]) -> list[str]:
    """The shortest names that tell the files apart: by name, by folder, or by the whole path."""
    paths = [PureWindowsPath(file.removesuffix(".gz")) for file in files]  # Knows both separators.
    for names in ([path.stem for path in paths], [path.parent.name for path in paths], files):
        if all(names) and len(set(names)) == len(files):
            return names
    return [f"{file} ({number})" for number, file in enumerate(files, 1)]


def is_frame_log(source: Source, naming: Naming | None = None) -> bool:
    """Whether the first MiB has an event of a game, or the header of a table of frames."""
    naming = naming or Naming()
    start = source.peek(PEEK_BYTES)
    if find_header(start, naming):
        # A client history may have a column named step.
        return not history_header(start.decode(errors="replace"))
    return _has_frames(source, naming, False) or _has_frames(source, naming, True)


def _has_frames(source: Source, naming: Naming, like_table: bool) -> bool:
    start = source.peek(PEEK_BYTES)
    if not naming.given and not _OF_A_GAME.search(start.lower()):
        return False
    # A consensus log may well have a tick and a state, so it needs a game's own words.
    is_strict = b'"term"' in start or b'"ballot"' in start
    for fields in _first_records(source):
        roles = {role[0] for name in fields if (role := role_of(name))}
        if {"process", "f"} <= fields.keys() or ("frame" not in fields and _is_operation(roles)):
            continue
        if is_strict and "frame" not in fields and not naming.given:
            continue
        fields = _lifted(fields, naming)
        layout = layout_of(fields, naming, like_table)
        if like_table and not naming.given and layout.roles.get("frame") in ("step", "turn"):
            continue
        if like_table and "event" in layout.roles:
            return False
        fields = _renamed(fields, layout)
        members = _TELLTALES.get(_name(fields, layout) or UNNAMED)
        if members is not None and members <= fields.keys():
            return True
    return False


def _is_operation(roles: set[str]) -> bool:
    return {"process", "f"} <= roles or {"call", "return"} <= roles


def _first_records(source: Source) -> Iterator[dict[str, Json]]:
    if is_spread(source):
        yield from first_objects(source)
        return
    shapes = set()
    for line in source.peek(PEEK_BYTES).decode(errors="replace").split("\n"):
        with suppress(ValueError, RecursionError):
            for fields in () if line.startswith(("#", "//")) else objects_in(line):
                shape = (*fields, str(fields.get("event")))
                if shape not in shapes or "fields" in fields:
                    shapes.add(shape)
                    yield fields


def read_frames(source: Source, reading: Reading | None = None) -> Iterator[Event]:
    return _Reader(source, reading or Reading()).events()


class _Reader:
    def __init__(self, source: Source, reading: Reading) -> None:
        self._source = source
        self._reading = reading
        header = find_header(source.peek(PEEK_BYTES), reading.naming)
        self._table = Table(source, *header, reading.naming) if header else None
        # Where no line has a checksum or a state by a known name, the other members are the state.
        self._like_table = bool(header) or (
            not _has_frames(source, reading.naming, False)
            and _has_frames(source, reading.naming, True)
        )
        self._peer = reading.peer or peer_names([source.name])[0]
        self._names_peers: bool | None = None
        # The roles that the user named and no line has had yet.
        self._unseen = dict(reading.naming.given)
        self._layout = lru_cache(maxsize=256)(self._new_layout)
        self._last: Event | None = None

    def events(self) -> Iterator[Event]:
        source, naming, table = self._source, self._reading.naming, self._table
        rows = EntityRows(self._reading.held)
        is_plain = not (table or naming.given or naming.ignored)
        # A table's last row is known to be the last only afterwards.
        waiting: Event | None = None
        is_empty, has_sessions = True, False
        for number, fields in self._records():
            is_empty = False
            if is_plain and fields.keys() <= _USUAL:
                if has_sessions:
                    yield from rows.rest()
                event = self._event(number, fields, _name(fields, None))
                has_sessions |= event.name == "session"
                yield event
                continue
            fields = fields if table else _lifted(fields, naming)
            layout = self._layout(tuple(fields))
            named = _renamed(fields, layout)
            if table:
                named = self._typed(number, named)
            event = self._event(number, named, _name(named, layout))
            is_row = event.name == "frame" and type(named.get("frame")) is int
            if waiting:
                yield waiting
                waiting = None
            if (
                is_row
                and (layout.loose or layout.entity_id)
                and named.get("confirmed") is not False
            ):
                row = {"id": fields[layout.entity_id]} if layout.entity_id else {}
                for name in layout.loose:
                    row[f"{name} (2)" if name in row else name] = fields[name]
                if table:
                    row = {name: cell_value(text) for name, text in row.items() if text}
                    named[COLUMNS] = layout.loose
                self._last = rows.add(event, row, layout.entity_id is not None)
                yield from rows.ready()
                continue
            # A session promises frames in order, so no line may overtake those that wait.
            if has_sessions := has_sessions or event.name == "session":
                yield from rows.rest()
            for name in layout.loose:
                if fields[name] != "":
                    named[name] = fields[name]
            if layout.entity_id:
                named[layout.entity_id] = fields[layout.entity_id]
            if table:
                self._last = waiting = event
            else:
                yield event
        if is_empty:
            raise source.error(
                None, "has a header, but no frames" if table else "the file is empty"
            )
        for role, names in self._unseen.items():
            raise source.error(None, f"no line has {names[0]}, which --field names as the {role}")
        if table and table.last_cell and self._last and self._reading.peer:
            self._last.fields[CUT] = table.last_cell
        if waiting:
            yield waiting
        yield from rows.rest()

    def _records(self) -> Iterator[tuple[int, dict[str, Json]]]:
        source, number = self._source, 0
        if self._table:
            records = self._table.rows(self._on_cut)
        elif is_spread(source):
            records = spread_objects(source)
        else:
            records = json_lines(source, self._on_cut, self._reading.warnings)
        try:
            for number, fields in records:
                yield number, fields
        except CutShortError:
            if not number:
                raise
            self._on_cut(number + 1)

    def _on_cut(self, line: int, frame: str | None = None) -> None:
        self._reading.warnings.append(f"line {line:,} is cut off, as by a crash, and was left out")
        if self._last and frame in (None, str(self._last.fields.get("frame"))):
            self._last.fields[CUT] = ""

    def _new_layout(self, members: tuple[str, ...]) -> Layout:
        present = set(map(plain, members))
        for role, names in list(self._unseen.items()):
            self._unseen[role] = tuple(name for name in names if plain(name) not in present)
            # Any one name will do, since the two logs may differ. A state needs all of its own.
            if len(self._unseen[role]) < (1 if role == "state" else len(names)):
                del self._unseen[role]
        return layout_of(members, self._reading.naming, self._like_table)

    def _typed(self, line: int, cells: dict[str, Json]) -> dict[str, Json]:
        fields = {name: text for name, text in cells.items() if text and name}
        fields.setdefault("event", "frame")
        if _ROUNDED.fullmatch(fields.get("checksum", "")):
            cause = f"the checksum {fields['checksum'][:40]} has been rounded, as spreadsheets do"
            raise self._source.error(line, f"{cause}. Use the file as the game wrote it")
        for name in ("state", "state_again", "inputs"):
            if name in fields:
                fields[name] = cell_value(fields[name])
        return fields

    def _event(self, line: int, fields: dict[str, Json], name: str | None) -> Event:
        if name is None:
            raise self._source.error(line, '"event" must be a string')
        if name != "frame" or type(fields.get("frame")) is not int:
            _make_whole(fields)
        for flag in _FLAGS.get(name, ()):
            if fields.get(flag) is not None:
                fields[flag] = str(fields[flag]).lower() not in ("false", "no", "0", "0.0", "")
        if (node := fields.get("node")) is None:
            node = fields.get("peer")
        node = str(node) if type(node) in (str, int) else None
        if name == "frame":
            if self._names_peers is None:
                self._names_peers = node is not None
            if self._names_peers != (node is not None):
                cause = f'a frame needs a "peer" or a "node", as in {EXAMPLE}'
                raise self._source.error(line, f"{cause}, unless no frame of the file has one")
        if node is None and not self._names_peers:
            node = self._peer
        return Event(name, node, line, None, fields)


def _lifted(fields: dict[str, Json], naming: Naming) -> dict[str, Json]:
    """Brings up the members that a logger nested, and those that the user named by a path."""
    paths = [name for names in naming.given.values() for name in names if "." in name]
    found = {}
    for path in paths:
        value: Json = fields
        for name in path.split("."):
            value = value.get(name) if type(value) is dict else None
        if value is not None:
            found[path] = value
    is_wrapped = type(fields.get("fields")) is dict and "frame" not in fields
    if is_wrapped or fields.keys() >= {"level", "target"}:
        fields = unwrapped(fields)
    return fields | found if found else fields


def _renamed(fields: dict[str, Json], layout: Layout) -> dict[str, Json]:
    # A member with a role's own name may have lost that role to another by --field.
    named = {name: fields[name] for name in layout.others if name not in _USUAL}
    for role, name in layout.roles.items():
        named[role] = fields[name]
        if role == "peer" and name == "player":  # Other events have a use of their own for it.
            named[name] = fields[name]
    if "player" in named and layout.roles.get("peer") == "player" and "event" not in named:
        del named["player"]
    return named


def _name(fields: dict[str, Json], layout: Layout | None) -> str | None:
    name = fields.get("event")
    if name is None:
        says_something = "checksum" in fields or "state" in fields or "inputs" in fields
        is_frame = layout.is_frame if layout else says_something and "frame" in fields
        return "frame" if is_frame else UNNAMED
    if type(name) is not str:
        return None
    name = name.strip().lower()
    return (
        "frame" if name in ("tick", "checksum") and layout and layout.is_frame else name or UNNAMED
    )


def _make_whole(fields: dict[str, Json]) -> None:
    make_floats_whole(fields)
    # Some loggers quote everything.
    if type(frame := fields.get("frame")) is str and _WHOLE.fullmatch(frame):
        fields["frame"] = int(frame.replace(",", ".").partition(".")[0])
