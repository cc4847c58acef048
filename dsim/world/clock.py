"""A host's own clock, which can be set wrong and can run fast or slow."""

from math import ceil

from dsim.kernel.engine import Engine


class Clock:
    def __init__(self, engine: Engine) -> None:
        self.offset = 0
        self.drift = 0.0
        # What the jumps that are in force have added to the time of day.
        self.ahead = 0
        # Counts readings and waits, which shows whether a fault had an effect.
        self.uses = 0
        self._engine = engine
        self._set_at: float = 0
        # What drift had added by `_set_at`.
        self._gained = 0

    def now(self) -> float:
        """The time of day, which can jump either way."""
        self.uses += 1
        return self._engine.now + self.offset + self.ahead + self._gaining()

    def monotonic(self) -> float:
        """It drifts, but never goes back."""
        return self._engine.now + self._gained + self._gaining()

    def span(self, delay: float) -> float:
        """How long `delay` on this clock really takes."""
        if not self.drift or delay == float("inf"):
            return delay
        self.uses += 1
        return ceil(delay / (1 + self.drift))

    def set(self, offset: int, drift: float) -> None:
        """From now on, the time of day is `offset` ahead of the true time, and gains `drift`."""
        self._gained += self._gaining()
        self._set_at = self._engine.now
        self.offset, self.drift = offset, drift

    def jump(self, by: int) -> None:
        """Both readings leap ahead."""
        self._gained += by
        self.ahead += by

    def _gaining(self) -> int:
        return int((self._engine.now - self._set_at) * self.drift)
