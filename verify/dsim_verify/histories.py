"""Checks client histories, for the command line and for users' programs."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from dsim_traces.errors import InputError, UsageError
from dsim_traces.histories.pairing import History, history_from_entries
from dsim_traces.histories.reading import read_history
from dsim_traces.histories.writing import entries
from dsim_traces.operations import Operation
from dsim_traces.records import Verdict
from dsim_traces.source import Source
from dsim_traces.steps import Json
from dsim_verify.linearizability.budget import BudgetSpentError
from dsim_verify.linearizability.exercise import dead_after_fault
from dsim_verify.linearizability.explanation import as_violation
from dsim_verify.linearizability.history_check import Outcome, Request, check_operations
from dsim_verify.linearizability.limits import Limits, parse_memory, parse_timeout
from dsim_verify.linearizability.spec import DEFAULT, MisfitError
from dsim_verify.linearizability.user_model import Model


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
    model: str | Model | None = None,
    *,
    initial: Json = DEFAULT,
    timeout: float | str | None = None,
    memory: str | None = None,
    order: bool = False,
    independent: bool | None = None,
    nil_matches_any: bool = False,
) -> HistoryResult:
    """Decides whether a history, in a file or as dicts, is linearizable. Raises UsageError."""
    request = Request(model, initial, nil_matches_any, independent, order)
    limits = Limits(
        None if timeout is None else parse_timeout(str(timeout)),
        None if memory is None else parse_memory(str(memory)),
    )
    if isinstance(history, str | os.PathLike):
        unit = "line"
        with Source(history) as source:
            outcome = check_source(source, request, limits)[1]
    else:
        unit = "entry"
        outcome = check_read(history_from_entries(history), None, request, limits, unit)
    text, counterexample = "\n".join(outcome.reasons()) or None, None
    if outcome.explanation:
        violation = as_violation(outcome.explanation, unit=unit)
        evidence = (f"  {unit} {item.step:,}  {item.text}" for item in violation.evidence)
        text = "\n".join([violation.message, *evidence])
        counterexample = list(entries(outcome.explanation.counterexample))
    found = None if outcome.order is None else [as_members(op) for op in outcome.order]
    return HistoryResult(
        outcome.verdict, outcome.model, text, counterexample, found, tuple(outcome.warnings)
    )


def check_source(
    source: Source, request: Request, limits: Limits
) -> tuple[History | None, Outcome]:
    """There is no History if the limits ended the reading."""
    try:
        history = read_history(source, limits.watch)
    except BudgetSpentError as spent:
        return None, Outcome([], undecided=[f"reading the file ran into {spent}"])
    return history, check_read(history, source.name, request, limits, "line")


def check_read(
    history: History, file: str | None, request: Request, limits: Limits, unit: str
) -> Outcome:
    try:
        outcome = check_operations(history.operations, request, limits, unit)
    except MisfitError as error:
        at = error.operation.invoked_at if error.operation else None
        if file is not None and unit == "line":
            raise InputError(file, at, str(error)) from None
        cause = str(error) if at is None else f"{unit} {at}: {error}"
        raise (UsageError(cause) if file is None else InputError(file, None, cause)) from None
    outcome.warnings[:0] = history.warnings
    outcome.warnings += dead_after_fault(history.operations, history.nemesis, unit)
    return outcome


def as_members(op: Operation) -> dict[str, Json]:
    return {
        "process": op.process,
        "f": op.f,
        "key": op.key,
        "value": op.value,
        "result": op.result,
        "status": op.status,
        "invoked_at": op.invoked_at,
        "completed_at": op.completed_at,
    }
