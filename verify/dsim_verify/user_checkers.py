"""The public classes from which users and plug-ins derive checkers, and how those are run."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from time import process_time
from traceback import extract_tb
from typing import Any, ClassVar

from dsim_traces.errors import UsageError
from dsim_traces.histories.pairing import History
from dsim_traces.operations import Operation
from dsim_traces.records import Check, Evidence, Violation
from dsim_traces.registry import failure_text
from dsim_traces.steps import Event, Json
from dsim_verify.checker import EventError, Handler, Report
from dsim_verify.findings import Findings, coverage
from dsim_verify.linearizability.explanation import describe
from dsim_verify.linearizability.history_check import Request
from dsim_verify.linearizability.limits import Limits
from dsim_verify.linearizability.user_model import Refuse
from dsim_verify.suite import Judgement, Suite


class EventChecker:
    """Checks one property of events. Each run or file gets a new instance."""

    name: ClassVar[str]
    events: ClassVar[Collection[str]]
    # The keywords of `__init__` that `sim.check` and `--set` may give.
    settings: ClassVar[Collection[str]] = ()

    def observe(self, event: Event) -> None:
        """Gets each of `events` in order. Raise `Refuse(reason)` at a violation."""
        raise NotImplementedError("define observe(self, event)")

    def finish(self) -> None:
        """Is called after the last event, and may raise `Refuse` too."""


class HistoryChecker:
    """Checks one property of a whole client history. Each history gets a new instance."""

    name: ClassVar[str]
    settings: ClassVar[Collection[str]] = ()

    @staticmethod
    def recognizes(operations: Sequence[Operation]) -> bool:
        """Whether a history for which the user named no checker is meant for this one."""
        return False

    def check(self, operations: Sequence[Operation]) -> bool | None:
        """True if the property holds, and None if there was nothing to judge.

        At a violation, raise `Refuse(reason, *operations)` with the operations that show it.
        """
        raise NotImplementedError("define check(self, operations)")


def suite_of(kind: type[EventChecker] | type[HistoryChecker], name: str | None = None) -> Suite:
    label: str = name or getattr(kind, "name", kind.__name__)
    if not isinstance(label, str) or not label:
        raise UsageError(f"the name of {kind.__name__} must be a string, not {label!r}")
    if isinstance(kind.settings, str):
        raise UsageError(f'{kind.__name__} must list its settings, as in settings = ["limit"]')
    description = (kind.__doc__ or "").strip().partition("\n")[0].rstrip(".")
    if issubclass(kind, HistoryChecker):
        return Suite(
            label,
            description,
            judge=lambda history, request, limits, _: _judge(kind, label, history, request, limits),
            recognizes=kind.recognizes,
            settings=kind.settings,
        )
    events = getattr(kind, "events", ())
    if not events or isinstance(events, str):
        raise UsageError(f'{kind.__name__} must list what it reads, as in events = ["deposit"]')
    return Suite(
        label,
        description,
        tuple(events),
        lambda check, report, _: [_Observer(kind, label, check, report)],
        settings=kind.settings,
    )


@contextmanager
def _blamed(name: str) -> Iterator[None]:
    """A fault in a checker is neither a violation nor a fault in dsim."""
    try:
        yield
    except (Exception, SystemExit) as error:
        frame = extract_tb(error.__traceback__)[-1]
        place = "" if frame.filename == __file__ else f" at {frame.filename}:{frame.lineno}"
        raise UsageError(f"the checker {name} failed{place}: {failure_text(error)}") from None


def _answer(name: str, method: Callable[..., object], *arguments: object) -> object:
    """What the method returns, or a Refuse if it objects in any way."""
    with _blamed(name):
        try:
            answer = method(*arguments)
        except (Refuse, AssertionError) as refusal:
            return Refuse(*refusal.args)
    return Refuse() if answer is False or answer is Refuse else answer


def _reason(name: str, refusal: Refuse) -> str:
    return str(refusal.args[0]) if refusal.args else f"The checker {name} refused this."


def _instance(kind: Any, name: str, settings: Mapping[str, Json]) -> Any:
    with _blamed(name):
        return kind(**{key: deepcopy(settings[key]) for key in kind.settings if key in settings})


class _Observer:
    def __init__(self, kind: type[EventChecker], name: str, check: Check, report: Report) -> None:
        self._checker: EventChecker = _instance(kind, name, check.settings)
        self._name = name
        self._report = report
        self._last: Event | None = None
        self._is_broken = False

    def handlers(self) -> Mapping[str, Handler]:
        return dict.fromkeys(self._checker.events, self._observe)

    def finish(self) -> Findings:
        if self._last:
            self._ask(self._last, self._checker.finish)
        return coverage(self._name, self._last is not None, ", ".join(self._checker.events))

    def _observe(self, event: Event) -> None:
        self._last = event
        try:
            # A copy, since the fields are yet to be hashed and other checkers read them too.
            self._ask(event, self._checker.observe, deepcopy(event))
        except UsageError as error:
            raise EventError(event.position, str(error)) from None

    def _ask(self, event: Event, method: Callable[..., object], *arguments: object) -> None:
        answer = None if self._is_broken else _answer(self._name, method, *arguments)
        if isinstance(answer, Refuse):
            self._is_broken = True
            self._report(self._name, event, _reason(self._name, answer))


def _judge(
    kind: type[HistoryChecker], name: str, history: History, request: Request, limits: Limits
) -> Judgement:
    operations, started = history.operations, process_time()
    limits.watch()
    checker = _instance(kind, name, request.settings)
    answer = _answer(name, checker.check, list(operations)) if operations else None
    proof: list[Operation] = []
    if isinstance(answer, Refuse):
        proof = [each for each in answer.args[1:] if isinstance(each, Operation)]
        proof.sort(key=lambda op: op.invoked)
        at = max(op.completed_at or op.invoked_at for op in proof or operations)
        evidence = tuple(Evidence(op.invoked_at, describe(op)) for op in proof)
        findings = Findings((Violation(name, at, _reason(name, answer), None, evidence),), (name,))
    elif answer is True and any(op.status == "ok" for op in operations):
        findings = Findings(checked=(name,))
    elif answer is None or answer is True:
        reason = f"the checker {name} had nothing to judge: no operation that it needs succeeded"
        findings = Findings(unexercised=((name, reason),))
    else:
        raise UsageError(
            f"the checker {name} returned a {type(answer).__name__}. "
            "Return True or None, or raise dsim.Refuse"
        )
    check_s = process_time() - started
    return Judgement(findings, operations, name, check_s=check_s, counterexample=proof)
