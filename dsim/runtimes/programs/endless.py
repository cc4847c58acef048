"""Judges a script or a test that does not end. Unlike a host, it has no client to wait for."""

from traceback import walk_stack
from types import ModuleType

from dsim.runtimes.threads.deadlock import deadlock_of, may_wait_for_real_thread, waits_of
from dsim.runtimes.threads.owners import analysis_of
from dsim.runtimes.threads.process import Process
from dsim.runtimes.threads.thread import Thread
from dsim.world.control_flow import names_in_endless_loop
from dsim.world.host import Host
from dsim_traces.steps import Step

# Threads that are not daemons may be at real work, and so get this many times the patience.
_ALLOWANCE_FOR_WORK = 20
_MAX_LISTED = 6
_NO_CLIENTS = (
    "Nothing outside can connect to a script or a test. To test a server, start it with "
    "dsim.program, beside hosts that are its clients."
)
_RESTFUL_NAMES = frozenset({"time", "sleep", "print"})


def watch_for_no_end(host: Host, title: str, patience: int, setting: str = "--patience") -> None:
    watch = host.sim.engine.slots.put(ScriptWatch, ScriptWatch(host, title, patience, setting))
    host.sim.engine.log.observers.append(watch.after_step)


def only_sleeps(thread: Thread) -> bool:
    """Whether it is in `while True: sleep(1)`, which is one more way to wait for ever."""
    frames = (frame for frame, _ in walk_stack(thread.frame)) if thread.frame else ()
    frame = next((each for each in frames if analysis_of(each).role == "user"), None)
    if frame is None or (names := names_in_endless_loop(frame.f_code, frame.f_lasti)) is None:
        return False
    values = {**frame.f_globals, **frame.f_locals}
    return "sleep" in names and all(
        type(values.get(name)) in (int, float, str)
        or (name in _RESTFUL_NAMES and _is_standard(values.get(name)))
        for name in names
    )


def _only_serves(threads: list[Thread]) -> bool:
    """Its other threads may wait for the server's, but none is a client."""
    kinds = {thread.wait.kind for thread in threads if thread.wait}
    return "request" in kinds and "answer" not in kinds


def _is_standard(value: object) -> bool:
    """None stands for a name that is built in, or an attribute."""
    if isinstance(value, ModuleType):
        return value.__name__ == "time"
    return value is None or getattr(value, "__module__", None) == "time"


class ScriptWatch:
    """Counts how often time has passed, since a script that is busy computing needs no limit."""

    def __init__(self, host: Host, title: str, patience: int, setting: str) -> None:
        self._host, self._engine, self._title = host, host.sim.engine, title
        self._patience, self._setting = patience, setting
        self._time: float = 0
        self._wakings = self._steps_at_last_look = 0
        self._is_registered = False

    @property
    def _process(self) -> Process | None:
        process = self._host.boot.slots.find(Process)
        return process if process and not process.has_ended else None

    def after_step(self, step: Step, *_: bytes) -> None:
        engine = self._engine
        if not self._is_registered and step["kind"] == "boot":
            # It comes after the supervisor's check, which can say more about a circle of locks.
            self._is_registered = True
            engine.at_end.append(self._conclude)
        if step["step"] == engine.max_steps and self._process:
            self._give_up(f"{self._title} had not ended at the limit on steps.")
        if engine.now != self._time:
            self._time = engine.now
            self._wakings += 1
            if self._wakings % self._patience == 0:
                self._look()

    def _look(self) -> None:
        engine, process = self._engine, self._process
        since, self._steps_at_last_look = self._steps_at_last_look, engine.log.count
        if process is None or engine.properties.broken:
            return
        only_daemons = all(
            (thread.wait and not thread.has_deadline and thread.waits_since <= since)
            or only_sleeps(thread)
            for thread in process.threads
            if not thread.daemon
        )
        if only_daemons or self._wakings >= _ALLOWANCE_FOR_WORK * self._patience:
            waits = only_daemons and not any(
                t.has_deadline for t in process.threads if not t.daemon
            )
            cause = "waits while only daemon threads run" if waits else "may never end"
            self._give_up(f"{self._title} {cause}.", f"If it does end, raise {self._setting}.")
            engine.end("stopped")

    def _give_up(self, reason: str, *advice: str) -> None:
        """The text names no time, so that a search lists the seeds that are stuck alike as one."""
        threads = self._process.threads if self._process else ()
        waits = [f"{text}." for thread in threads for _, text in waits_of([thread])]
        self._engine.doubt(" ".join([reason, *waits[:_MAX_LISTED], *advice]))

    def _conclude(self, idle: bool) -> None:
        process = self._process
        if idle and process and process.boot.running and not self._engine.properties.broken:
            threads = list(process.threads)
            if threads and not may_wait_for_real_thread(threads):
                self._engine.report(deadlock_of(threads))
                if _only_serves(threads):
                    self._host.sim.warnings.append(_NO_CLIENTS)
