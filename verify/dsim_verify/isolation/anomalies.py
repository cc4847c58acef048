"""Names what breaks a level, and finds the transactions that show each thing."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

from dsim_traces.operations import Operation
from dsim_verify.isolation.cycles import Cycle, cycles_against
from dsim_verify.isolation.decision import Decision, as_judged_at, dependencies_of, witness
from dsim_verify.isolation.dependencies import NOBODY, Dependencies, Flaw
from dsim_verify.isolation.excerpts import excerpt, fails, shrunk
from dsim_verify.isolation.graphs import graph_of, places_of, sorted_nodes
from dsim_verify.isolation.levels import LEVELS, Level, Order, Rule, weakest
from dsim_verify.isolation.reasons import Reason, reason_for
from dsim_verify.isolation.registers import readers_by_writer
from dsim_verify.linearizability.budget import Budget, BudgetSpentError

_SHRINKING_WORK = 20_000_000
_WORK_PER_TRANSACTION = 1000


@dataclass(frozen=True, slots=True)
class Anomaly:
    name: str
    # The history in which the flaw or the cycle counts its transactions.
    within: Dependencies
    # The transactions of the whole history that fail by themselves.
    members: list[int]
    flaw: Flaw | None = None
    reasons: tuple[Reason, ...] = ()


def anomalies_of(
    whole: Dependencies, asked: Level, decision: Decision, watch: Callable[[], None]
) -> list[Anomaly]:
    """One of each name. If `watch` ends the work, those found by then."""
    broken = [
        level for level in LEVELS if asked.implies(level) and not decision.holds.get(level, 1)
    ]
    found = whole
    anomalies: list[Anomaly] = []
    with suppress(BudgetSpentError):
        found = as_judged_at(whole, asked, watch)
        flaws = sorted(found.flaws.values(), key=lambda flaw: flaw.rule)
        if found.workload.has_lists and (lost := _lost_append(found)):
            flaws.append(lost)
        for flaw in flaws:
            if flaw.rule <= asked.rule:
                anomalies.append(Anomaly(flaw.name, found, sorted(set(flaw.members)), flaw))
        if asked.rule > Rule.UNCOMMITTED or found.workload.has_lists:
            certain = cycles_against(found, asked, watch)
            anomalies += (_from_cycle(found, cycle) for cycle in certain)
        budget = Budget(_SHRINKING_WORK + _WORK_PER_TRANSACTION * found.size, watch)
        for anomaly in list(anomalies):
            if anomaly.name == "lost-update" and not found.workload.has_lists:
                anomalies += _under_likeliest_order(found, anomaly.members, asked, budget)
        # What was found may not say why the weakest of the broken levels is broken.
        for level in weakest(broken):
            if not any(fails(found, anomaly.members, level, budget) for anomaly in anomalies):
                members = shrunk(found, list(range(found.size)), level, budget)
                afresh = Budget(_SHRINKING_WORK, watch)
                anomalies[:0] = _under_likeliest_order(found, members, level, afresh)
    unique: dict[str, Anomaly] = {}
    for anomaly in anomalies:
        unique.setdefault(anomaly.name, anomaly)
    return list(unique.values())


def counterexample_of(
    found: Dependencies, anomalies: list[Anomaly], asked: Level, watch: Callable[[], None]
) -> list[Operation]:
    """The transactions of the first anomaly that fail by themselves, or else all."""
    with suppress(BudgetSpentError):
        for anomaly in anomalies:
            if fails(found, anomaly.members, asked, Budget(_SHRINKING_WORK, watch)):
                return excerpt(found, anomaly.members)
    return list(found.operations)


def _from_cycle(found: Dependencies, cycle: Cycle, members: list[int] | None = None) -> Anomaly:
    pairs = pairwise([*cycle.edges, cycle.edges[0]])
    reasons = tuple(reason_for(found, a, b, type) for (a, type), (b, _) in pairs)
    if members is None:
        members = sorted({txn for r in reasons for txn in (r.first, *r.witnesses)})
    return Anomaly(cycle.name, found, members, None, reasons)


def _lost_append(found: Dependencies) -> Flaw | None:
    for key in found.keys.values():
        writers = {*key.ordered, *key.unordered}
        first_updater: dict[int, int] = {}
        for txn, size in zip(key.readers, key.seen, strict=True):
            if txn in writers and (other := first_updater.setdefault(size, txn)) != txn:
                text = "{0} and {1} read the same list from {key}, and both appended to it."
                return Flaw("lost-update", Rule.SNAPSHOT, (other, txn), text, {"key": key.name})
    return None


def _under_likeliest_order(
    whole: Dependencies, members: list[int], level: Level, budget: Budget
) -> list[Anomaly]:
    """These members have a cycle under every order of their writes, so one order is shown."""

    def watch() -> None:
        budget.spend(0)

    part = dependencies_of(excerpt(whole, members), whole.workload, watch)
    part = as_judged_at(part, level, watch)
    if flaws := [f for f in part.flaws.values() if f.rule <= min(level.rule, Rule.CAUSAL)]:
        return [Anomaly(flaws[0].name, part, members, flaws[0])]
    _assume(part, _likeliest_order(part, level, budget))
    # What breaks read atomic or causal consistency is a cycle with one rw edge, or none.
    rule = Rule.SNAPSHOT if level.rule in (Rule.ATOMIC, Rule.CAUSAL) else level.rule
    cycles = cycles_against(part, Level(level.name, rule, level.order), watch)
    return [_from_cycle(part, cycle, members) for cycle in cycles[:1]]


def _likeliest_order(part: Dependencies, level: Level, budget: Budget) -> list[int]:
    """One that adds no anomaly of its own making, as far as that can be."""
    snapshots = Level(level.name, Rule.SNAPSHOT, level.order)
    if level.rule is Rule.SERIAL and (order := witness(part, snapshots, budget)):
        return order
    for respected in list(reversed(Order))[not part.workload.has_real_time :]:
        if order := sorted_nodes(graph_of(part, Rule.COMMITTED, respected), part.by_end):
            return [node for node in order if node < part.size]
    return part.by_end


def _assume(part: Dependencies, order: list[int]) -> None:
    """Adds the edges that follow if the writes happened in this order."""
    place = places_of(order, part.size)
    for key in part.keys.values():
        key.unordered.sort(key=place.__getitem__)
        readers = {} if part.workload.has_lists else readers_by_writer(key)
        for first, second in pairwise(key.unordered):
            part.ww[second] += (first,)
        missing = list(readers.get(NOBODY, ()))
        for writer in key.unordered:
            part.rw[writer] += (txn for txn in missing if txn != writer)
            missing += readers.get(writer, ())
