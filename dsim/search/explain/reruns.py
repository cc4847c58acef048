"""Runs a failure again with something changed, and says whether the same violation follows."""

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace

import orjson

from dsim.kernel.streams import Stream
from dsim.runs.branches import branched
from dsim.runs.runner import Recipe, Result, Run
from dsim.runs.settling import uses_processes
from dsim.search.explain import faults
from dsim.search.shrink.trials import Trials, identity
from dsim.world.faults.injector import Injector
from dsim_traces.causality import with_payloads
from dsim_traces.errors import UsageError
from dsim_traces.plans.kinds import typed
from dsim_traces.records import MAX_SEED
from dsim_traces.steps import Json, Step

_SPARE_STEPS = 500
_MAX_DRAWS = 200_000
# A step with no recorded choice may still matter: the draws of `random` are not recorded.
_QUIET_WEIGHT = 0.03
# What threads and event loops add to the work of a run: its set-up, and each of its steps.
_PROCESS_SET_UP_WORK = 400
_PROCESS_STEP_WORK = 3
# A step of a game takes about 13 times as long as one of Raft.
_PHYSICS_STEP_WORK = 11
_MAX_STRAYS = 5
_UNSTEADY = (
    "the scenario gave other steps when it was run again, so it is not deterministic. "
    "dsim audit looks for the cause"
)


class Reruns(Trials):
    def __init__(self, recipe: Recipe, recorded_steps: int) -> None:
        super().__init__(recipe, recorded_steps)
        self.steps = self.original.result.steps
        self.max_steps = min(recipe.max_steps, 2 * self.steps + _SPARE_STEPS)
        self.future: faults.Future = "kept"
        # Runs that reached `max_steps`, or that could not go on. They count as passing.
        self.unfinished = 0
        # The chain's link after each step, from step 1.
        self.digests: list[bytes] = []
        # The streams and schedulers that each step drew from.
        self.choices: dict[int, dict[str, None]] = defaultdict(dict)
        # The step in which the fault at each position of the plan struck.
        self.struck: dict[int, int] = {}
        self._seeds = Stream(recipe.seed, "explain")
        # What a run costs beyond what `Trials` counts.
        self._set_up_work = self._step_work = 0
        self._strays = 0

    def survey(self) -> None:
        """Runs the original once more, to learn where it made its choices."""
        runs: list[Run] = []

        def prepare(run: Run) -> None:
            runs.append(run)
            run.choices.record(_MAX_DRAWS)
            run.sim.engine.log.observers.append(lambda _, __, link: self.digests.append(link))

        result = self._rerun(self.original.recipe, prepare)
        if result is None or result.hash != self.original.result.hash:
            raise UsageError(_UNSTEADY)
        sim, recording = runs[0].sim, runs[0].choices.recording
        assert recording is not None
        if uses_processes(sim):
            self._set_up_work, self._step_work = _PROCESS_SET_UP_WORK, _PROCESS_STEP_WORK
            self.work += self._set_up_work + self._step_work * self.steps
        if "rapier3d" in sim.versions:
            self._step_work += _PHYSICS_STEP_WORK
        for name, draws in (*recording.draws.items(), ("os.urandom", recording.entropy)):
            for draw in draws:
                self.choices[draw.step][name] = None
        for pick in recording.picks:
            self.choices[pick.step][pick.label] = None
        if injector := sim.engine.slots.find(Injector):
            self.struck = injector.struck_steps()

    def weights(self) -> list[float]:
        chosen = {1, *self.choices, *self.struck.values()}
        return [1 if step in chosen else _QUIET_WEIGHT for step in range(1, self.steps + 1)]

    def has_drawn_plan(self) -> bool:
        """Whether the swarm or the adversary draws just this plan for the seed."""
        return self.swarm_plan(self.original.recipe) == self.original.plan

    def fails_with(self, kept: Collection[int]) -> bool:
        """With the original's seed and choices, and of its harmful faults only these."""
        plan = self.original.plan
        fewer = tuple(plan[at].stored() for at in faults.with_only(plan, kept))
        return self._is_same(self._rerun(replace(self.original.recipe, faults=fewer)))

    def fails_after(self, step: int) -> bool:
        """Follows the original up to `step`, and draws afresh from there. 0 is a new seed."""
        while True:
            result, link = self._branch(step)
            if not step or link == self.digests[step - 1]:
                break
            self._strays += 1
            if self._strays > _MAX_STRAYS + self.runs // 10:
                raise UsageError(_UNSTEADY)
        fails = self._is_same(result)
        self.unfinished += not fails and (result is None or result.ending in ("step limit", "spin"))
        return fails

    def steps_numbered(self, numbers: Collection[int]) -> dict[int, tuple[Step, Json]]:
        """Each with the payload of the message that it delivers."""
        steps: list[Step] = []

        def keep(step: Step, body: bytes, _: bytes) -> None:
            if step["step"] in numbers or any("send" in it for it in step["effects"]):
                steps.append(orjson.loads(body))

        if numbers:
            observe = lambda run: run.sim.engine.log.observers.append(keep)  # noqa: E731
            self._run(self.original.recipe, max(numbers), observe)
        return {it[0]["step"]: it for it in with_payloads(steps) if it[0]["step"] in numbers}

    def _branch(self, after: int) -> tuple[Result | None, bytes | None]:
        """Also returns the chain's link after that step."""
        recipe, seed = self.original.recipe, self._seeds.randrange(MAX_SEED)
        if after:
            recipe = branched(recipe, after, seed)
        else:
            recipe = replace(recipe, seed=seed, draws={}, picks={}, branches=())
        links: list[bytes] = []

        def prepare(run: Run) -> None:
            engine = run.sim.engine

            def at_branch(_: Step, __: bytes, link: bytes) -> None:
                if engine.log.count == max(1, after):
                    links.append(link)
                    if self.future != "kept" and (injector := engine.slots.find(Injector)):
                        self._change_future(injector, after, engine.now)

            engine.log.observers.append(at_branch)

        result = self._rerun(recipe, prepare)
        return result, links[0] if links else None

    def _change_future(self, injector: Injector, after: int, now: float) -> None:
        """Within the run, since another plan could change the steps before the branch too."""
        plan = self.original.plan
        past = {at for at, step in self.struck.items() if step <= after}
        rest = [plan[at] for at in faults.with_only(plan, past) if at not in past]
        if self.future == "redrawn":
            other = injector.draw(self.search)
            self.work += len(other)
            rest = faults.redrawn(rest, tuple(map(typed, other)), now)
        injector.replace_rest(rest)

    def _rerun(
        self, recipe: Recipe, prepare: Callable[[Run], None] = lambda run: None
    ) -> Result | None:
        result = self._run(recipe, self.max_steps, prepare)
        self.work += len(recipe.faults)
        if result:
            self.work += self._set_up_work + self._step_work * result.steps
        return result

    def _is_same(self, result: Result | None) -> bool:
        wanted = identity(self.original.result.violations[0])
        return result is not None and wanted in map(identity, result.violations)
