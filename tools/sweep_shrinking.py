"""Shrinks a finding of every planted bug, and tries the shrunk trace on the code without the bug.

    .venv/bin/python tools/sweep_shrinking.py raft paxos multipaxos --seeds 2000

It fails if correct code breaks a property under a shrunk trace or its nearby seeds, or if they
leave it nothing to be judged on.
"""

import sys
from dataclasses import replace

from sweeping import sweep_parser, sweeping

from dsim.runs.exercise import Exercise
from dsim.runs.loading import load_scenario
from dsim.runs.runner import Run
from dsim.search.fuzz.target import Target
from dsim.search.shrink import shrink

OTHER_SEEDS = 4


def check(scenario: str, bug: str, seeds: range, budget: int) -> tuple[bool, str]:
    target = Target(scenario, {"bug": bug})
    seed = next((seed for seed in seeds if target.run(seed).violations), None)
    if seed is None:
        return False, f"{scenario} {bug}: not found. Try more seeds"
    shrunk = shrink(target.recipe(seed), budget=budget)
    fixed = replace(shrunk.recipe, options={**shrunk.recipe.options, "bug": None})
    exercise, problems = Exercise(), []
    for offset in range(1 + OTHER_SEEDS):
        result = Run(replace(fixed, seed=fixed.seed + offset)).execute()
        exercise.note(result)
        problems += [*(violation.property for violation in result.violations), *result.undecided]
    problems += exercise.never.values()
    return not problems, (
        f"{scenario} {bug}: seed {seed}, {shrunk.original_result.steps:,} -> "
        f"{shrunk.result.steps:,} steps, {len(fixed.faults)} faults. "
        f"Fixed code: {'; '.join(dict.fromkeys(problems)) or 'ok'}"
    )


def main() -> int:
    parser = sweep_parser(__doc__)
    parser.add_argument("--step-budget", type=int, default=40_000, help="for each shrinking")
    with sweeping(parser) as (arguments, pool, seeds):
        checks = [
            pool.submit(check, scenario, str(bug), seeds, arguments.step_budget)
            for scenario in arguments.scenarios
            for bug in load_scenario(scenario).parameters["bug"].option.choices
        ]
        for each in checks:
            print(each.result()[1], flush=True)
        return int(not all(each.result()[0] for each in checks))


if __name__ == "__main__":
    sys.exit(main())
