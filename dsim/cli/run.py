"""dsim run"""

from typing import Annotated

import typer

from dsim.cli.flags import DrawnFlag, FaultsOption, GeneratorOption, JsonFlag, MaxStepsOption
from dsim.cli.log_flag import LogOption, printing_logs
from dsim.cli.scenario_flags import ScenarioArgument, SetOption, given_options, loaded_scenario
from dsim.cli.text.run_summary import keeping_output_clean, result_json, result_lines
from dsim.cli.text.terminal import command, exit_with, say, say_json


def run(
    context: typer.Context,
    scenario: ScenarioArgument,
    seed: Annotated[int, typer.Option(metavar="N", help="One seed gives one run.")] = 0,
    drawn: DrawnFlag = False,
    faults: FaultsOption = None,
    output: Annotated[
        str | None,
        typer.Option("--out", "-o", metavar="TRACE", help="Record the run; .gz packs it."),
    ] = None,
    generator: GeneratorOption = "mt19937",
    max_steps: MaxStepsOption = 10_000_000,
    log: LogOption = None,
    settings: SetOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Run a scenario once, checking it as it goes.

    Example: dsim run raft --seed 7 --faults swarm -o raft.jsonl.gz
    """
    from dsim.runs.hash_seed import is_script
    from dsim.runs.loading import drawn_faults, is_own_code
    from dsim.runs.runner import Recipe, fault_plan, run_settled
    from dsim.search.fuzz.target import Target
    from dsim_traces.overwriting import refuse_to_overwrite

    loaded = loaded_scenario(context)
    given = given_options(settings)
    refuse_to_overwrite(output, [scenario, faults, *given.values()])
    options = loaded.read_files(given)
    usual = drawn_faults(scenario, given) if drawn else "none"
    plan = fault_plan(usual if faults is None else faults)
    with printing_logs(log, scenario), keeping_output_clean(as_json):
        if drawn:
            recipe = Target(scenario, options, plan, generator, max_steps, loaded).recipe(seed)
        else:
            recipe = Recipe(loaded, seed, options, plan, generator, max_steps)
        result = run_settled(recipe, output, drawn=drawn, shows_output=True)
    if as_json:
        say_json({**result_json(result), "seed": seed, "trace": output})
    else:
        say(*result_lines(f"{loaded.name}, seed {seed}", result))
        if output:
            code = ["--scenario", scenario] if is_own_code(scenario) else []
            say(f"  Reproduce:  {command('replay', output, *code)}")
        elif result.violations:
            where = ", before the --" if "args" in given and is_script(scenario) else ""
            say(f"  Record it:  add -o trace.jsonl.gz to this command{where}")
    exit_with(result.verdict)
