"""Finds the states that a call could have met, by a plain search over every order."""

from collections import deque
from collections.abc import Hashable, Iterable
from typing import Final

from dsim_verify.linearizability.budget import Budget
from dsim_verify.linearizability.calls import NEVER, Call, State
from dsim_verify.linearizability.spec import Spec, twin_of
from dsim_verify.linearizability.user_spec import UserSpec

_NOT_YET: Final = object()
_BATCH = 500

# The state, what the probe saw, the pending calls that took effect, and the optional ones that did.
_Configuration = tuple[State, State, frozenset[Call], frozenset[Call]]


def possible_states(
    spec: Spec, start: State, others: Iterable[Call], probe: Call, budget: Budget
) -> list[State]:
    """Each state that some order of `others` from `start` is in while `probe` is open."""
    calls = [probe, *(c for c in others if c.returned != NEVER or not spec.is_read(c))]
    moments = [(call.invoked, call) for call in calls]
    moments += [(call.returned, call) for call in calls if call.returned != NEVER]
    moments.sort(key=lambda moment: moment[0])
    configurations: list[_Configuration] = [(start, _NOT_YET, frozenset(), frozenset())]
    pending: list[Call] = []
    optional: dict[Hashable, list[Call]] = {}
    for rank, call in moments:
        if call.returned == NEVER:
            twin = call if isinstance(spec, UserSpec) else twin_of(call)
            optional.setdefault(twin, []).append(call)
        elif rank == call.invoked:
            pending.append(call)
        else:
            groups = list(optional.values())
            configurations = _past(spec, configurations, call, probe, pending, groups, budget)
            pending.remove(call)
    return list(dict.fromkeys(saw for _, saw, _, _ in configurations))


def _past(
    spec: Spec,
    configurations: list[_Configuration],
    returning: Call,
    probe: Call,
    pending: list[Call],
    twins: list[list[Call]],
    budget: Budget,
) -> list[_Configuration]:
    """Lets calls take effect until `returning` has."""
    queue = deque(configurations)
    seen: dict[Hashable, list[frozenset[Call]]] = {}
    past = []
    work = 0
    while queue:
        state, saw, done, used = queue.popleft()
        rivals = seen.setdefault((state, saw, done), [])
        work += 1 + len(rivals) // 8
        if work > _BATCH:
            budget.spend(work)
            work = 0
        if any(rival <= used for rival in rivals):
            continue
        rivals.append(used)
        if returning in done:
            past.append((state, saw, done - {returning}, used))
            continue
        work += len(pending) + len(twins)
        for call in pending:
            if call in done:
                continue
            if call is probe:
                queue.append((state, state, done | {call}, used))
            else:
                queue += [(after, saw, done | {call}, used) for after in spec.step(state, call)]
        for group in twins:
            if spare := next((call for call in group if call not in used), None):
                queue += [(after, saw, done, used | {spare}) for after in spec.step(state, spare)]
    budget.spend(work)
    return past
