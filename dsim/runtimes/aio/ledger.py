"""The tasks of one event loop, and what becomes of their exceptions."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from dsim.kernel.caught import within
from dsim.kernel.exceptions import as_violation, summary
from dsim.patching.current import ActiveRun, current
from dsim.runtimes.aio.futures import Futures
from dsim.runtimes.aio.slowness import Slowness
from dsim.runtimes.aio.tasks import Task, is_programming_error
from dsim.runtimes.threads.process import Process
from dsim.runtimes.threads.thread import Thread
from dsim_traces.errors import UsageError
from dsim_traces.records import Violation

# Under faults these are everyday events, which a real server logs before it goes on.
_LOST_PEER = (ConnectionError, asyncio.IncompleteReadError)


class _TaskNumbers:
    """As in CPython, all the loops of a process share them."""

    last = 0


class Ledger:
    """`fail` ends the run with an exception that nothing can catch any more."""

    def __init__(
        self, loop: Any, process: Process, futures: Futures, fail: Callable[[BaseException], None]
    ) -> None:
        self.loop, self.process, self.fail = loop, process, fail
        self.host, self.boot, self.engine = process.host, process.boot, process.engine
        self.rng = self.host.sim.rng(f"loop {self.host.name}")
        self.slowness = Slowness(process)
        self.tasks: dict[asyncio.Task[Any], None] = {}
        # The function of an async host. Nothing can await it, so its exception counts at once.
        self.main: asyncio.Task[Any] | None = None
        # The one that is running the loop.
        self.thread: Thread | None = None
        # The deadline of the latest timer, and how many deadlines have been worked out.
        self.last_deadline: object = None
        self.deadline_count = 0
        self._futures = futures
        slots = process.slots
        self._numbers = slots.find(_TaskNumbers) or slots.put(_TaskNumbers, _TaskNumbers())
        # Tasks whose exception may yet be retrieved, with the step and time at which they failed.
        self._failed: dict[asyncio.Task[Any], tuple[int, float]] = {}
        self._tidy_at = 16
        # The first exception that went unread with its future. Only its description is kept.
        self._dropped: Violation | UsageError | None = None
        self._caught = (current.run or ActiveRun(self.host.sim)).caught
        loop.is_simulated, loop.ledger = True, self

    @property
    def _handler(self) -> Any:
        return self.loop.get_exception_handler()

    def pending_timers(self) -> list[Any]:
        timers = self.loop.timers() if self.main is not None else self.loop._scheduled  # noqa: SLF001
        return [timer for timer in timers if not timer.cancelled()]

    def create_task(self, coro: Any, *, name: str | None = None, **options: Any) -> Any:
        self._numbers.last = number = self._numbers.last + 1
        name = name or f"Task-{number}"
        options = {key: value for key, value in options.items() if value is not None}
        if (factory := self.loop.get_task_factory()) is None:
            task = Task(coro, number, loop=self.loop, name=name, **options)
        else:
            task = factory(self.loop, coro, **options)
            task.set_name(name)
        task._log_destroy_pending = False  # type: ignore[attr-defined]
        self.tasks[task] = None
        task.add_done_callback(self._on_done)
        return task

    def report_unseen_failures(self) -> None:
        """asyncio logs these when the task or future is collected, which is no fixed moment."""
        engine = self.engine
        failed, self._failed = self._failed, {}
        for future in self._futures.unread_on(self.loop):
            failed.setdefault(future, (engine.log.count, engine.now))
        found = [self._take_dropped()]
        for future, (step, time) in failed.items():
            if not future._log_traceback or (error := future.exception()) is None:
                continue
            if self._handler is None or self._caught.assertion_in(error):
                found.append(self._unread(future, error, step, time))
            elif self.boot.alive and not self._is_noise(future, error):
                found.append(self._tell_handler(future, error, step, time))
        for violation in filter(None, found):
            engine.properties.report(violation)

    def handle(self, context: dict[str, Any]) -> None:
        """Does the work of the loop's `call_exception_handler`."""
        error, future = context.get("exception"), context.get("future")
        if isinstance(future, Task) and (self.main is not None or self._handler is None):
            return  # A task's exception is judged at the end, since it can still be awaited.
        if not self.boot.alive or self.process.has_ended:
            if "future" in context and self._handler is None:
                self.judge(context)
        elif self._handler is None or isinstance(error, UsageError):
            self.judge(context)
        else:
            if isinstance(error, BaseException):
                self._caught.reported(error, "given to the loop's exception handler")
            try:
                self._handler(self.loop, context)
            except Exception as raised:
                self.judge({**context, "exception": raised})

    def judge(self, context: dict[str, Any]) -> None:
        """Does the work of the loop's `default_exception_handler`."""
        error = context.get("exception")
        if error is None or _is_asyncios_own(error, context):
            return
        if "future" not in context:
            if not self._excuses(error):
                self.fail(error)
        elif self._dropped is None:
            step, time = self.engine.log.count, self.engine.now
            try:
                self._dropped = self._unread(context["future"], error, step, time)
            except UsageError as mistake:  # This runs in a finalizer, which would swallow it.
                self._dropped = mistake

    def _unread(
        self, future: Any, error: BaseException, step: int, time: float
    ) -> Violation | None:
        is_task = isinstance(future, asyncio.Task)
        if self._is_noise(future, error):
            return None
        # Had the host not crashed, it might have awaited this and expected it. And an exception
        # that was never raised is news for a waiter, who may have given up.
        may_be_expected = not self.boot.alive or not (is_task or error.__traceback__)
        if (assertion := self._caught.assertion_in(error)) is None:
            if self._excuses(error, may_be_expected and not is_programming_error(error)):
                return None
        elif isinstance(error, _LOST_PEER):
            error = assertion
        violation = as_violation(error, step, time)
        what = future.get_name() if is_task else "a future"
        what = "a gather" if hasattr(future, "_children") else what
        where = f"in {what} on {self.host.name}, which nothing awaited"
        return replace(violation, message=f"{violation.message} ({where})")

    def _is_noise(self, future: Any, error: BaseException) -> bool:
        """Each stream has a future for how it closed, and a cancelled gather keeps the error."""
        if isinstance(error, SystemExit | KeyboardInterrupt):
            return True  # It has left the loop, and whoever ran that has seen it.
        if isinstance(future, asyncio.Task) or self._caught.assertion_in(error):
            return False
        if isinstance(error, asyncio.CancelledError):
            return True
        is_plain = not hasattr(future, "_children") and not is_programming_error(error)
        return is_plain and any(isinstance(each, _LOST_PEER) for each in within(error))

    def _tell_handler(
        self, future: Any, error: BaseException, step: int, time: float
    ) -> Violation | None:
        """The run is over, but the handler can still raise, or make an `always` false."""
        self.warn_of(error)
        kind = "Task" if isinstance(future, asyncio.Task) else "Future"
        context = {"message": f"{kind} exception was never retrieved", "exception": error}
        outer = asyncio._get_running_loop()
        asyncio._set_running_loop(self.loop)
        try:
            self._handler(self.loop, {**context, "future": future})
        except Exception as raised:
            return as_violation(raised, step, time)
        finally:
            asyncio._set_running_loop(outer)
        self.engine.properties.test_invariants(self.engine.log.count, self.engine.now)
        return self._take_dropped()

    def _take_dropped(self) -> Violation | None:
        dropped, self._dropped = self._dropped, None
        if isinstance(dropped, UsageError):
            raise dropped
        return dropped

    def _excuses(self, error: BaseException, may_be_expected: bool = False) -> bool:
        if is_excused := may_be_expected or isinstance(error, _LOST_PEER):
            self.warn_of(error)
        return is_excused

    def warn_of(self, error: BaseException) -> None:
        self.host.sim.warn(f"A task on {self.host.name} ended with {summary(error)}")

    def _on_done(self, task: Any) -> None:
        del self.tasks[task]
        is_main: bool = task is self.main
        if is_main and task.cancelled() and not task.cancelling():
            try:  # Nobody cancelled the host's function: it awaited something that was cancelled.
                task.result()
            except asyncio.CancelledError as error:
                self.fail(error)
        if task.cancelled() or task._exception is None:
            return
        if is_main or isinstance(task._exception, UsageError):
            self.fail(task.exception())
        elif self.main is not None or self._handler is None:
            self._failed[task] = self.engine.log.count, self.engine.now
            if len(self._failed) > self._tidy_at:
                self._failed = {t: when for t, when in self._failed.items() if t._log_traceback}
                self._tidy_at = 2 * len(self._failed) + 16


def _is_asyncios_own(error: BaseException, context: dict[str, Any]) -> bool:
    """Some releases ask a stream's handler for its exception even if it was cancelled."""
    is_from_streams = "StreamReaderProtocol.connection_made" in context.get("message", "")
    return is_from_streams and isinstance(error, asyncio.CancelledError)
