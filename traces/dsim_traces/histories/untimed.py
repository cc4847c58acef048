"""Makes a history of transactions of which only the order within each session is known."""

from collections.abc import Sequence
from dataclasses import dataclass

from dsim_traces.histories.pairing import History
from dsim_traces.operations import Operation, Status
from dsim_traces.steps import Json


@dataclass(slots=True)
class Transaction:
    session: Json
    status: Status
    steps: list[list[Json]]  # Such as ["r", key, value].
    first_line: int
    last_line: int


def untimed_history(
    transactions: Sequence[Transaction], format: str, warnings: Sequence[str] = ()
) -> History:
    """All begin before any ends, so none precedes another. Both happen in the order given."""
    operations = [
        Operation(
            each.session,
            "txn",
            None,
            [[f, key, None if f == "r" else value] for f, key, value in each.steps],
            each.steps if each.status == "ok" else None,
            each.status,
            rank,
            rank + len(transactions),
            each.first_line,
            each.last_line,
        )
        for rank, each in enumerate(transactions)
    ]
    return History(operations, format, tuple(warnings), has_real_time=False)
