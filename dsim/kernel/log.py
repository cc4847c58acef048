"""What can be seen of the log of steps. Only the engine opens and closes them."""

from collections.abc import Callable
from dataclasses import dataclass, field

from dsim_traces.chain import GENESIS
from dsim_traces.records import Note
from dsim_traces.steps import Step

# Gets a finished step, its canonical JSON and its link in the chain.
Observer = Callable[[Step, bytes, bytes], None]


@dataclass(slots=True)
class StepLog:
    count: int = 0
    digest: bytes = GENESIS
    observers: list[Observer] = field(default_factory=list)
    # These get only the steps that have events.
    watchers: list[Callable[[Step], None]] = field(default_factory=list)
    # The open step, whose number is `count`.
    current: Step | None = None
    # If a tool puts a list here, it gets what simulated code logs. The tool empties it.
    notes: list[Note] | None = None
