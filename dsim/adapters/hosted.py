"""Makes a scenario of an ordinary test, which runs as the main thread of a host."""

import inspect
from collections.abc import Callable
from contextvars import copy_context
from functools import wraps
from typing import Any

import pytest

from dsim.adapters import failing
from dsim.adapters.attempt import Attempt
from dsim.kernel.simulation import Simulation
from dsim.network import Network
from dsim.patching.ownership import is_users
from dsim.runtimes.programs.endless import watch_for_no_end
from dsim.runtimes.threads.deadlock import circle_from, deadlock_of
from dsim.runtimes.threads.process import Process
from dsim.runtimes.threads.thread import running
from dsim.world.host import Host
from dsim_traces.durations import SECOND

HOST = "test"
# How long threads may go on after a test's end, and a teardown after its failure.
_GRACE_S = 10
# A test has the patience of a script, and more if its limit on steps has been raised.
_LEAST_PATIENCE = 5_000
_STEPS_PER_PATIENCE = 200


class HostedTest:
    def __init__(self, item: pytest.Function, after_each_run: Callable[[], None]) -> None:
        self._item, self._after_each_run = item, after_each_run
        self._last: Attempt | None = None
        # Set during a run.
        self.attempt: Attempt | None = None

    def scenario(self) -> Callable[..., None]:
        @wraps(self._item.function, updated=())  # A run patches the copies in the test's module.
        def scenario(sim: Simulation) -> None:
            self._set_up(sim)

        name = failing.identify(self._item, self._item.path.parent)
        signed: Any = scenario
        first = inspect.Parameter("sim", inspect.Parameter.POSITIONAL_OR_KEYWORD)
        signed.__signature__ = inspect.Signature([first])
        signed.__annotations__ = {}
        signed.dsim_name = lambda: name
        return scenario

    def _set_up(self, sim: Simulation) -> None:
        if self._last is not None:
            self._last.forget()
        main = _MainThread(sim)
        self.attempt = self._last = attempt = Attempt(self._item, main.note_error)
        attempt.prepare()
        sim.engine.clean_ups.append(self._close)  # It runs last, when threads have been unwound.
        context = copy_context()  # Shared fixtures may have set variables.

        def test(host: Host) -> None:
            context.run(main.run, attempt)

        patience = max(_LEAST_PATIENCE, sim.engine.max_steps // _STEPS_PER_PATIENCE)
        network = Network(sim)
        host = network.host(HOST, test)
        if sim.fault_plan == "adversary":  # A test is not written to outlive a crash.
            network.swarm(kinds=["slow-loop"])
        watch_for_no_end(host, "The test", patience, "max_steps in its dsim marker")

    def _close(self) -> None:
        attempt, self.attempt = self.attempt, None
        if attempt is not None:
            attempt.close()
            self._after_each_run()


class _MainThread:
    _process: Process

    def __init__(self, sim: Simulation) -> None:
        self._sim, self._engine = sim, sim.engine
        self._error: BaseException | None = None
        self._has_returned = False

    def run(self, attempt: Attempt) -> None:
        assert running.thread is not None
        self._process = process = running.thread.process
        self._engine.at_end.append(self._conclude)
        attempt.run()
        if not process.has_ended:  # Otherwise the run is over, and this thread is being unwound.
            self._raise_error()
            self._has_returned = True
            timer = self._sim.timer(_GRACE_S * SECOND, self._drop_threads)
            process.on_end.append(timer.cancel)

    def note_error(self, error: BaseException) -> None:
        """The first is raised after the teardown, so that the next run finds nothing left over."""
        if self._process.has_ended:
            return
        if isinstance(error, KeyboardInterrupt) or self._error is None:
            self._error = _from_users_frame(error)
            # The teardown may wait for something that the test would have done next.
            self._sim.timer(_GRACE_S * SECOND, self._raise_error)

    def _raise_error(self) -> None:
        if isinstance(self._error, SystemExit):  # A host that exits with 0 has done no wrong.
            self._engine.fail(self._error)
        elif self._error is not None:
            raise self._error

    def _drop_threads(self) -> None:
        """Pytest does not wait for a test's threads either, so only a circle of waits fails it."""
        process = self._process
        left = [each for each in process.threads if each is not process.main]
        for thread in left:
            if len(circle := circle_from(thread, for_sure=False)) > 1:
                self._engine.report(deadlock_of(circle))
                return
        names = ", ".join(each.name for each in left if not each.daemon) or "an exit handler"
        self._sim.warnings.append(
            f"{names} had not ended {_GRACE_S} s after the test, and could keep Python from exiting"
        )
        process.end()

    def _conclude(self, idle: bool) -> None:
        """A test that hangs is judged as a script is."""
        hangs = idle and self._process.threads and not self._process.has_ended
        if not (self._has_returned or self._engine.properties.broken or hangs):
            self._engine.properties.doubt("The run ended before the test did.")


def _from_users_frame(error: BaseException) -> BaseException:
    """Drops the frames of pytest and its plugins that lead to the test."""
    entry = error.__traceback__
    while entry is not None and not is_users(entry.tb_frame.f_code, entry.tb_frame.f_globals):
        entry = entry.tb_next
    return error.with_traceback(entry or error.__traceback__)
