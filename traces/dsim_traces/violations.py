"""How a violation reads: what broke, then the evidence."""

from dataclasses import asdict

from dsim_traces.durations import format_time
from dsim_traces.records import Violation


def violation_lines(violation: Violation, unit: str = "step") -> list[str]:
    """`unit` is what positions count: "step" in a trace, "line" in any other file."""
    when = "" if violation.time is None else f" (t = {format_time(violation.time)})"
    return [
        f"VIOLATED  {violation.property}, at {unit} {violation.step:,}{when}",
        *(f"  {line}" for line in violation.message.split("\n")),
        *(f"    {unit} {item.step:,}  {item.text}" for item in violation.evidence),
        *(f"    {line}" for line in (violation.traceback or "").split("\n") if line),
    ]


def violation_json(violation: Violation) -> dict[str, object]:
    return {name: value for name, value in asdict(violation).items() if value is not None}
