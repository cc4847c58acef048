"""`dsim diff`: the first step at which two traces part."""

from typing import Annotated

import typer

from dsim.cli.flags import JsonFlag
from dsim.cli.text.terminal import exit_with, say, say_json
from dsim_traces.errors import UsageError


def diff(
    left: Annotated[str, typer.Argument(metavar="A", help="A trace, or - for standard input.")],
    right: Annotated[str, typer.Argument(metavar="B", help="The trace to compare it with.")],
    as_json: JsonFlag = False,
) -> None:
    """Find the first step at which two traces differ.

    Exits 0 if they have the same steps, and 4 if not.

    Example: dsim diff before.jsonl.gz after.jsonl.gz
    """
    from dataclasses import asdict

    from dsim.cli.text.differences import (
        difference_json,
        difference_lines,
        field_lines,
        fields_json,
    )
    from dsim_traces.difference import differing_fields, first_difference
    from dsim_traces.reader import TraceReader
    from dsim_traces.source import STANDARD_INPUT, Source

    if left == right == STANDARD_INPUT:
        raise UsageError("only one of the two traces can come from standard input")
    with Source(left) as left_source, Source(right) as right_source:
        ours, theirs = TraceReader(left_source), TraceReader(right_source)
        difference = first_difference(ours, theirs)
    assert ours.footer is not None
    assert theirs.footer is not None
    names = left_source.name, right_source.name
    verdicts = ours.footer.verdict, theirs.footer.verdict
    header_fields = list(differing_fields(asdict(ours.header), asdict(theirs.header)))

    if as_json:
        same = {"verdict": "ok", "steps": ours.footer.steps, "hash": ours.footer.hash}
        result = difference_json(difference) if difference else same
        say_json({**result, "header_fields": fields_json(header_fields)})
    else:
        if difference:
            say(*difference_lines(difference, *names))
        else:
            say(f"SAME  {ours.footer.steps:,} steps, hash {ours.footer.hash}")
        # Two drawn fault plans or two scripts differ all through, and would bury the options.
        bulky = ("faults[", "picks")
        if settings := [field for field in header_fields if not field.path.startswith(bulky)]:
            say("", "The headers differ:", *field_lines(settings, *names))
        if ours.header.picks != theirs.header.picks:
            picks = [sum(map(len, each.header.picks.values())) for each in (ours, theirs)]
            say("", f"The scripted orders of tasks differ ({picks[0]:,} and {picks[1]:,} picks).")
        if any(field.path.startswith("faults[") for field in header_fields):
            counts = f"{len(ours.header.faults)} and {len(theirs.header.faults)} faults"
            say("", f"The fault plans differ ({counts}). `dsim show` lists them.")
        if verdicts[0] != verdicts[1]:
            say("", f"The recorded verdicts differ: {verdicts[0]} and {verdicts[1]}.")
    exit_with("diverged" if difference else "ok")
