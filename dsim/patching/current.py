"""The run that this thread is in, which every stand-in looks up."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, Protocol

from dsim.kernel.caught import Caught
from dsim.patching.copies import Globals
from dsim.patching.ownership import Owner

if TYPE_CHECKING:
    from dsim.kernel.simulation import Simulation
    from dsim.patching.patcher import Group


class SimulatedThread(Protocol):
    def sleep(self, seconds: float) -> None: ...

    def read_clock(self) -> int: ...


class ActiveRun:
    """What the stand-ins keep for one run. `names` is the globals of the scenario's function."""

    def __init__(self, sim: "Simulation", names: dict[str, Any] | None = None) -> None:
        self.sim = sim
        self.caught = Caught(sim, sys.exception())
        # The one whose turn it is, if the running code is in one.
        self.thread: SimulatedThread | None = None
        self.clock_step = self.clock_readings = 0
        self.known_loops = [None, real_loop()]
        self.process = os.getpid()
        self.older_threads = threading.enumerate()
        # What else must be put back. It is closed when the run is over.
        self.scope = ExitStack()
        self._names = names
        self._shared_globals: Globals | None = None
        self._groups: list[Group] = []

    def switch_on(self, group: "Group") -> None:
        """Applies the group from now until the run is over. Asking again does nothing."""
        if group not in self._groups:
            group.enter(self._shared_globals or self._globals())
            self._groups.append(group)

    @contextmanager
    def switching_many_on(self) -> Iterator[None]:
        """The groups share one search of the scenario's globals. No user code may run."""
        self._shared_globals = self._globals()
        try:
            yield
        finally:
            self._shared_globals = None

    def _globals(self) -> Globals | None:
        return Globals(self._names) if self._names else None

    def switch_all_off(self) -> None:
        while self._groups:
            self._groups.pop().leave()


def real_loop() -> object:
    asyncio = sys.modules.get("asyncio.events")  # It is slow to import.
    loop = asyncio and asyncio._get_running_loop()
    return None if getattr(loop, "is_simulated", False) else loop


State = tuple[ActiveRun | None, Owner | None]


class _Current(threading.local):
    run: ActiveRun | None = None
    # Whose module this thread is importing. With nested imports, it is the innermost.
    importing: Owner | None = None

    def swap(self, state: State) -> State:
        """Returns the state that it replaces. Simulated threads call this when they switch."""
        before = self.run, self.importing
        self.run, self.importing = state
        return before


current = _Current()
# Those of all threads.
active_runs: list[ActiveRun] = []


@contextmanager
def suspended() -> Iterator[None]:
    """Gives this thread the real clock, real entropy and all else that is real, for a while."""
    outer, current.run = current.run, None
    try:
        yield
    finally:
        current.run = outer
