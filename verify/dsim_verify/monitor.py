"""Feeds events to checkers, the same way in a live run and from a file."""

from collections.abc import Sequence
from dataclasses import replace

from dsim_traces.records import Check, Violation
from dsim_traces.steps import Event
from dsim_verify.catalogue import OWN, checkers_for
from dsim_verify.checker import EventError, Handler, Report
from dsim_verify.findings import Findings
from dsim_verify.linear.explanation import PROPERTY
from dsim_verify.linear.user_model import Model

__all__ = ["EventError", "Monitor"]


class Monitor:
    """`one_timeline` says that events come in the order they happened.

    That holds for a simulation. It need not for logs gathered from several machines.
    `own` is the user's model, for a check that names none.
    """

    def __init__(
        self, checks: Sequence[Check], *, one_timeline: bool = True, own: Model | None = None
    ) -> None:
        self._lacks_model = own is None and any(check.model == OWN for check in checks)
        report = Report()
        self.violations: list[Violation] = report.violations
        self._checkers = [
            checker
            for check in checks
            for checker in checkers_for(check, report, one_timeline, own)
        ]
        self._handlers: dict[str, list[Handler]] = {}
        for checker in self._checkers:
            for name, handler in checker.handlers().items():
                self._handlers.setdefault(name, []).append(handler)

    def feed(self, event: Event) -> None:
        for handler in self._handlers.get(event.name, ()):
            handler(event)

    def finish(self) -> Findings:
        parts = [checker.finish() for checker in self._checkers]
        if self._lacks_model:
            parts.append(Findings(unchecked=((PROPERTY, "the scenario's model: --model CODE"),)))
        findings = sum(parts, Findings()) + Findings(tuple(self.violations))
        broken = tuple(violation.property for violation in findings.violations)
        checked = tuple(dict.fromkeys(findings.checked + broken))
        unchecked = {name: needs for name, needs in findings.unchecked if name not in checked}
        return replace(findings, checked=checked, unchecked=tuple(unchecked.items()))
