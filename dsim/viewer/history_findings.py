"""The violations of a history as a page lists them, each with its operations and its cycle."""

from collections.abc import Collection, Sequence

from dsim_traces.operations import Operation
from dsim_traces.records import Violation
from dsim_traces.steps import Json
from dsim_verify.linearizability.values import shown

MAX_FINDINGS = 200
_MAX_STEPS_IN_A_BOX = 5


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


def step_text(step: Sequence[Json]) -> str:
    return f"{step[0]} {shown(step[1])} {shown(step[2])}"


def _box(transaction: Json, keys: list[Json]) -> list[str]:
    """A long transaction shows only its steps on the keys of the cycle."""
    steps = transaction["steps"]
    if len(steps) > _MAX_STEPS_IN_A_BOX:
        steps = [step for step in steps if step[1] in keys][:_MAX_STEPS_IN_A_BOX]
    more = len(transaction["steps"]) - len(steps)
    heading = f"{transaction['name']}, process {shown(transaction['process'])}"
    return [heading, *map(step_text, steps), *([f"and {more:,} more"] if more else [])]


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
                "lines": _box(each, [edge["key"] for edge in details["cycle"]]),
                "op": located[0] if len(located := locator[each["at"]]) == 1 else None,
            }
            for each in details["transactions"]
        ]
        members = "from", "to", "type", "assumed", "text"
        found["cycle"] = [{name: edge[name] for name in members} for edge in details["cycle"]]
    return found
