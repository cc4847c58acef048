"""One pass through a test's set-up, call and teardown.

Pytest has no public way to do that twice, so this uses its private names.
"""

import shutil
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

import pytest
from _pytest.logging import caplog_handler_key
from _pytest.tmpdir import tmppath_result_key


class Attempt:
    def __init__(self, item: pytest.Function, on_error: Callable[[BaseException], None]) -> None:
        self._item: Any = item
        self._on_error = on_error
        self._finalizers: list[Callable[[], object]] = []
        self._fixtures: list[pytest.FixtureDef[Any]] = []
        self._folders: list[Path] = []
        self._properties = len(item.user_properties)
        self._recorded: list[tuple[str, object]] = []
        self._outer_entry = item.session._setupstate.stack[item]

    def prepare(self) -> None:
        """Makes the item as it was before its first set-up."""
        item = self._item
        item._initrequest()
        if item.cls is not None:
            vars(item).pop("_instance", None)
            item._obj = None
        self._finalizers.append(partial(type(item).teardown, item))
        item.session._setupstate.stack[item] = (self._finalizers, None)
        item.stash[tmppath_result_key] = {"call": False}  # `forget` removes the folder.
        if handler := item.stash.get(caplog_handler_key, None):
            handler.clear()
        if hasattr(item, "_addexcinfo"):
            self._listen_to_unittest()

    def run(self) -> None:
        item = self._item
        try:
            type(item).setup(item)
            type(item).runtest(item)
        except BaseException as error:
            self._on_error(error)
        self._tear_down()

    def adopt(self, fixture: pytest.FixtureDef[Any], request: Any) -> None:
        """Called for each fixture that has been set up in the run, even if that failed."""
        self._fixtures.append(fixture)
        if fixture.scope != "function":
            self._finalizers.append(partial(fixture.finish, request))
        value = fixture.cached_result[0] if fixture.cached_result else None
        if fixture.func.__module__ == "_pytest.tmpdir" and isinstance(value, Path):
            self._folders.append(value)
        elif value is not None and fixture.func.__module__.endswith("subtests"):
            # Pytest would report each one for every seed, and keep a failure from the run.
            value.test = lambda *_, **__: nullcontext()

    def close(self) -> None:
        """After the run, undoes what a thread that could not be unwound has left."""
        self._on_error = lambda _: None
        for fixture in reversed(self._fixtures):
            self._finalizers[:0] = fixture._finalizers
            fixture._finalizers.clear()
        self._tear_down()
        for fixture in self._fixtures:
            fixture.cached_result = None
        item = self._item
        item.session._setupstate.stack[item] = self._outer_entry
        self._recorded = item.user_properties[self._properties :]

    def forget(self) -> None:
        """Only the last run's files and properties are kept, so each run gets the same path."""
        for folder in self._folders:
            shutil.rmtree(folder, ignore_errors=True)
        for each in self._recorded:
            with suppress(ValueError):
                self._item.user_properties.remove(each)

    def _tear_down(self) -> None:
        while self._finalizers:
            try:
                self._finalizers.pop()()
            except BaseException as error:
                self._on_error(error)

    def _listen_to_unittest(self) -> None:
        """A TestCase raises nothing. It tells its result object, which is the item."""
        item = self._item

        def on_subtest(_case: object, _subtest: object, raised: Any) -> None:
            if raised is not None:
                self._on_error(raised[1])

        def on_skip(case: object, reason: str) -> None:
            if case is item.instance:  # Otherwise only a subtest is skipped.
                type(item).addSkip(item, case, reason)

        item._addexcinfo = lambda raised: self._on_error(raised[1])
        item.addSubTest, item.addSkip = on_subtest, on_skip
