"""Decides which fixtures of a class, module or session all seeds share.

A real thread or event loop is beyond the seed's control, and a simulated one ends with its run.
So a fixture that has either is not shared, whatever its scope, and nor are those that use it.
"""

import gc
import inspect
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType, FunctionType, ModuleType
from typing import Any

import pytest

Fixture = pytest.FixtureDef[Any]

_RUN_CODE = (
    ("asyncio", "AbstractEventLoop"),
    ("asyncio", "Runner"),
    ("concurrent.futures", "Executor"),
)
# How far a fixture's value is searched for a thread, after each run.
_MAX_OBJECTS = 2_000


class Sharing:
    def __init__(self) -> None:
        # Each with the request that last set it up, which tearing it down needs.
        self._unshareable: dict[Fixture, Any] = {}
        self._shareable: dict[Fixture, Any] = {}

    @contextmanager
    def watching(self, fixture: Fixture, request: Any) -> Iterator[None]:
        """Goes around the set-up of a wider fixture outside any run."""
        before = set(threading.enumerate())
        yield
        value = fixture.cached_result[0] if fixture.cached_result else None
        if _is_async(fixture) or _runs_code(value) or not before.issuperset(threading.enumerate()):
            self._unshareable[fixture] = request
        elif _is_worth_naming(fixture.argname, fixture):
            self._shareable[fixture] = request

    def review(self) -> None:
        """After a run. A fixture that started its thread on first use now has a dead one."""
        for fixture, request in list(self._shareable.items()):
            if fixture.cached_result and _holds_simulated_thread(fixture.cached_result[0]):
                self._unshareable[fixture] = self._shareable.pop(fixture)
                with suppress(Exception):  # With its thread alive, the next run judges that.
                    fixture.finish(request)

    def set_up(self, item: pytest.Function) -> list[Fixture]:
        """Sets up what the seeds of `item` share, and returns the user's part of that."""
        wide = {
            name: fixture
            for name in item.fixturenames
            for fixture in _definitions(item, name)[-1:]
            if fixture.scope != "function"
        }
        for name in wide:
            if self._can_share(item, name, set()):
                value = item._request.getfixturevalue(name)
                if isinstance(value, pytest.TempPathFactory):
                    value.getbasetemp()  # It is made at its first use, and must outlast that run.
        # Also those of earlier tests. Pytest sets one up again when a test next asks for it.
        for fixture, request in reversed(list(self._unshareable.items())):
            if fixture.cached_result is not None:
                fixture.finish(request)
        return [
            fixture
            for name, fixture in wide.items()
            if fixture.cached_result is not None and _is_worth_naming(name, fixture)
        ]

    def _can_share(self, item: pytest.Function, name: str, seen: set[str]) -> bool:
        if name in seen:
            return True
        seen.add(name)
        return all(
            fixture not in self._unshareable
            and not _is_async(fixture)
            and all(self._can_share(item, needed, seen) for needed in fixture.argnames)
            for fixture in _definitions(item, name)
        )


def _definitions(item: pytest.Function, name: str) -> list[Fixture]:
    return list(item._fixtureinfo.name2fixturedefs.get(name, ()))


def _is_async(fixture: Fixture) -> bool:
    function = inspect.unwrap(fixture.func)
    return inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)


def _runs_code(value: object) -> bool:
    kinds = (getattr(sys.modules.get(module), name, ()) for module, name in _RUN_CODE)
    return any(issubclass(type(value), kind) for kind in kinds)


def _holds_simulated_thread(value: object) -> bool:
    found, seen = [value], {id(value)}
    for each in found:
        kind = type(each)
        if issubclass(kind, threading.Thread) and "_dsim_handle" in vars(each):
            return True
        if not issubclass(kind, type | ModuleType | FunctionType | FrameType):
            for inner in gc.get_referents(each)[: _MAX_OBJECTS - len(found)]:
                if gc.is_tracked(inner) and id(inner) not in seen:
                    seen.add(id(inner))
                    found.append(inner)
    return False


def _is_worth_naming(name: str, fixture: Fixture) -> bool:
    package = str(fixture.func.__module__).partition(".")[0]
    return name != "anyio_backend" and package not in ("_pytest", "pytest_asyncio")
