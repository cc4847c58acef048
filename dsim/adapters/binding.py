"""Makes a scenario of a test function, and lets pytest's own exceptions out of its runs."""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from traceback import walk_tb
from typing import Any
from unittest import SkipTest

import pytest

from dsim.kernel.simulation import Simulation
from dsim.runs.runner import FilePath, Result, Run, SetUpError
from dsim_traces.errors import UsageError

_OUTCOMES = (pytest.skip.Exception, pytest.xfail.Exception, pytest.exit.Exception, SkipTest)


def bind(test: Callable[..., object], fixtures: Mapping[str, object]) -> Callable[..., None]:
    """The result takes `sim`, and as its options the parameters that `fixtures` does not fill."""
    inner = inspect.unwrap(test)  # pytest-asyncio wraps it.
    if inspect.iscoroutinefunction(inner) or inspect.isasyncgenfunction(inner):
        raise UsageError(
            "a dsim test sets a run up and returns, so it is a plain def. "
            "Put the async code in a host: network.host(name, function). "
            "Or leave sim out, and the test itself runs on a host"
        )
    if hasattr(test, "hypothesis"):
        raise UsageError("with @given, leave the marker out and call dsim.run(...).assert_ok()")
    parameters = inspect.signature(test).parameters
    given = {name: fixtures[name] for name in parameters if name in fixtures and name != "sim"}

    @wraps(test)
    def scenario(sim: Simulation, **options: object) -> None:
        try:
            test(sim=sim, **given, **options)
        except pytest.fail.Exception as error:
            if sim.engine.started:
                raise
            sim.engine.fail(error)  # Like a failed assert, and not a run that cannot be set up.

    options = [
        parameter.replace(kind=parameter.KEYWORD_ONLY)
        for name, parameter in parameters.items()
        if name != "sim" and name not in given and parameter.default is not parameter.empty
    ]
    first = inspect.Parameter("sim", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    signed: Any = scenario
    signed.__signature__ = inspect.Signature([first, *options])
    return scenario


def execute(run: Run, trace: FilePath | None = None) -> Result:
    """To the kernel a skip is one more exception, and so a violation."""
    __tracebackhide__ = True
    error: BaseException | None
    try:
        result = run.execute(trace)
    except SetUpError as problem:
        if not is_outcome(error := problem.__cause__):
            raise
    else:
        if not is_outcome(error := run.sim.engine.error):
            return result
    assert error is not None
    raise error


def is_outcome(error: BaseException | None) -> bool:
    """Whether it decides the whole test. A time limit does: shrinking would go on without one."""
    frames = walk_tb(error.__traceback__) if error else ()
    return isinstance(error, _OUTCOMES) or any(
        frame.f_globals.get("__name__") == "pytest_timeout" for frame, _ in frames
    )
