"""The command that is applied or acknowledged at an index is the one that was agreed on there."""

from collections.abc import Mapping

from dsim_traces.steps import Event
from dsim_verify.checker import Handler, Report
from dsim_verify.consensus.acknowledgements import ACKNOWLEDGED_DURABILITY
from dsim_verify.consensus.retention import Retention
from dsim_verify.consensus.state_machine import STATE_MACHINE_SAFETY, Claim
from dsim_verify.findings import Findings
from dsim_verify.values import differ, shown


class Decisions:
    """`verb` is the algorithm's word for agreeing: committed, or chosen.

    It reads the tables of applied and acknowledged commands, so it comes after their checkers.
    The two sides may be logged in either order, and are compared when the second is known.
    """

    def __init__(
        self,
        report: Report,
        indexes: Retention,
        verb: str,
        applied: Mapping[int, Claim],
        acknowledged: Mapping[int, Claim],
    ) -> None:
        self._report = report
        self._verb = verb
        self._uses = (
            (STATE_MACHINE_SAFETY, "applied", applied),
            (ACKNOWLEDGED_DURABILITY, "acknowledged", acknowledged),
        )
        # The value, and the position and the words of the evidence for it.
        self._decided: dict[int, tuple[bytes, int, str]] = indexes.table()
        self._compared: dict[str, None] = {}

    def handlers(self) -> Mapping[str, Handler]:
        return {"apply": self._use, "acknowledge": self._use}

    def finish(self) -> Findings:
        return Findings(checked=tuple(self._compared))

    def decide(self, event: Event, index: int, value: bytes | None, by: tuple[int, str]) -> None:
        """An entry whose value was not logged, as a no-op's often is not, contradicts nothing."""
        if value is not None and index not in self._decided:
            self._decided[index] = value, *by
            self._compare(event, index)

    def _use(self, event: Event) -> None:
        if event.fields["index"] in self._decided:
            self._compare(event, event.fields["index"])

    def _compare(self, event: Event, index: int) -> None:
        value, position, words = self._decided[index]
        for name, verb, claims in self._uses:
            if (claim := claims.get(index)) is None:
                continue
            self._compared[name] = None
            if differ(value, claim.value):
                used = f"{claim.node or 'a node'} {verb} {shown(claim.value)}"
                self._report(
                    name,
                    event,
                    f"A command was {verb} at index {index}, and another was {self._verb} there.",
                    [(position, words), (claim.position, used)],
                )
