"""Decides which fixtures of a class, module or session all seeds share.

A real thread or event loop is beyond the seed's control, and a simulated one ends with its run.
So a fixture that has either is not shared, whatever its scope, and nor are those that use it.
"""

import inspect
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pytest

Fixture = pytest.FixtureDef[Any]

_RUN_CODE = (
    ("asyncio", "AbstractEventLoop"),
    ("asyncio", "Runner"),
    ("concurrent.futures", "Executor"),
)


class Sharing:
    def __init__(self) -> None:
        # Each with the request that last set it up, which tearing it down needs.
        self._unshareable: dict[Fixture, Any] = {}

    @contextmanager
    def watching(self, fixture: Fixture, request: Any) -> Iterator[None]:
        """Goes around the set-up of a wider fixture outside any run."""
        before = set(threading.enumerate())
        yield
        value = fixture.cached_result[0] if fixture.cached_result else None
        if _is_async(fixture) or _runs_code(value) or not before.issuperset(threading.enumerate()):
            self._unshareable[fixture] = request

    def set_up(self, item: pytest.Function) -> list[str]:
        """Sets up what the seeds of `item` share, and returns the names of the user's part."""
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
            name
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


def _is_worth_naming(name: str, fixture: Fixture) -> bool:
    package = str(fixture.func.__module__).partition(".")[0]
    return name != "anyio_backend" and package not in ("_pytest", "pytest_asyncio")
