"""Feeds events to checkers, the same way in a live run and from a file."""

from collections.abc import Sequence
from dataclasses import replace

from dsim_traces.records import Check, Violation
from dsim_traces.steps import Event
from dsim_verify.catalogue import OWN, checkers_for
from dsim_verify.checker import Checker, EventError, Handler, Report
from dsim_verify.findings import Findings
from dsim_verify.linearizability.explanation import PROPERTY
from dsim_verify.linearizability.user_model import Model

__all__ = ["EventError", "Monitor"]


class Monitor:
    """`one_timeline` says that events come in the order they happened.

    That holds for a simulation. It need not for logs gathered from several machines.
    `own` is the user's model, for a check that names none. `beside_others` says that the caller
    checks the same events in another way too.
    """

    def __init__(
        self,
        checks: Sequence[Check],
        *,
        one_timeline: bool = True,
        own: Model | None = None,
        beside_others: bool = False,
    ) -> None:
        self._lacks_model = own is None and any(check.model == OWN for check in checks)
        self._has_several = beside_others or len(checks) > 1
        report = Report()
        self.violations: list[Violation] = report.violations
        self._checks = [(check, checkers_for(check, report, one_timeline, own)) for check in checks]
        self._handlers: dict[str, list[Handler]] = {}
        for checker in (each for _, checkers in self._checks for each in checkers):
            for name, handler in checker.handlers().items():
                self._handlers.setdefault(name, []).append(handler)

    def feed(self, event: Event) -> None:
        for handler in self._handlers.get(event.name, ()):
            handler(event)

    def finish(self) -> Findings:
        parts = [self._finish(check, checkers) for check, checkers in self._checks if checkers]
        if self._lacks_model:
            parts.append(Findings(unchecked=((PROPERTY, "the scenario's model: --model CODE"),)))
        findings = sum(parts, Findings()) + Findings(tuple(self.violations))
        broken = tuple(violation.property for violation in findings.violations)
        checked = tuple(dict.fromkeys(findings.checked + broken))
        unchecked = {name: needs for name, needs in findings.unchecked if name not in checked}
        return replace(findings, checked=checked, unchecked=tuple(unchecked.items()))

    def _finish(self, check: Check, checkers: Sequence[Checker]) -> Findings:
        found = sum((checker.finish() for checker in checkers), Findings())
        if found.checked or found.verdict != "ok" or self.violations:
            return found
        # Progress is owed only in a long calm, so a run that had none still tests its other checks.
        if check.model == "liveness" and self._has_several:
            return found
        needs = "; ".join(dict.fromkeys(needs for _, needs in found.unchecked))
        reason = (
            f"nothing was checked for the model {check.model}: no property has the events that it "
            f"needs ({needs}). Record those events, or name another model"
        )
        return found + Findings(unexercised=((check.model, reason),))
