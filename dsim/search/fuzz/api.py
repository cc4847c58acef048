"""`dsim.fuzz`"""

import os
from collections.abc import Mapping

from dsim.kernel.engine import DEFAULT_MAX_STEPS
from dsim.runs.display import noting_origin
from dsim.runs.hash_seed import fixing_hash_seed
from dsim.runs.loading import Source, drawn_faults
from dsim.runs.runner import Faults, FilePath, fault_plan
from dsim.search.fuzz.inline import Inline
from dsim.search.fuzz.search import Budget, FuzzResult, Search
from dsim.search.fuzz.target import Target
from dsim_traces.errors import UsageError


@noting_origin
@fixing_hash_seed(position=0)
def fuzz(
    scenario: Source,
    *,
    seeds: int | range = range(1000),
    options: Mapping[str, object] | None = None,
    faults: Faults | None = None,
    keep_going: bool = False,
    out: FilePath | None = None,
    budget_s: float | None = None,
    jobs: int | None = None,
    max_steps: int = DEFAULT_MAX_STEPS,
) -> FuzzResult:
    """Runs each seed with its own drawn options and faults, up to the first that fails.

    The runs are made in this process, unless `jobs` asks for workers. Failures are recorded if
    `out` names a folder.
    """
    if type(seeds) is int and seeds > 0:
        seeds = range(seeds)
    if not isinstance(seeds, range):
        raise UsageError(f"seeds must be a range such as range(1000), or a count, not {seeds!r}")
    plan = fault_plan(drawn_faults(scenario, options or ()) if faults is None else faults)
    source = scenario if callable(scenario) else os.fspath(scenario)
    target = Target(source, options or {}, plan, max_steps=max_steps)
    budget = None if budget_s is None else Budget(budget_s)
    search = Search(target, seeds, keep_going=keep_going, budget=budget, out=out)
    if jobs is None:
        return search.run(Inline(target))
    if type(jobs) is not int or jobs < 1:
        raise UsageError(f"jobs must be a whole number from 1, not {jobs!r}")
    from dsim.search.fuzz.pool import Pool

    return search.run(Pool(target, jobs))
