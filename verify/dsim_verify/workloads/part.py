"""The operations on one key, and what a workload's checker has found in them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from sys import maxsize

from dsim_traces.operations import Operation
from dsim_traces.steps import Json
from dsim_verify.linearizability.values import shown

_MAX_LISTED = 8


@dataclass(frozen=True, slots=True)
class Proof:
    message: str
    # The few operations to print, and any more that they need to fail by themselves.
    shown: Sequence[Operation]
    context: Sequence[Operation] = ()


@dataclass(slots=True)
class Part:
    # In the order of invocation.
    operations: list[Operation]
    settings: Mapping[str, Json]
    # Raises BudgetSpentError when time or memory has run out.
    watch: Callable[[], None]
    # Words for the time from one operation's completion to another's invocation.
    between: Callable[[Operation, Operation], str]
    # The same in milliseconds, if the history has times.
    between_ms: Callable[[Operation, Operation], float | None]
    # The first proof against each property, and how many cases there are.
    proofs: dict[str, Proof] = field(default_factory=dict)
    cases: dict[str, int] = field(default_factory=dict)
    # Whether anything succeeded that could have shown a fault.
    exercised: bool = False
    undecided: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    summary: list[str] = field(default_factory=list)
    facts: dict[str, Json] = field(default_factory=dict)

    def having(self, functions: Iterable[str], status: str | None = None) -> list[Operation]:
        names = set(functions)
        return [op for op in self.operations if op.f in names and status in (None, op.status)]

    def is_first(self, broken: str) -> bool:
        """Counts a case. Only the first needs a proof, so that many cases cost no more than one."""
        self.cases[broken] = self.cases.get(broken, 0) + 1
        return broken not in self.proofs

    def refute(self, broken: str, message: str, *operations: Operation) -> None:
        if self.is_first(broken):
            self.proofs[broken] = Proof(message, operations)


def ended(op: Operation) -> int:
    """The rank of the completion, or one above all others if there is none."""
    return maxsize if op.completed is None else op.completed


def listed(values: Sequence[object]) -> str:
    more = len(values) - _MAX_LISTED
    return ", ".join(map(shown, values[:_MAX_LISTED])) + (f" and {more:,} more" if more > 0 else "")
