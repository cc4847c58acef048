"""Acknowledged durability: the command that a client was told of is the one at its index."""

from collections.abc import Mapping

from dsim_traces.steps import Event
from dsim_verify.checker import Handler, Report
from dsim_verify.consensus.retention import Retention
from dsim_verify.consensus.state_machine import Claim
from dsim_verify.findings import Findings, coverage
from dsim_verify.values import differ, shown, value_of

ACKNOWLEDGED_DURABILITY = "acknowledged durability"


class AcknowledgedCommands:
    """`applied` is the table of a `StateMachineSafety`."""

    def __init__(self, report: Report, indexes: Retention, applied: Mapping[int, Claim]) -> None:
        self.acknowledged: dict[int, Claim] = indexes.table()
        self._report = report
        self._applied = applied
        self._checked = False

    def handlers(self) -> Mapping[str, Handler]:
        return {"acknowledge": self._acknowledge, "apply": self._apply}

    def finish(self) -> Findings:
        needs = "acknowledge with a value, and the command that its index got"
        return coverage(ACKNOWLEDGED_DURABILITY, self._checked, needs)

    def _acknowledge(self, event: Event) -> None:
        claim = Claim(value_of(event), event.node, event.position)
        if claim.value is None:
            return
        index = event.fields["index"]
        first = self.acknowledged.setdefault(index, claim)
        self._compare(event, first, claim, "acknowledged")
        if applied := self._applied.get(index):
            self._compare(event, claim, applied, "applied")

    def _apply(self, event: Event) -> None:
        if acknowledged := self.acknowledged.get(event.fields["index"]):
            applied = Claim(value_of(event), event.node, event.position)
            self._compare(event, acknowledged, applied, "applied")

    def _compare(self, event: Event, acknowledged: Claim, other: Claim, verb: str) -> None:
        self._checked |= verb == "applied"
        if differ(acknowledged.value, other.value):
            self._report(
                ACKNOWLEDGED_DURABILITY,
                event,
                f"A command was acknowledged at index {event.fields['index']}, "
                f"and another was {verb} there.",
                [_evidence(acknowledged, "acknowledged"), _evidence(other, verb)],
            )


def _evidence(claim: Claim, verb: str) -> tuple[int, str]:
    return claim.position, f"{claim.node or 'a node'} {verb} {shown(claim.value)}"
