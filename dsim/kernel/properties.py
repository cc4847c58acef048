"""What must hold in a run: the scenario's own predicates, and the checkers that it asked for."""

import math
import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import replace

from dsim.kernel.backlog import Backlog, Polled, Predicate
from dsim.kernel.exceptions import as_violation
from dsim.kernel.inspected import inspected_values
from dsim.kernel.mistakes import PREDICATE, refuse_if_always_true, refuse_if_not_run
from dsim_traces.durations import format_time
from dsim_traces.errors import UsageError
from dsim_traces.records import Check, Evidence, Violation
from dsim_traces.steps import Step, events_in
from dsim_verify.catalogue import SUITES, is_linearizability, is_of_operations
from dsim_verify.findings import Findings
from dsim_verify.linearizability.explanation import PROPERTY
from dsim_verify.monitor import Monitor
from dsim_verify.suite import Suite

# Runs the seed again as far as this run has got, and tests the `eventually` calls of these numbers,
# or all, after every step. It gives the step at which each held, or None if its steps differed.
SecondRun = Callable[[Container[int] | None], Mapping[int, int] | None]

# A scenario may give each request's property a name of its own, and memory must not grow.
MAX_NAMES_LISTED = 100
_MAX_FAMILIES = 10_000
# With more open `eventually` calls than this, they go to the backlog.
MAX_POLLED_CALLS = 200
_MAX_POLLED_BESIDE_BACKLOG = 16
# Only a run's first few violations show values, since thousands of calls can fail in one step.
_MAX_INSPECTED = 4
_NUMBERED_WORD = re.compile(r"\S*\d\S*")

_NO_MODEL = (
    "The scenario calls sim.invoke(), but nothing checks its operations. "
    'Name their model while it sets the run up, as in sim.check("register").'
)


class NotNow(BaseException):
    """A predicate needs a lock that a thread holds, so this step has no state for it to judge."""


class Properties:
    def __init__(self) -> None:
        self.checks: list[Check] = []
        # The predicates of every kind that are still to be called after each step.
        self.invariants: list[Polled] = []
        self.backlog = Backlog()
        # Without one, every call is tested after every step.
        self.second_run: SecondRun | None = None
        # In a second run: the calls to test, if not all, and those that have held.
        self.watched: Container[int] | None = None
        self.held: dict[int, int] | None = None
        self.broken = False
        # Each adds to the evidence of the first violation, as threads do with their switches.
        # It is told whether a checker found that violation.
        self.explainers: list[Callable[[bool], Iterable[Evidence]]] = []
        self.time_text: Callable[[float], str] = format_time
        self.has_operations = False
        # Whether each `sometimes` has held.
        self.reached: dict[str, bool] = {}
        # The suites from outside dsim, and what the scenario named each by.
        self._given: list[Suite] = []
        self._choices: dict[str, object] = {}
        self._monitor = Monitor(())
        self._names: dict[str, None] = {}
        self._missed: set[str] = set()
        self._violations: list[Violation] = []
        self._doubts: dict[str, None] = {}
        self._calls = 0
        self._decided: set[object] = set()
        self._unexercised: dict[str, str] = {}
        # The first string that each `always` gave, which may be the message of a failure.
        self._strings: dict[str, str] = {}
        # Calls of the backlog that were false, or raised, when their time was up.
        self._suspects: list[Polled] = []

    def add_check(self, check: Check, suite: Suite, choice: object) -> None:
        if check in self.checks and self._choices[check.model] == choice:
            return
        if is_linearizability(check) and any(map(is_linearizability, self.checks)):
            raise UsageError("the operations of a run have one model, and sim.check() got two")
        if check.model in self._choices:
            raise UsageError(f"sim.check() got two different checkers named {check.model}")
        given = self._given if suite.name in SUITES.built_in else [*self._given, suite]
        self._monitor = Monitor([*self.checks, check], given=given)
        self._given, self._choices[check.model] = given, choice
        self.checks.append(check)

    def add_invariant(self, name: str, predicate: Predicate, step: int = 0) -> None:
        """`step` is the last one so far, if the scenario declares this between its own runs."""
        self.invariants.append(Polled("always", name, predicate, step))
        self._names[name] = None

    def add_eventually(
        self, name: str, predicate: Predicate, step: int, time: float, deadline: float | None
    ) -> None:
        self._calls += 1
        if self.watched is None or self._calls in self.watched:
            call = Polled("eventually", name, predicate, step, time, deadline, self._calls)
            self.invariants.append(call)

    def add_sometimes(self, name: str, condition: object) -> None:
        was_false = name in self.reached
        if self.reached.setdefault(name, False):
            return
        if callable(condition):
            self.invariants.append(Polled("sometimes", name, condition))
        elif _is_true(condition, None, was_false):
            self.reached[name] = True

    def report(self, violation: Violation) -> None:
        self._violations.append(violation)
        self.broken = True

    def doubt(self, reason: str) -> None:
        """Rules `ok` out, as when code left the simulation. `reason` says what to do, too."""
        if len(self._doubts) < MAX_NAMES_LISTED:
            self._doubts[reason] = None

    def note_exercised(self, name: str) -> None:
        """For a property that is judged elsewhere, and reported with `report`."""
        self._names[name] = None

    def note_unexercised(self, name: str, reason: str) -> None:
        """Unlike a doubt, this spoils a search only if no other seed exercises the property."""
        self._unexercised[name] = reason

    def feed(self, step: Step) -> None:
        for event in events_in(step):
            self._monitor.feed(event)
        if self._monitor.violations:
            self.broken = True

    def test_invariants(self, step: int, time: float) -> None:
        if self.backlog.calls:
            # Time never goes back, so every suspect is past its deadline.
            suspects, self._suspects = self._suspects, []
            self._confirm(suspects)
            self._test_backlog(self.backlog.next_in_turn(0))
        settled = []
        for polled in self.invariants:
            try:
                if polled.kind == "always":
                    if (held := polled.predicate()) is True:
                        continue
                    if _is_true(held, polled.predicate):
                        if type(held) is str:
                            self._strings.setdefault(polled.name, held)
                        continue
                    message = f'"{polled.name}" became false.'
                    seen = self._values_seen(polled, step)
                    self.report(Violation(polled.name, step, message, time, seen, recorded=True))
                elif not self._is_settled(polled, step, time):
                    continue
            except KeyboardInterrupt:
                raise
            except NotNow:
                continue
            except BaseException as error:
                self.report(as_violation(error, step, time))
            # A replay goes on past a violation, and should report it once.
            settled.append(polled)
        if settled:
            self._forget(settled)
        most = _MAX_POLLED_BESIDE_BACKLOG if self.backlog.calls else MAX_POLLED_CALLS
        if len(self.invariants) > most and self.second_run:
            self._defer(most, step)

    def before_time(self, time: float) -> None:
        """Gives the backlog's calls their last test before time passes their deadline."""
        self._suspects += self._test_backlog(self.backlog.due_before(time))

    def test_late_invariants(self, step: int, time: float) -> None:
        """For when a scenario that calls sim.run() has returned, and `step` was the last."""
        late = [each for each in self.invariants if each.kind == "always" and each.step == step]
        for polled in late:
            self.doubt(
                f'"{polled.name}" was declared after the last step, so only the final state was '
                "tested. Declare it before sim.run(), or use assert for the final state."
            )
        # The others held after that step, and the scenario may have tidied up since.
        others = [each for each in self.invariants if each.kind == "always" and each.step != step]
        if late:
            self._forget(others)
            self.test_invariants(step, time)
            self.invariants[:0] = others

    def conclude(self, step: int, time: float, *, idle: bool) -> None:
        """Decides what the end of a run that was not cut off decides.

        `idle` says that nothing was left to happen, so that no deadline can still be met.
        """
        if self.broken:
            return
        # A scenario that calls sim.run() can move time and change its state after the last step.
        self.invariants = [polled for polled in self.invariants if polled.kind != "always"]
        self._test_backlog([c for c in self.backlog.calls.values() if not _is_late(c, time)])
        self._confirm(
            [
                call
                for call in self.backlog.calls.values()
                if idle or call.deadline is None or _is_late(call, time) or self._is_new(call)
            ]
        )
        self.second_run = None
        self.test_invariants(step, time)
        lost = [polled for polled in self._awaited() if idle or polled.deadline is None]
        for polled in lost:
            why = "when nothing was left to happen" if idle else "when the run ended"
            self._miss(polled, step, time, f"was still false {why}")
        self._forget(lost)
        for call in *self._awaited(), *self.backlog.calls.values():
            if self._is_new(call) and len(self._unexercised) < MAX_NAMES_LISTED:
                self._unexercised[call.name] = (
                    f'"{call.name}" was not decided: the run ended before its time was up. '
                    "Let the run go on for longer, or shorten `within`."
                )

    def finish(self) -> Findings:
        undecided = Counter(each.name for each in (*self._awaited(), *self.backlog.calls.values()))
        warnings = [
            f'"{name}" was not decided{"" if calls == 1 else f" for {calls:,} calls"}: '
            "the run ended before its time was up."
            for name, calls in undecided.items()
            if name not in self._missed and name not in self._unexercised
        ]
        warnings += [
            f'"{name}" gave the string {text[:80]!r}, which counts as true. If that is a message, '
            "return the condition alone."
            for name, text in self._strings.items()
        ]
        own = Findings(
            tuple(self._violations),
            tuple(self._names),
            tuple(self._doubts),
            tuple(warnings[:MAX_NAMES_LISTED]),
            unexercised=tuple(self._unexercised.items()),
        )
        if self.has_operations and not any(map(is_of_operations, self.checks)):
            own += Findings(undecided=(_NO_MODEL,))
        found = self._monitor.finish()
        if self._given:  # Verifying the trace will not find these without the user's code.
            names = {PROPERTY if each.build and each.judge else each.name for each in self._given}
            marked = (replace(v, recorded=v.property in names) for v in found.violations)
            found = replace(found, violations=tuple(marked))
        return self._explained(found + own, found.violations)

    def _explained(self, findings: Findings, by_checkers: Container[Violation]) -> Findings:
        if not findings.violations or not self.explainers:
            return findings
        first, *others = findings.violations
        told = (line for tell in self.explainers for line in tell(first in by_checkers))
        story = (line for line in told if line.step <= first.step)
        evidence = tuple(sorted((*story, *first.evidence), key=lambda line: line.step))
        return replace(findings, violations=(replace(first, evidence=evidence), *others))

    def _is_settled(self, polled: Polled, step: int, time: float) -> bool:
        if polled.kind == "sometimes":
            if not self.reached[polled.name] and _holds(polled):
                self.reached[polled.name] = True
            return self.reached[polled.name]
        # A timer would change the hash, so the first step past the deadline notices it.
        if polled.deadline is not None and time > polled.deadline:
            self._miss(
                polled, step, time, f"did not become true by t = {self.time_text(polled.deadline)}"
            )
            return True
        if not _holds(polled):
            return False
        self._note_held(polled)
        if self.held is not None:
            self.held[polled.number] = step
        return True

    def _note_held(self, call: Polled) -> None:
        # One property with many numbered names must not crowd out another.
        listed = len(self._names)
        if listed < MAX_NAMES_LISTED or (
            listed < 2 * MAX_NAMES_LISTED and _family(call) not in self._decided
        ):
            self._names[call.name] = None
        if len(self._decided) < _MAX_FAMILIES:
            self._decided.update((call.name, _family(call)))

    def _is_new(self, call: Polled) -> bool:
        """Whether no call like this one has been decided. One made at set-up stands alone."""
        if call.name in self._decided or call.name in self._missed:
            return False
        return call.step <= 1 or _family(call) not in self._decided

    def _defer(self, most: int, step: int) -> None:
        calls = self._awaited()
        if len(calls) > most:
            # Testing more than are added keeps those that have held from piling up.
            turn = self.backlog.next_in_turn(2 * len(calls))
            self.backlog.add(calls, step)
            self._forget(calls)
            self._test_backlog(turn)

    def _test_backlog(self, calls: list[Polled]) -> list[Polled]:
        """Gives those that are false. One that raises may have held before, and so be void."""
        false, raised = [], []
        for call in calls:
            try:
                if _holds(call):
                    del self.backlog.calls[call.number]
                    self._note_held(call)
                else:
                    false.append(call)
            except KeyboardInterrupt:
                raise
            except NotNow:
                false.append(call)
            except BaseException:
                raised.append(call)
        self._confirm(raised)
        return false

    def _confirm(self, suspects: list[Polled]) -> None:
        """Forgets those that held unseen, and has the others tested after every step again."""
        calls = self.backlog.calls
        suspects = [each for each in suspects if each.number in calls]
        if not suspects or self.second_run is None:
            return
        held = self.second_run({each.number for each in suspects})
        if held is not None and any(each.number in held for each in suspects):
            # Predicates here are true only briefly. One more run settles them all, for good.
            held, suspects = self.second_run(None), list(calls.values())
            self.second_run = None
        # State that outlives a run, as in a module, can make a predicate true from the start.
        if held and any(held.get(c.number, math.inf) <= c.false_until for c in suspects):
            held = None
        if held is None:
            self.doubt(
                f'"{suspects[0].name}" was not seen to hold, and a second run that was to confirm '
                "this went differently. Keep all state inside the scenario, and try `dsim audit`."
            )
            suspects, self.second_run = list(calls.values()), None
        for call in sorted(suspects, key=lambda each: each.number):
            del calls[call.number]
            if held is not None and call.number in held:
                self._note_held(call)
            elif held is not None:
                self.invariants.append(call)

    def _miss(self, polled: Polled, step: int, time: float, how: str) -> None:
        name = polled.name
        if name not in self._missed:
            self._missed.add(name)
            self._names[name] = None
            asked = Evidence(polled.step, f"it was asked for at t = {self.time_text(polled.time)}")
            evidence = (asked, *self._values_seen(polled, step))
            self.report(Violation(name, step, f'"{name}" {how}.', time, evidence, recorded=True))

    def _values_seen(self, polled: Polled, step: int) -> tuple[Evidence, ...]:
        if len(self._violations) >= _MAX_INSPECTED:
            return ()
        return tuple(Evidence(step, line) for line in inspected_values(polled.predicate))

    def _awaited(self) -> list[Polled]:
        return [polled for polled in self.invariants if polled.kind == "eventually"]

    def _forget(self, settled: list[Polled]) -> None:
        gone = set(settled)
        self.invariants = [polled for polled in self.invariants if polled not in gone]


def _is_late(call: Polled, time: float) -> bool:
    return call.deadline is not None and time > call.deadline


def _family(call: Polled) -> object:
    """Calls that one predicate makes for "reply 1" and "reply 2" are one property."""
    function = getattr(call.predicate, "func", call.predicate)
    return getattr(function, "__code__", None), without_numbers(call.name)


def without_numbers(name: str) -> str:
    return _NUMBERED_WORD.sub("", name)


def _holds(polled: Polled) -> bool:
    if _is_true(polled.predicate(), polled.predicate, polled.was_false):
        return True
    polled.was_false = True
    return False


def _is_true(value: object, predicate: object, was_false: bool = False) -> bool:
    if type(value) is not bool and value is not None:
        if was_false:
            refuse_if_not_run(value, predicate, PREDICATE)
        else:
            refuse_if_always_true(value, predicate)
    return bool(value)
