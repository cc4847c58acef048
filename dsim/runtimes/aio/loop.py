"""The event loop of one boot of a host: its tasks, and what becomes of their exceptions."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from dataclasses import replace
from typing import Any

import simpy

from dsim.kernel.caught import within
from dsim.kernel.exceptions import as_violation, summary
from dsim.patching.current import ActiveRun, current
from dsim.patching.patch_asyncio import patched_asyncio
from dsim.runtimes.aio.mailbox import Mailbox
from dsim.runtimes.aio.networking import Networking
from dsim.runtimes.aio.refusals import with_refusals
from dsim.runtimes.aio.runtime import Runtime
from dsim.runtimes.aio.tasks import Task, is_programming_error
from dsim.world.host import Host
from dsim_traces.durations import MS, SECOND
from dsim_traces.errors import UsageError
from dsim_traces.records import Violation

# Under faults these are everyday events, which a real server logs before it goes on.
_LOST_PEER = (ConnectionError, asyncio.IncompleteReadError)


@with_refusals
class Loop(Networking):
    main: asyncio.Task[Any]
    mailbox: Mailbox

    def __init__(self, host: Host, runtime: Runtime) -> None:
        super().__init__(host, runtime)
        self.tasks: dict[asyncio.Task[Any], None] = {}
        # Tasks that nothing can await, so that an exception in one counts at once.
        self.unwatched: set[asyncio.Task[Any]] = set()
        self._tasks_made = 0
        # Tasks whose exception may yet be retrieved, with the step and time at which they failed.
        self._failed: dict[asyncio.Task[Any], tuple[int, float]] = {}
        self._tidy_at = 16
        # The first exception that went unread with its future. Only its description is kept.
        self._dropped: Violation | UsageError | None = None
        self._caught = (current.run or ActiveRun(host.sim)).caught
        self._task_factory: Any = None
        self._exception_handler: Any = None

    def create_future(self) -> asyncio.Future[Any]:
        return asyncio.Future(loop=self)

    def create_task(self, coro: Any, *, name: str | None = None, **options: Any) -> Any:
        self._tasks_made += 1
        name = name or f"Task-{self._tasks_made}"
        options = {key: value for key, value in options.items() if value is not None}
        if self._task_factory is None:
            task = Task(coro, self._tasks_made, loop=self, name=name, **options)
        else:
            task = self._task_factory(self, coro, **options)
            task.set_name(name)
        task._log_destroy_pending = False  # type: ignore[attr-defined]
        self.tasks[task] = None
        if self.is_accepting:
            self.unwatched.add(task)
        task.add_done_callback(self._on_done)
        return task

    def future_of(self, event: simpy.Event) -> asyncio.Future[Any]:
        future = self.create_future()

        def wake(_: simpy.Event) -> None:
            event.defused = True
            if future.done():
                return
            if event.ok:
                future.set_result(event.value)
            else:
                future.set_exception(event.value)  # type: ignore[arg-type]

        if event.processed:
            wake(event)
        else:
            event.callbacks.append(wake)
        return future

    def close_generator(self, generator: AsyncGenerator[Any, Any]) -> None:
        if self.boot.alive:
            self.create_task(generator.aclose())

    def run_in_executor(self, executor: Any, func: Any, *args: Any) -> asyncio.Future[Any]:  # type: ignore[override]
        """The function runs whole at one instant, which is one way that a thread can run.

        Its `time.sleep` delays the result. One that waits for another thread would hang.
        """
        future = self.create_future()

        def deliver(settle: Callable[[Any], None], outcome: object) -> None:
            if not future.done():
                settle(outcome)

        def call() -> None:
            world = current.run or ActiveRun(self.host.sim)
            world.slept = 0
            try:
                ending: tuple[Any, object] = future.set_result, func(*args)
            except Exception as error:
                ending = future.set_exception, error
            finally:
                slept, world.slept = world.slept, None
            self.call_later(slept, deliver, *ending)

        self.call_later(self.rng.randint(10, MS) / SECOND, call)
        return future

    def report_unseen_failures(self) -> None:
        """asyncio logs these when the task or future is collected, which is no fixed moment."""
        engine = self.engine
        failed, self._failed = self._failed, {}
        for future in self.runtime.futures.unread_on(self):
            failed.setdefault(future, (engine.log.count, engine.now))
        found = [self._take_dropped()]
        for future, (step, time) in failed.items():
            if not future._log_traceback or (error := future.exception()) is None:
                continue
            if self._exception_handler is None or self._caught.assertion_in(error):
                found.append(self._unread(future, error, step, time))
            elif self.boot.alive and not self._is_noise(future, error):
                found.append(self._tell_handler(future, error, step, time))
        for violation in filter(None, found):
            engine.properties.report(violation)

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        error = context.get("exception")
        if isinstance(context.get("future"), Task):
            return  # A task's exception is judged at the end, since it can still be awaited.
        if not self.boot.alive:
            if "future" in context and self._exception_handler is None:
                self.default_exception_handler(context)
        elif self._exception_handler is None or isinstance(error, UsageError):
            self.default_exception_handler(context)
        else:
            if isinstance(error, BaseException):
                self._caught.reported(error, "given to the loop's exception handler")
            self._exception_handler(self, context)

    def default_exception_handler(self, context: dict[str, Any]) -> None:
        error = context.get("exception")
        if error is None:
            return
        if "future" not in context:
            if not self._excuses(error):
                self.failure = self.failure or error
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
        self._excuses(error, may_be_expected=True)
        kind = "Task" if isinstance(future, asyncio.Task) else "Future"
        context = {"message": f"{kind} exception was never retrieved", "exception": error}
        with patched_asyncio():
            asyncio._set_running_loop(self)
            try:
                self._exception_handler(self, {**context, "future": future})
            except Exception as raised:
                return as_violation(raised, step, time)
        self.engine.properties.test_invariants(self.engine.log.count, self.engine.now)
        return self._take_dropped()

    def _take_dropped(self) -> Violation | None:
        dropped, self._dropped = self._dropped, None
        if isinstance(dropped, UsageError):
            raise dropped
        return dropped

    def _excuses(self, error: BaseException, may_be_expected: bool = False) -> bool:
        if is_excused := may_be_expected or isinstance(error, _LOST_PEER):
            self.host.sim.warn(f"A task on {self.host.name} ended with {summary(error)}")
        return is_excused

    def _on_done(self, task: Any) -> None:
        del self.tasks[task]
        is_unwatched = task in self.unwatched
        self.unwatched.discard(task)
        if task is self.main and task.cancelled() and not task.cancelling():
            try:  # Nobody cancelled the host's function: it awaited something that was cancelled.
                task.result()
            except asyncio.CancelledError as error:
                self.failure = error
        if task.cancelled() or task._exception is None:
            return
        if task is self.main or isinstance(task._exception, UsageError):
            self.failure = task.exception()
        elif is_unwatched and self._exception_handler is None:
            self.default_exception_handler({"exception": task.exception()})
        else:
            self._failed[task] = self.engine.log.count, self.engine.now
            if len(self._failed) > self._tidy_at:
                self._failed = {t: when for t, when in self._failed.items() if t._log_traceback}
                self._tidy_at = 2 * len(self._failed) + 16

    def get_exception_handler(self) -> Any:
        return self._exception_handler

    def set_exception_handler(self, handler: Any) -> None:
        self._exception_handler = handler

    def get_task_factory(self) -> Any:
        return self._task_factory

    def set_task_factory(self, factory: Any) -> None:
        self._task_factory = factory

    def is_running(self) -> bool:
        return self.boot.alive

    def is_closed(self) -> bool:
        return not self.boot.alive

    def get_debug(self) -> bool:
        return False

    def _ignore(self, *_: object, **__: object) -> Any:
        """No signal ever comes, and there is no real executor or debug mode."""

    set_debug = set_default_executor = add_signal_handler = remove_signal_handler = _ignore

    async def _nothing_to_do(self, *_: object, **__: object) -> None:
        pass

    shutdown_asyncgens = shutdown_default_executor = _nothing_to_do
