"""What must hold in a run: the scenario's own predicates, and the checkers that it asked for."""

from collections.abc import Callable
from dataclasses import replace

from dsim.kernel.exceptions import as_violation
from dsim_traces.errors import UsageError
from dsim_traces.records import Check, Violation
from dsim_traces.steps import Step, events_in
from dsim_verify.catalogue import is_of_operations
from dsim_verify.findings import Findings
from dsim_verify.linear.explanation import PROPERTY
from dsim_verify.linear.user_model import Model
from dsim_verify.monitor import Monitor

_NO_MODEL = (
    "The scenario calls sim.invoke(), but nothing checks its operations. "
    'Name their model while it sets the run up, as in sim.check("register").'
)


class Properties:
    def __init__(self) -> None:
        self.checks: list[Check] = []
        self.invariants: list[tuple[str, Callable[[], object]]] = []
        self.broken = False
        self.has_operations = False
        self._own: Model | None = None
        self._monitor = Monitor(())
        self._names: list[str] = []
        self._violations: list[Violation] = []

    def add_check(self, check: Check, own: Model | None = None) -> None:
        if check in self.checks and own in (None, self._own):
            return
        if is_of_operations(check) and any(map(is_of_operations, self.checks)):
            raise UsageError("the operations of a run have one model, and sim.check() got two")
        self._monitor = Monitor([*self.checks, check], own=own or self._own)
        self._own = own or self._own
        self.checks.append(check)

    def add_invariant(self, name: str, predicate: Callable[[], object]) -> None:
        self.invariants.append((name, predicate))
        self._names.append(name)

    def report(self, violation: Violation) -> None:
        self._violations.append(violation)
        self.broken = True

    def feed(self, step: Step) -> None:
        for event in events_in(step):
            self._monitor.feed(event)
        if self._monitor.violations:
            self.broken = True

    def test_invariants(self, step: int, time: float) -> None:
        for invariant in self.invariants:
            name, predicate = invariant
            try:
                if predicate():
                    continue
                self.report(Violation(name, step, f'"{name}" became false.', time, recorded=True))
            except Exception as error:
                self.report(as_violation(error, step, time))
            # A replay goes on past a violation, and should report it once.
            self.invariants = [other for other in self.invariants if other is not invariant]

    def finish(self) -> Findings:
        own = Findings(tuple(self._violations), tuple(dict.fromkeys(self._names)))
        if self.has_operations and not any(map(is_of_operations, self.checks)):
            own += Findings(undecided=(_NO_MODEL,))
        found = self._monitor.finish()
        if self._own is not None:
            marked = (replace(v, recorded=v.property == PROPERTY) for v in found.violations)
            found = replace(found, violations=tuple(marked))
        return found + own
