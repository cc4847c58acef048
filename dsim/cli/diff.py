"""`dsim diff`: the first step at which two traces part, or the first frame of two games' logs."""

from typing import TYPE_CHECKING, Annotated

import typer

from dsim.cli.flags import JsonFlag
from dsim.cli.frame_log_flags import (
    AnyOrderFlag,
    FieldOption,
    IgnoreOption,
    ToleranceOption,
    log_options,
)
from dsim.cli.text.terminal import exit_with, say, say_json, warn
from dsim_traces.errors import UsageError

if TYPE_CHECKING:
    from dsim_traces.source import Source
    from dsim_verify.netcode.matches import LogOptions


def diff(
    left: Annotated[
        str, typer.Argument(metavar="A", help="A trace or a frame log. - is standard input.")
    ],
    right: Annotated[str, typer.Argument(metavar="B", help="The one to compare it with.")],
    fields: FieldOption = None,
    ignored: IgnoreOption = None,
    tolerance: ToleranceOption = None,
    any_order: AnyOrderFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Find the first step at which two traces differ, or the first frame of two games' logs.

    Exits 0 if they agree, 4 if they differ, and 3 if two logs have nothing to compare.

    Example: dsim diff before.jsonl.gz after.jsonl.gz
    """
    from dsim_traces.frame_log import is_frame_log
    from dsim_traces.reader import is_trace
    from dsim_traces.source import STANDARD_INPUT, Source

    options = log_options(fields, ignored, tolerance, any_order)
    if left == right == STANDARD_INPUT:
        raise UsageError("only one of the two traces can come from standard input")
    with Source(left) as ours, Source(right) as theirs:
        traces = [source for source in (ours, theirs) if is_trace(source)]
        logs = [
            source
            for source in (ours, theirs)
            if source not in traces and is_frame_log(source, options.naming)
        ]
        if logs and traces:
            raise UsageError(
                f"{traces[0].name} is a trace and {logs[0].name} is a frame log. "
                "diff compares two of a kind"
            )
        if logs or (options.naming.given and not traces):
            _diff_logs(ours, theirs, options, as_json)
        if not traces and ours.peek().strip() and theirs.peek().strip():
            raise ours.error(
                None,
                "not a dsim trace, nor a game's log with a frame and a checksum or a state. "
                "A log must be JSON lines or CSV. "
                "Give other names with --field frame=NAME --field checksum=NAME. "
                'If its lines have an "event" of another name than "frame", give --ignore event',
            )
        options.refuse(ours)
        _diff_traces(ours, theirs, as_json)


def _diff_logs(left: "Source", right: "Source", options: "LogOptions", as_json: bool) -> None:
    from pathlib import Path

    from dsim.viewer.rereading import rereadable
    from dsim_verify.netcode.log_diff import diff_logs

    # A pipe has been read from, so only its open source has all of it.
    one, other = (
        each.path if each.path != "-" and Path(each.path).is_file() else each
        for each in (left, right)
    )
    with rereadable(one) as ours, rereadable(other) as theirs:
        found = diff_logs(ours, theirs, options.naming, options.comparison())
    if as_json:
        say_json({"verdict": found.verdict, **found.details, "warnings": found.warnings})
    else:
        say(*found.lines)
    warn(*(f"warning: {warning}" for warning in found.warnings))
    exit_with(found.verdict)


def _diff_traces(left_source: "Source", right_source: "Source", as_json: bool) -> None:
    from dataclasses import asdict

    from dsim.cli.text.differences import (
        difference_json,
        difference_lines,
        field_lines,
        fields_json,
    )
    from dsim_traces.difference import differing_fields, first_difference
    from dsim_traces.reader import TraceReader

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
