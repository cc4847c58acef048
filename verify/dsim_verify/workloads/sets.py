"""Jepsen's set-full, which Maelstrom also uses for broadcast and g-set.

An element is known to be in the set once its add is acknowledged or a read has returned it. Only
the last read that lacks it matters. If that began after the element was known, the element is
stale if a later read has it, and otherwise lost. One pass backwards over the reads finds that read
for all elements. It carries only those that every later read had, so it costs no more than the
reads are long.
"""

from collections import Counter
from collections.abc import Hashable, Sequence

from dsim_traces.operations import Operation
from dsim_verify.linearizability.spec import MisfitError
from dsim_verify.linearizability.values import frozen, shown, thawed
from dsim_verify.workloads.final_reads import final_reads, is_cut_short
from dsim_verify.workloads.functions import FINAL_READ, INSERTS, READS, is_list
from dsim_verify.workloads.part import Part, ended, listed

LOST = "no lost elements"
UNEXPECTED = "no unexpected elements"
DUPLICATED = "no duplicated elements"
STALE = "no stale reads"

_WORST_STALE = 8
Witnesses = dict[Hashable, Operation]


def check_set(part: Part) -> None:
    _check(part, allows_duplicates=False)


def check_broadcast(part: Part) -> None:
    """Maelstrom passes a node that lists a message twice."""
    _check(part, allows_duplicates=True)


def _check(part: Part, allows_duplicates: bool) -> None:
    adds: dict[Hashable, list[Operation]] = {}
    for op in part.having(INSERTS):
        adds.setdefault(frozen(op.value), []).append(op)
    reads = part.having(READS, "ok")
    first_seen = _first_seen(part, reads, allows_duplicates)
    _check_sources(part, adds, first_seen)
    last_seen, last_missed = _last_reads(part, reads, set(adds))
    known: Witnesses = {}
    lost, stale, never_read = [], [], []
    if may_still_come := is_cut_short(part):
        part.undecided.append("the history ends before any final read")
    for element, tries in adds.items():
        signs = [op for op in tries if op.status == "ok"]
        signs += [first_seen[element]] if element in first_seen else []
        if not signs:
            never_read.append(element)
            continue
        known[element] = min(signs, key=ended)
        seen, missed = last_seen.get(element), last_missed.get(element)
        is_late = missed is not None and missed.invoked > ended(known[element])
        # A read that was over before the add began says nothing about the element.
        if seen and (
            not missed or missed.invoked < seen.invoked or ended(missed) < tries[0].invoked
        ):
            stale += [element] if is_late else []
        elif is_late and not may_still_come:
            lost.append(element)
        else:
            never_read.append(element)
    for element in lost:
        if element in last_seen:
            fate = "was read, but no later read has it"
        else:
            fate = "was acknowledged, but no read has it"
        proof = known[element], last_seen.get(element, known[element]), last_missed[element]
        message = f"{shown(element)} {fate}." if LOST not in part.proofs else ""
        part.refute(LOST, message, *adds[element][:1], *proof)
    stable = len(adds) - len(lost) - len(never_read)
    part.exercised = stable > 0
    part.facts |= {"attempted": len(adds), "stable": stable}
    part.summary.append(
        f"elements: {stable:,} stable ({len(stale):,} of them stale), {len(lost):,} lost, "
        f"{len(never_read):,} never read"
    )
    for name, elements in (("lost", lost), ("stale", stale), ("never_read", never_read)):
        part.facts[name] = list(map(thawed, elements))
    part.summary += [f"lost: {listed(lost)}"] if lost else []
    _report_stale(part, stale, adds, known, last_missed)
    _check_final_reads(part, stale, adds, known)


def _elements(read: Operation) -> Sequence[Hashable]:
    items = () if read.result is None else read.result
    if not is_list(items):
        raise MisfitError(f"a read of a set gives a list, not {shown(items)}", read)
    # Reads hold nearly all of a history's data, so plain elements are not frozen one by one.
    return items if set(map(type, items)) <= {int, str} else list(map(frozen, items))


def _first_seen(part: Part, reads: list[Operation], allows_duplicates: bool) -> Witnesses:
    first: Witnesses = {}
    repeated: dict[Hashable, None] = {}
    for read in sorted(reads, key=ended):
        part.watch()
        items = _elements(read)
        distinct = set(items)
        if new := distinct.difference(first):
            first.update(dict.fromkeys(filter(new.__contains__, items), read))
        if len(distinct) < len(items):
            twice = [element for element, count in Counter(items).items() if count > 1]
            repeated.update(dict.fromkeys(twice))
            if not allows_duplicates:
                part.refute(DUPLICATED, f"A read has {shown(twice[0])} more than once.", read)
    part.facts["duplicated"] = list(map(thawed, repeated))
    if repeated and allows_duplicates:
        part.warnings.append(f"some reads list an element more than once: {listed(list(repeated))}")
    return first


def _check_sources(part: Part, adds: dict[Hashable, list[Operation]], first: Witnesses) -> None:
    unexpected = []
    for element, read in first.items():
        tries = adds.get(element, [])
        if any(op.status != "fail" and op.invoked < ended(read) for op in tries):
            continue
        unexpected.append(thawed(element))
        if not tries:
            why = "nobody added it"
        elif tries[0].invoked < ended(read):
            why = "its add failed"
        else:
            why = "its add had not begun"
        part.refute(UNEXPECTED, f"A read has {shown(element)}, but {why}.", *tries[:1], read)
    part.facts["unexpected"] = unexpected


def _last_reads(
    part: Part, reads: list[Operation], in_all_later: set[Hashable]
) -> tuple[Witnesses, Witnesses]:
    """For each element, the last read to begin that has it, and the last that lacks it."""
    seen: Witnesses = {}
    missed: Witnesses = {}
    for read in reversed(reads):
        part.watch()
        elements = set(_elements(read))
        seen.update(dict.fromkeys(elements.difference(seen), read))
        missed.update(dict.fromkeys(in_all_later - elements, read))
        in_all_later &= elements
    return seen, missed


def _report_stale(
    part: Part,
    stale: list[Hashable],
    adds: dict[Hashable, list[Operation]],
    known: Witnesses,
    missed: Witnesses,
) -> None:
    def lag(element: Hashable) -> tuple[float, int]:
        since, until = known[element], missed[element]
        return part.between_ms(since, until) or 0, until.invoked - ended(since)

    worst = sorted(stale, key=lag, reverse=True)
    part.facts["worst_stale"] = [
        {
            "element": thawed(element),
            "known_at": known[element].completed_at,
            "last_missed_at": missed[element].invoked_at,
            "stale_ms": part.between_ms(known[element], missed[element]),
        }
        for element in worst[:_WORST_STALE]
    ]
    if not worst:
        return
    since, until = known[worst[0]], missed[worst[0]]
    longest = f"{shown(worst[0])} was still missing {part.between(since, until)}"
    part.summary.append(f"stale: {listed(worst)}. At worst, {longest}")
    if part.settings.get("linearizable"):
        part.refute(STALE, f"{longest}.", adds[worst[0]][0], since, until)
        part.cases[STALE] = len(worst)


def _check_final_reads(
    part: Part, stale: list[Hashable], adds: dict[Hashable, list[Operation]], known: Witnesses
) -> None:
    """Jepsen judges by the very last read, so it passes a node that never catches up."""
    acknowledged = [each for each in stale if any(op.status == "ok" for op in adds[each])]
    for read in final_reads(part.operations) if acknowledged else ():
        has = set(_elements(read))
        for element in acknowledged:
            if element in has or read.invoked < ended(known[element]):
                continue
            text = (
                f"{shown(element)} is missing from the last read of process {shown(read.process)}"
            )
            if read.f != FINAL_READ:
                advice = f"If it had time to catch up, record that read as {FINAL_READ}"
                part.warnings.append(f"{text}. This counts as stale. {advice}")
                return
            part.refute(LOST, f"{text}, which is final.", adds[element][0], known[element], read)
            break
