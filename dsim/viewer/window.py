"""The steps that a page holds, and what it needs to know of those before them."""

import zlib
from base64 import b64encode
from collections import OrderedDict, deque
from dataclasses import dataclass, replace

import orjson

from dsim.viewer.folders import without_home
from dsim_traces.reader import TraceReader
from dsim_traces.records import Note
from dsim_traces.steps import Effect, Step

# Inflated. A browser's strings end at 512 MiB, and it slows down long before.
MAX_WINDOW_BYTES = 96 << 20

_ENTRY_EVENTS = frozenset(("append", "truncate", "accept", "decide", "snapshot", "restart"))
_ROLE_EVENTS = frozenset(("follower", "candidate", "leader", "promise", "vote", "quorum"))
_HOST_EVENTS = frozenset(("commit", "apply", "crash", "pause", "resume", "partition", "heal"))
_ENTRY_EVENTS_KEPT = 600
_NODES_KEPT = 1_000
_LATEST_KEPT = 20_000
# A plan has at most 20,000 faults, and each strikes and ends once.
_FAULT_STEPS_KEPT = 40_000


@dataclass(frozen=True, slots=True)
class Window:
    first: int
    last: int
    # A JSON list of the steps, gzipped, in base64.
    packed: str
    # The earlier steps that still bear on roles, logs and faults, without their other effects.
    prelude: list[Step]


def read_window(reader: TraceReader, first: int, last: int, focus: int = 0) -> Window:
    """Steps `first` to `last`. If they are too large, those nearest `focus` are kept."""
    past = _Past()
    held: deque[tuple[bytes, Step | None]] = deque()
    held_bytes = 0
    for body in reader.bodies():
        step = reader.parse(body)
        if step["step"] < first:
            past.add(step)
            continue
        if reader.notes or "notes" in step:
            body = _with_notes(body, reader.notes)
        held.append((body, _lasting(step)))
        held_bytes += len(body)
        if held_bytes > MAX_WINDOW_BYTES and step["step"] >= focus + 1:
            break
        while held_bytes > MAX_WINDOW_BYTES and len(held) > 1:
            oldest, lasting = held.popleft()
            held_bytes -= len(oldest)
            first += 1
            if lasting:
                past.add(lasting)
        if step["step"] >= last:
            break
    text = b"[%b]" % b",".join(body for body, _ in held)
    packed = b64encode(zlib.compress(text, 3, wbits=16 + zlib.MAX_WBITS)).decode()
    return Window(first, first + len(held) - 1, packed, past.steps())


def _with_notes(body: bytes, notes: list[Note]) -> bytes:
    """Of two members with one name a browser takes the last, so the step's own cannot stand in."""
    shown = [replace(note, note=without_home(note.note)) for note in notes]
    return b'%b,"notes":%b}' % (body[:-1], orjson.dumps(shown))


def _lasting(step: Step) -> Step | None:
    """The step with only those effects that change a node's state, if it changes any."""
    effects = [
        {name: value for name, value in effect.items() if name != "value"}
        for effect in step["effects"]
        if (event := effect.get("event"))
        and (event in _ENTRY_EVENTS or event in _ROLE_EVENTS or event in _HOST_EVENTS)
    ]
    if effects or "fault" in step or step["kind"] == "boot":
        return _with_effects(step, effects)
    return None


def _with_effects(step: Step, effects: list[Effect]) -> Step:
    copy = step.copy()
    copy["effects"] = effects
    return copy


class _Past:
    """Keeps the steps that last set each part of the state. Later ones override the rest."""

    def __init__(self) -> None:
        self._faults: deque[Step] = deque(maxlen=_FAULT_STEPS_KEPT)
        self._entries: dict[str, deque[Step]] = {}
        self._latest: OrderedDict[tuple[str, str], Step] = OrderedDict()

    def add(self, whole: Step) -> None:
        if (step := _lasting(whole)) is None:
            return
        if "fault" in step:
            self._faults.append(step)
        if step["kind"] == "boot":
            self._set_latest(step.get("node", ""), "boot", step)
        for effect in step["effects"]:
            node = str(effect.get("node", step.get("node", "")))
            self._set_latest(node, effect["event"], step)
            if effect["event"] in _ENTRY_EVENTS:
                if node not in self._entries and len(self._entries) < _NODES_KEPT:
                    self._entries[node] = deque(maxlen=_ENTRY_EVENTS_KEPT)
                if node in self._entries:
                    self._entries[node].append(step)

    def steps(self) -> list[Step]:
        kept = (self._faults, self._latest.values(), *self._entries.values())
        by_number = {step["step"]: step for steps in kept for step in steps}
        return [by_number[number] for number in sorted(by_number)]

    def _set_latest(self, node: str, name: str, step: Step) -> None:
        self._latest[node, name] = step
        self._latest.move_to_end((node, name))
        if len(self._latest) > _LATEST_KEPT:
            self._latest.popitem(last=False)
