"""Runs a marked test that takes `sim`, and so is a scenario."""

import inspect
from pathlib import Path

import pytest

from dsim.adapters import failing
from dsim.adapters.binding import bind
from dsim.adapters.seeded import SeededTest
from dsim.adapters.settings import Marked
from dsim.runs.runner import Run
from dsim.search.fuzz.target import Target
from dsim_traces.errors import UsageError

_SHARED = "Fixtures are shared by all seeds: make what a run changes inside the test."
_NOTHING_RAN = (
    "nothing ran after the test's body, under any seed. Start a process, a host or a timer in it"
)


def run_marked(item: pytest.Function) -> None:
    __tracebackhide__ = True
    try:
        _ScenarioTest(item).run()
    except UsageError as error:
        failing.fail(str(error).split("\n"))


class _ScenarioTest(SeededTest):
    def __init__(self, item: pytest.Function) -> None:
        marked = Marked.of(item)
        parameters = inspect.signature(item.obj).parameters.values()
        self._fixtures = {
            each.name: item.funcargs[each.name]
            for each in parameters
            if each.name in item.funcargs and each.name != "sim" and each.default is each.empty
        }
        scenario = bind(item.obj, self._fixtures)
        target = Target(scenario, marked.options, marked.faults, max_steps=marked.max_steps)
        super().__init__(item, marked, target)

    def _remarks_on_length(self, most_steps: int) -> list[str]:
        return [_NOTHING_RAN] if most_steps <= 1 else []

    def _causes_of_unsteadiness(self) -> list[str]:
        return [_SHARED] if self._fixtures or self._item.cls else []

    def _trace_rows(self, trace: Path, run: Run, flag: str) -> list[str]:
        return failing.trace_rows(self._item, trace, self._code(run))

    def _code(self, run: Run) -> str | None:
        """The test as CODE, if it can run without pytest."""
        item, engine = self._item, run.sim.engine
        if self._fixtures or item.cls or any(item.iter_markers("usefixtures")):
            return None
        if isinstance(engine.error, pytest.fail.Exception) and engine.log.count == 1:
            return None  # Without `bind`, that is a scenario which cannot be set up.
        if next(iter(inspect.signature(item.obj).parameters)) != "sim":
            return None
        here, module = item.config.invocation_params.dir, item.module.__name__
        # A module of a package may import relatively, and the folder is then on the path too.
        if "." in module and here.joinpath(*module.split(".")).with_suffix(".py") == item.path:
            return f"{module}:{item.originalname}"
        return f"{failing.typed(item, item.path)}:{item.originalname}"
