"""Notices the log of a single node, which cannot show that nodes agree."""

from collections.abc import Iterable, Mapping

from dsim_traces.steps import Event
from dsim_verify.checker import Handler
from dsim_verify.consensus.state_machine import STATE_MACHINE_SAFETY, StateMachineSafety
from dsim_verify.findings import Findings

_ADVICE = (
    "all events are from one node. To compare nodes, give one file for each, or join their logs: "
    "cat *.jsonl | dsim verify -"
)


class LoneNode:
    """A run has the events of all its nodes, so only a plain log is watched."""

    def __init__(
        self, events: Iterable[str], state_machine: StateMachineSafety, one_timeline: bool
    ) -> None:
        self._watched = () if one_timeline else tuple(events)
        self._state_machine = state_machine
        self._nodes: set[str] = set()
        self._names: set[str] = set()

    def handlers(self) -> Mapping[str, Handler]:
        return dict.fromkeys(self._watched, self._note)

    def finish(self) -> Findings:
        if len(self._nodes) != 1:
            return Findings()
        if self._names == {"apply"} and not self._state_machine.has_compared:
            return Findings(unexercised=((STATE_MACHINE_SAFETY, _ADVICE),))
        return Findings(warnings=(_ADVICE,))

    def _note(self, event: Event) -> None:
        self._names.add(event.name)
        # A client may acknowledge.
        if event.node is not None and event.name != "acknowledge":
            self._nodes.add(event.node)
