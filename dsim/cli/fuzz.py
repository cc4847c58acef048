"""dsim fuzz"""

import re
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Annotated

import typer

from dsim.cli.flags import GeneratorOption, JsonFlag, MaxStepsOption, SeedTimeoutOption, seconds
from dsim.cli.scenario_flags import ScenarioArgument, SetOption, given_options, loaded_scenario
from dsim.cli.text.run_summary import keeping_output_clean
from dsim.cli.text.terminal import INTERRUPTED, exit_with, say, say_json, warn
from dsim_traces.errors import UsageError


def fuzz(
    context: typer.Context,
    scenario: ScenarioArgument,
    seeds: Annotated[
        str | None,
        typer.Option(
            metavar="A..B", help="Seeds A to B-1. N is 0..N, and A.. has no end. [default: 0..]"
        ),
    ] = None,
    budget: Annotated[
        str | None,
        typer.Option(metavar="DURATION", help="Stop after this long. [default: 1m if no end]"),
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option(
            "--jobs", "-j", min=1, max=4096, metavar="N", help="Runs at once. [default: all cores]"
        ),
    ] = None,
    out: Annotated[
        str, typer.Option("--out", "-o", metavar="DIR", help="Where the traces go.")
    ] = "failures",
    keep_going: Annotated[
        bool, typer.Option("--keep-going", help="Go on past the first failure.")
    ] = False,
    faults: Annotated[
        str | None,
        typer.Option(
            metavar="PLAN",
            help="none, swarm, adversary, or a file. [default: swarm and adversary in turn, "
            "swarm with --seeds, or none for a script without --maelstrom]",
        ),
    ] = None,
    seed_timeout: SeedTimeoutOption = "30s",
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    generator: GeneratorOption = "mt19937",
    max_steps: MaxStepsOption = 10**7,
    settings: SetOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Search for a failing seed. Each draws its own faults, and the options that you leave out.

    Example: dsim fuzz raft --bug skip-log-check --seeds 0..1000
    """
    from dsim.cli.text.fuzz_progress import progress_line
    from dsim.cli.text.fuzz_summary import Commands, fuzz_json, fuzz_lines, not_deterministic
    from dsim.runs.loading import drawn_faults
    from dsim.runs.runner import fault_plan
    from dsim.search.fuzz.cores import usable_cores
    from dsim.search.fuzz.jobs import Executor
    from dsim.search.fuzz.pool import Pool
    from dsim.search.fuzz.search import DEFAULT_BUDGET, Budget, Search
    from dsim.search.fuzz.target import Target
    from dsim_traces.records import MAX_SEED

    first, end = _seed_range("0.." if seeds is None else seeds)
    limit = DEFAULT_BUDGET if end is None else None
    if budget is not None:
        limit = Budget(seconds("--budget", budget))
    timeout_s = seconds("--seed-timeout", seed_timeout)
    options = given_options(settings)
    usual = drawn_faults(scenario, options)
    is_shared = seeds is None and faults is None and usual == "swarm"
    faults = usual if faults is None else faults
    plan = fault_plan(faults)
    loaded = loaded_scenario(context)
    target = Target(scenario, options, plan, generator, max_steps, loaded, is_shared)
    tried = range(first, max(first, MAX_SEED) + 1 if end is None else end)
    with keeping_output_clean(as_json), ExitStack() as stack:
        search = Search(target, tried, keep_going=keep_going, budget=limit, out=out)
        executor: Executor
        if scheduler is None:
            executor = Pool(target, jobs or usable_cores(), timeout_s)
        elif not scheduler.strip():
            raise UsageError("--scheduler takes an address, such as tcp://127.0.0.1:8786")
        else:
            from dsim.search.fuzz.dask_cluster import connected

            executor = stack.enter_context(connected(scheduler, target, jobs, timeout_s))
        stack.enter_context(_on_interrupt(search.interrupt))
        show = stack.enter_context(progress_line())
        result = search.run(
            executor,
            lambda: show(
                f"{search.wall_s:.0f} s: {search.runs:,} runs, "
                f"{search.runs / max(search.wall_s, 1e-3):,.0f} a second, "
                f"{search.failed:,} failed, {search.undecided:,} unknown"
            ),
        )
    commands = Commands(target, faults)
    if as_json:
        say_json(fuzz_json(result, commands))
    else:
        say(*fuzz_lines(result, commands, tried))
    warn(*not_deterministic(result, commands))
    if result.error:
        warn(*f"error: {result.error}".split("\n"))
    if result.ending == "interrupted":
        raise typer.Exit(INTERRUPTED)
    exit_with(result.verdict)


def _seed_range(text: str) -> tuple[int, int | None]:
    number = r"-?[0-9][0-9_]{0,24}"
    match = re.fullmatch(rf"(?:({number})?(\.\.))?({number})?", text.strip())
    if not match or not match[0]:
        raise UsageError(f"--seeds takes A..B, A.. or a count, such as 0..1000, not {text!r}")
    first = int((match[1] or "0").replace("_", ""))
    end = int(match[3].replace("_", "")) if match[3] else None
    if end is not None and end <= first:
        raise UsageError(f"--seeds {text} has no seeds in it: A..B is A to B-1")
    return first, end


@contextmanager
def _on_interrupt(call: Callable[[], None]) -> Iterator[None]:
    """An exception could strike anywhere, such as halfway through saving a trace."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in signal.SIGINT, signal.SIGTERM:
                before = signal.signal(number, lambda *_: call())
                stack.callback(signal.signal, number, before or signal.SIG_DFL)
        yield
