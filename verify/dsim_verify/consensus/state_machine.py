"""State-machine safety: no two commands are ever applied at one index."""

from collections.abc import Mapping
from typing import NamedTuple

from dsim_traces.steps import Event
from dsim_verify.checker import Handler, Report
from dsim_verify.consensus.retention import Retention
from dsim_verify.findings import Findings, coverage
from dsim_verify.values import differ, shown, value_of

STATE_MACHINE_SAFETY = "state-machine safety"


class Claim(NamedTuple):
    """A node's word on which command is at an index."""

    value: bytes | None
    node: str | None
    position: int


class StateMachineSafety:
    def __init__(self, report: Report, indexes: Retention, one_timeline: bool) -> None:
        self.applied: dict[int, Claim] = indexes.table()
        self.has_compared = False
        self._report = report
        self._one_timeline = one_timeline
        self._nodes: set[str | None] = set()

    def handlers(self) -> Mapping[str, Handler]:
        return {"apply": self._apply}

    def finish(self) -> Findings:
        if len(self._nodes) > 1 and not (self.has_compared or self._one_timeline):
            return coverage(STATE_MACHINE_SAFETY, False, "an index that two nodes apply")
        return coverage(STATE_MACHINE_SAFETY, bool(self._nodes), "apply")

    def _apply(self, event: Event) -> None:
        index, value = event.fields["index"], value_of(event)
        first = self.applied.get(index)
        if first is None:
            self.applied[index] = Claim(value, event.node, event.position)
            self._nodes.add(event.node)
            return
        self.has_compared = True
        if differ(first.value, value):
            who = event.node if first.node == event.node else f"{first.node} and {event.node}"
            self._report(
                STATE_MACHINE_SAFETY,
                event,
                f"{who} applied different commands at index {index}.",
                [
                    (first.position, f"{first.node} applied {shown(first.value)}"),
                    (event.position, f"{event.node} applied {shown(value)}"),
                ],
            )
