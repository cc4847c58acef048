"""Has `time`, `random`, `uuid` and `os.urandom` follow the simulation while it runs.

It also refuses the calls that would end or copy the process. Only the thread that runs it is
affected, but for the time zone and the global states of `random` and NumPy.
"""

import os
import random  # noqa: TID251
import sys
import threading
import time  # noqa: TID251
import uuid  # noqa: TID251
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from traceback import walk_stack
from typing import TYPE_CHECKING, Any, NoReturn

from dsim.kernel.copies import Site, sites_in
from dsim_traces.durations import SECOND
from dsim_traces.errors import UsageError

if TYPE_CHECKING:
    from dsim.kernel.simulation import Simulation

# Every run begins at midnight on 1 January 2030, UTC.
EPOCH_US = 1_893_456_000 * SECOND
_MAX_READINGS_PER_STEP = 1_000_000
_ENDS_PROCESS = "would end dsim itself. To end a host, return or call host.crash()"
_COPIES_PROCESS = "would copy dsim itself. Make the other process a host"
# The other os.exec* and os.spawn* functions, and multiprocessing, call these.
_REFUSED = {
    **dict.fromkeys(("_exit", "abort", "execv", "execve"), _ENDS_PROCESS),
    **dict.fromkeys(("fork", "forkpty"), _COPIES_PROCESS),
}
_real_urandom = os.urandom  # noqa: TID251


class Ambient:
    def __init__(self, sim: "Simulation") -> None:
        # Code that stands for a thread may block. This adds up for how long, in seconds.
        self.slept: float | None = None
        self.sim = sim
        self._step = self._readings = 0
        self._known_loops = [None, _real_loop()]
        self._process = os.getpid()
        self._older_threads = threading.enumerate()

    def refuse(self, text: str) -> NoReturn:
        """Code that catches the refusal has not done what it meant to, so the run is not `ok`."""
        self.sim.engine.properties.doubt(f"The scenario went on after dsim refused a call: {text}.")
        raise UsageError(text)

    def may_have_started_this_thread(self) -> bool:
        is_new = threading.current_thread() not in self._older_threads
        return is_new and os.getpid() == self._process

    def monotonic(self) -> float:
        if (loop := _real_loop()) not in self._known_loops:
            self._known_loops.append(loop)  # So that it can clean up.
            self.refuse(
                "asyncio.run() starts a real event loop, which would wait for ever on the "
                "simulation's clock. Make the async function a host: network.host(name, function)"
            )
        return self.microseconds(of_day=False) / SECOND

    def microseconds(self, *, of_day: bool) -> float:
        engine = self.sim.engine
        self._readings = self._readings + 1 if self._step == engine.log.count else 0
        self._step = engine.log.count
        if self._readings > _MAX_READINGS_PER_STEP:
            self.refuse(
                "a loop waits for the clock, which stands still until simulated code yields or "
                "awaits. Wait with `yield sim.timeout(...)` or `await asyncio.sleep(...)`"
            )
        clock, slept = engine.boot.clock, round((self.slept or 0) * SECOND)
        now = engine.now if type(engine.now) is int else float(engine.now)
        if of_day:
            return EPOCH_US + slept + (clock.now() if clock else now)
        return slept + (clock.monotonic() if clock else now)

    def sleep(self, seconds: float) -> None:
        if self.slept is not None:
            self.slept += seconds
        else:
            self.sim.warn(_SLEEP_WARNING)

    def urandom(self, size: int) -> bytes:
        # An import happens in a process's first run only, and may be making a real secret.
        if any(
            frame.f_code.co_name == "_find_and_load" for frame, _ in walk_stack(sys._getframe())
        ):
            return _real_urandom(size)
        return self.sim.choices.entropy().randbytes(size)


_SLEEP_WARNING = (
    "time.sleep() returned at once, since it cannot pass simulated time. "
    "Use `yield sim.timeout(...)` or `await asyncio.sleep(...)`."
)


def _real_loop() -> object:
    asyncio = sys.modules.get("asyncio.events")  # It is slow to import.
    loop = asyncio and asyncio._get_running_loop()
    return None if getattr(loop, "is_simulated", False) else loop


class _Current(threading.local):
    ambient: Ambient | None = None


_current = _Current()
# Those of all threads.
_running: list[Ambient] = []


def current() -> Ambient | None:
    return _current.ambient


@contextmanager
def suspended() -> Iterator[None]:
    """Gives this thread the real clock and real entropy for a while."""
    outer, _current.ambient = _current.ambient, None
    try:
        yield
    finally:
        _current.ambient = outer


def _stand_in(real: Any, simulated: Callable[..., object]) -> tuple[Any, Any]:
    @wraps(real)
    def either(*arguments: Any, **keywords: Any) -> Any:
        ambient = _current.ambient
        if ambient is None:
            return real(*arguments, **keywords)
        return simulated(ambient, *arguments, **keywords)

    # A class that keeps the real function as an attribute counts on its not becoming a method.
    return real, staticmethod(either)


def _refusal(name: str) -> tuple[Any, Any]:
    real = getattr(os, name)

    @wraps(real)
    def refuse(*arguments: Any, **keywords: Any) -> Any:
        ambient = _current.ambient
        if ambient is None and _REFUSED[name] is _ENDS_PROCESS:
            ambient = next((each for each in _running if each.may_have_started_this_thread()), None)
        if ambient is None:
            return real(*arguments, **keywords)
        return ambient.refuse(f"os.{name}() {_REFUSED[name]}")

    return real, staticmethod(refuse)


def _set_zone(zone: str | None) -> None:
    """The C library has one zone for the process, and `datetime` reads it from there."""
    if zone is None:
        os.environ.pop("TZ", None)
    else:
        os.environ["TZ"] = zone
    if hasattr(time, "tzset"):
        time.tzset()


def _stand_ins() -> Iterator[tuple[Any, Any]]:
    def seconds(ambient: Ambient) -> float:
        return ambient.microseconds(of_day=True) / SECOND

    def of_now(real: Any) -> tuple[Any, Any]:
        return _stand_in(real, lambda a, when=None: real(seconds(a) if when is None else when))

    yield _stand_in(time.time, seconds)
    yield _stand_in(time.time_ns, lambda a: int(a.microseconds(of_day=True) * 1000))
    for steady in time.monotonic, time.perf_counter:
        yield _stand_in(steady, Ambient.monotonic)
    for steady_ns in time.monotonic_ns, time.perf_counter_ns:
        yield _stand_in(steady_ns, lambda a: int(a.microseconds(of_day=False) * 1000))
    yield from map(of_now, (time.gmtime, time.localtime, time.ctime))
    strftime = time.strftime
    yield _stand_in(strftime, lambda _, form, when=None: strftime(form, when or time.localtime()))
    asctime = time.asctime
    yield _stand_in(asctime, lambda _, when=None: asctime(when or time.localtime()))
    yield from (_refusal(name) for name in _REFUSED if hasattr(os, name))
    yield _stand_in(time.sleep, Ambient.sleep)
    # uuid4, secrets and SystemRandom all draw from this.
    yield _stand_in(os.urandom, Ambient.urandom)  # noqa: TID251
    yield _stand_in(uuid.uuid1, lambda a, *_, **__: uuid.UUID(bytes=a.urandom(16), version=1))


class _Replacement:
    """Puts the stand-ins in place for as long as any thread has a run.

    `from time import monotonic` has made a copy of the name, so users' modules are searched too.
    """

    def __init__(self) -> None:
        self._by_id = {id(real): (real, stand_in) for real, stand_in in _stand_ins()}
        self._lock = threading.Lock()
        self._runs = self._modules_seen = 0
        self._zone: str | None = None
        self._sites: dict[str, tuple[object, list[Site]]] = {}
        self._replaced: list[tuple[Site, object, object]] = []

    def enter(self, namespace: dict[str, Any]) -> None:
        with self._lock:
            self._runs += 1
            if self._runs == 1:
                self._zone = os.environ.get("TZ")
                _set_zone("UTC0")
            if len(sys.modules) != self._modules_seen:
                self._search_modules()
            sites = [site for _, found in self._sites.values() if found for site in found]
            for home, name in sites + sites_in(namespace, self._by_id):
                if pair := self._by_id.get(id(home.get(name))):
                    self._replaced.append(((home, name), *pair))
                    home[name] = pair[1]

    def leave(self) -> None:
        with self._lock:
            self._runs -= 1
            if not self._runs:
                _set_zone(self._zone)
            while self._replaced and not self._runs:
                (home, name), real, stand_in = self._replaced.pop()
                if home.get(name) is stand_in:
                    home[name] = real

    def _search_modules(self) -> None:
        self._modules_seen = len(sys.modules)
        for name, module in list(sys.modules.items()):
            if self._sites.get(name, (None,))[0] is not module and _follows(name):
                # Read without the module's own hooks, which may import lazily.
                members = object.__getattribute__(module, "__dict__") if _has_dict(module) else {}
                self._sites[name] = module, sites_in(members, self._by_id)


def _has_dict(module: object) -> bool:
    return issubclass(type(module), type(sys))


def _follows(module: str) -> bool:
    """The standard library's and dsim's own copies time real things, such as locks and budgets."""
    package = module.partition(".")[0]
    if package in sys.stdlib_module_names:
        return module in ("time", "os", "posix", "random", "uuid")
    return package not in ("dsim", "dsim_traces", "dsim_verify")


_replacement = _Replacement()


def _numpy_random() -> Any:
    """NumPy imports this part on first use, which would be too late to seed it."""
    return getattr(sys.modules.get("numpy"), "random", None)


@contextmanager
def following(sim: "Simulation", namespace: dict[str, Any]) -> Iterator[None]:
    """`namespace` is the globals of the scenario's function."""
    outer, state = _current.ambient, random.getstate()
    numpy = _numpy_random()
    numpy_state = numpy and numpy.get_state(legacy=False)
    ambient = Ambient(sim)

    def seed_globals() -> None:
        random.seed(f"{sim.choices.seed}/random")
        if numpy:
            numpy.seed(divmod(sim.choices.seed % 2**64, 2**32))

    _replacement.enter(namespace)
    _running.append(ambient)
    try:
        _current.ambient = ambient
        seed_globals()
        sim.choices.on_branch(seed_globals)
        yield
    finally:
        _current.ambient = outer
        _running.remove(ambient)
        random.setstate(state)
        if numpy:
            numpy.set_state(numpy_state)
        _replacement.leave()
