"""Gives the command line a test as a scenario: `--scenario test_file.py::test_name`.

The test needs its conftest files, its plugins and its shared fixtures, and its steps depend on
how pytest rewrites its asserts. So pytest runs in a greenlet as far as the test's call, and stays
there until the process exits or another test is asked for.
"""

import atexit
import io
from collections.abc import Callable, Generator
from contextlib import redirect_stdout
from pathlib import Path

import pytest
from greenlet import getcurrent, greenlet

from dsim.adapters.ordinary import BORROWER
from dsim_traces.errors import UsageError

_LINES_SHOWN = 30


class _Session:
    def __init__(self, test_id: str) -> None:
        self._test_id = test_id
        self._output = io.StringIO()
        self._problem: str | None = None
        self._pytest = greenlet(pytest.main)

    def open(self) -> Callable[..., None]:
        self._caller = getcurrent()
        with redirect_stdout(self._output):
            scenario = self._pytest.switch([self._test_id, "--capture=no", "-q", "-rs"], [self])
        if not callable(scenario):
            if scenario == pytest.ExitCode.INTERRUPTED and "KeyboardInterrupt" in self._said():
                raise KeyboardInterrupt
            cause = self._problem or f"pytest did not get as far as calling it:\n{self._said()}"
            raise UsageError(f"{self._test_id} cannot be run: {cause}")
        found: Callable[..., None] = scenario
        return found

    def close(self) -> None:
        if self._pytest:
            with redirect_stdout(self._output):
                self._pytest.switch()

    def _said(self) -> str:
        return "\n".join(self._output.getvalue().strip().splitlines()[-_LINES_SHOWN:])

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, object, object]:
        """Overrules a project's settings that would move the test, leave it out or report on it."""
        option = config.option
        if not hasattr(option, "dsim"):
            raise UsageError(f"{self._test_id} cannot be run: dsim's pytest plugin is turned off")
        vars(option).update(dsim=True, keyword="", markexpr="", xmlpath=None, usepdb=False)
        if hasattr(option, "numprocesses"):
            vars(option).update(numprocesses=0, dist="no", tx=[])
        config.stash[BORROWER] = self._caller.switch
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        from dsim.adapters import selection

        items = session.items
        if len(items) > 1:
            self._problem = f"it names {len(items):,} tests. Name one, such as {items[0].name}"
        elif items and not selection.is_asked_for(items[0]):
            self._problem = "it takes sim, so name it with one colon: path/to/file.py:function"
        elif items:
            self._problem = selection.obstacle(items[0])
        return True if self._problem else None

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self) -> bool:
        """A limit that is meant for one test would end a search, or a stay in the debugger."""
        return True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, object, object]:
        """The test has not passed, so `pytest --last-failed` must go on knowing it."""
        if plugin := session.config.pluginmanager.get_plugin("lfplugin"):
            session.config.pluginmanager.unregister(plugin)
        return (yield)


_open: dict[tuple[Path, str], tuple[_Session, Callable[..., None]]] = {}


def scenario_of(test_id: str) -> Callable[..., None]:
    key = Path.cwd(), test_id
    if key not in _open:
        if not Path(file := test_id.partition("::")[0]).is_file():
            raise UsageError(f"there is no file {file}")
        _close()
        session = _Session(test_id)
        _open[key] = session, session.open()
        atexit.register(_close)  # Now, so that it comes before what pytest has registered.
    return _open[key][1]


def _close() -> None:
    while _open:
        _open.popitem()[1][0].close()
