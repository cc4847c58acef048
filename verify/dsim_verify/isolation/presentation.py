"""Turns anomalies into violations, with sentences for people and `details` for programs."""

from collections.abc import Mapping, Sequence

from dsim_traces.operations import Operation
from dsim_traces.records import Evidence, Violation
from dsim_traces.steps import Json
from dsim_verify.isolation.accesses import steps_of
from dsim_verify.isolation.anomalies import Anomaly
from dsim_verify.isolation.decision import Decision
from dsim_verify.isolation.dependencies import Dependencies
from dsim_verify.isolation.levels import LEVELS, Level, strongest
from dsim_verify.linearizability.values import shown, thawed

_MEANINGS = {
    "G0": "a cycle of writes",
    "G1a": "a read of a failed transaction's write",
    "G1b": "a read of a transaction's unfinished work",
    "G1c": "a cycle of writes and reads",
    "G-single": "a cycle in which one transaction misses a write",
    "G-nonadjacent": "a cycle with several missed writes, no two in a row",
    "G2-item": "a cycle with two missed writes in a row, such as write skew",
    "lost-update": "two updates of the same version",
    "internal": "a transaction that disagrees with itself",
    "future-read": "a read of a write that was yet to be made",
    "dirty-update": "an append on top of one that failed",
    "duplicate-elements": "an element that shows twice",
    "incompatible-order": "reads that no one order of the appends explains",
    "value-from-nowhere": "a read of a value that nobody wrote",
}
_OUTCOMES = {"ok": "committed", "fail": "failed", "info": "timed out"}
_MAX_STEPS_SHOWN = 12
_MAX_OTHERS_SHOWN = 30


def as_violation(whole: Dependencies, anomaly: Anomaly, level: Level) -> Violation:
    # An excerpt counts its own transactions, in the order of the members.
    in_whole = range(whole.size) if anomaly.within.size == whole.size else anomaly.members
    named = anomaly.flaw.members if anomaly.flaw else [reason.first for reason in anomaly.reasons]
    witnesses = [txn for reason in anomaly.reasons for txn in reason.witnesses]
    members = dict.fromkeys(in_whole[txn] for txn in (*named, *witnesses))
    members |= dict.fromkeys(anomaly.members[:_MAX_OTHERS_SHOWN])
    names = {txn: f"T{number}" for number, txn in enumerate(members, 1)}

    def worded(text: str, txns: Sequence[int], facts: Mapping[str, object]) -> str:
        values = {name: shown(value) for name, value in facts.items()}
        if "key" in values:
            values["key"] = f"key {values['key']}"
        return text.format(*(names[in_whole[txn]] for txn in txns), **values)

    meaning = _MEANINGS[anomaly.name.removesuffix("-process").removesuffix("-realtime")]
    lines = [f"{anomaly.name}: {meaning}."]
    if anomaly.flaw:
        lines.append(worded(anomaly.flaw.sentence, anomaly.flaw.members, anomaly.flaw.facts))
    cycle = []
    for reason in anomaly.reasons:
        text = f"{{0}} comes before {{1}} {'if' if reason.assumed else 'because'} {reason.clause}."
        lines.append(worded(text, (reason.first, reason.second, *reason.witnesses), reason.facts))
        cycle.append(
            {
                "from": names[in_whole[reason.first]],
                "to": names[in_whole[reason.second]],
                "type": reason.type,
                "key": thawed(reason.facts.get("key")),
                "value": thawed(reason.facts.get("value")),
                "assumed": reason.assumed,
                "text": lines[-1],
            }
        )
    if cycle:
        lines.append("So T1 comes before itself.")
    if any(reason.assumed for reason in anomaly.reasons):
        lines.append("No read shows the order of those writes, but every other order fails too.")
    shown_ones = [_described(whole, whole.operations[txn], names[txn]) for txn in members]
    return Violation(
        level.name,
        max(each["at"] for each in shown_ones),
        "\n".join(lines),
        evidence=tuple(Evidence(each["at"], each["text"]) for each in shown_ones),
        details={"anomaly": anomaly.name, "transactions": shown_ones, "cycle": cycle},
    )


def _described(whole: Dependencies, operation: Operation, name: str) -> dict[str, Json]:
    steps = steps_of(operation, whole.workload)
    words = [f"{str(s[0]).strip()} {shown(s[1])} {shown(s[2])}" for s in steps[:_MAX_STEPS_SHOWN]]
    if len(steps) > _MAX_STEPS_SHOWN:
        words.append(f"and {len(steps) - _MAX_STEPS_SHOWN:,} more")
    who = f"{name}, process {shown(operation.process)}, {_OUTCOMES[operation.status]}"
    return {
        "name": name,
        "process": operation.process,
        "status": operation.status,
        "invoked_at": operation.invoked_at,
        "at": operation.completed_at or operation.invoked_at,
        "steps": thawed(steps),
        "text": f"{who}: {', '.join(words)}",
    }


def level_lines(decision: Decision, asked: Level) -> list[str]:
    holding = [level for level in LEVELS if decision.holds.get(level)]
    lines = []
    if decision.holds.get(asked):
        lines.append(f"  Holds: {_listed(holding)}")
        if broken := [level for level in LEVELS if decision.holds.get(level) is False]:
            lines.append(f"  Does not hold, and was not asked for: {_listed(broken)}")
    elif holding:
        lines.append(f"  The strongest that still holds: {_listed(strongest(holding))}")
    elif len(decision.holds) == len(LEVELS):
        lines.append("  No level holds.")
    if undecided := [level for level in LEVELS if level not in decision.holds]:
        lines.append(f"  Not decided: {_listed(undecided)}")
    return lines


def _listed(levels: list[Level]) -> str:
    return ", ".join(level.name for level in levels)
