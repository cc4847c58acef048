"""What a history says beside its operations. No checker reads it, and a page shows it."""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from dsim_traces.steps import Json

NODE_NAMES = ("node", "host", "server")


@dataclass(slots=True)
class Circumstances:
    # By the rank of an invocation or a completion.
    times: dict[int, float] = field(default_factory=dict)
    # Jepsen's entries count nanoseconds. Rows may not say, which makes this None.
    seconds_per_tick: float | None = 1e-9
    # By the rank of an invocation.
    nodes: dict[int, Json] = field(default_factory=dict)
    # The value of each entry in `History.nemesis`.
    fault_values: list[Json] = field(default_factory=list)

    def note_node(self, invoked: int, entry: Any) -> None:
        for name, value in entry.items():
            if value is not None and str(name).lower().removeprefix(":") in NODE_NAMES:
                self.nodes.setdefault(invoked, value)

    def note_time(self, rank: int, time: Any) -> None:
        if type(time) in (int, float, Decimal) and abs(time) < 1e30:
            self.times[rank] = float(time)
