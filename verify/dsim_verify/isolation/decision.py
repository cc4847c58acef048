"""Decides one level, or all of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from dsim_traces.operations import Operation
from dsim_verify.isolation import levels
from dsim_verify.isolation.accesses import Workload
from dsim_verify.isolation.dependencies import Dependencies
from dsim_verify.isolation.graphs import graph_of, sorted_nodes, start_offset
from dsim_verify.isolation.levels import LEVELS, Level, Order, Rule
from dsim_verify.isolation.lists import list_dependencies
from dsim_verify.isolation.registers import register_dependencies
from dsim_verify.isolation.search import Search
from dsim_verify.isolation.visibility import visible_order
from dsim_verify.isolation.write_orders import contests_of, pruned
from dsim_verify.linearizability.budget import Budget, BudgetSpentError

# A level that holds settles those below it, and one that fails those above. Real time also guides
# the search best. So this order settles the levels that databases offer in few steps.
_TURNS = (
    levels.STRICT,
    levels.STRONG_SNAPSHOT,
    levels.SERIALIZABLE,
    levels.SESSION_SERIALIZABLE,
    levels.SNAPSHOT,
    levels.SESSION_SNAPSHOT,
    levels.CAUSAL,
    levels.READ_ATOMIC,
    levels.READ_COMMITTED,
    levels.READ_UNCOMMITTED,
)
# The steps of search that each level gets, and how many times more the one that was asked for.
_WORK = 3_000_000
_WORK_PER_TRANSACTION = 600
_ASKED_FACTOR = 40


@dataclass(slots=True)
class Decision:
    holds: dict[Level, bool] = field(default_factory=dict)
    # What kept the level that was asked for from being decided.
    limit: str | None = None

    def settle(self, level: Level, holds: bool) -> None:
        for other in LEVELS:
            if level.implies(other) if holds else other.implies(level):
                self.holds[other] = holds


def dependencies_of(
    operations: Sequence[Operation], workload: Workload, watch: Callable[[], None]
) -> Dependencies:
    if workload.has_lists:
        return list_dependencies(operations, workload, watch)
    return register_dependencies(operations, workload, watch)


def as_judged_at(found: Dependencies, level: Level, watch: Callable[[], None]) -> Dependencies:
    """Read uncommitted lets a list hold appends that never commit, so it reads lists afresh."""
    if level.rule is Rule.UNCOMMITTED and found.workload.has_lists:
        return list_dependencies(found.operations, found.workload, watch, dirty=True)
    return found


def decide(found: Dependencies, asked: Level, watch: Callable[[], None], timed: bool) -> Decision:
    """If `timed`, then `watch` ends the search for the level that was asked for."""
    decision = Decision()
    work = _WORK + _WORK_PER_TRANSACTION * found.size
    turns: list[tuple[Level, int | None]] = [(level, work) for level in _TURNS]
    for level, allowed in [*turns, (asked, None if timed else work * _ASKED_FACTOR)]:
        if level in decision.holds:
            continue
        if level.order is Order.REALTIME and not found.workload.has_real_time:
            continue
        try:
            watch()
            judged = as_judged_at(found, level, watch)
            is_plain = any(flaw.rule is Rule.UNCOMMITTED for flaw in found.flaws.values())
            if judged is not found and found.has_retried_values and not is_plain:
                raise BudgetSpentError("appends that failed and were made again with one value")
            decision.settle(level, witness(judged, level, Budget(allowed, watch)) is not None)
        except BudgetSpentError as spent:
            if level is asked:
                decision.limit = str(spent)
    return decision


def witness(found: Dependencies, level: Level, budget: Budget) -> list[int] | None:
    """An order of the commits under which the level holds, or None if there is none."""
    rule = level.rule
    if any(flaw.rule <= rule for flaw in found.flaws.values()):
        return None
    if rule is Rule.UNCOMMITTED and not found.workload.has_lists:
        return found.by_end  # Nothing ties the order of the writes to what was read.
    if rule in (Rule.ATOMIC, Rule.CAUSAL):
        return visible_order(found, rule, budget)
    graph = graph_of(found, rule, level.order)
    order = sorted_nodes(graph, found.by_end)
    if order is None:
        return None
    if rule >= Rule.SNAPSHOT and (contests := contests_of(found, start_offset(found, rule))):
        # Appends that nobody read are mostly few, and then pruning costs more than the search.
        if not found.workload.has_lists or sum(len(c.writers) for c in contests) > found.size / 2:
            order = pruned(graph, order, contests, budget)
        if order is None or (order := Search(graph, order, contests, budget).run()) is None:
            return None
    return [node for node in order if node < found.size]
