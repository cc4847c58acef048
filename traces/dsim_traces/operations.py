"""The operations of a client history, whatever file they came from."""

from dataclasses import dataclass
from typing import Literal

from dsim_traces.steps import Json

Status = Literal["ok", "fail", "info"]
# The types of a history's entries, which are the names of a run's events too.
ENTRY_TYPES = ("invoke", "ok", "fail", "info")


@dataclass(slots=True, eq=False)
class Operation:
    """`ok` happened, `fail` did not, and `info` may take effect at any later time, or never.

    Values are JSON-like: EDN's keywords are strings, and its sets are sorted lists.
    """

    process: Json
    f: str  # In lower case.
    key: Json  # None if the history names none.
    value: Json  # As invoked.
    result: Json  # The value of the completion, if the status is "ok".
    status: Status
    # Ranks among all invocations and completions of the history, so no two are equal. One
    # operation precedes another if it is "ok" and completed before the other was invoked.
    invoked: int
    completed: int | None  # None if there is no completion, which counts as "info".
    # Where to look in the file: lines, or steps in a trace.
    invoked_at: int
    completed_at: int | None
    # Maelstrom's `:final? true`, on a read by which the system must have converged.
    final: bool = False
