"""A scenario: a function that sets a run up, with what dsim knows about it."""

import difflib
import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, TypeVar, overload

from dsim.kernel.parameters import REQUIRED, Parameter, parameters_of
from dsim_traces.errors import UsageError

F = TypeVar("F", bound=Callable[..., object])


@overload
def scenario(function: F, /) -> F: ...
@overload
def scenario(*, revision: int = 1) -> Callable[[F], F]: ...
def scenario(function: Any = None, /, *, revision: int = 1) -> Any:
    """Marks a function as a scenario. Raise `revision` when a change alters its steps."""

    def mark(function: Any) -> Any:
        function.dsim_revision = revision
        return function

    return mark if function is None else mark(function)


@dataclass(frozen=True)
class Scenario:
    # For the trace: a built-in name, or CODE with no folder in it.
    name: str
    function: Callable[..., object]
    revision: int
    parameters: Mapping[str, Parameter]

    @classmethod
    def of(cls, function: Callable[..., object], name: str | None = None) -> "Scenario":
        name = name or _code_name(function)
        if inspect.isgeneratorfunction(function) or inspect.iscoroutinefunction(function):
            raise UsageError(
                f"{name} yields or awaits. A scenario sets a run up and returns: "
                "put that code in a function of its own, and start it with sim.process(...), "
                "or if it is async, with dsim.Network(sim).host(name, function)"
            )
        if isinstance(function, type) and (
            hasattr(function, "on_message") or hasattr(function, "step")
        ):
            raise UsageError(
                f"{function.__name__} is a class. Make a scenario of it, and name that: "
                f"dsim.consensus.cluster({function.__name__}) for an algorithm, or one such as "
                f"dsim.netcode.rollback({function.__name__}) for a game"
            )
        if not inspect.signature(function).parameters:
            raise UsageError(f"{name} must take the simulation as its first parameter")
        return cls(name, function, getattr(function, "dsim_revision", 1), parameters_of(function))

    @property
    def summary(self) -> str:
        return (inspect.getdoc(self.function) or "").partition("\n")[0]

    def read_files(self, given: Mapping[str, object]) -> dict[str, object]:
        """The user's own options, with each file that they name replaced by its content."""
        return {
            name: self.parameters[name].read(value) if name in self.parameters else value
            for name, value in given.items()
        }

    def resolve(self, given: Mapping[str, object]) -> dict[str, object]:
        """Every option's value: the one given, checked, or else its default."""
        for name in given:
            if name not in self.parameters:
                raise UsageError(
                    f"{self.name} has no option {name!r}. {suggestion(name, self.parameters)}"
                )
        options = {}
        for name, parameter in self.parameters.items():
            if name in given and given[name] is not parameter.default:
                options[name] = parameter.accept(given[name])
            elif parameter.default is REQUIRED:
                raise UsageError(f"{self.name} needs a value for {parameter.flag}")
            else:
                options[name] = parameter.default
        return options


def suggestion(word: str, known: Iterable[str]) -> str:
    """What to tell someone who named `word`, which is not among `known`."""
    names = list(known)
    if close := difflib.get_close_matches(word, names, n=1, cutoff=0.7):
        return f"Did you mean {close[0]}?"
    listed = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
    return f"Choose from: {listed}" if names else "There are none."


def _code_name(function: Callable[..., object]) -> str:
    if hasattr(function, "dsim_name"):  # It was made by a factory, for the caller of that.
        return str(function.dsim_name())
    plain = inspect.unwrap(getattr(function, "func", function))
    file = PurePath(plain.__code__.co_filename).name if hasattr(plain, "__code__") else "unknown"
    return f"{file}:{getattr(plain, '__name__', 'scenario')}"
