"""How the result of checking a file reads."""

from dsim_traces.violations import violation_lines
from dsim_verify.verification import Verification

# A log of frames alone lacks the events of most of netcode's properties. That would bury the rest.
_MAX_UNCHECKED_NETCODE = 10


def verification_lines(file: str, result: Verification) -> list[str]:
    findings, header = result.findings, result.header
    models = f", model {', '.join(result.models)}" if result.models else ""
    if result.history and result.history.inferred:
        models += ", inferred"
    lines = [f"{file}: {findings.verdict} ({result.extent}{models})"]
    if findings.checked:
        lines.append(f"  Checked: {', '.join(findings.checked)}")
    if result.history:
        lines += result.history.summary
    if result.models == ("netcode",) and len(findings.unchecked) > _MAX_UNCHECKED_NETCODE:
        count = len(findings.unchecked)
        lines.append(f"  Not checked: {count} properties that need more events. --json lists them")
    else:
        lines += [f"  Not checked: {name} (needs {needs})" for name, needs in findings.unchecked]
    lines += [f"  Undecided: {reason}" for reason in findings.undecided]
    if not findings.violations:
        lines += [f"  Not exercised: {reason}" for _, reason in findings.unexercised]
    for violation in findings.violations:
        lines += violation_lines(violation, "step" if header else "line")
        if violation.recorded:
            lines.append("  Shown as recorded: only the scenario's code can work this out again.")
    if result.history:
        lines += result.history.closing
    return lines
