"""What must hold in a run: the scenario's own predicates, and the checkers that it asked for."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from dsim.kernel.exceptions import as_violation
from dsim.kernel.mistakes import PREDICATE, refuse_if_not_run
from dsim_traces.durations import format_time
from dsim_traces.errors import UsageError
from dsim_traces.records import Check, Evidence, Violation
from dsim_traces.steps import Step, events_in
from dsim_verify.catalogue import is_of_operations
from dsim_verify.findings import Findings
from dsim_verify.linear.explanation import PROPERTY
from dsim_verify.linear.user_model import Model
from dsim_verify.monitor import Monitor

Predicate = Callable[[], object]

# A scenario may give each request's property a name of its own, and memory must not grow.
MAX_NAMES_LISTED = 100

_NO_MODEL = (
    "The scenario calls sim.invoke(), but nothing checks its operations. "
    'Name their model while it sets the run up, as in sim.check("register").'
)


@dataclass(slots=True, eq=False)
class _Polled:
    kind: Literal["always", "eventually", "sometimes"]
    name: str
    predicate: Predicate
    # The step and the time at which an `eventually` was asked for.
    step: int = 0
    time: float = 0
    deadline: float | None = None


class Properties:
    def __init__(self) -> None:
        self.checks: list[Check] = []
        # The predicates of every kind that are still to be called after each step.
        self.invariants: list[_Polled] = []
        self.broken = False
        self.time_text: Callable[[float], str] = format_time
        self.has_operations = False
        # Whether each `sometimes` has held.
        self.reached: dict[str, bool] = {}
        self._own: Model | None = None
        self._monitor = Monitor(())
        self._names: dict[str, None] = {}
        self._missed: set[str] = set()
        self._violations: list[Violation] = []
        self._doubts: dict[str, None] = {}

    def add_check(self, check: Check, own: Model | None = None) -> None:
        if check in self.checks and own in (None, self._own):
            return
        if is_of_operations(check) and any(map(is_of_operations, self.checks)):
            raise UsageError("the operations of a run have one model, and sim.check() got two")
        self._monitor = Monitor([*self.checks, check], own=own or self._own)
        self._own = own or self._own
        self.checks.append(check)

    def add_invariant(self, name: str, predicate: Predicate) -> None:
        self.invariants.append(_Polled("always", name, predicate))
        self._names[name] = None

    def add_eventually(
        self, name: str, predicate: Predicate, step: int, time: float, deadline: float | None
    ) -> None:
        self.invariants.append(_Polled("eventually", name, predicate, step, time, deadline))

    def add_sometimes(self, name: str, condition: object) -> None:
        if self.reached.setdefault(name, False):
            return
        if callable(condition):
            self.invariants.append(_Polled("sometimes", name, condition))
        elif _is_true(condition, None):
            self.reached[name] = True

    def report(self, violation: Violation) -> None:
        self._violations.append(violation)
        self.broken = True

    def doubt(self, reason: str) -> None:
        """Rules `ok` out, as when code left the simulation. `reason` says what to do, too."""
        if len(self._doubts) < MAX_NAMES_LISTED:
            self._doubts[reason] = None

    def feed(self, step: Step) -> None:
        for event in events_in(step):
            self._monitor.feed(event)
        if self._monitor.violations:
            self.broken = True

    def test_invariants(self, step: int, time: float) -> None:
        settled = []
        for polled in self.invariants:
            try:
                if polled.kind == "always":
                    if (held := polled.predicate()) is True or _is_true(held, polled.predicate):
                        continue
                    message = f'"{polled.name}" became false.'
                    self.report(Violation(polled.name, step, message, time, recorded=True))
                elif not self._is_settled(polled, step, time):
                    continue
            except Exception as error:
                self.report(as_violation(error, step, time))
            # A replay goes on past a violation, and should report it once.
            settled.append(polled)
        if settled:
            self._forget(settled)

    def conclude(self, step: int, time: float, *, idle: bool) -> None:
        """Decides what the end of a run that was not cut off decides.

        `idle` says that nothing was left to happen, so that no deadline can still be met.
        """
        if self.broken:
            return
        # A scenario that calls sim.run() can move time and change its state after the last step.
        self.invariants = [polled for polled in self.invariants if polled.kind != "always"]
        self.test_invariants(step, time)
        lost = [polled for polled in self._awaited() if idle or polled.deadline is None]
        for polled in lost:
            why = "when nothing was left to happen" if idle else "when the run ended"
            self._miss(polled, step, time, f"was still false {why}")
        self._forget(lost)

    def finish(self) -> Findings:
        undecided = Counter(polled.name for polled in self._awaited())
        warnings = [
            f'"{name}" was not decided{"" if calls == 1 else f" for {calls:,} calls"}: '
            "the run ended before its time was up."
            for name, calls in undecided.items()
            if name not in self._missed
        ]
        own = Findings(
            tuple(self._violations),
            tuple(self._names),
            tuple(self._doubts),
            tuple(warnings[:MAX_NAMES_LISTED]),
        )
        if self.has_operations and not any(map(is_of_operations, self.checks)):
            own += Findings(undecided=(_NO_MODEL,))
        found = self._monitor.finish()
        if self._own is not None:
            marked = (replace(v, recorded=v.property == PROPERTY) for v in found.violations)
            found = replace(found, violations=tuple(marked))
        return found + own

    def _is_settled(self, polled: _Polled, step: int, time: float) -> bool:
        if polled.kind == "sometimes":
            if not self.reached[polled.name] and _is_true(polled.predicate(), polled.predicate):
                self.reached[polled.name] = True
            return self.reached[polled.name]
        # A timer would change the hash, so the first step past the deadline notices it.
        if polled.deadline is not None and time > polled.deadline:
            self._miss(
                polled, step, time, f"did not become true by t = {self.time_text(polled.deadline)}"
            )
            return True
        if not _is_true(polled.predicate(), polled.predicate):
            return False
        if len(self._names) < MAX_NAMES_LISTED:
            self._names[polled.name] = None
        return True

    def _miss(self, polled: _Polled, step: int, time: float, how: str) -> None:
        name = polled.name
        if name not in self._missed:
            self._missed.add(name)
            self._names[name] = None
            asked = Evidence(polled.step, f"it was asked for at t = {self.time_text(polled.time)}")
            self.report(Violation(name, step, f'"{name}" {how}.', time, (asked,), recorded=True))

    def _awaited(self) -> list[_Polled]:
        return [polled for polled in self.invariants if polled.kind == "eventually"]

    def _forget(self, settled: list[_Polled]) -> None:
        gone = set(settled)
        self.invariants = [polled for polled in self.invariants if polled not in gone]


def _is_true(value: object, predicate: object) -> bool:
    if type(value) is not bool:
        refuse_if_not_run(value, predicate, PREDICATE)
    return bool(value)
