"""Refuses calls. Code that catches a refusal has not done what it meant to, so it is never `ok`."""

import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from types import FrameType, FunctionType, MethodType
from typing import Any, NoReturn

from dsim.kernel.caught import JUDGED
from dsim.patching.current import ActiveRun, current
from dsim.patching.imports import is_importing_library
from dsim.patching.ownership import is_users, place
from dsim.patching.patcher import Patch
from dsim_traces.errors import UsageError


def refuse(run: ActiveRun, text: str) -> NoReturn:
    """For a refusal that has words of its own. `text` names the call and says what to do."""
    run.sim.engine.properties.doubt(f"The scenario went on after dsim refused a call: {text}.")
    raise UsageError(text)


def refusal(call: str, advice: str) -> UsageError:
    """The error to raise for a call that cannot be simulated, such as "socket.connect()"."""
    error = UsageError(f"{call} would leave the simulation, so it could not replay. {advice}")
    setattr(error, JUDGED, True)
    if (run := current.run) and run.sim.engine.boot.alive and not is_importing_library():
        # If nothing catches the error, the run has no verdict for this to spoil.
        engine = run.sim.engine
        host = f" on {engine.boot.node}" if engine.boot.node else ""
        engine.properties.doubt(
            f"{call} was refused{host}{_origin()}, and the code caught the error, "
            f"so what needed it never ran. {advice}."
        )
    return error


def past_limit(excess: str, advice: str) -> UsageError:
    """A real system might have allowed it, so an error such as EMFILE would be a false alarm."""
    text = f"{excess}, which is past dsim's limit. {advice}"
    error = UsageError(text)
    setattr(error, JUDGED, True)
    if (run := current.run) and run.sim.engine.boot.alive:
        run.sim.engine.doubt(f"The code caught dsim's error, so a part of it never ran: {text}.")
    return error


def refusing(call: str, advice: str) -> Callable[..., NoReturn]:
    """A function that refuses whatever it is given, for `during_runs` or to be a method."""

    def stand_in(*_: object, **__: object) -> NoReturn:
        raise refusal(call, advice)

    return stand_in


def runs_on_host() -> bool:
    run = current.run
    return run is not None and (run.thread is not None or run.sim.engine.boot.node is not None)


def refused_on_hosts(
    home: object, name: str, call: str, advice: str, *, copies: bool = False
) -> Patch:
    """The scenario's own code may still make the call, and so may a library as it is imported."""
    real = getattr(home, name)

    def stand_in(*given: Any, **named: Any) -> Any:
        if runs_on_host() and not is_importing_library():
            raise refusal(call, advice)
        return real(*given[is_bound:], **named)

    is_bound = isinstance(real, MethodType)
    if isinstance(home, type):
        return Patch(home, name, classmethod(stand_in) if is_bound else stand_in)
    return Patch(home, name, staticmethod(stand_in), copies=copies)


def _callers() -> list[FrameType]:
    """Innermost first, as far as the event loop."""
    frames = []
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_globals.get("__name__") != "dsim.kernel.engine":
        frames.append(frame)
        frame = frame.f_back
    return frames


def _origin() -> str:
    """The user's line. A framework may have none on its stack, but holds the function to call."""
    frames = _callers()
    for frame in frames:
        if is_users(frame.f_code, frame.f_globals):
            return f", at {place(frame.f_code, frame.f_lineno)}"
    for frame in frames:
        if str(frame.f_globals.get("__name__")).startswith("dsim."):
            continue
        for function in _functions_among(list(frame.f_locals.values())):
            if is_users(code := function.__code__, function.__globals__):
                return f", for {function.__name__}() at {place(code, code.co_firstlineno)}"
    packages = (str(frame.f_globals.get("__name__")).partition(".")[0] for frame in frames)
    library = next((p for p in packages if p != "dsim" and p not in sys.stdlib_module_names), None)
    return f", in {library}" if library else ""


def _functions_among(values: Iterable[object]) -> Iterator[FunctionType]:
    for value in values:
        if type(value) is FunctionType:
            yield value
        elif type(value) is MethodType:
            yield from _functions_among([value.__func__])
        elif type(value) is partial:
            yield from _functions_among([value.func, *value.args, *value.keywords.values()])
