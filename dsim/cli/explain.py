"""`dsim explain`: the steps at which a run went wrong."""

from typing import Annotated

import typer

from dsim.cli.flags import CodeOption, JsonFlag, TraceArgument
from dsim.cli.text.run_summary import keeping_output_clean
from dsim.cli.text.terminal import say, say_json, warn


def explain(
    trace: TraceArgument,
    scenario: CodeOption = None,
    output: Annotated[
        str | None,
        typer.Option(
            "--out", "-o", metavar="PAGE", help="Write the viewer's page, with the curve."
        ),
    ] = None,
    step_budget: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="N", help="Steps to simulate. [default: 500000, or more if it is long]"
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Find the steps at which a failing run went wrong.

    It runs the trace again up to a step, draws afresh from there, and counts how often the same
    violation follows.

    Example: dsim explain small.jsonl -o why.html
    """
    from dsim.cli.text.explanation import explanation_lines
    from dsim.search.explain import explanation
    from dsim.viewer.rereading import rereadable
    from dsim_traces.errors import UsageError
    from dsim_traces.output import write_whole
    from dsim_traces.overwriting import refuse_to_overwrite

    if output == "-":
        raise UsageError("the explanation goes to standard output, so give --out a file's name")
    refuse_to_overwrite(output, [trace, scenario])
    with rereadable(trace) as reopen:
        with keeping_output_clean(True), reopen() as source:
            found = explanation.explain(source, scenario, step_budget)
        if as_json:
            say_json(found.as_json())
            warn(*found.notes)
        else:
            say(*explanation_lines(found))
        if output is not None:
            from dsim.viewer.page import trace_page

            write_whole(output, [trace_page(reopen, curve=found.curve()).encode()])
            warn(f"Wrote {output}. Open it in a browser.")
