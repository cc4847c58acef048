"""`dsim show`: the steps of a trace, for reading."""

from typing import Annotated, Any, cast

import typer

from dsim.cli.flags import JsonFlag, TraceArgument
from dsim.cli.text.terminal import say, say_json, warn

_MAX_LINE_CHARS = 400


def show(
    trace: TraceArgument,
    node: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Steps of this node, or process. Repeatable."),
    ] = None,
    kind: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="A kind of step, an event or a message's type. Repeatable."
        ),
    ] = None,
    time: Annotated[
        str | None,
        typer.Option(metavar="A..B", help="Steps in this time, such as 500ms..2s or 1s.."),
    ] = None,
    steps: Annotated[
        str | None, typer.Option(metavar="A..B", help="Steps A to B, or one step.")
    ] = None,
    past: Annotated[
        str | None, typer.Option(metavar="STEP", help="This step and its causal past.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Read the steps of a trace.

    A step is shown if it passes every filter. Exits 0 whatever the trace's verdict.

    Example: dsim show run.jsonl.gz --node n1 --kind leader --time 500ms..
    """
    from dataclasses import asdict

    from dsim.cli.step_filter import StepFilter
    from dsim.cli.text.traces import (
        COLUMN_TITLES,
        footer_lines,
        header_lines,
        note_line,
        step_lines,
    )
    from dsim_traces.difference import ABSENT
    from dsim_traces.reader import TraceReader
    from dsim_traces.source import Source
    from dsim_traces.violations import violation_json

    wanted = StepFilter(nodes=node or (), kinds=kind or (), time=time, steps=steps, past=past)

    # Steps that were asked for by number are shown whole.
    width = None if steps else _MAX_LINE_CHARS

    def with_notes(one: Any) -> Any:
        if reader.notes or "notes" in one:
            one["notes"] = list(map(asdict, reader.notes))
        return one

    with Source(trace) as source:
        reader = TraceReader(source, partial=True)
        selected = wanted.select(map(with_notes, reader.steps()))
        if as_json:
            # Nothing is printed until the file is known to be unaltered.
            shown = [one if sent is ABSENT else {**one, "payload": sent} for one, sent in selected]
            footer = reader.footer
            say_json(
                {
                    "header": asdict(reader.header),
                    "verdict": footer.verdict if footer else "unknown",
                    "violations": list(map(violation_json, footer.violations if footer else ())),
                    "hash": reader.digest.hex(),
                    "steps": reader.steps_read,
                    "cut_short": footer is None,
                    "shown": shown,
                    "notes": list(map(asdict, reader.notes)),
                }
            )
        else:
            say(*header_lines(reader.header), "", COLUMN_TITLES)
            for one, sent in selected:
                lines = [*step_lines(one, sent), *map(note_line, cast(Any, one).get("notes", ()))]
                say(*(_clipped(line, width, one["step"]) for line in lines))
            if reader.notes:
                say("After the last step:", *(note_line(asdict(note)) for note in reader.notes))
            if reader.footer:
                say("", *footer_lines(reader.footer))
    if not wanted.matched:
        warn(*wanted.what_exists())
    if reader.cut_short:
        warn(f"warning: {reader.cut_short}. The steps up to there are whole")


def _clipped(line: str, width: int | None, step: int) -> str:
    if width is None or len(line) <= width:
        return line
    return f"{line[:width]}... (--steps {step} shows all)"
