"""Steps and the events in them, as docs/trace-format.md specifies."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NotRequired, TypedDict

# A value that came from JSON, or is ready to be written as JSON. Its shape is the user's.
Json = Any

# One of three shapes, told apart by a key:
#   {"event": NAME, ...fields}
#   {"send": ID, "to": HOST, "payload": ..., "lost"?: REASON}
#   {"raised": TYPE}
# The first two also have "node" if another node than the step's made them.
Effect = dict[str, Json]

# Steps stay plain dictionaries because the kernel builds and encodes one for each delivery.
Step = TypedDict(
    "Step",
    {
        "step": int,
        "time": float,
        "cause": int,
        "kind": str,
        "effects": list[Effect],
        "node": NotRequired[str],
        "process": NotRequired[str],
        "name": NotRequired[str],
        "from": NotRequired[str],
        "message": NotRequired[int],
        "reason": NotRequired[str],
        "fault": NotRequired[Json],
    },
)


@dataclass(slots=True)
class Event:
    """What a checker is fed. `position` is the step in a trace, and the line in a plain log."""

    name: str
    node: str | None
    position: int
    time: float | None
    fields: dict[str, Json]


def events_in(step: Step) -> Iterator[Event]:
    for effect in step["effects"]:
        if "event" in effect:
            node = effect.get("node", step.get("node"))
            node = None if node is None else str(node)
            yield Event(effect["event"], node, step["step"], step["time"], effect)
