"""Refuses hosts the libraries that would do their own I/O, or start threads or processes.

Importing one is harmless, and many programs do so without using it. So each is patched once it has
been imported, at the call that would first leave the simulation.
"""

import sys
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from typing import Any

from dsim.patching.current import current
from dsim.patching.imports import after_imports
from dsim.patching.patcher import Group, Patch
from dsim.patching.refusals import refusal, refused_on_hosts, runs_on_host

_THREADS = "Use threads, or make each process a host"
_DATABASE = "Its compiled code opens real sockets. Use sqlite3, or a driver written in Python"
_GRPC = "grpcio has its own threads and sockets. Use grpclib"
_OWN_SOCKETS = "Its compiled code opens real sockets. Use a client written in Python"
# For each module: the attribute to patch, what the user knows the call as, and the advice.
_REFUSED: dict[str, tuple[tuple[str, ...], str, str]] = {
    "multiprocessing.process": (("BaseProcess.start",), "multiprocessing.Process()", _THREADS),
    "multiprocessing.pool": (("Pool._setup_queues",), "multiprocessing.Pool()", _THREADS),
    "multiprocessing.managers": (("BaseManager.start",), "multiprocessing.Manager()", _THREADS),
    "concurrent.futures.process": (
        ("ProcessPoolExecutor.__init__",),
        "ProcessPoolExecutor()",
        _THREADS,
    ),
    "grpc._channel": (("Channel.__init__",), "A channel of grpcio", _GRPC),
    "grpc._server": (("_Server.__init__",), "grpc.server()", _GRPC),
    "grpc.aio._channel": (("Channel.__init__",), "A channel of grpcio", _GRPC),
    "grpc.aio._server": (("Server.__init__",), "grpc.aio.server()", _GRPC),
    "uvloop": (("Loop.__init__",), "An event loop of uvloop", "Use asyncio's own loop"),
    "gevent.hub": (("Hub.__init__",), "The event loop of gevent", "Use threads or asyncio"),
    "zmq.sugar.context": (("Context.socket",), "A socket of pyzmq", _OWN_SOCKETS),
    "psycopg2": (("_connect",), "psycopg2.connect()", _DATABASE),
    "psycopg.connection": (("Connection._connect_gen",), "psycopg.connect()", _DATABASE),
    "psycopg.connection_async": (
        ("AsyncConnection._connect_gen",),
        "psycopg.AsyncConnection.connect()",
        _DATABASE,
    ),
    "MySQLdb.connections": (("Connection.__init__",), "MySQLdb.connect()", _DATABASE),
    "pyodbc": (("connect",), "pyodbc.connect()", _DATABASE),
    "pycurl": (("Curl.perform", "CurlMulti.perform"), "A transfer of pycurl", _OWN_SOCKETS),
    "pycares": (("Channel.__init__",), "The resolver of aiodns", "Use the default resolver"),
}


def _refusals(module: str) -> Iterator[Patch]:
    paths, call, advice = _REFUSED[module]
    for path in paths:
        owner, _, name = path.rpartition(".")
        home = getattr(sys.modules[module], owner, None) if owner else sys.modules[module]
        if home is not None and hasattr(home, name):
            yield refused_on_hosts(home, name, call, advice)


def _without_uvloop() -> Iterator[Patch]:
    """uvicorn picks uvloop if it is installed, and works as well on asyncio's loop."""
    automatic = sys.modules["uvicorn.loops.auto"]

    def falling_back(kind: str) -> Patch:
        def stand_in(*given: Any, **named: Any) -> Any:
            if not runs_on_host():
                return patch.displaced(*given, **named)
            plain = getattr(import_module("uvicorn.loops.asyncio"), f"asyncio_loop_{kind}")
            return plain(*given, **named)

        patch = Patch(automatic, f"auto_loop_{kind}", stand_in)
        return patch

    kinds = ("factory", "setup")
    return (falling_back(kind) for kind in kinds if hasattr(automatic, f"auto_loop_{kind}"))


def _without_trio() -> Iterator[Patch]:
    """Outside a simulated thread it would wait for ever on a clock that stands."""

    def stand_in(*given: Any, **named: Any) -> Any:
        if current.run is not None and current.run.thread is None:
            raise refusal(
                "trio.run() outside a thread", "Call it on a host that is a plain function"
            )
        return patch.displaced(*given, **named)

    patch = Patch(sys.modules["trio._core._run"], "setup_runner", stand_in)
    yield patch


_BUILDERS: dict[str, Any] = {
    **{module: partial(_refusals, module) for module in _REFUSED},
    "uvicorn.loops.auto": _without_uvloop,
    "trio._core._run": _without_trio,
}
# With the module that each was built for, since a program may import one afresh.
_groups: dict[str, tuple[object, Group]] = {}


def _guard(name: str) -> None:
    if name in _BUILDERS and (run := current.run) and (module := sys.modules.get(name)):
        if name not in _groups or _groups[name][0] is not module:
            _groups[name] = module, Group(name, _BUILDERS[name])
        run.switch_on(_groups[name][1])


after_imports.append(_guard)


def guard_libraries() -> None:
    for name in _BUILDERS:
        _guard(name)
