"""`dsim report`: one zip to attach to an issue, and a summary to paste into it."""

from typing import Annotated

import typer

from dsim.cli.flags import CodeOption, JsonFlag, StepBudgetOption, TraceArgument
from dsim.cli.text.run_summary import keeping_output_clean
from dsim.cli.text.terminal import say, say_json, warn


def report(
    trace: TraceArgument,
    output: Annotated[
        str, typer.Option("--out", "-o", metavar="BUNDLE.zip", help="The bundle to write.")
    ],
    scenario: CodeOption = None,
    include_scenario: Annotated[
        bool, typer.Option("--include-scenario", help="Put the file that --scenario names in too.")
    ] = False,
    step_budget: StepBudgetOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Bundle a trace for a bug report, and print a summary.

    Any command that reads a trace opens the bundle's shrunk one, or BUNDLE.zip#original.

    Example: dsim report failure.jsonl.gz -o bug.zip
    """
    from dsim.cli.text.report_markdown import summary_of
    from dsim.report.contents import make_report
    from dsim_traces.violations import violation_json

    # Standard output is for pasting, so what a scenario prints stays out of it.
    with keeping_output_clean(True):
        made = make_report(
            trace,
            output,
            scenario=scenario,
            include_scenario=include_scenario,
            step_budget=step_budget,
            summarize=summary_of,
        )
    if not output.lower().endswith(".zip"):
        made.warnings.append("GitHub takes the bundle only if its name ends in .zip")
    if as_json:
        footer = made.main.footer
        say_json(
            {
                "bundle": output,
                "bytes": made.size_bytes,
                "files": list(made.files),
                "verdict": footer.verdict if footer else "unknown",
                "violations": list(map(violation_json, footer.violations if footer else ())),
                "shrunk": made.shrunk is not None,
                "steps_before": made.original.steps,
                "steps": made.main.steps,
                "summary": made.summary,
                "notes": made.notes,
                "warnings": made.warnings,
            }
        )
    else:
        say(*made.summary.splitlines())
        warn(f"Wrote {output} ({made.size_bytes:,} bytes): {', '.join(made.files)}")
    for warning in made.warnings:
        warn(*f"warning: {warning}".split("\n"))
