"""The flags that several commands take, so that each has one name, one form and one meaning."""

from typing import Annotated

import typer

from dsim.runs.hash_seed import WrongHashSeedError, needs_new_process
from dsim_traces.errors import UsageError


def with_hash_seed(source: str | None) -> str | None:
    """Call it before anything is read or printed, since the command may start again."""
    if needs_new_process(source):
        raise WrongHashSeedError
    return source


TraceArgument = Annotated[
    str, typer.Argument(metavar="TRACE", help="A trace or a bundle. - is standard input.")
]
CodeOption = Annotated[
    str | None,
    typer.Option(
        "--scenario",
        metavar="CODE",
        callback=with_hash_seed,
        help="Your scenario: path/to/file.py:function, a script, or a test's id.",
    ),
]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print one line of JSON and nothing else.")]

DrawnFlag = Annotated[
    bool, typer.Option("--drawn", help="Draw options and faults from the seed, as fuzz does.")
]
FaultsOption = Annotated[
    str | None,
    typer.Option(
        metavar="PLAN",
        help="none, swarm, adversary, or a file of lines like: at 2s crash n1 "
        "[default: none, or swarm with --drawn unless it is a script]",
    ),
]
GeneratorOption = Annotated[str, typer.Option(metavar="NAME", help="mt19937 or mulberry32.")]
MaxStepsOption = Annotated[
    int, typer.Option(min=1, metavar="N", help="Give a run up after this many steps.")
]
SeedTimeoutOption = Annotated[
    str, typer.Option(metavar="DURATION", help="A run that takes longer has hung.")
]

ModelOption = Annotated[
    str | None, typer.Option(metavar="M", help="A model from dsim list, or yours as FILE.py:NAME.")
]
LevelOption = Annotated[
    str | None,
    typer.Option(
        "--level",
        metavar="LEVEL",
        help="The isolation level that transactions must meet. [default: strict-serializable]",
    ),
]
CheckerSetOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="A setting of the checker.")
]
InitialOption = Annotated[
    str | None, typer.Option(metavar="JSON", help="The state that the model starts in.")
]
IndependentFlag = Annotated[
    bool | None,
    typer.Option(
        "--independent/--no-independent",
        help="Whether values are Jepsen's key and value pairs. [default: detected]",
    ),
]
NilMatchesAnyFlag = Annotated[
    bool, typer.Option("--nil-matches-any", help="A read of nil fits any state, as in Knossos.")
]


def seconds(flag: str, text: str) -> float:
    from dsim_traces.durations import SECOND, parse_duration

    try:
        duration_us = parse_duration(text)
    except UsageError as error:
        raise UsageError(f"{flag}: {error}") from None
    if not duration_us:
        raise UsageError(f"{flag} must be more than 0")
    return duration_us / SECOND


StepBudgetOption = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="Steps to simulate in shrinking. [default: 400000]"),
]
