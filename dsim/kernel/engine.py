"""Drives SimPy's queue and cuts what happens into steps.

Nearly all use of SimPy's private names is kept together here. A delivery or a timer is an entry in
SimPy's own queue, but has no Event, which would double its cost.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from hashlib import sha256
from heapq import heapify, heappop, heappush
from itertools import islice
from typing import Any

from orjson import JSONEncodeError, dumps
from simpy.core import Environment, StopSimulation
from simpy.events import NORMAL, Event, Initialize, Process
from simpy.resources.base import BaseResource

from dsim.kernel.boots import Boot, Code, Held, Slots, close_for_good, has_clean_up
from dsim.kernel.exceptions import as_violation
from dsim.kernel.log import StepLog
from dsim.kernel.mistakes import bad_yield
from dsim.kernel.payloads import capture, is_flat
from dsim.kernel.properties import Properties
from dsim.kernel.timers import Timer
from dsim_traces.chain import CANONICAL
from dsim_traces.errors import UsageError
from dsim_traces.records import MAX_NOTES_PER_STEP, Ending, Note, Violation
from dsim_traces.steps import Effect

DEFAULT_MAX_STEPS = 10_000_000
MAX_EVENTS_PER_INSTANT = 500_000
_PURGE_FROM = 64
# A process that starts, waits and ends at one instant takes three events, and is no spin.
_EVENTS_PER_PROCESS = 4
_CROWD = 10_000
# The part of an entry's order that counts entries, whether or not ties are shuffled.
_COUNT_MASK = 2**64 - 1
_NOTES_LEFT_OUT = Note("The rest of this step's log is left out.", "WARNING", "dsim")

# time, priority, order among equals, causing step, action, the action's argument
Entry = tuple[float, int, int, int, Callable[[Any], None], Any]


class Engine:
    """What is not private here is the interface, and docs/architecture.md shows how to use it.

    Outside the kernel, attributes are only read, apart from the three that say how a run ends:
    `max_steps`, `stops_at_violation` and `ending`.
    """

    def __init__(self, env: Environment) -> None:
        self.env = env
        self.now = env._now
        self.log = StepLog()
        self.properties = Properties()
        # `root` is the scenario's own boot, and `boot` is the one whose code is running.
        self.root = self.boot = Boot(None)
        self.max_steps = DEFAULT_MAX_STEPS
        self.stops_at_violation = True
        self.ending: Ending | None = None
        self.error: BaseException | None = None
        # Called once, in order, when the scenario has set the run up.
        self.on_start: list[Callable[[], None]] = []
        # Called when a run that was not cut off has ended, with whether nothing was left to happen.
        self.at_end: list[Callable[[bool], None]] = []
        # What must be put back before other code runs. It is closed whenever `advance` returns.
        self.scope = ExitStack()
        # Called after the run, when nothing that they do can reach the result.
        self.clean_ups: list[Callable[[], None]] = []
        # Called before each entry of the queue, and before an idle end. It may block, and queue.
        self.pace: Callable[[], None] | None = None
        self.slots = Slots()
        self.started = False
        self.advancing = False
        self._queue: list[Entry] = env._queue  # type: ignore[assignment]
        self._order: Iterator[int] = env._eid
        # Entries that count higher were queued by the scenario, after it last ran the simulation.
        self._driven_to = 0
        self._cancelled_timers = 0
        self._cause = 0
        self._effects: list[Effect] = []
        self._has_events = False
        self._events_this_instant = 0
        self._process_names: Counter[tuple[str | None, str]] = Counter()
        self._boots = {self.root: None}
        self.begin(self.root, {"kind": "setup"})

    @property
    def cause(self) -> int:
        """The step to blame for whatever is queued or begun now."""
        return self._cause

    def blame(self, step: int) -> None:
        """Makes `step` the cause of the step that is about to begin."""
        self._cause = step

    def next_time(self) -> float:
        """When the next entry of the queue is due, or infinity if there is none."""
        queue = self._queue
        while queue and queue[0][4] is Timer.fire and not queue[0][5].pending:
            heappop(queue)
            self._cancelled_timers -= 1
        return queue[0][0] if queue else math.inf

    def last_time(self) -> float:
        """When the last entry of the queue is due, or now if there is none."""
        due = (e[0] for e in self._queue if e[4] is not Timer.fire or e[5].pending)
        return max(due, default=self.now)

    def has_more_due_than(self, count: int) -> bool:
        """Whether the queue has more entries than that, but for timers that can never fire."""
        due = (
            e for e in self._queue if e[4] is not Timer.fire or (e[5].pending and e[5]._boot.alive)
        )
        return next(islice(due, count, None), None) is not None

    def after(
        self, delay: float, action: Callable[[Any], None], argument: Any, priority: int = NORMAL
    ) -> None:
        """Queues `action(argument)`, which calls `begin` unless it finds nothing to do."""
        entry = (self.now + delay, priority, next(self._order), self._cause, action, argument)
        heappush(self._queue, entry)

    def send(self, effect: Effect, delay: int, action: Callable[[Any], None], packet: Any) -> None:
        """`add_effect` and `after` in one call, since every message needs both."""
        self._effects.append(effect)
        entry = (self.now + delay, NORMAL, next(self._order), self._cause, action, packet)
        heappush(self._queue, entry)

    def hold(self, boot: Boot, action: Callable[[Any], None], argument: Any) -> None:
        """Keeps an entry of a paused boot until it resumes. That of an ended one is dropped."""
        if boot.alive:
            boot.held.append((self._cause, action, argument))

    def release(self, held: Held, delay: float = 0, priority: int = NORMAL) -> None:
        """Like `after`, for an entry that names its own cause."""
        heappush(self._queue, (self.now + delay, priority, next(self._order), *held))

    def resume(self, boot: Boot) -> None:
        boot.running = boot.alive
        held, boot.held = boot.held, []
        # They fell due one after another, so they keep their order even if ties are shuffled.
        for order, entry in zip(sorted(next(self._order) for _ in held), held, strict=True):
            heappush(self._queue, (self.now, NORMAL, order, *entry))

    def bring_forward(self, boot: Boot, by: float) -> None:
        """Makes the boot's timers, and the events that name its clock, due sooner and in order."""

        def is_moved(entry: Entry) -> bool:
            if entry[4] is Timer.fire:
                return entry[5].pending and entry[5]._boot is boot
            return isinstance(entry[5], Event) and getattr(entry[5], "clock", 0) is boot.clock

        moved = sorted(filter(is_moved, self._queue))
        self._queue[:] = [entry for entry in self._queue if not is_moved(entry)]
        for order, entry in zip(sorted(next(self._order) for _ in moved), moved, strict=True):
            self._queue.append((max(self.now, entry[0] - by), entry[1], order, *entry[3:]))
        heapify(self._queue)

    def shuffle_ties(self, draw: Callable[[], float]) -> None:
        """A draw decides among equals, and then the count, so zeros give first-come order."""
        self._order = (int(draw() * 2**32) << 64 | number for number in self._order)
        waiting = sorted(self._queue, key=lambda entry: entry[2])
        self._queue[:] = [(*entry[:2], next(self._order), *entry[3:]) for entry in waiting]
        heapify(self._queue)

    def timer(
        self, boot: Boot, delay: float, name: str | None, callback: Callable[[], object]
    ) -> Timer:
        """It waits out a pause and dies with `boot`. With no name, it opens no step to fire."""
        if not delay >= 0:
            raise ValueError(f"a timer's delay cannot be {delay}")
        timer = Timer(self, boot, name, callback)
        if delay != math.inf:
            self.after(delay, Timer.fire, timer)
        return timer

    def _note_cancelled(self) -> None:
        """Purges cancelled timers once they are half the queue, so each costs constant time."""
        self._cancelled_timers += 1
        if self._cancelled_timers >= _PURGE_FROM and 2 * self._cancelled_timers > len(self._queue):
            self._queue[:] = [e for e in self._queue if e[4] is not Timer.fire or e[5].pending]
            heapify(self._queue)
            self._cancelled_timers = 0

    def begin(self, boot: Boot, subject: dict[str, object]) -> None:
        """Opens a step in which code of `boot` runs. `subject` has its kind and fields."""
        self.boot = boot
        if boot.node is not None:
            subject["node"] = boot.node
        log = self.log
        subject["cause"] = self._cause
        subject["step"] = self._cause = log.count = log.count + 1
        subject["time"] = self.now
        subject["effects"] = self._effects
        log.current = subject  # type: ignore[assignment]

    def begin_delivery(self, boot: Boot, sender: str, message: int) -> None:
        """`begin` for the commonest step. Making it at once, already sorted, saves Raft 1%."""
        self.boot = boot
        log = self.log
        log.current = {  # type: ignore[assignment]
            "cause": self._cause,
            "effects": self._effects,
            "from": sender,
            "kind": "deliver",
            "message": message,
            "node": boot.node,
            "step": (number := log.count + 1),
            "time": self.now,
        }
        self._cause = log.count = number

    def emit(self, event: str, fields: dict[str, Any], by: Boot | None = None) -> None:
        """Adds an event to the open step, and takes `fields` over. An ended boot emits nothing."""
        if not (by or self.boot).alive:
            return
        if not is_flat(fields):
            fields = {name: capture(value)[0] for name, value in fields.items()}
        fields["event"] = event
        self._effects.append(fields)
        self._has_events = True

    def add_effect(self, effect: Effect) -> None:
        """Adds what is not an event, such as a message being sent, to the open step."""
        self._effects.append(effect)

    def note(self, note: Note) -> None:
        """Adds a note to the trace, if one is being recorded. Notes are outside the hash."""
        notes = self.log.notes
        if notes is not None and self.boot.alive and len(notes) < MAX_NOTES_PER_STEP:
            is_last = len(notes) == MAX_NOTES_PER_STEP - 1
            notes.append(_NOTES_LEFT_OUT if is_last else note)

    def report(self, violation: Violation) -> None:
        self.properties.report(violation)

    def doubt(self, reason: str) -> None:
        """Keeps the verdict from being `ok`."""
        self.properties.doubt(reason)

    def resolve(self, event: Event, value: object) -> None:
        """Succeeds `event` and wakes its waiters within the open step."""
        event._ok = True
        event._value = value
        callbacks, event.callbacks = event.callbacks, None  # type: ignore[assignment]
        for callback in callbacks:
            callback(event)

    def new_boot(self, node: str) -> Boot:
        boot = Boot(node)
        self._boots[boot] = None
        return boot

    def end_boot(self, boot: Boot) -> None:
        """Nothing of `boot` runs again. Code with clean-up is kept from the garbage collector."""
        boot.alive = False
        for hook in boot.on_end:
            hook()
        self.resume(boot)  # Messages that were held are then dropped, each with its step.
        boot.code = {code: None for code in boot.code if has_clean_up(code)}
        if not boot.code:
            del self._boots[boot]

    def name_process(self, boot: Boot, function: str) -> str:
        self._process_names[boot.node, function] += 1
        number = self._process_names[boot.node, function]
        return function if number == 1 else f"{function}#{number}"

    def end(self, ending: Ending) -> None:
        """Ends the run after the open step, unless it has an ending already."""
        self.ending = self.ending or ending

    def take_over(self) -> None:
        """Closes the step of the scenario's own code."""
        if not self.started:
            self.started = True
            for hook in self.on_start:
                hook()
            if len(self._queue) > _CROWD:
                self._events_this_instant = -_EVENTS_PER_PROCESS * len(self._queue)
        elif self._effects and self.log.current is None:
            self.begin(self.root, {"kind": "resume"})
        self._close_step()

    def advance(self, *, once: bool = False) -> None:
        """Runs to the end, or for one entry of the queue."""
        if self.advancing:
            raise UsageError("a process cannot call sim.run() or sim.step(). Yield an event")
        self.advancing = True
        with self.scope:
            self.take_over()
            try:
                if self.pace is None:
                    self._drive(once)
                else:
                    self._drive_paced(self.pace, once)
            finally:
                self._driven_to = next(self.env._eid)

    def never_run(self) -> list[str]:
        """What the scenario has started since it last ran the simulation."""
        started = ["a message was sent" for effect in self._effects if "send" in effect]
        for _, _, order, _, _, argument in self._queue:
            if order & _COUNT_MASK < self._driven_to:
                continue
            if isinstance(argument, Initialize):
                process = getattr(argument.callbacks[0], "__self__", None)
                started.append(f"the process {getattr(process, 'name', '')} was started")
            elif isinstance(argument, Timer) and argument.pending:
                started.append("a timer was set")
            elif isinstance(argument, Boot) and argument.alive:
                started.append(f"the host {argument.node} was started")
            elif isinstance(argument, Event) and any(map(_is_waiting, argument.callbacks or ())):
                started.append("an event that something waits for was triggered")
        return sorted(set(started))

    def _pass_all_time(self) -> None:
        """Shows the model what SimPy does after `run(until=inf)`. Steps keep their finite time."""
        self.env._now = math.inf

    def _drive_paced(self, pace: Callable[[], None], once: bool) -> None:
        """A loop of its own, so that other runs pay nothing for it."""
        while self.ending is None:
            pace()
            if not self._queue:
                break
            self.advancing = True
            self._drive(once=True)
            if once:
                break
        self.advancing = False

    def _drive(self, once: bool) -> None:
        queue, env, fire_timer = self._queue, self.env, Timer.fire
        deadlines = self.properties.backlog.deadlines
        while True:  # CPython 3.11 specialises no loop that has a condition here.
            if not queue or self.ending is not None:
                break
            time, _, _, cause, action, argument = heappop(queue)
            if action is fire_timer and not argument.pending:
                self._cancelled_timers -= 1
                continue
            if time != self.now:
                self._events_this_instant = 0
                if deadlines and deadlines[0][0] < time:
                    self.properties.before_time(time)
            elif self._events_this_instant < MAX_EVENTS_PER_INSTANT:
                self._events_this_instant += 1
            else:
                self.end("spin")
                break
            self.now = env._now = time
            self._cause = cause
            try:
                action(argument)
            except StopSimulation:
                self._close_step()
                self.boot = self.root
                self.advancing = False
                raise
            except (UsageError, KeyboardInterrupt, _NotTheModelsFault):
                raise
            except BaseException as error:
                self.fail(error)
            self._close_step()
            if once:
                break
        self.boot = self.root
        self.advancing = False

    def fail(self, error: BaseException, kind: str = "error") -> None:
        """Ends the run with `error` as its violation. Only the type is hashed."""
        if self.log.current is None:
            self.begin(self.root, {"kind": kind})
        self._effects.append({"raised": type(error).__name__})
        self.properties.report(as_violation(error, self.log.count, self.now))
        self.error = error
        self.ending = "violation"

    @contextmanager
    def acting_as(self, boot: Boot) -> Iterator[None]:
        """Lets code of `boot` run outside any step, as it does to clean up after the run."""
        outside, self.boot = self.boot, boot
        try:
            yield
        finally:
            self.boot = outside

    def dismantle(self) -> None:
        """Closes unfinished processes now, when nothing that they do can reach the result."""
        self.boot = Boot(None)
        for boot in self.boot, *self._boots:
            boot.alive = boot.running = False
        for code in [code for boot in self._boots for code in boot.code]:
            close_for_good(code)
        while self.clean_ups:
            self.clean_ups.pop()()
        self._queue.clear()

    def _process_event(self, event: Event) -> None:
        """Does what Environment.step does, with a step for each callback that is not SimPy's."""
        callbacks, event.callbacks = event.callbacks, None  # type: ignore[assignment]
        cause = self._cause
        for position, callback in enumerate(callbacks):
            if self.log.current is not None:
                self._close_step_between_callbacks()
                if self.ending:
                    return
                self._cause = cause
            owner = getattr(callback, "__self__", None)
            if not isinstance(owner, Event | BaseResource) and owner is not StopSimulation:
                name = getattr(callback, "__name__", type(callback).__name__)
                self.begin(self.root, {"kind": "callback", "name": name})
            try:
                callback(event)
            except StopSimulation:
                event.callbacks = callbacks[position + 1 :]
                self.after(0, self._process_event, event, priority=-1)
                raise
        if not event._ok and not event.defused:
            if isinstance(event, Task) and self.log.current is None:
                self.begin(event.boot, {"kind": "error", "process": event.label})
            raise event._value

    def _close_step_between_callbacks(self) -> None:
        try:
            self._close_step()
        except UsageError:
            raise
        except Exception as error:
            raise _NotTheModelsFault from error

    def _close_step(self) -> None:
        log, properties = self.log, self.properties
        step = log.current
        if step is None:
            return
        log.current = None
        self._effects = []
        # chain.canonical and chain.link, inlined because that saves Raft 0.6%.
        try:
            body = dumps(step, None, CANONICAL)
        except JSONEncodeError:  # The model's time is a Fraction, a Decimal or a huge integer.
            step["time"] = float(step["time"])
            body = dumps(step, None, CANONICAL)
        log.digest = digest = sha256(log.digest + body).digest()
        if log.observers:
            for observe in log.observers:
                observe(step, body, digest)
        if self._has_events:
            self._has_events = False
            for watch in log.watchers:
                watch(step)
            if properties.checks:
                properties.feed(step)
        if (properties.invariants or properties.backlog.calls) and self.error is None:
            properties.test_invariants(log.count, self.now)
        if properties.broken and self.stops_at_violation:
            self.ending = "violation"
        elif log.count >= self.max_steps and self.env.peek() < math.inf:
            self.end("step limit")


class _NotTheModelsFault(Exception):
    """Carries a fault in dsim past the handler that would call it a violation."""


class Task(Process):
    """A SimPy process that belongs to a boot, and opens a step when it wakes."""

    def __init__(self, engine: Engine, boot: Boot, code: Code, *, at_once: bool = False) -> None:
        super().__init__(engine.env, code)
        self.engine = engine
        self.boot = boot
        self.label = engine.name_process(boot, self.name)
        boot.code[code] = None
        self._wake = self._resume  # Bound once, and not for each wait.
        if at_once:
            self._target.callbacks.clear()
            self._resume(self._target)

    def _resume(self, event: Event) -> None:
        engine, boot = self.engine, self.boot
        if not boot.running:
            self._wait_for_resume(event)
            return
        if engine.log.current is None:
            engine.begin(boot, {"kind": "wake", "process": self.label})
        else:
            engine.boot = boot
        # What Process._resume does, with no call of its own, and with advice for a bad yield.
        env, code = self.env, self._generator
        env._active_proc = self
        while True:
            try:
                event = code.send(event._value) if event._ok else code.throw(_passed_on(event))
            except BaseException as ending:
                self._finish(ending)
                break
            try:
                callbacks = event.callbacks
            except AttributeError:
                raise bad_yield(event, code) from None
            if callbacks is not None:
                callbacks.append(self._wake)
                self._target = event
                env._active_proc = None
                break
        if boot.on_wait is not None:
            boot.on_wait()

    def _wait_for_resume(self, event: Event) -> None:
        event.defused = True
        if self.boot.alive:
            # A copy is its new target, so that it can still be interrupted.
            self._target = later = Event(self.env)
            later._ok, later._value, later.defused = event._ok, event._value, True
            later.callbacks.append(self._resume)
            self.engine.hold(self.boot, self.engine._process_event, later)

    def _finish(self, ending: BaseException) -> None:
        self._ok = isinstance(ending, StopIteration)
        self._value = ending.value if isinstance(ending, StopIteration) else ending
        self._target = None  # type: ignore[assignment]
        self.env.schedule(self)
        self.env._active_proc = None
        self.boot.code.pop(self._generator, None)
        del self._wake  # A cycle would leave the task to the garbage collector.
        if self._ok:
            return
        # SimPy passes a failure on in a later event. Ctrl-C cannot wait for that, and a host's
        # exception reads best in the step that raised it.
        unwatched = self.boot.node is not None and not self.callbacks
        if unwatched or isinstance(self._value, KeyboardInterrupt | UsageError):
            raise self._value


def _is_waiting(callback: object) -> bool:
    """A resource listens to each of its own events, whether or not anyone is in its queues."""
    owner = getattr(callback, "__self__", None)
    if isinstance(owner, BaseResource):
        return bool(owner.put_queue or owner.get_queue)
    return owner is not StopSimulation


def _passed_on(failed: Event) -> BaseException:
    """As in SimPy, each waiter gets an exception of its own, and so a traceback of its own."""
    failed.defused = True
    copy: BaseException = type(failed._value)(*failed._value.args)
    copy.__cause__ = failed._value
    return copy


# What a waiting process leaves among an event's callbacks.
WAKE = Task._resume
