"""What a history says beside its operations. No checker reads it, and a page shows it."""

from dataclasses import dataclass, field
from typing import Any

from dsim_traces.steps import Json

NODE_NAMES = ("node", "host", "server")


@dataclass(slots=True)
class Circumstances:
    # By the rank of an invocation.
    nodes: dict[int, Json] = field(default_factory=dict)
    # The value of each entry in `History.nemesis`.
    fault_values: list[Json] = field(default_factory=list)

    def note_node(self, invoked: int, entry: Any) -> None:
        for name, value in entry.items():
            if value is not None and str(name).lower().removeprefix(":") in NODE_NAMES:
                self.nodes.setdefault(invoked, value)
