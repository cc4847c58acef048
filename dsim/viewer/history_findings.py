"""The violations of a history as a page lists them, each with its operations and its cycle."""

from collections.abc import Collection, Sequence

from dsim_traces.operations import Operation
from dsim_traces.records import Violation
from dsim_traces.steps import Json

MAX_FINDINGS = 200


class Locator:
    """Finds an operation by the line or step at which it began or ended."""

    def __init__(self, operations: Sequence[Operation], proving: Collection[Operation]) -> None:
        self._at: dict[int, list[int]] = {}
        for index, op in enumerate(operations):
            for at in {op.invoked_at, op.completed_at or op.invoked_at}:
                self._at.setdefault(at, []).append(index)
        ranks = {op.invoked for op in proving}
        self._proving = {index for index, op in enumerate(operations) if op.invoked in ranks}

    def __getitem__(self, at: int) -> list[int]:
        """A line may hold many operations. Then only the counterexample tells which are meant."""
        found = self._at.get(at, [])
        return found if len(found) == 1 else [index for index in found if index in self._proving]


def finding(violation: Violation, locator: Locator) -> dict[str, Json]:
    """web/history/layout.js has the members."""
    details = violation.details or {}
    named = [index for item in violation.evidence for index in locator[item.step]]
    culprit = next(reversed(locator[violation.step]), None)
    lines = violation.message.split("\n")
    if violation.evidence and lines[-1].endswith(":"):
        lines.pop()  # It only introduces a list of operations, which the view draws.
    found = {
        "title": details.get("anomaly") or violation.property,
        "reason": lines or [violation.message],
        "culprit": culprit,
        "counterexample": list(dict.fromkeys(named)) or ([] if culprit is None else [culprit]),
    }
    if "anomaly" in details and "transactions" in details and "cycle" in details:
        found["transactions"] = [
            {
                "name": each["name"],
                "text": each["text"],
                "op": located[0] if len(located := locator[each["at"]]) == 1 else None,
            }
            for each in details["transactions"]
        ]
        members = "from", "to", "type", "assumed", "text"
        found["cycle"] = [{name: edge[name] for name in members} for edge in details["cycle"]]
    return found
