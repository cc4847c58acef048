"""Checks client histories, for the command line and for users' programs."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from dsim_traces.errors import InputError, UsageError
from dsim_traces.histories.circumstances import Circumstances
from dsim_traces.histories.pairing import History, history_from_entries
from dsim_traces.histories.reading import read_history
from dsim_traces.histories.store import open_store
from dsim_traces.histories.writing import entries
from dsim_traces.operations import Operation
from dsim_traces.records import Verdict
from dsim_traces.registry import failure_text
from dsim_traces.source import Source
from dsim_traces.steps import Json
from dsim_verify.catalogue import SUITES, resolved, takes_no_flags
from dsim_verify.findings import Findings
from dsim_verify.linearizability.budget import BudgetSpentError
from dsim_verify.linearizability.exercise import dead_after_fault
from dsim_verify.linearizability.history_check import Outcome, Request
from dsim_verify.linearizability.limits import Limits, parse_memory, parse_timeout
from dsim_verify.linearizability.presentation import as_members
from dsim_verify.linearizability.spec import DEFAULT, MisfitError
from dsim_verify.linearizability.suite import as_judgement, judge_linearizability
from dsim_verify.linearizability.user_model import Model
from dsim_verify.stores import as_tested
from dsim_verify.suite import Judgement, Suite

if TYPE_CHECKING:
    from dsim_verify.user_checkers import HistoryChecker

_UNTIMED_LEVEL = "strong-session-serializable"


@dataclass(frozen=True, slots=True)
class HistoryResult:
    verdict: Verdict
    model: str | None
    # Why the verdict is not `ok`, in words.
    explanation: str | None
    # A history that `check_history` takes.
    counterexample: list[dict[str, Json]] | None = field(repr=False)
    order: list[dict[str, Json]] | None = field(repr=False)
    warnings: tuple[str, ...]

    def __bool__(self) -> bool:
        """So that `assert check_history(...)` cannot pass by mistake."""
        return self.verdict == "ok"


def check_history(
    history: str | os.PathLike[str] | Iterable[Mapping[str, Any]],
    model: "str | Model | type[HistoryChecker] | None" = None,
    *,
    level: str | None = None,
    initial: Json = DEFAULT,
    timeout: float | str | None = None,
    memory: str | None = None,
    order: bool = False,
    independent: bool | None = None,
    nil_matches_any: bool = False,
) -> HistoryResult:
    """Decides whether a history, in a file or as dicts, satisfies `model`. Raises UsageError."""
    request = Request(model, initial, nil_matches_any, independent, order)  # type: ignore[arg-type]
    request = resolved(request if level is None else replace(request, settings={"level": level}))
    notes: list[str] = []
    limits = Limits(
        None if timeout is None else parse_timeout(str(timeout)),
        None if memory is None else parse_memory(str(memory)),
    )
    if isinstance(history, str | os.PathLike):
        unit = "line"
        if store := open_store(os.fspath(history)):
            history, (request, notes) = store.history, as_tested(store, request)
        with Source(history) as source:
            read, judgement = judge_source(source, request, limits)
    else:
        unit = "entry"
        read = history_from_entries(history)
        judgement = judge_history(read, None, request, limits, unit)
    timed = read is None or read.has_real_time
    findings = judgement.findings
    lines = [reason for _, reason in findings.unexercised] or list(findings.undecided)
    if findings.violations:
        lines = []
    for violation in findings.violations:
        lines.append(violation.message)
        lines += (f"  {unit} {item.step:,}  {item.text}" for item in violation.evidence)
    return HistoryResult(
        findings.verdict,
        judgement.name,
        "\n".join(lines) or None,
        list(entries(judgement.counterexample, real_time=timed)) or None,
        None if judgement.order is None else [as_members(op) for op in judgement.order],
        (*notes, *findings.warnings),
    )


def judge_source(
    source: Source, request: Request, limits: Limits, circumstances: Circumstances | None = None
) -> tuple[History | None, Judgement]:
    """There is no History if the limits ended the reading."""
    try:
        history = read_history(source, limits.watch, circumstances)
    except BudgetSpentError as spent:
        unread = Outcome([], undecided=[f"reading the file ran into {spent}"])
        return None, as_judgement(unread, "line")
    return history, judge_history(history, source.name, request, limits, "line")


def judge_history(
    history: History, file: str | None, request: Request, limits: Limits, unit: str
) -> Judgement:
    request = resolved(request)
    try:
        if request.suite is None and "level" in request.settings:
            judgement = _judge_at_level(history, request, limits, unit)
        elif not history.has_real_time:
            judgement = _judge_untimed(history, request, limits, unit)
        elif request.suite is None:
            judgement = _judge_inferred(history, request, limits, unit)
        else:
            judgement = _judge(request.suite, history, request, limits, unit)
    except MisfitError as error:
        at = error.operation.invoked_at if error.operation else None
        if file is not None and unit == "line":
            raise InputError(file, at, str(error)) from None
        cause = str(error) if at is None else f"{unit} {at}: {error}"
        raise (UsageError(cause) if file is None else InputError(file, None, cause)) from None
    late = Findings(warnings=tuple(dead_after_fault(history.operations, history.nemesis, unit)))
    judgement.findings = Findings(warnings=history.warnings) + judgement.findings + late
    return judgement


def _judge(
    suite: Suite, history: History, request: Request, limits: Limits, unit: str
) -> Judgement:
    if suite.judge is None:
        raise UsageError(f"the model {suite.name} checks events, and not a client history")
    try:
        return suite.judge(history, request, limits, unit)
    except BudgetSpentError as spent:
        findings = Findings(undecided=(f"the check ran into {spent}",))
        return Judgement(findings, history.operations, suite.name)


def _judge_at_level(history: History, request: Request, limits: Limits, unit: str) -> Judgement:
    request = _for_transactions(history, request)
    assert request.suite is not None
    judgement = _judge(request.suite, history, request, limits, unit)
    judgement.inferred = True
    return judgement


def _for_transactions(history: History, request: Request) -> Request:
    """Only transactions have a level, so their steps settle the model."""
    from dsim_verify.isolation.suite import has_appends

    model = "list-append" if has_appends(history.operations) else "rw-register"
    return resolved(replace(request, order=False, model=model))


def _judge_untimed(history: History, request: Request, limits: Limits, unit: str) -> Judgement:
    """Any other checker would take all the transactions to overlap, and pass too much."""
    inferred = request.suite is None
    if inferred:
        request = _for_transactions(history, request)
    if request.suite is None or "level" not in request.suite.settings:
        raise MisfitError(
            "it does not say when its transactions ran, which this model needs. "
            "Use --model rw-register or list-append"
        )
    suite, note = request.suite, Findings()
    if "level" not in request.settings:
        request = replace(request, settings={**request.settings, "level": _UNTIMED_LEVEL})
        note = Findings(warnings=(f"it has no real time, so the level is {_UNTIMED_LEVEL}",))
    judgement = _judge(suite, history, request, limits, unit)
    judgement.inferred = inferred
    judgement.findings += note
    return judgement


def _judge_inferred(history: History, request: Request, limits: Limits, unit: str) -> Judgement:
    """Plug-ins are asked last, so installing one changes no verdict that dsim gave before."""
    if unit == "step":
        return judge_linearizability(history, request, limits, unit)
    warnings: list[str] = []
    built_in = map(SUITES.load, SUITES.built_in)
    if not takes_no_flags(flags := replace(request, order=False)):
        # The flags speak for linearizability, so another model gets only what that refuses.
        try:
            return judge_linearizability(history, request, limits, unit)
        except MisfitError:
            if (suite := _recognized(built_in, history.operations, warnings)) is None:
                raise
        if not takes_no_flags(flags, suite.flags):
            taken = " and ".join(f"--{flag}" for flag in suite.flags)
            raise MisfitError(
                f"this is a history of {suite.name}. Of the flags for histories, it takes "
                + (f"only {taken}" if taken else "none")
            )
    elif (suite := _recognized(built_in, history.operations, warnings)) is None:
        try:
            return judge_linearizability(history, request, limits, unit)
        except MisfitError as error:
            installed = (each for _, each in SUITES.plug_ins(warnings))
            if (suite := _recognized(installed, history.operations, warnings)) is None:
                raise MisfitError(
                    ". Also, ".join([str(error), *warnings]), error.operation
                ) from None
    judgement = _judge(
        suite, history, replace(request, model=suite.name, suite=suite), limits, unit
    )
    judgement.inferred = True
    judgement.findings += Findings(warnings=tuple(warnings))
    return judgement


def _recognized(
    suites: Iterable[Suite], operations: Sequence[Operation], warnings: list[str]
) -> Suite | None:
    fitting = []
    for suite in suites:
        try:
            if suite.recognizes and suite.recognizes(operations):
                fitting.append(suite)
        except (Exception, SystemExit) as error:
            warnings.append(f"the checker {suite.name} failed on this file: {failure_text(error)}")
    if len(fitting) > 1:
        names = " and ".join(suite.name for suite in fitting)
        raise UsageError(f"this history suits {names}. Name one with --model")
    return fitting[0] if fitting else None
