"""What the reads of a history say about the order of its transactions."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from sys import maxsize
from typing import Any

from dsim_traces.operations import Operation
from dsim_verify.isolation.accesses import Accesses, Workload
from dsim_verify.isolation.levels import Rule
from dsim_verify.linearizability.spec import MisfitError
from dsim_verify.linearizability.values import shown

# Stands for the writer of a key's initial value, and for no transaction at all.
NOBODY = -1
# For each node, the nodes that must come before it.
Graph = list[tuple[int, ...]]


@dataclass(frozen=True, slots=True)
class Flaw:
    """An anomaly that needs no cycle to show it."""

    name: str
    # The weakest rule that it breaks.
    rule: Rule
    # The transactions that show it. The sentence names them as {0}, {1} and so on.
    members: tuple[int, ...]
    sentence: str
    # Users' values, which the sentence names as {key} and the like.
    facts: dict[str, object]


@dataclass(slots=True, eq=False)
class Versions:
    """The committed writes of one key, and who read which."""

    name: Hashable
    writer_of: dict[Any, int]
    # The writer of each element of the longest list that was read. Empty for a register.
    ordered: list[int]
    # The writers that come after those, in an order that no read shows.
    unordered: list[int]
    readers: list[int]
    # For each reader: how many of `ordered` it saw, or which writer of a register.
    seen: list[int]


@dataclass(eq=False)
class Dependencies:
    """Adya's edges, as far as they hold under every order of the writes."""

    # In the order of invocation.
    operations: Sequence[Operation]
    workload: Workload
    keys: dict[Hashable, Versions] = field(default_factory=dict)
    # The first of each kind.
    flaws: dict[tuple[str, Rule], Flaw] = field(default_factory=dict)
    # The transactions that timed out, and that a read shows to have committed.
    revealed: set[int] = field(default_factory=set)
    has_reads: bool = False
    # Whether a transaction that failed wrote the same value as another.
    has_retried_values: bool = False

    def __post_init__(self) -> None:
        self.size = len(self.operations)
        self.status = [operation.status for operation in self.operations]
        self.ww: Graph = [()] * self.size
        self.wr: Graph = [()] * self.size
        # Lists, since any number of readers may miss one write. Tuples take less memory.
        self.rw: list[list[int]] = [[] for _ in self.status]

    def note(
        self, name: str, rule: Rule, members: Sequence[int], text: str, **facts: object
    ) -> None:
        if (name, rule) not in self.flaws:
            self.flaws[name, rule] = Flaw(name, rule, tuple(members), text, facts)

    def committed(self, writers: Sequence[int]) -> list[int]:
        """Each once. One that timed out unseen counts as aborted, which only removes edges."""
        status, revealed = self.status, self.revealed
        return [txn for txn in dict.fromkeys(writers) if status[txn] == "ok" or txn in revealed]

    def writers_by_value(self, key: Accesses, read: Any) -> dict[Any, int]:
        """`read` gives the values that were read. A value that is used twice must not be one."""
        writer_of = dict(zip(key.written, key.writers, strict=True))
        if len(writer_of) == len(key.written):
            return writer_of
        writer_of, was_read = {}, set(read)
        for txn, value in zip(key.writers, key.written, strict=True):
            earlier = writer_of.get(value)
            if earlier is None:
                writer_of[value] = txn
            elif "fail" in (self.status[earlier], self.status[txn]):
                self.has_retried_values = True
                if self.status[earlier] == "fail":
                    writer_of[value] = txn
            elif value in was_read and (earlier != txn or self.workload.has_lists):
                raise self.ambiguity(key, value, txn, "is written more than once")
        return writer_of

    def ambiguity(self, key: Accesses, value: object, txn: int, cause: str) -> MisfitError:
        other = "" if self.workload.has_lists else ", or use --model multi-register"
        return MisfitError(
            f"the value {shown(value)} of key {shown(key.name)} {cause}, so a read of it does not "
            f"say which write it saw. Give each write to a key a value of its own{other}",
            self.operations[txn],
        )

    @cached_property
    def ends(self) -> list[int]:
        """The rank of each completion. For a time-out, which may end at any time, of its start."""
        return [
            op.completed if op.completed is not None and op.status == "ok" else op.invoked
            for op in self.operations
        ]

    @cached_property
    def by_end(self) -> list[int]:
        """The committed transactions, in the likeliest order of their commits."""
        certain = [txn for txn, status in enumerate(self.status) if status == "ok"]
        return sorted([*certain, *self.revealed], key=self.ends.__getitem__)

    @cached_property
    def sessions(self) -> tuple[Graph, list[int]]:
        """For each transaction, the one before it in its session, and the first of the session.

        Nothing comes after a time-out. A process that overlaps itself starts a new session.
        """
        before: Graph = [()] * self.size
        first = list(range(self.size))
        latest: dict[Hashable, int] = {}
        ends, untimed = self.ends, not self.workload.has_real_time
        for txn, operation in enumerate(self.operations):
            if operation.status == "ok" or txn in self.revealed:
                process = operation.process
                if process.__class__ is not int:
                    process = repr(process)
                last = latest.get(process)
                if last is not None and (untimed or ends[last] < operation.invoked):
                    before[txn], first[txn] = (last,), first[last]
                if operation.status == "ok":
                    latest[process] = txn
        return before, first

    @cached_property
    def timeline(self) -> tuple[list[int], list[int]]:
        """The ok transactions as they completed, and how many had when each transaction began."""
        status, ends = self.status, self.ends
        done = [txn for txn in self.by_end if status[txn] == "ok"]
        ranks = [ends[txn] for txn in done]
        ranks.append(maxsize)
        begun, count = [], 0
        for operation in self.operations:
            while ranks[count] < operation.invoked:
                count += 1
            begun.append(count)
        return done, begun
