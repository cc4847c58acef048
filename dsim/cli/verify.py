"""`dsim verify`: checks traces and plain logs offline."""

from typing import TYPE_CHECKING, Annotated

import typer

from dsim.cli.terminal import BAD_USAGE, EXIT_STATUS, JsonFlag, command, say, say_json, warn
from dsim_traces.errors import InputError

if TYPE_CHECKING:
    from dsim_verify.files import Verification

_WORST_FIRST = (BAD_USAGE, EXIT_STATUS["violated"], EXIT_STATUS["unknown"], EXIT_STATUS["ok"])


def verify(
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE...", help="Traces or plain logs. - is standard input."),
    ],
    model: Annotated[
        str | None,
        typer.Option(metavar="M", help="The model to check, instead of the file's. See dsim list."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Check traces and logs offline, without running anything.

    Each file is checked by itself. Join the logs of one cluster's nodes into one file first.

    Example: dsim verify run.jsonl.gz
    """
    from dsim_verify.catalogue import model_named
    from dsim_verify.files import verify_file

    if model is not None:
        model_named(model)
    statuses = []
    for file in files:
        try:
            result = verify_file(file, model)
        except InputError as error:
            warn(f"error: {error}")
            if as_json:
                say_json({"file": file, "error": str(error)})
            statuses.append(BAD_USAGE)
            continue
        if as_json:
            say_json(_members(file, result))
        else:
            say(*_lines(file, result))
        warn(*(f"warning: {file}: {warning}" for warning in result.findings.warnings))
        statuses.append(EXIT_STATUS[result.findings.verdict])
    raise typer.Exit(min(statuses, key=_WORST_FIRST.index))


def _members(file: str, result: "Verification") -> dict[str, object]:
    from dsim.cli.violations import violation_json

    findings = result.findings
    return {
        "file": file,
        "verdict": findings.verdict,
        "violations": [violation_json(violation) for violation in findings.violations],
        "check_s": round(result.check_s, 6),
        "models": result.models,
        "checked": findings.checked,
        "unchecked": dict(findings.unchecked),
        "undecided": findings.undecided,
        "warnings": findings.warnings,
    }


def _lines(file: str, result: "Verification") -> list[str]:
    from dsim.cli.violations import violation_lines

    findings, header = result.findings, result.header
    models = f", model {', '.join(result.models)}" if result.models else ""
    lines = [f"{file}: {findings.verdict} ({result.extent}{models})"]
    if findings.checked:
        lines.append(f"  Checked: {', '.join(findings.checked)}")
    lines += [f"  Not checked: {name} (needs {needs})" for name, needs in findings.unchecked]
    lines += [f"  Undecided: {reason}" for reason in findings.undecided]
    for violation in findings.violations:
        lines += violation_lines(violation, "step" if header else "line")
        if violation.recorded:
            lines.append("  Shown as recorded: only the scenario's code can work this out again.")
    if header and findings.violations:
        code = ["--scenario", header.scenario] if ":" in header.scenario else []
        trace = "TRACE" if file == "-" else f"./{file}" if file.startswith("-") else file
        recorded = any(violation.recorded for violation in findings.violations)
        lines.append(
            f"  {'Confirm' if recorded else 'Reproduce'}:  {command('replay', trace, *code)}"
        )
    return lines
