"""Explains one trace: which faults its failure needs, and in which steps it became likely."""

import os
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Literal

from dsim.patching.lingering import many_runs
from dsim.runs.replay import ScenarioSource, recipe_of
from dsim.search.explain import faults
from dsim.search.explain.reruns import Reruns
from dsim.search.explain.search import LEAST_RISE, Jump, Point, Search
from dsim_traces.errors import UsageError
from dsim_traces.plans.text import describe
from dsim_traces.reader import TraceReader
from dsim_traces.records import Violation
from dsim_traces.source import Source
from dsim_traces.steps import Json, Step

DEFAULT_BUDGET = 500_000
# By default a long trace gets more, so that it has this many runs, up to the second limit.
_LEAST_RUNS = 160
_MAX_DEFAULT_BUDGET = 3_000_000
_FAULTS_SHARE = 0.2
# A plan under which this share of all seeds fails is itself the cause.
_PLAN_DECIDES = 0.75
_PLAN_RUNS = 24
_LINK_BYTES = 8

# A step passed its test; every seed fails; the rise is spread out; the budget ran out first.
Finding = Literal["jump", "certain", "gradual", "unsure"]


@dataclass(frozen=True, slots=True)
class NeededFault:
    fault: Json
    # None if it never struck, and matters only by taking another's trigger.
    step: int | None


@dataclass(frozen=True, slots=True)
class Explanation:
    violation: Violation
    # Of the whole trace.
    hash: str
    finding: Finding
    points: list[Point]
    # The largest first.
    jumps: list[Jump]
    # For each jump: the step, the payload that it delivers, and the streams that it drew from.
    steps: dict[int, tuple[Step, Json]]
    streams: dict[int, list[str]]
    future: faults.Future
    harmful_faults: int
    needed: list[NeededFault]
    # False if the budget ran out while some of `needed` might still go.
    is_narrowed: bool
    runs: int
    unfinished_runs: int
    max_steps: int
    notes: list[str]

    @property
    def steepest(self) -> tuple[Point, Point]:
        return max(pairwise(self.points), key=lambda span: span[1].share - span[0].share)

    @property
    def turning_step(self) -> int:
        """Without a jump this is the best guess, or the set-up if all was decided there."""
        if self.finding == "jump":
            return self.jumps[0].step
        return 1 if self.finding == "certain" else self.steepest[1].step

    def curve(self) -> dict[str, Json]:
        """What a page draws. It holds none of the user's text."""
        return {
            "hash": self.hash,
            "finding": self.finding,
            "turning_step": self.turning_step,
            "likelihood": [asdict(point) for point in self.points],
            "jumps": [asdict(jump) for jump in self.jumps],
        }

    def as_json(self) -> dict[str, Json]:
        return {
            "property": self.violation.property,
            "violation_step": self.violation.step,
            **self.curve(),
            "future_faults": self.future,
            "needed_faults": [{**asdict(it), "text": describe(it.fault)} for it in self.needed],
            "faults_narrowed": self.is_narrowed,
            "runs": self.runs,
            "unfinished_runs": self.unfinished_runs,
        }


@many_runs()
def explain(source: Source, scenario: ScenarioSource, budget: int | None = None) -> Explanation:
    """`budget` is in steps, with a charge for setting each run up."""
    reader, links = TraceReader(source), bytearray()
    for _ in reader.bodies():
        links += reader.digest[:_LINK_BYTES]
    footer = reader.footer
    assert footer is not None
    if not footer.violations:
        raise UsageError(f"{source.name} has no violation, so there is nothing to explain")
    recipe = recipe_of(reader.header, scenario)
    # What the scenario prints would come hundreds of times.
    with open(os.devnull, "w", errors="replace") as nowhere:  # noqa: PTH123, SIM117
        with redirect_stdout(nowhere), redirect_stderr(nowhere):
            reruns = Reruns(recipe, footer.run_steps)
            result = reruns.original.result
            advice = "To see whether it is fixed, replay it with --rerun"
            if not result.violations or result.steps > footer.run_steps:
                raise UsageError(f"{source.name} no longer reproduces its violation. {advice}")
            reruns.survey()
            shared = min(result.steps, footer.steps)
            if not reruns.digests[shared - 1].startswith(
                links[(shared - 1) * _LINK_BYTES :][:_LINK_BYTES]
            ):
                raise UsageError(
                    f"today's code gives other steps than {source.name} has. dsim replay shows "
                    "the first. To explain today's run, record it again"
                )
            notes = []
            if result.violations[0].property != footer.violations[0].property:
                notes.append(
                    "Today's checks find another violation first. It is the one explained."
                )
            return _explained(reruns, budget, footer.hash, notes)


def _finding(search: Search) -> Finding:
    """A jump that passed its test is not the answer while a steeper span is still unsearched."""
    steepest = max(high.share - low.share for low, high in pairwise(search.points()))
    for jump in search.jumps()[:1]:
        if not search.is_cut_short or jump.share - jump.share_before > steepest - LEAST_RISE:
            return "jump"
    return "unsure" if search.is_cut_short else "gradual"


def _explained(reruns: Reruns, budget: int | None, hash_: str, notes: list[str]) -> Explanation:
    plan = reruns.original.plan
    harmful = faults.harmful(plan)
    if budget is None:
        budget = max(DEFAULT_BUDGET, min(_LEAST_RUNS * reruns.work, _MAX_DEFAULT_BUDGET))
    limit = budget

    def fails_with(kept: list[int]) -> bool | None:
        return reruns.fails_with(kept) if reruns.work < _FAULTS_SHARE * limit else None

    def runs_left() -> float:
        return (limit - reruns.work) * reruns.runs / reruns.work

    struck = [at for at in harmful if at in reruns.struck]
    needed, is_narrowed = faults.needed(struck, harmful, fails_with)
    needed.sort(key=lambda at: reruns.struck.get(at, 0))
    weights = reruns.weights()
    search = Search(reruns.fails_after, runs_left, weights)
    if needed and reruns.has_drawn_plan():
        reruns.future = "redrawn"
    elif needed:
        start = search.sample(0, max(1, min(_PLAN_RUNS, int(runs_left() / 10))))
        if start.failed >= _PLAN_DECIDES * start.runs:
            reruns.future = "left out"
            search = Search(reruns.fails_after, runs_left, weights)
    finding: Finding = "certain"
    if not search.is_certain():
        search.run()
        finding = _finding(search)
    jumps = search.jumps()
    return Explanation(
        violation=reruns.original.result.violations[0],
        hash=hash_,
        finding=finding,
        points=search.points(),
        jumps=jumps,
        steps=reruns.steps_numbered({jump.step for jump in jumps}),
        streams={jump.step: list(reruns.choices.get(jump.step, ())) for jump in jumps},
        future=reruns.future,
        harmful_faults=len(harmful),
        needed=[NeededFault(plan[at].stored(), reruns.struck.get(at)) for at in needed],
        is_narrowed=is_narrowed,
        runs=reruns.runs,
        unfinished_runs=reruns.unfinished,
        max_steps=reruns.max_steps,
        notes=notes,
    )
