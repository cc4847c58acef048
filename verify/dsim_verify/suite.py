"""A suite is what `--model` and `sim.check` name: some properties, and how to check them."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from dsim_traces.histories.pairing import History
from dsim_traces.operations import Operation
from dsim_traces.records import Check
from dsim_traces.steps import Json
from dsim_verify.checker import Checker, Report
from dsim_verify.findings import Findings

if TYPE_CHECKING:
    from dsim_verify.linearizability.history_check import Request
    from dsim_verify.linearizability.limits import Limits


@dataclass(slots=True)
class Judgement:
    """What a suite says of a whole history. The commands show it without knowing the suite."""

    findings: Findings
    operations: list[Operation]
    # The suite's name, unless there was too little to choose one by.
    name: str | None = None
    inferred: bool = False
    independent: bool = False
    # CPU seconds from parsed operations to the verdict.
    check_s: float = 0.0
    # Operations that show the violation by themselves.
    counterexample: Sequence[Operation] = ()
    order: Sequence[Operation] | None = None
    # Lines to print before and after the violations, and more members for --json.
    summary: Iterable[str] = ()
    closing: Iterable[str] = ()
    members: Callable[[], Mapping[str, object]] = field(default=dict)
    # The viewer's script and its data, if the operations in columns are not the best picture.
    page: Callable[[], tuple[str, dict[str, Json]]] | None = None


@dataclass(frozen=True, slots=True)
class Suite:
    """It checks events as they come (`build`), a whole history (`judge`), or either.

    With only `judge`, a run's operations are collected and judged when it ends.
    """

    name: str
    description: str
    # Those that it reads in a plain log.
    events: Collection[str] = ()
    # The flag is the `one_timeline` of a Monitor.
    build: Callable[[Check, Report, bool], Sequence[Checker]] | None = None
    # The text is what positions count, such as "line". It may raise MisfitError.
    judge: "Callable[[History, Request, Limits, str], Judgement] | None" = None
    # Whether a history for which the user named no suite is plainly meant for this one.
    recognizes: Callable[[Sequence[Operation]], bool] | None = None
    # The keywords that `sim.check` takes for it.
    settings: Collection[str] = ()
    # Raises UsageError for a value of a setting, before anything is run or read.
    vet: Callable[[Mapping[str, Json]], object] | None = None
    # The fields of a Request that `judge` heeds, of those that linearizability has flags for.
    flags: Collection[str] = ()
