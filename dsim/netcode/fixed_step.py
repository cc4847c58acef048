"""A render loop whose frames are uneven, and an accumulator that cuts them into equal steps."""

from collections.abc import Callable
from dataclasses import dataclass

from dsim.netcode.game import FRAMES_PER_SECOND
from dsim.world.host import Host
from dsim_traces.durations import SECOND

_REPORT_US = SECOND // 4
# A dropped render frame takes as long as this many.
_HITCH_FRAMES = (2, 8)


@dataclass(frozen=True, slots=True)
class Pacing:
    render_rate: int = FRAMES_PER_SECOND
    jitter: float = 0.0
    dropped_frames: float = 0.0
    drift: float = 0.0
    catch_up: int = 4
    tick_rate: int = FRAMES_PER_SECOND

    @property
    def step_us(self) -> int:
        """Rounded, so only for timeouts and figures. The accumulator is exact."""
        return SECOND // self.tick_rate

    @property
    def longest_frame_us(self) -> float:
        hitch = _HITCH_FRAMES[1] if self.dropped_frames else 1
        return SECOND / self.render_rate * (1 + self.jitter) * hitch


class Accumulator:
    """Counts microseconds times the tick rate, in which a step is a whole number."""

    def __init__(self, catch_up: int, tick_rate: int = FRAMES_PER_SECOND) -> None:
        self._tick_rate = tick_rate
        self._most = (catch_up + 1) * SECOND - 1
        self._held = 0

    def add(self, elapsed_us: int) -> int:
        """Returns how many steps were over the cap. Their time is given up, and no frame is."""
        self._held += elapsed_us * self._tick_rate
        over = max(0, -((self._most - self._held) // SECOND))
        self._held -= over * SECOND
        return over

    def take(self) -> None:
        self._held -= SECOND

    @property
    def due(self) -> int:
        return self._held // SECOND


class FixedStep:
    """Lasts for one boot of a host."""

    def __init__(self, host: Host, pacing: Pacing) -> None:
        self.accumulator = Accumulator(pacing.catch_up, pacing.tick_rate)
        # Below 1, game time passes more slowly than the host's clock.
        self.speed = 1.0
        # The length of the latest render frame.
        self.elapsed_us = pacing.step_us
        self._host = host
        self._pacing = pacing
        self._rng = host.sim.rng(f"render {host.name}")
        # No two crystals run at quite the same rate. Faults of the clock come on top.
        self._crystal = 1 + self._rng.uniform(-pacing.drift, pacing.drift)
        self._running = False
        self._game_us = self._reported_us = self._steps = self._given_up = 0

    def start(self, step: Callable[[], bool], draw: Callable[[], None]) -> None:
        """Each render frame calls `step()` for every step that is due, and then `draw()`.

        `step` returns False if it has to wait. That step then stays due.
        """
        host, accumulator = self._host, self.accumulator
        last = host.clock.monotonic()

        def render() -> None:
            nonlocal last
            if not self._running:
                return
            now = host.clock.monotonic()
            self.elapsed_us, last = int((now - last) * self._crystal), now
            game_us = int(self.elapsed_us * self.speed)
            self._game_us += game_us
            self._given_up += accumulator.add(game_us)
            while accumulator.due and self._running and step():
                accumulator.take()
                self._steps += 1
            if self._running:
                self._report_pace()
                draw()
                host.timer(self._next_length(), render)

        self._running = True
        host.timer(self._next_length(), render)

    def stop(self) -> None:
        self._running = False

    def _report_pace(self) -> None:
        """Says nothing at the default rate, since a new event would change those runs' hashes."""
        rate = self._pacing.tick_rate
        if rate != FRAMES_PER_SECOND and self._game_us - self._reported_us >= _REPORT_US:
            self._reported_us = self._game_us
            owed = self._given_up + self.accumulator.due
            self._host.sim.emit(
                "pace", rate=rate, elapsed=self._game_us, steps=self._steps, owed=owed
            )

    def _next_length(self) -> int:
        pacing, rng = self._pacing, self._rng
        length = SECOND / pacing.render_rate
        if pacing.jitter:
            length *= 1 + rng.uniform(-pacing.jitter, pacing.jitter)
        if pacing.dropped_frames and rng.chance(pacing.dropped_frames):
            length *= rng.randint(*_HITCH_FRAMES)
        return int(length) + 1
