"""dsim replay"""

import sys
from contextlib import ExitStack
from typing import Annotated

import typer

from dsim.cli.flags import CodeOption, JsonFlag, TraceArgument
from dsim.cli.log_flag import LogOption, printing_logs
from dsim.cli.text.run_summary import keeping_output_clean, result_json, result_lines
from dsim.cli.text.terminal import command, exit_with, say, say_json, warn
from dsim_traces.errors import UsageError

SKIP_THIS_COMMIT = 125


def replay(
    trace: TraceArgument,
    scenario: CodeOption = None,
    until: Annotated[
        int | None, typer.Option(min=1, metavar="STEP", help="Stop after this step.")
    ] = None,
    pdb: Annotated[bool, typer.Option("--pdb", help="Debug the step that --until names.")] = False,
    rerun: Annotated[
        bool,
        typer.Option("--rerun", help="Is it fixed? Try the faults on today's code, not comparing."),
    ] = False,
    log: LogOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Run a trace again and compare every step.

    Example: dsim replay raft.jsonl.gz
    """
    if rerun and (pdb or until):
        raise UsageError("--rerun compares no steps, so it takes neither --until nor --pdb")
    if rerun and log:
        raise UsageError("--rerun makes many runs, so it does not take --log")
    if pdb and trace == "-":
        raise UsageError("--pdb reads its commands from standard input, so name the trace's file")
    if pdb and until is None:
        raise UsageError("--pdb needs the step to stop in: add --until STEP")
    if rerun:
        _rerun(trace, scenario, as_json)
    else:
        _compare(trace, scenario, until, pdb, log, as_json)


def _compare(
    trace: str, scenario: str | None, until: int | None, pdb: bool, log: str | None, as_json: bool
) -> None:
    from dsim.cli.text.differences import difference_json, difference_lines
    from dsim.runs.replay import replay_with
    from dsim.runs.runner import Run

    stop = None
    if pdb and until:
        from dsim.runs.debugger import Breakpoint

        stop = Breakpoint(trace, until)
    runs = []

    def prepare(run: Run) -> None:
        runs.append(run.recipe)
        scope.close()  # The replay may be tried again.
        scope.enter_context(printing_logs(log, scenario))
        if stop:
            scope.enter_context(stop.attach(run))

    with keeping_output_clean(as_json), ExitStack() as scope:
        outcome = replay_with(prepare, trace, scenario, until)
    difference, notes = outcome.difference, list(outcome.notes)
    if stop and not stop.stopped:
        notes.append(stop.why_not_stopped())
    if difference:
        audit = command("audit", scenario or runs[0].scenario.name, "--seed", str(runs[0].seed))
        if trace != "-" and scenario:
            rerun = command("replay", trace, "--scenario", scenario, "--rerun")
            notes.append(f"To see whether a change has fixed the bug: {rerun}")
        notes.append(f"To look for non-determinism, add the run's options to: {audit}")
    if as_json:
        found = difference_json(difference) if difference else result_json(outcome.result)
        say_json({**found, "notes": notes})
    elif difference:
        say(*difference_lines(difference, "recorded", "replayed"))
    else:
        say(*result_lines(f"{trace} replays bit for bit", outcome.result))
    warn(*notes)
    exit_with(outcome.verdict)


def _rerun(trace: str, scenario: str | None, as_json: bool) -> None:
    from dsim.cli.text.fuzz_progress import progress_line
    from dsim.kernel.mistakes import MistakeError
    from dsim.runs.exercise import spoils_a_search
    from dsim.runs.hash_seed import needs_new_process
    from dsim.runs.replay import ScenarioUnavailableError
    from dsim.runs.runner import SetUpError
    from dsim.search.rerun import rerun

    # A bisection changes files within a second, which cached bytecode would not notice.
    wrote_none, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        with keeping_output_clean(as_json), progress_line() as show:
            progress = None if needs_new_process(scenario) else show
            outcome = rerun(trace, scenario=scenario, progress=progress)
    except (ScenarioUnavailableError, SetUpError, MistakeError) as error:
        warn(*f"error: {error}".split("\n"))
        raise typer.Exit(SKIP_THIS_COMMIT) from None
    finally:
        sys.dont_write_bytecode = wrote_none
    if as_json:
        search = {"verdict": outcome.verdict, "runs": outcome.runs, "seed": outcome.recipe.seed}
        say_json({**result_json(outcome.result), **search})
    else:
        say(*result_lines(f"{trace} on today's code", outcome.result))
        if not spoils_a_search(outcome.result):
            say(f"  So are {outcome.runs - 1} nearby schedules under the same faults.")
            say(*(f"  {text}" for text in outcome.exercise.remarks("schedule")))
        elif outcome.runs > 1:
            say(f"  The recorded schedule passes. This is nearby schedule {outcome.runs - 1}.")
    broken = {violation.property for violation in outcome.result.violations}
    if broken and outcome.recorded and broken.isdisjoint(outcome.recorded):
        warn(f'This is another failure than the trace\'s, which broke "{outcome.recorded[0]}".')
    exit_with(outcome.verdict)
