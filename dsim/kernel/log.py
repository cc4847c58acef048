"""The log of steps: builds each one, hashes it and hands it to the observers."""

from collections.abc import Callable
from hashlib import sha256

from orjson import dumps

from dsim_traces.chain import CANONICAL, GENESIS
from dsim_traces.steps import Effect, Step

# Gets a finished step, its canonical JSON and its link in the chain.
Observer = Callable[[Step, bytes, bytes], None]


class StepLog:
    __slots__ = ("cause", "count", "current", "digest", "effects", "has_events", "observers")

    def __init__(self) -> None:
        self.count = 0
        self.digest = GENESIS
        self.observers: list[Observer] = []
        self.current: Step | None = None
        self.effects: list[Effect] = []
        self.has_events = False
        # The step to blame for whatever is scheduled now.
        self.cause = 0

    def open(self, subject: dict[str, object], time: float) -> None:
        """Starts a step. `subject` holds its kind and the fields of that kind."""
        subject["cause"] = self.cause
        subject["step"] = self.cause = self.count = self.count + 1
        subject["time"] = time
        subject["effects"] = self.effects
        self.current = subject  # type: ignore[assignment]

    def close(self, step: Step) -> None:
        self.current = None
        self.effects = []
        # chain.canonical and chain.link, inlined because they run for every step.
        body = dumps(step, None, CANONICAL)
        self.digest = digest = sha256(self.digest + body).digest()
        for observe in self.observers:
            observe(step, body, digest)
