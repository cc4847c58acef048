"""The state of the log of steps. The engine opens and closes them, to save calls a step."""

from collections.abc import Callable
from dataclasses import dataclass, field

from dsim_traces.chain import GENESIS
from dsim_traces.records import Note
from dsim_traces.steps import Effect, Step

# Gets a finished step, its canonical JSON and its link in the chain.
Observer = Callable[[Step, bytes, bytes], None]


@dataclass(slots=True)
class StepLog:
    count: int = 0
    digest: bytes = GENESIS
    observers: list[Observer] = field(default_factory=list)
    # These get only the steps that have events.
    watchers: list[Callable[[Step], None]] = field(default_factory=list)
    current: Step | None = None
    effects: list[Effect] = field(default_factory=list)
    has_events: bool = False
    # The step to blame for whatever is scheduled now.
    cause: int = 0
    # If a tool puts a list here, it gets what simulated code logs. The tool empties it.
    notes: list[Note] | None = None
