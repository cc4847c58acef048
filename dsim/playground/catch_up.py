"""What a page that joins late needs of a run, in bounded memory: a choice of its steps."""

from collections import deque
from collections.abc import Hashable
from typing import NamedTuple

from dsim_traces.plans.kinds import typed
from dsim_traces.steps import Effect, Json, Step

LOG_ENTRIES = 200
WHOLE_STEPS = 3000
# Of these a node's state needs many. Of any other event or step, it needs only the latest.
_LOG_EVENTS = ("append", "accept", "decide", "truncate", "restart", "snapshot")
_OTHERS_KEPT = 20


class _Kept(NamedTuple):
    subject: dict[str, Json]
    position: int
    event: Effect | None


class CatchUp:
    """The latest steps whole, and before them the latest events of each kind on each node."""

    def __init__(self) -> None:
        self._whole: deque[tuple[int, bytes]] = deque(maxlen=WHOLE_STEPS)
        self._shelves: dict[Hashable, deque[_Kept]] = {}

    def add(self, step: Step, body: bytes) -> None:
        self._whole.append((step["step"], body))
        events = [effect for effect in step["effects"] if "event" in effect]
        if not events and step["kind"] not in ("boot", "fault"):
            return
        subject = {name: value for name, value in step.items() if name != "effects"}
        if step["kind"] == "boot":
            self._keep(("boot", step["node"]), _OTHERS_KEPT, _Kept(subject, -1, None))
        elif step["kind"] == "fault":
            self._keep(("fault", typed(step["fault"]).kind), _OTHERS_KEPT, _Kept(subject, -1, None))
        for position, event in enumerate(events):
            name, node = event["event"], event.get("node", step.get("node"))
            room = LOG_ENTRIES if name in _LOG_EVENTS else _OTHERS_KEPT
            self._keep((name, str(node)), room, _Kept(subject, position, event))

    def steps(self) -> list[bytes]:
        """The latest, without gaps."""
        return [body for _, body in self._whole]

    def prelude(self) -> list[dict[str, Json]]:
        """Earlier ones, with only the events that are kept."""
        whole_from = self._whole[0][0] if self._whole else 0
        earlier = [kept for shelf in self._shelves.values() for kept in shelf]
        steps: dict[int, dict[str, Json]] = {}
        for subject, _, event in sorted(earlier, key=lambda k: (k.subject["step"], k.position)):
            if subject["step"] < whole_from:
                step = steps.setdefault(subject["step"], {**subject, "effects": []})
                if event is not None:
                    step["effects"].append(event)
        return list(steps.values())

    def _keep(self, shelf: Hashable, room: int, kept: _Kept) -> None:
        if shelf not in self._shelves:
            self._shelves[shelf] = deque(maxlen=room)
        self._shelves[shelf].append(kept)
