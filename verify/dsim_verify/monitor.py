"""Feeds events to checkers, the same way in a live run and from a file."""

from collections.abc import Sequence
from dataclasses import replace

from dsim_traces.records import Check, Violation
from dsim_traces.steps import Event
from dsim_verify.catalogue import OWN, built_in_suite
from dsim_verify.checker import Checker, EventError, Handler, Report
from dsim_verify.findings import Findings
from dsim_verify.linearizability.explanation import PROPERTY
from dsim_verify.run_history import RunHistory
from dsim_verify.suite import Suite

__all__ = ["EventError", "Monitor"]


class Monitor:
    """`one_timeline` says that events come in the order they happened.

    That holds for a simulation. It need not for logs gathered from several machines.
    `given` has the suites from outside dsim, since a check may come from a file and so cannot
    bring code. `beside_others` says that the caller checks the same events in another way too.
    """

    def __init__(
        self,
        checks: Sequence[Check],
        *,
        one_timeline: bool = True,
        given: Sequence[Suite] = (),
        beside_others: bool = False,
    ) -> None:
        self._has_several = beside_others or len(checks) > 1
        report = Report()
        self.violations: list[Violation] = report.violations
        self._checks: list[tuple[Check, Sequence[Checker]]] = []
        self._lacking: list[str] = []
        by_name = {suite.name: suite for suite in given}
        for check in checks:
            suite = by_name.get(check.model) or built_in_suite(check)
            if suite is None:
                self._lacking.append(check.model)
            elif suite.build is None:
                self._checks.append((check, [RunHistory.for_check(suite, check)]))
            else:
                self._checks.append((check, suite.build(check, report, one_timeline)))
        self._handlers: dict[str, list[Handler]] = {}
        for checker in (each for _, checkers in self._checks for each in checkers):
            for name, handler in checker.handlers().items():
                self._handlers.setdefault(name, []).append(handler)

    def feed(self, event: Event) -> None:
        for handler in self._handlers.get(event.name, ()):
            handler(event)

    def finish(self) -> Findings:
        parts = [self._finish(check, checkers) for check, checkers in self._checks if checkers]
        parts += map(_without_code, self._lacking)
        findings = sum(parts, Findings()) + Findings(tuple(self.violations))
        broken = tuple(violation.property for violation in findings.violations)
        checked = tuple(dict.fromkeys(findings.checked + broken))
        unchecked = {name: needs for name, needs in findings.unchecked if name not in checked}
        return replace(findings, checked=checked, unchecked=tuple(unchecked.items()))

    def _finish(self, check: Check, checkers: Sequence[Checker]) -> Findings:
        found = sum((checker.finish() for checker in checkers), Findings())
        if found.checked or found.verdict != "ok" or self.violations:
            return found
        # Only a long healthy period owes progress, so a run with none still tests its other checks.
        if check.model == "liveness" and self._has_several:
            return found
        needs = "; ".join(dict.fromkeys(needs for _, needs in found.unchecked))
        reason = (
            f"nothing was checked for the model {check.model}: no property has the events that it "
            f"needs ({needs}). Record those events, or name another model"
        )
        return found + Findings(unexercised=((check.model, reason),))


def _without_code(name: str) -> Findings:
    if name == OWN:
        return Findings(unchecked=((PROPERTY, "the scenario's model: --model CODE"),))
    reason = (
        f"the run was checked by {name}, which is not part of dsim, and dsim runs no code that a "
        "trace names. Name it yourself, with --model NAME or --model FILE.py:NAME"
    )
    return Findings(unexercised=((name, reason),))
