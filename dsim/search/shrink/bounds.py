"""Keeps a candidate's faults within what the original run was allowed.

Correct code fails too under a crash that never ends, or a loss of every message. A shrinker that
may ask for those soon trades the bug for a failure that no fix can cure. So a fault that ended must
still end, in time, and none may be longer or stronger than the original's of its kind.

A plan that a seed drew stands for all that could be drawn, so its faults may overlap and change
shape. A written plan says no more than it holds, so its faults may only get milder.
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from math import inf

from dsim.runs.runner import Recipe
from dsim.search.shrink import plans
from dsim.search.shrink.lifetimes import (
    end_of,
    lasts,
    length_of,
    most_at_once,
    recovery_after,
    waits,
)
from dsim.search.shrink.plans import Plan
from dsim.search.shrink.trials import Trials
from dsim_traces.plans.fault import Fault
from dsim_traces.plans.kinds import Heal, Recover, Resume, SwitchProfile, typed


class Bounds:
    def __init__(self, trials: Trials, struck: Iterable[Fault]) -> None:
        """`struck` has the original's faults with the times and the hosts that they came to."""
        self._trials = trials
        self._original = trials.original.recipe
        self._plan = plan = trials.original.plan
        drawn = trials.swarm_plan(self._original) if plan else ()
        self.is_drawn = drawn == plan
        self._until = recovery_after(drawn, -1)
        self._recovery = max((f.at for f in plan if isinstance(f, Recover)), default=inf)
        self._models: list[Fault] = []
        self._endless: list[Fault] = []
        self._longest: dict[str, float] = {}
        self._strongest: dict[tuple[str, str], float] = {}
        self._last_end = 0.0
        self._most_at_once = 0
        spelt_out = plans.valid([*struck, *(fault for fault in plan if fault.is_repair)])
        for version in plan, spelt_out:
            self._learn(version)

    def confined(self, recipe: Recipe) -> Recipe | None:
        """With its faults cut back to the bounds, or None if that is not enough."""
        if not self._plan:
            return recipe
        assert not isinstance(recipe.faults, str)
        plan = tuple(map(typed, recipe.faults))
        deadline = self._deadline(recipe)
        kept, needs_recovery = [], False
        for position, given in enumerate(plan):
            fault = self._weakened(given)
            if lasts(fault) and not self._may_stay(fault, plan, recipe):
                if (ending := self._ending(fault, plan, position, deadline)) is None:
                    continue
                fault = ending
                needs_recovery |= waits(fault) and recovery_after(plan, position) > deadline
            kept.append(fault)
        if needs_recovery and self._recovery < inf:
            # First of its instant, so that it does not end what is to stay from then on.
            others = [f for f in kept if not isinstance(f, Recover) or f.at < deadline]
            kept = [Recover(at=int(deadline)), *others]
        plan = plans.valid(kept)
        is_allowed = self.is_drawn or self._is_milder(plan)
        return replace(recipe, faults=plans.stored(plan)) if is_allowed else None

    def _learn(self, plan: Plan) -> None:
        self._most_at_once = max(self._most_at_once, most_at_once(plan))
        for position, fault in enumerate(plan):
            self._models.append(fault)
            if not lasts(fault):
                continue
            kind = fault.kind
            for member, strength in fault.given("strength").items():
                known = self._strongest.get((kind, member), 0)
                self._strongest[kind, member] = max(known, abs(strength))
            if (end := end_of(plan, position)) == inf:
                self._endless.append(fault)
            else:
                length = length_of(fault, end - fault.at)
                self._longest[kind] = max(self._longest.get(kind, 0), length)
                self._last_end = max(self._last_end, end)

    def _deadline(self, recipe: Recipe) -> float:
        """When faults must be over. Other options may make the scenario need them to end sooner."""
        deadline = self._last_end if self._recovery == inf else max(self._last_end, self._recovery)
        if recipe.options == self._original.options or self._until == inf:
            return deadline
        drawn = self._trials.swarm_plan(replace(self._original, options=recipe.options))
        until = recovery_after(drawn, -1) if drawn else 0
        return until if self.is_drawn else deadline * min(1, until / self._until)

    def _weakened(self, fault: Fault) -> Fault:
        for member, strength in fault.given("strength").items():
            if abs(strength) > (most := self._strongest.get((fault.kind, member), inf)):
                fault = fault.replace(**{member: most if strength > 0 else -most})
        return fault

    def _ending(self, fault: Fault, plan: Plan, position: int, deadline: float) -> Fault | None:
        longest = self._longest.get(fault.kind, 0)
        room = min(longest, deadline - fault.at)
        length = end_of(plan, position) - fault.at
        if room < 1 and length > 0:
            return None
        if waits(fault):  # It may strike after the `heal` or `restart` that was to end it.
            if length_of(fault, recovery_after(plan, position) - fault.at) <= longest:
                return fault
        elif length <= room:
            return fault
        return fault.replace(length=int(min(length, room)))

    def _may_stay(self, fault: Fault, plan: Plan, recipe: Recipe) -> bool:
        """Whether the original had this fault, or a worse one, with no end."""
        if fault.length is not None:
            return False
        for model in self._endless:
            if not _is_within(fault, model) or not fault.targets() <= model.targets():
                continue
            # The other hosts may need the time before it, and enough of them must be left.
            if fault.blocks and (fault.at < model.at or not self._has_as_many_spare(recipe)):
                continue
            # A repair by role, or of some hosts, may have ended it after all.
            repairs = (f for f in self._plan if f.is_repair and f.at > model.at)
            if all(repair in plan for repair in repairs):
                return True
        return False

    def _has_as_many_spare(self, recipe: Recipe) -> bool:
        if recipe.options == self._original.options:
            return True
        hosts = self._trials.hosts
        return not self.is_drawn and hosts(recipe) == hosts(self._original)

    def _is_milder(self, plan: Plan) -> bool:
        harm = (fault for fault in plan if fault.is_harm)
        return (
            all(any(_is_within(fault, model) for model in self._models) for fault in harm)
            and most_at_once(plan) <= self._most_at_once
            and _switches_back(plan, self._plan)
            and all(repair in plan for repair in _repairs_of_code(self._plan))
        )


def _is_within(fault: Fault, model: Fault) -> bool:
    """Hosts are counted and not compared, since fewer hosts bring other names."""
    if fault.kind != model.kind or fault.given("mode") != model.given("mode"):
        return False
    if any(abs(it) > abs(getattr(model, name)) for name, it in fault.given("strength").items()):
        return False
    if any(len(it) != len(getattr(model, name)) for name, it in fault.given("groups").items()):
        return False
    # A missing list means every host.
    lists, most = fault.host_lists(), model.without("on").host_lists()
    return all(name in lists and len(lists[name]) <= len(most[name]) for name in most)


def _switches_back(plan: Plan, original: Plan) -> bool:
    """A switch of profile lasts until the next, so only the first ones can go."""
    new, old = ([f for f in faults if isinstance(f, SwitchProfile)] for faults in (plan, original))
    old = old[len(old) - len(new) :]
    if [f.without("at") for f in new] != [f.without("at") for f in old]:
        return False
    if any(switch.at > model.at for switch, model in zip(new, old, strict=True)):
        return False
    spans = zip(pairwise(new), pairwise(old), strict=True)
    return all(b.at - a.at <= d.at - c.at for (a, b), (c, d) in spans)


def _repairs_of_code(plan: Plan) -> Iterable[Fault]:
    """A `heal` or `resume` with no fault before it ends what the scenario's own code did."""
    for fault in plan:
        if lasts(fault):
            return
        if isinstance(fault, Heal | Resume):
            yield fault
