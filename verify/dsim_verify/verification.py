"""What checking a file gives."""

from dataclasses import dataclass

from dsim_traces.records import Header, Verdict, Violation
from dsim_verify.findings import Findings
from dsim_verify.suite import Judgement


@dataclass(frozen=True)
class Verification:
    findings: Findings
    models: tuple[str, ...]
    # How much was read, in words.
    extent: str
    # CPU seconds in the checkers, without reading.
    check_s: float
    # Only a trace has one. In any other file, positions are lines.
    header: Header | None = None
    # If the file has a client history that was checked as a whole.
    history: Judgement | None = None
    has_real_time: bool = True

    @property
    def verdict(self) -> Verdict:
        return self.findings.verdict

    @property
    def violations(self) -> tuple[Violation, ...]:
        return self.findings.violations

    @property
    def reasons(self) -> tuple[str, ...]:
        """Why the verdict is `unknown`."""
        return (*self.findings.undecided, *(reason for _, reason in self.findings.unexercised))

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.findings.warnings

    def __bool__(self) -> bool:
        return self.verdict == "ok"
