"""Points a host's connections at its VFS, and lets one thread at a time into each."""

import _thread
import os
from _sqlite3 import Blob, Connection, Cursor, ProgrammingError
from collections.abc import Callable
from typing import Any
from urllib.parse import quote
from weakref import WeakValueDictionary

from dsim.kernel.simulation import Simulation
from dsim.patching.current import current
from dsim.patching.imports import is_importing_library
from dsim.patching.refusals import refusal
from dsim.runtimes.system.sqlite import library
from dsim.runtimes.system.sqlite.vfs import Call, System
from dsim.runtimes.threads.process import Process
from dsim.runtimes.threads.thread import Thread, running
from dsim.runtimes.threads.waits import Hold, Wait, WaitQueue
from dsim.world.host import Host

_PARAMETERS = (
    *("database", "timeout", "detect_types", "isolation_level", "check_same_thread"),
    *("factory", "cached_statements", "uri"),
)
_CURSOR, _EXECUTE, _FETCH_ALL = Connection.cursor, Cursor.execute, Cursor.fetchall
_CONNECT_HERE = "Connect within the host's own code, at each boot"


class Mutex:
    """SQLite's own cannot tell simulated threads apart, since all are one real thread."""

    def __init__(self) -> None:
        self.holder: Thread | None = None
        self.is_held = False
        self._queue = WaitQueue()

    def acquire(self, thread: Thread | None) -> None:
        while self.is_held:
            if thread is None:
                raise refusal(
                    "Using an SQLite connection in a callback, while a thread is inside it,",
                    "Give the callback a connection of its own",
                )
            self._queue.wait(thread, Wait("an SQLite connection", hold=self._hold))
        self.holder, self.is_held = thread, True

    def release(self) -> None:
        self.holder, self.is_held = None, False
        self._queue.wake()

    def _hold(self) -> Hold | None:
        return Hold(self.holder) if self.holder else None


class Attendant:
    """What dsim keeps for one connection."""

    def __init__(self, system: System, *, checks_thread: bool, shares_cache: bool) -> None:
        self.system = system
        self.owner = _thread.get_ident() if checks_thread and running.thread else None
        self.cursors: WeakValueDictionary[int, object] = WeakValueDictionary()
        self.has_file = False
        self.mutex = Mutex()
        # A shared cache has a mutex that the one real thread cannot take twice.
        self._may_wait = not shares_cache

    def check_caller(self, thread: Thread) -> None:
        if self.has_file and thread.process.boot is not self.system.boot and not thread.is_doomed:
            raise refusal(
                "Using an SQLite connection of another host, or from before a crash,", _CONNECT_HERE
            )
        if self.owner not in (None, caller := _thread.get_ident()):
            raise ProgrammingError(
                "SQLite objects created in a thread can only be used in that same thread. The "
                f"object was created in thread id {self.owner} and this is thread id {caller}."
            )

    def run(self, work: Callable[[], Any]) -> Any:
        thread, calls = running.thread, self.system.calls
        if self.mutex.is_held and self.mutex.holder is thread:
            return work()
        # Freeing a cursor enters the connection, which another thread must not do meanwhile.
        kept: dict[int, object] = {}
        call = Call(self._may_wait, lambda: kept.update(self.cursors))
        self.mutex.acquire(thread)
        outer, calls[thread] = calls.get(thread), call
        try:
            return work()
        finally:
            if outer is None:
                del calls[thread]
            else:
                calls[thread] = outer
            kept.clear()
            self.mutex.release()
            if call.error is not None:
                raise call.error from None


class Attendants:
    """By the id of a connection or a blob. An id that is used again is entered again."""

    def __init__(self) -> None:
        self.by_id: dict[int, Attendant] = {}
        self.is_seeded = False


def _attendants(sim: Simulation) -> Attendants:
    slots = sim.engine.slots
    return slots.find(Attendants) or slots.put(Attendants, Attendants())


def _calling_host(sim: Simulation) -> Host | None:
    if is_importing_library():
        return None
    slots = sim.engine.boot.slots
    process = running.thread.process if running.thread else slots.find(Process)
    return process.host if process else slots.find(Host)


def _seed(sim: Simulation) -> None:
    def draw() -> None:
        library.seed_generator(sim.rng("sqlite").randint(1, 2**31 - 1))

    if not (attendants := _attendants(sim)).is_seeded:
        attendants.is_seeded = True
        draw()
        sim.choices.on_branch(draw)
        sim.engine.clean_ups.append(lambda: library.seed_generator(0))


def connect(real: Callable[..., None], connection: Connection, *given: Any, **named: Any) -> None:
    """Stands in for `Connection.__init__`, which every way to connect ends in."""
    if (run := current.run) is None:
        return real(connection, *given, **named)
    attendants = _attendants(run.sim).by_id
    attendants.pop(id(connection), None)
    options = dict(zip(_PARAMETERS, given, strict=False), **named)
    is_mistaken = "database" not in options or len(options) < len(given) + len(named)
    if (host := _calling_host(run.sim)) is None or is_mistaken:
        return real(connection, *given, **named)
    name = os.fsencode(options["database"])
    if not library.IS_SUPPORTED:
        if name != b":memory:":
            raise refusal(
                "sqlite3.connect() to a file",
                "This build of Python hides SQLite's C functions. Use one that links to libsqlite3",
            )
        return real(connection, *given, **named)
    if b"\0" in name:
        raise ValueError("embedded null byte")
    _seed(run.sim)
    boot = running.thread.process.boot if running.thread else run.sim.engine.boot
    system = boot.slots.find(System) or boot.slots.put(System, System(host, boot))
    path, query = _as_uri(name, is_uri=bool(options.get("uri")) or library.always_reads_uris())
    if "vfs=memdb" not in query:
        query.append(f"vfs={system.name}")  # The last one counts.
    attendant = Attendant(
        system,
        checks_thread=bool(options.get("check_same_thread", True)),
        shares_cache="cache=shared" in query,
    )
    attendant.has_file = path not in ("file:", "file::memory:") and "mode=memory" not in query
    options |= {"database": f"{path}?{'&'.join(query)}", "uri": True}
    real(connection, **options)
    attendants[id(connection)] = attendant
    return None


def _as_uri(name: bytes, *, is_uri: bool) -> tuple[str, list[str]]:
    if is_uri and name.startswith(b"file:"):
        path, _, query = os.fsdecode(name).partition("#")[0].partition("?")
        return path, query.split("&") if query else []
    return f"file:{'//' * name.startswith(b'/')}{quote(name, safe='/:')}", []


def attendant_of(subject: Any, name: str) -> Attendant | None:
    """`subject` is a connection, a cursor or a blob. None if no host made the connection."""
    if (run := current.run) is None:
        return None
    is_cursor = isinstance(subject, Cursor)
    connection = Cursor.connection.__get__(subject) if is_cursor else subject
    attendant = _attendants(run.sim).by_id.get(id(connection))
    if attendant is None:
        runs_sql = name.startswith("execute") or name == "blobopen"
        if runs_sql and connection is not None and (host := _calling_host(run.sim)):
            _warn_of_real_file(host, connection)
    elif is_cursor:
        attendant.cursors[id(subject)] = subject
    return attendant


def _warn_of_real_file(host: Host, connection: Connection) -> None:
    cursor = _CURSOR(connection)
    cursor.row_factory = None
    if any(row[2] for row in _FETCH_ALL(_EXECUTE(cursor, "PRAGMA database_list"))):
        host.sim.warn(
            f"{host.name} used an SQLite connection that no host opened. Its file is real, so it "
            f"gets no faults and keeps its changes after the run. {_CONNECT_HERE}."
        )


def adopt(attendant: Attendant, result: object) -> None:
    """Notes a cursor or a blob that a connection has made."""
    if isinstance(result, Cursor | Blob):
        attendant.cursors[id(result)] = result
        if isinstance(result, Blob):
            _attendants(attendant.system.host.sim).by_id[id(result)] = attendant


def back_up(real: Callable[..., None], source: Connection, target: Any, **named: Any) -> None:
    """Python sleeps in C when a step of a backup finds a lock, but first it calls `progress`."""
    progress, seconds = named.get("progress"), named.get("sleep", 0.25)
    own, other = attendant_of(source, "backup"), None
    if isinstance(target, Connection):
        other = attendant_of(target, "execute")
    if (attendant := own or other) is None or not (progress is None or callable(progress)):
        return real(source, target, **named)

    def after_step(status: int, remaining: int, pages: int) -> None:
        if progress is not None:
            progress(status, remaining, pages)
        if status in (library.BUSY, library.LOCKED):
            if running.thread is None:
                raise refusal("A backup that waits for a lock", "Make it in a thread or a task")
            running.thread.sleep(max(seconds, 0.001))

    def work() -> None:
        real(source, target, **named | {"progress": after_step, "sleep": 0})

    if other is not None and other is not attendant:
        other.run(lambda: attendant.run(work))
    else:
        attendant.run(work)
    return None
