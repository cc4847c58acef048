"""dsim replay"""

from functools import partial
from typing import Annotated

import typer

from dsim.cli.summary import keeping_output_clean, result_json, result_lines
from dsim.cli.terminal import JsonFlag, exit_with, say, say_json, warn
from dsim_traces.errors import UsageError

SKIP_THIS_COMMIT = 125

CodeOption = Annotated[
    str | None,
    typer.Option("--scenario", metavar="CODE", help="Your scenario: path/to/file.py:function."),
]


def replay(
    trace: Annotated[str, typer.Argument(metavar="TRACE")],
    scenario: CodeOption = None,
    until: Annotated[
        int | None, typer.Option(min=1, metavar="STEP", help="Stop after this step.")
    ] = None,
    pdb: Annotated[bool, typer.Option("--pdb", help="Debug the step that --until names.")] = False,
    rerun: Annotated[
        bool,
        typer.Option("--rerun", help="Is it fixed? Try the faults on today's code, not comparing."),
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Run a trace again and compare every step.

    Example: dsim replay raft.jsonl.gz
    """
    if rerun and (pdb or until):
        raise UsageError("--rerun compares no steps, so it takes neither --until nor --pdb")
    if pdb and until is None:
        raise UsageError("--pdb needs the step to stop in: add --until STEP")
    if rerun:
        _rerun(trace, scenario, as_json)
    else:
        _compare(trace, scenario, until, pdb, as_json)


def _compare(trace: str, scenario: str | None, until: int | None, pdb: bool, as_json: bool) -> None:
    from dsim.cli.differences import difference_json, difference_lines
    from dsim.explore.replay import replay

    prepare = None
    if pdb and until:
        from dsim.explore.debugger import break_at

        prepare = partial(break_at, until)
    with keeping_output_clean(as_json):
        outcome = replay(trace, scenario=scenario, until=until, prepare=prepare)
    difference = outcome.difference
    if as_json:
        found = difference_json(difference) if difference else result_json(outcome.result)
        say_json({**found, "notes": outcome.notes})
    elif difference:
        say(*difference_lines(difference, "recorded", "replayed"))
    else:
        say(*result_lines(f"{trace} replays bit for bit", outcome.result))
    warn(*outcome.notes)
    exit_with(outcome.verdict)


def _rerun(trace: str, scenario: str | None, as_json: bool) -> None:
    from dsim.explore.replay import ScenarioUnavailableError
    from dsim.explore.rerun import rerun
    from dsim.explore.runner import SetUpError

    try:
        with keeping_output_clean(as_json):
            outcome = rerun(trace, scenario=scenario)
    except (ScenarioUnavailableError, SetUpError) as error:
        warn(*f"error: {error}".split("\n"))
        raise typer.Exit(SKIP_THIS_COMMIT) from None
    if as_json:
        say_json({**result_json(outcome.result), "runs": outcome.runs, "seed": outcome.recipe.seed})
    else:
        say(*result_lines(f"{trace} on today's code", outcome.result))
        if outcome.result.verdict == "ok":
            say(f"  So are {outcome.runs - 1} nearby schedules under the same faults.")
        elif outcome.runs > 1:
            say(f"  The recorded schedule passes. This is nearby schedule {outcome.runs - 1}.")
    exit_with(outcome.result.verdict)
