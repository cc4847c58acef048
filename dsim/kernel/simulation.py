"""The SimPy environment that a scenario is given."""

import inspect
import math
from collections.abc import Callable, Mapping
from decimal import Decimal
from fractions import Fraction
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal

import simpy
from simpy.core import EmptySchedule, SimTime, StopSimulation
from simpy.events import NORMAL, URGENT, EventPriority, Interruption, ProcessGenerator

from dsim.kernel.choices import Choices
from dsim.kernel.engine import Engine, Task
from dsim.kernel.mistakes import warning_if_seconds
from dsim.kernel.operations import Operation
from dsim.kernel.payloads import capture
from dsim.kernel.streams import DEFAULT_GENERATOR, GENERATORS, Stream
from dsim.kernel.timers import Timer
from dsim_traces.durations import format_time
from dsim_traces.errors import UsageError
from dsim_traces.steps import Json
from dsim_verify.catalogue import check_of, suite_for
from dsim_verify.linearizability.spec import DEFAULT
from dsim_verify.linearizability.user_model import Model

if TYPE_CHECKING:
    from dsim_verify.user_checkers import EventChecker, HistoryChecker

FaultPlan = Literal["swarm", "adversary"] | tuple[Json, ...]

TIES = "dsim ties"
_MAX_WARNINGS = 20


class RunEndedError(Exception):
    """The run ended inside `sim.run()`, so the code after that call must not go on."""


class Simulation(simpy.Environment):
    """A SimPy environment whose every step is hashed, checked and can be recorded."""

    def __init__(self, seed: int = 0, *, generator: str = DEFAULT_GENERATOR) -> None:
        if generator not in GENERATORS:
            raise UsageError(f"there is no generator {generator!r}. Use {' or '.join(GENERATORS)}")
        super().__init__()
        # What SimPy does for its own class only.
        self.timeout = super().timeout  # type: ignore[method-assign]
        self.seed = seed
        self.engine = Engine(self)
        self.engine.properties.time_text = self.time_text
        # The network replaces "swarm" or "adversary" with the plan that it draws.
        self.fault_plan: FaultPlan = ()
        self.has_network = False
        # Whether the scenario is known to count microseconds, apart from having a network.
        self.uses_units = False
        # The longest delay that was a float, in a run that has a network.
        self.longest_float_delay = 0.0
        self.warned_of_seconds = False
        # Of what else decides the run's bits, such as a physics engine. For the trace's header.
        self.versions: dict[str, str] = {}
        self.stat_sources: list[Callable[[], Mapping[str, Json]]] = []
        # What the user should know about the run. It goes into the result, and not the hash.
        self.warnings: list[str] = []
        # Whether the seed drew the options and faults, so that nobody chose an odd combination.
        self.is_drawn = False
        self.choices = Choices(seed, generator, self.engine.log)
        self._open_operations: dict[str | int, Operation] = {}

    def __dir__(self) -> list[str]:
        """SimPy's names and those that docs/api.md lists. The rest is for dsim's own layers."""
        return [
            *(name for name in dir(simpy.Environment) if not name.startswith("_")),
            *("always", "check", "emit", "eventually", "invoke", "rng", "seed", "shuffle_ties"),
            *("sometimes", "stats", "stop", "timer"),
        ]

    @property
    def own_units(self) -> bool:
        """Whether time is in a plain SimPy model's own unit. Setting the run up decides it."""
        return not (self.has_network or self.uses_units)

    def time_text(self, time: float) -> str:
        return format_time(self.shown_time(time))

    def shown_time(self, time: float) -> float:
        """As results and traces hold it, where only an integer is microseconds."""
        return time if type(time) is int and not self.own_units else float(time)

    def warn(self, text: str) -> None:
        if len(self.warnings) < _MAX_WARNINGS and text not in self.warnings:
            self.warnings.append(text)

    def refused(self, error: Exception) -> Exception:
        """Gives `error` back to be raised. If nothing catches it, there is no verdict to spoil."""
        if self.engine.boot.alive:
            self.engine.doubt(f"The code caught dsim's error, so a part of it never ran: {error}")
        return error

    def checked_delay(self, delay: Any) -> SimTime:
        """For a delay that the user gave, and that is not an `int`."""
        span: SimTime = self._span(delay)
        if self.has_network and type(span) is float and span != math.inf:
            if not self.warned_of_seconds and (warning := warning_if_seconds(span)):
                self.warned_of_seconds = True
                self.warn(warning)
            self.longest_float_delay = max(self.longest_float_delay, span)
        return span

    def _span(self, delay: Any) -> Any:
        """Exact numbers stay exact, as on SimPy, except among hosts, which count microseconds."""
        is_exact = type(delay) is not float and isinstance(delay, Fraction | Decimal)
        if is_exact and not self.has_network and math.isfinite(delay):
            return delay
        return plain_time(delay)

    def rng(self, name: str) -> Stream:
        """The random stream of this name. Draws from one stream move no other."""
        if not isinstance(name, (str, int)):
            raise TypeError(f"name a stream with a string, not a {type(name).__name__}")
        return self.choices.stream(name)

    def shuffle_ties(self) -> None:
        """Lets the seed choose the order of simultaneous events of equal priority."""
        if self.engine.started:
            raise UsageError("call sim.shuffle_ties() while the scenario sets the run up")
        if "schedule" in vars(self):
            return
        self.engine.shuffle_ties(self.rng(TIES).random)
        plain = self.schedule

        def schedule(event: simpy.Event, priority: Any = NORMAL, delay: SimTime = 0) -> None:
            # SimPy promises that a process has started by the time it is interrupted.
            after_starts: Any = (URGENT + NORMAL) / 2
            plain(event, after_starts if isinstance(event, Interruption) else priority, delay)

        self.schedule = schedule  # type: ignore[method-assign]

    def emit(self, event: str, /, **fields: object) -> None:
        """Puts an event into the current step, and so into the hash."""
        try:
            if type(event) is not str or "event" in fields:
                raise TypeError('an event is a name and fields: emit("deposit", amount=5)')
            self.engine.emit(event, fields)
        except (TypeError, ValueError) as error:
            self.refused(error)
            raise

    def always(self, name: str, predicate: Callable[[], object]) -> None:
        """Requires `predicate()` to be true after every step."""
        if not callable(predicate):
            raise self.refused(
                TypeError(f'always() takes a function: always("{name}", lambda: ...)')
            )
        engine = self.engine
        is_between_runs = engine.started and not engine.advancing
        engine.properties.add_invariant(name, predicate, engine.log.count * is_between_runs)

    def eventually(
        self, name: str, predicate: Callable[[], object], within: SimTime | None = None
    ) -> None:
        """Requires `predicate()` to be true after some step, `within` this long from now.

        With no `within`, it has until the run ends.
        """
        if not isinstance(name, str) or not callable(predicate):
            raise self.refused(
                TypeError('eventually() takes a name and a function: ("done", lambda: ...)')
            )
        if within is not None and not (isinstance(within, Real | Decimal) and within >= 0):
            raise self.refused(
                ValueError(f"within is a duration, such as 5 * dsim.MS, not {within!r}")
            )
        engine = self.engine
        if engine.boot.alive:
            deadline = None if within is None else engine.now + self._span(within)
            step = engine.log.count
            engine.properties.add_eventually(name, predicate, step, engine.now, deadline)

    def sometimes(self, name: str, condition: Callable[[], object] | bool) -> None:
        """Marks a state that some runs should reach. The result says whether this one did.

        A function is called after each step until it has held. Anything else counts as it is now.
        """
        if not isinstance(name, str):
            raise self.refused(
                TypeError('sometimes() takes a name first: sometimes("retried", tries > 1)')
            )
        if self.engine.boot.alive:
            self.engine.properties.add_sometimes(name, condition)

    def check(
        self,
        model: "str | Model | type[EventChecker] | type[HistoryChecker]",
        *,
        initial: object = DEFAULT,
        **settings: object,
    ) -> None:
        """Has the events checked by `model`, both now and whenever the trace is verified.

        `initial` is what each object holds before the first operation. `settings` are a checker's.
        """
        try:
            self._add_check(model, initial, settings)
        except (UsageError, TypeError, ValueError) as error:
            self.refused(error)
            raise

    def _add_check(self, model: Any, initial: object, settings: dict[str, object]) -> None:
        if self.engine.started:
            raise UsageError("call sim.check() while the scenario sets the run up")
        if not isinstance(model, Model | type) and (not isinstance(model, str) or ":" in model):
            raise UsageError(
                "sim.check() takes a model's name or a dsim.Model, or a checker's class, "
                f"not {model!r}"
            )
        suite = suite_for(model)
        if initial is not DEFAULT:
            settings["initial"] = initial
        check = check_of(suite, {name: capture(value)[0] for name, value in settings.items()})
        self.engine.properties.add_check(check, suite, model)

    def invoke(
        self, process: str | int, f: str, value: object = None, *, key: object = None
    ) -> Operation:
        """Records that the client `process` has begun the operation `f`."""
        try:
            return Operation(self.engine, self._open_operations, process, f, value, key)
        except (UsageError, TypeError, ValueError) as error:
            self.refused(error)
            raise

    def timer(self, delay: SimTime, callback: Callable[[], object], name: str = "") -> Timer:
        """Calls `callback()` after `delay`, unless the timer is cancelled first."""
        name = name or getattr(callback, "__name__", "timer")
        self.uses_units |= not self.engine.started
        return self.engine.timer(self.engine.boot, self.checked_delay(delay), name, callback)

    def stats(self, source: Callable[[], Mapping[str, Json]]) -> None:
        """Adds what `source()` returns at the end of the run to the result's `stats`."""
        if not callable(source):
            raise TypeError('stats() takes a function: stats(lambda: {"served": served})')
        self.stat_sources.append(source)

    def stop(self) -> None:
        """Ends the run after the current step."""
        self.engine.end("stopped")

    def process(self, generator: ProcessGenerator) -> simpy.Process:
        if inspect.isgeneratorfunction(generator):
            raise TypeError(f"call the function first: sim.process({generator.__name__}(...))")
        if inspect.iscoroutine(generator):
            generator.close()
            raise UsageError("async code runs on a host: dsim.Network(sim).host(name, function)")
        return Task(self.engine, self.engine.boot, generator)

    def schedule(
        self, event: simpy.Event, priority: EventPriority = NORMAL, delay: SimTime = 0
    ) -> None:
        engine = self.engine
        if type(delay) is not int:
            delay = self.checked_delay(delay) if priority == NORMAL else self._span(delay)
        if delay != math.inf:  # A process that waits for ever is idle.
            engine.after(delay, engine._process_event, event, priority)

    def run(self, until: SimTime | simpy.Event | None = None) -> Any:
        if until != math.inf:
            return super().run(until)
        value = super().run()
        if self.engine.ending is None and self.peek() == math.inf:
            self.engine._pass_all_time()
        return value

    def step(self) -> None:
        engine = self.engine
        idle = self.peek() == math.inf
        if engine.ending is None:
            engine.advance(once=True)
        if engine.ending == "stopped":
            raise StopSimulation(None)
        if engine.ending is not None:
            raise engine.error or RunEndedError(f"the run has ended: {engine.ending}")
        if idle and self.peek() == math.inf:
            raise EmptySchedule


def plain_time(delay: Any) -> SimTime:
    """A number that JSON can hold, from a NumPy number for example."""
    if type(delay) is int or isinstance(delay, Integral):
        return int(delay)
    if math.isnan(delay):
        raise ValueError("a delay cannot be NaN")
    return float(delay)
