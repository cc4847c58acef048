"""Reads a trace as a stream, checking every line against its hash."""

import os
import re
from binascii import hexlify
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from hashlib import sha256
from typing import TypeVar, cast

import orjson

from dsim_traces import chain
from dsim_traces.errors import CutShortError, InputError, UsageError
from dsim_traces.plans.checking import check_fault
from dsim_traces.plans.schema import shown
from dsim_traces.records import (
    FORMAT,
    FORMAT_VERSION,
    MAX_NOTES_PER_STEP,
    MAX_SEED,
    OPTIONAL_MEMBERS,
    Branch,
    Footer,
    Header,
    Note,
)
from dsim_traces.shapes import ShapeError, build
from dsim_traces.source import Source
from dsim_traces.steps import Json, Step

T = TypeVar("T")

_TEXT_FIELDS = ("node", "process", "name", "from", "reason")
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?')
_SEAL = re.compile(rb'"seal"\s*:\s*"[0-9a-f]{8}"')
_FORMAT = re.compile(rb'"format"\s*:\s*"%b"' % FORMAT.encode())

# As deep as orjson writes. It reads four times deeper, which code that recurses cannot follow.
MAX_NESTING = 254


def is_trace(source: Source) -> bool:
    """Whether the file means to be a trace, whole or not."""
    first = source.peek().lstrip().partition(b"\n")[0]
    if first.startswith(chain.SEALED_START):
        return True
    members = _parsed(first)
    if not members:
        return _has_header(source.peek())
    return members.get("format") == FORMAT or members.keys() >= {"hash", "step", "effects"}


def _has_header(start: bytes) -> bool:
    """Wherever it stands, as in a trace that was indented or made into one array."""
    return bool(_FORMAT.search(start) and _SEAL.search(start))


class TraceReader:
    """One pass over a trace. `footer` is set once all steps are read and the file proved whole.

    A file that ends early raises CutShortError after its last whole step, unless `partial` is
    true. Then the steps just end, and `cut_short` holds the error.
    """

    def __init__(self, source: Source, *, partial: bool = False) -> None:
        self.source = source
        self.footer: Footer | None = None
        self.cut_short: CutShortError | None = None
        self.steps_read = 0
        self.digest = chain.GENESIS
        self.line = 0
        # Those of the step given last. After the last step, those that follow it.
        self.notes: list[Note] = []
        self._notes_digest = chain.GENESIS
        self._partial = partial
        self._lines = source.lines()
        self._header_digest = ""
        self.header = self._read_header()

    def steps(self) -> Iterator[Step]:
        return map(self.parse, self.bodies())

    def bodies(self) -> Iterator[bytes]:
        """The canonical JSON of each step. Comparing these is much quicker than parsing them."""
        offset, short = chain.BODY_OFFSET, chain.SHORT_HASH_BYTES
        try:
            for number, line in self._lines:
                self.line = number
                # chain.link and chain.step_line, inlined because they run for every step.
                body = b"{" + line[offset:]
                digest = sha256(self.digest + body).digest()
                if not line.startswith(b'{"hash":"%b",' % hexlify(digest[:short])):
                    members = self._members(line)
                    if "note" in members and "effects" not in members:
                        self._read_note(line, members)
                        continue
                    if "seal" in members or "ending" in members:
                        self._read_footer(line, members)
                        return
                    body, digest = self._reformatted_step(members)
                self.digest = digest
                self.steps_read += 1
                yield body
                if self.notes:
                    self.notes = []
            raise self._cut()
        except CutShortError:
            self.cut_short = self._cut()
            if not self._partial:
                raise self.cut_short from None

    def parse(self, body: bytes) -> Step:
        """The step that `bodies` gave last."""
        step = _parsed(body)
        # Anyone can compute a chain, so a good hash does not vouch for the shape.
        if not _is_step(step, self.steps_read):
            raise self._error(f"step {self.steps_read} does not have the fields of a step")
        self._check_nesting(body, step)
        if self.header.own_units:
            step["time"] = float(step["time"])  # Which is how all else knows it from microseconds.
        return cast(Step, step)

    def _read_header(self) -> Header:
        start = self.source.peek()
        self.line, line = next(self._lines, (0, b""))
        if not line:
            raise self.source.error(None, "the file is empty")
        members = _parsed(line)
        if members.get("format") != FORMAT:
            if line.startswith(chain.SEALED_START):
                raise self._error("the header is altered or cut short")
            if _has_header(start):
                raise self._error(
                    "this trace was saved again in another layout. It needs one object a line, "
                    "as jq -c writes, with the header first"
                )
            raise self._error("this is not a dsim trace: it does not start with a trace's header")
        version = members.get("version")
        if type(version) is int and version > FORMAT_VERSION:
            raise self._error(
                f"this trace has format version {version}, and this dsim reads up to version "
                f"{FORMAT_VERSION}. Upgrade dsim to open it"
            )
        body = self._unsealed(line, members, "header")
        self._header_digest = sha256(body).hexdigest()
        if type(version) is not int or version < 1:
            raise self._error("the header has no valid format version")
        for name, since in OPTIONAL_MEMBERS.items():
            if name in members and version < since:
                raise self._error(f'the header has "{name}", which needs format version {since}')
        header = self._built(Header, _parsed(body), "header")
        if flaw := flaw_in(header):
            raise self._error(flaw)
        return header

    def _read_note(self, line: bytes, members: dict[str, Json]) -> None:
        body = self._unsealed(line, members, "note")
        if len(self.notes) == MAX_NOTES_PER_STEP:
            raise self._error(f"a step has over {MAX_NOTES_PER_STEP:,} notes")
        self.notes.append(self._built(Note, _parsed(body), "note"))
        self._notes_digest = chain.link(self._notes_digest, self.digest + body)

    def _read_footer(self, line: bytes, members: dict[str, Json]) -> None:
        members = _parsed(self._unsealed(line, members, "footer"))
        footer = self._built(Footer, members, "footer")
        if members.get("header") != self._header_digest:
            raise self.source.error(1, "the header is altered: the footer belongs to another")
        if footer.steps != self.steps_read:
            raise self._error(
                f"the trace is altered at step {min(footer.steps, self.steps_read) + 1}: "
                f"the footer counts {footer.steps} steps, and the file has {self.steps_read}"
            )
        if footer.hash != self.digest.hex():
            raise self._error("the trace is altered: its steps do not give the footer's hash")
        if members.get("notes", chain.GENESIS.hex()) != self._notes_digest.hex():
            raise self._error("the trace is altered: a note was added, moved or removed")
        if extra := next(self._lines, None):
            raise self.source.error(extra[0], "the trace is altered: it goes on after its footer")
        self.footer = footer

    def _members(self, line: bytes) -> dict[str, Json]:
        if members := _parsed(line):
            return members
        # A kill can break only the last line, and leaves its start as it was and its end open.
        starts = (chain.STEP_START, chain.SEALED_START)
        begun = any(start.startswith(line[: len(start)]) for start in starts)
        if begun and _is_open(line) and next(self._lines, None) is None:
            raise self._cut()
        name = "the footer" if line.startswith(starts[1]) else f"step {self.steps_read + 1}"
        raise self._error(f"{name} is altered: the line is not a JSON object")

    def _reformatted_step(self, members: dict[str, Json]) -> tuple[bytes, bytes]:
        """A tool such as jq may change the spacing or the order of members, but not the content."""
        claimed = members.pop("hash", None)
        body = _canonical_or_empty(members)
        digest = chain.link(self.digest, body)
        if claimed == digest[: chain.SHORT_HASH_BYTES].hex():
            return body, digest
        expected, found = self.steps_read + 1, members.get("step")
        if type(found) is int and found != expected:
            raise self._error(f"step {expected} is altered or missing: this line has step {found}")
        raise self._error(f"step {expected} is altered: it does not match its hash")

    def _unsealed(self, line: bytes, members: dict[str, Json], name: str) -> bytes:
        body = b"{" + line[chain.BODY_OFFSET :]
        if line == chain.sealed_line(body):
            self._check_nesting(body, members)
            return body
        claimed = members.pop("seal", None)
        body = _canonical_or_empty(members)
        if claimed != sha256(body).digest()[: chain.SHORT_HASH_BYTES].hex():
            raise self._error(f"the {name} is altered: it does not match its seal")
        return body

    def _built(self, kind: type[T], members: dict[str, Json], name: str) -> T:
        try:
            return build(kind, members, name)
        except ShapeError as error:
            raise self._error(f"in the {name}, {error}") from None

    def _check_nesting(self, body: bytes, members: dict[str, Json]) -> None:
        if len(body) > 2 * MAX_NESTING and not _canonical_or_empty(members):
            raise self._error(f"the line is nested over {MAX_NESTING} levels deep")

    def _cut(self) -> CutShortError:
        cause = f"the trace is cut short after step {self.steps_read}"
        return CutShortError(self.source.name, self.line, cause)

    def _error(self, cause: str) -> InputError:
        return self.source.error(self.line, cause)


def flaw_in(header: Header) -> str | None:
    for number, fault in enumerate(header.faults, 1):
        try:
            check_fault(fault)
        except UsageError as error:
            return f"in fault {number} of the header, {error}"
    for name, draws in header.draws.items():
        if not all(0 <= draw < 1 for draw in draws):
            return f'in the header, the "draws" of {shown(name)} must be from 0 to below 1'
    flaw = flaw_in_choices(header.picks, header.branches)
    return flaw and f"in the header, {flaw}"


def flaw_in_choices(
    picks: Mapping[str, Mapping[str, int]], branches: Sequence[Branch]
) -> str | None:
    for label, script in picks.items():
        if not all(type(task) is int and 0 <= task < 2**31 for task in script.values()):
            return f'the "picks" of {shown(label)} must be whole numbers from 0 to below 2**31'
    last = 0
    for number, branch in enumerate(branches, 1):
        if type(branch.after) is not int or branch.after <= last:
            return f'"after" of branch {number} must be a step from {last + 1:,} on'
        if type(branch.seed) is not int or abs(branch.seed) > MAX_SEED:
            return f'"seed" of branch {number} must be a whole number up to 2**53'
        last = branch.after
    return None


def read_trace(path: str | os.PathLike[str]) -> Iterator[Step]:
    """Each step as a dict. Raises UsageError on reaching a place that is altered or cut short."""
    with Source(path) as source:
        yield from TraceReader(source).steps()


def read_whole(trace: str | os.PathLike[str], *, partial: bool = False) -> TraceReader:
    """Its header and footer, once every step has been found intact."""
    with Source(trace) as source:
        reader = TraceReader(source, partial=partial)
        deque(reader.bodies(), maxlen=0)
    return reader


def _parsed(line: bytes) -> dict[str, Json]:
    try:
        value = orjson.loads(line)
    except orjson.JSONDecodeError:
        return {}
    return value if isinstance(value, dict) else {}


def _is_open(line: bytes) -> bool:
    structure = _STRING.sub(b"", line)
    return structure.count(b"{") > structure.count(b"}")


def _canonical_or_empty(members: dict[str, Json]) -> bytes:
    try:
        return chain.canonical(members)
    except orjson.JSONEncodeError:  # Nested deeper than dsim ever writes.
        return b""


def _is_step(step: dict[str, Json], number: int) -> bool:
    effects, cause = step.get("effects"), step.get("cause")
    if not (
        type(step.get("step")) is int
        and step["step"] == number
        and type(cause) is int
        and 0 <= cause < number
        and type(step.get("time")) in (int, float)
        and type(step.get("kind")) is str
        and type(step.get("message", 0)) is int
        and type(effects) is list
    ):
        return False
    for field in _TEXT_FIELDS:
        if field in step and type(step[field]) is not str:
            return False
    return all(map(_is_effect, effects))


def _is_effect(effect: Json) -> bool:
    if type(effect) is not dict:
        return False
    if "event" in effect:
        return type(effect["event"]) is str
    if "send" in effect:
        return type(effect["send"]) is int and type(effect.get("to")) is str and "payload" in effect
    return type(effect.get("raised")) is str
