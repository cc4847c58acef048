"""Finds the reads by which a system that is only eventually consistent must have caught up."""

from dsim_traces.operations import Operation
from dsim_verify.linearizability.values import frozen
from dsim_verify.workloads.functions import READS, is_marked_final
from dsim_verify.workloads.part import Part


def is_cut_short(part: Part) -> bool:
    """Whether final reads were promised and never came, so that nothing had to catch up yet."""
    if not part.settings.get("awaits_final_read"):
        return False
    return not any(op.status == "ok" and is_marked_final(op) for op in part.operations)


def final_reads(operations: list[Operation]) -> list[Operation]:
    """Those marked as final, or else each client's last operation if it follows every update."""
    if marked := [op for op in operations if is_marked_final(op)]:
        return [op for op in marked if op.status == "ok"]
    quiet = max((op.completed or op.invoked for op in operations if op.f not in READS), default=-1)
    last = {frozen(op.process): op for op in operations}
    reads = [op for op in last.values() if op.status == "ok" and op.invoked > quiet]
    return sorted(reads, key=lambda op: op.invoked)
