"""Random edits of a failing recipe, which reach further than one careful edit at a time."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import pairwise
from string import digits

from dsim.kernel.streams import Stream
from dsim.runs.runner import Recipe
from dsim.search.shrink import faults, plans
from dsim.search.shrink.options import OptionSpace
from dsim.search.shrink.plans import Plan
from dsim.search.shrink.trials import Failure, Trials
from dsim_traces.plans.fault import Fault
from dsim_traces.plans.kinds import typed


class Moves:
    def __init__(self, trials: Trials, space: OptionSpace, rng: Stream) -> None:
        self._trials = trials
        self._space = space
        self._rng = rng

    def edited(self, failure: Failure, struck: Mapping[int, Fault]) -> Recipe:
        rng, plan = self._rng, failure.plan
        edits: list[Callable[[Plan], Plan]] = [
            self._drop_some,
            self._close_gap,
            self._close_gap,
            self._squeeze,
            self._vary,
            self._vary,
        ]
        if len(plan) > 1 and rng.chance(0.25):
            plan = self._ending(plan, struck)
        elif rng.chance(0.1):
            plan = plans.valid(struck.values())
        for _ in range(rng.choice((0, 1, 1, 1, 2, 3))):
            plan = rng.choice(edits)(plan) if plan else plan
        recipe = replace(failure.recipe, faults=plans.stored(plan))
        while self._space.names and rng.chance(0.4):
            name = rng.choice(self._space.names)
            simpler = self._space.simpler(name, recipe.options) if rng.chance(0.7) else []
            if values := simpler or self._space.others(name, recipe.options):
                recipe = self.with_option(recipe, name, rng.choice(values))
        return recipe

    def with_option(self, recipe: Recipe, name: str, value: object) -> Recipe:
        """The plan follows: its times stretch with the options', and it names no missing host."""
        options, stretch = self._space.changed(recipe.options, name, value)
        new = replace(recipe, options=options)
        if isinstance(recipe.faults, str) or not recipe.faults:
            return new
        plan = tuple(map(typed, recipe.faults))
        named = dict.fromkeys(name for fault in plan for name in fault.names())
        names: dict[str, str | None] = {}
        if any(not name.startswith("@") for name in named):
            left = self._trials.hosts(new)
            for gone in self._trials.hosts(recipe):
                if gone in named and gone not in left:
                    alike = [host for host in left if host.rstrip(digits) == gone.rstrip(digits)]
                    free = [host for host in alike if host not in (*named, *names.values())]
                    names[gone] = self._rng.choice(free or [None, *alike])
        return replace(new, faults=plans.stored(plans.scaled(plans.renamed(plan, names), stretch)))

    def _ending(self, plan: Plan, struck: Mapping[int, Fault]) -> Plan:
        """The last few faults to strike, which are the likeliest cause, moved near the start."""
        order = sorted(struck, key=lambda position: struck[position].at)
        last = order[-self._rng.randint(1, min(6, len(plan) - 1)) :]
        kept = plans.valid(plan[position] for position in last)
        if not kept:
            return kept
        return plans.cut_out(kept, int(kept[0].at * self._rng.random() ** 2), kept[0].at)

    def _drop_some(self, plan: Plan) -> Plan:
        if self._rng.chance(0.5):
            position = self._rng.randrange(len(plan))
            return plan[:position] + plan[position + 1 :]
        share = self._rng.uniform(0.1, 0.6)
        return tuple(fault for fault in plan if not self._rng.chance(share))

    def _close_gap(self, plan: Plan) -> Plan:
        ends = {fault.at + (fault.length or 0) for fault in plan}
        times = sorted({0, *ends, *(fault.at for fault in plan)})
        gaps = list(pairwise(times))
        if not gaps:
            return plan
        [(start, end)] = self._rng.choices(gaps, [end - start for start, end in gaps])
        return plans.cut_out(plan, self._rng.randint(start, end - 1), end)

    def _squeeze(self, plan: Plan) -> Plan:
        members = self._rng.choice((("at",), ("length",), ("at", "length")))
        return plans.scaled(plan, self._rng.uniform(0.1, 0.9), members)

    def _vary(self, plan: Plan) -> Plan:
        position = self._rng.randrange(len(plan))
        fault = faults.varied(plan[position], self._rng)
        return plans.valid((*plan[:position], fault, *plan[position + 1 :]))
