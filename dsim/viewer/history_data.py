"""What the Histories view draws: operations in columns, the order found, and what went wrong."""

from collections.abc import Sequence
from dataclasses import replace

from dsim.viewer.history_findings import MAX_FINDINGS, Locator, finding, step_text
from dsim_traces.histories.circumstances import Circumstances
from dsim_traces.histories.elle import is_transaction
from dsim_traces.histories.pairing import MAX_TIME, History
from dsim_traces.operations import Operation
from dsim_traces.records import Violation
from dsim_traces.steps import Json
from dsim_verify.linearizability.explanation import as_violation, describe
from dsim_verify.linearizability.history_check import Outcome
from dsim_verify.linearizability.values import shown

MAX_OPERATIONS = 200_000
# With more lasting processes than this, any that has finished gives up its lane.
_MAX_OWN_LANES = 64
_MAX_STEPS = 12
_YEAR_S = 365 * 86_400


def history_data(outcome: Outcome, unit: str, extent: str = "") -> dict[str, Json]:
    """`unit` is what positions count, "line" or "step". web/history/layout.js has the members."""
    operations, notes = _window(outcome)
    index = {op: at for at, op in enumerate(operations)}
    data = {
        "unit": unit,
        "extent": extent,
        "verdict": outcome.verdict,
        "model": outcome.model,
        "inferred": outcome.inferred,
        "total": len(outcome.operations),
        "reason": list(outcome.reasons()),
        "notes": [*notes, *outcome.warnings],
        "order": [index[op] for op in outcome.order or () if op in index],
        "culprit": None,
        "counterexample": [],
        **_columns(operations),
    }
    if unit == "line" and any(op.invoked_at == op.completed_at for op in operations):
        # Where one line holds both ends of an operation, only ranks show what overlaps.
        data |= {"unit": "event", "invokedAt": data["invoked"], "completedAt": data["completed"]}
    if found := outcome.explanation:
        # The last line only introduces a list of operations, which the view draws.
        data["reason"] = as_violation(found, unit=unit).message.split("\n")[:-1]
        data["culprit"] = index[found.operation]
        data["counterexample"] = [index[op] for op in found.counterexample if op in index]
        if outside := len(found.counterexample) - len(data["counterexample"]):
            data["notes"].append(f"{outside:,} operations of the counterexample are not shown")
    return data


def lines_data(outcome: Outcome) -> dict[str, Json]:
    """More members for `history_data`, where ranks are made up and would tell the user nothing."""
    operations = _window(outcome)[0]
    return {
        "unit": "line",
        "invokedAt": [op.invoked_at for op in operations],
        "completedAt": [op.completed_at for op in operations],
    }


def findings_data(
    outcome: Outcome, violations: Sequence[Violation], proving: Sequence[Operation]
) -> dict[str, Json]:
    """More members for `history_data`, by which the page can show any of the violations."""
    locator = Locator(_window(outcome)[0], proving)
    return {"findings": [finding(each, locator) for each in violations[:MAX_FINDINGS]]}


def circumstances_data(
    outcome: Outcome, history: History, known: Circumstances, texts: list[str]
) -> dict[str, Json]:
    """More members for `history_data`. The names of nodes are added to its `texts`."""
    operations, data = _window(outcome)[0], dict[str, Json]()
    if known.nodes:
        nodes = {rank: _name(node) for rank, node in known.nodes.items()}
        index = {name: at for at, name in enumerate(dict.fromkeys(nodes.values()), len(texts))}
        texts += index
        data["node"] = [index[nodes[o.invoked]] if o.invoked in nodes else -1 for o in operations]
    timed = ((rank, t) for rank, t in enumerate(history.times) if t is not None)
    if ticks := {rank: float(t) for rank, t in timed if -MAX_TIME < t < MAX_TIME}:
        tick, first = history.seconds_per_tick, min(ticks.values())
        # Time since the test began is kept, as Jepsen's plots show it. Time since 1970 is not.
        origin = first if tick and first * tick > _YEAR_S else 0
        times = {rank: round((t - origin) * (tick or 1), 9) for rank, t in ticks.items()}
        data["timeUnit"] = "s" if tick else ""
        data["invokedTime"] = [times.get(op.invoked) for op in operations]
        data["completedTime"] = [times.get(op.completed or -1) for op in operations]
    data["nemesis"] = [
        {"rank": e.rank, "at": e.at, "text": e.f if value is None else f"{e.f} {shown(value)}"}
        for e, value in zip(history.nemesis, known.fault_values, strict=True)
        if e.f != "dsim-recording"
    ]
    return data


def _window(outcome: Outcome) -> tuple[list[Operation], list[str]]:
    operations = outcome.operations
    if len(operations) <= MAX_OPERATIONS:
        return operations, []
    culprit = operations.index(outcome.explanation.operation) if outcome.explanation else 0
    start = max(0, min(culprit - MAX_OPERATIONS * 9 // 10, len(operations) - MAX_OPERATIONS))
    note = (
        f"only operations {start + 1:,} to {start + MAX_OPERATIONS:,} of {len(operations):,} "
        "are shown, although all were given to the check"
    )
    return operations[start : start + MAX_OPERATIONS], [note]


def _columns(operations: Sequence[Operation]) -> dict[str, Json]:
    texts: dict[str, int] = {}

    def interned(text: str) -> int:
        return texts.setdefault(text, len(texts))

    names = [_name(op.process) for op in operations]
    columns = {
        "process": list(map(interned, names)),
        "key": [-1 if op.key is None else interned(_name(op.key)) for op in operations],
        "label": [interned(_label(op)) for op in operations],
        "status": "".join(op.status[0] for op in operations),
        "invoked": [op.invoked for op in operations],
        "completed": [op.completed for op in operations],
        "invokedAt": [op.invoked_at for op in operations],
        "completedAt": [op.completed_at for op in operations],
        "lane": lanes(operations),
    }
    return {**columns, "texts": list(texts)}


def _label(op: Operation) -> str:
    steps = op.result if op.status == "ok" else op.value
    if op.f == "txn" and steps and is_transaction(steps):
        return ", ".join(map(step_text, steps[:_MAX_STEPS])) + ", …" * (len(steps) > _MAX_STEPS)
    return describe(replace(op, key=None, process=None))


def _name(value: Json) -> str:
    return value if isinstance(value, str) else shown(value)


def lanes(operations: Sequence[Operation]) -> list[int]:
    """Each operation's lane. Jepsen retires a process that timed out, and the next takes over."""
    owners = [repr(op.process) for op in operations]
    last = dict(zip(owners, operations, strict=True))
    crowded = sum(op.status != "info" for op in last.values()) > _MAX_OWN_LANES
    lane_of: dict[str, int] = {}
    firsts: list[Json] = []
    # The last operation of each lane whose process will leave it.
    leaving: dict[int, Operation] = {}
    for owner, op in zip(owners, operations, strict=True):
        if owner not in lane_of:
            lane = _vacated(leaving, op, len(firsts), crowded)
            if lane is None:
                lane = len(firsts)
                firsts.append(op.process)
            leaving.pop(lane, None)
            lane_of[owner] = lane
        if op is last[owner] and op.completed is not None and (crowded or op.status == "info"):
            leaving[lane_of[owner]] = op
    ranked = sorted(range(len(firsts)), key=lambda lane: _natural(firsts[lane]))
    place = {lane: at for at, lane in enumerate(ranked)}
    return [place[lane_of[owner]] for owner in owners]


def _vacated(leaving: dict[int, Operation], op: Operation, count: int, crowded: bool) -> int | None:
    free = [lane for lane, last in leaving.items() if (last.completed or 0) < op.invoked]
    if type(op.process) is not int:
        return free[0] if free and crowded else None
    # Jepsen numbers a successor by adding the number of clients.
    heir = (lane for lane in free if leaving[lane].process == op.process - count)
    return next(heir, free[0] if free and (crowded or op.process > count) else None)


def _natural(process: Json) -> tuple[float, int, str]:
    name = _name(process)
    return process if type(process) is int else float("inf"), len(name), name
