"""Lets a result show itself, in `print` and in a notebook.

Showing takes the viewer, which is layers above this one and slow to import. So it is known here
only by name, and nothing of it is loaded until a result is shown.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import wraps
from importlib import import_module
from typing import Any, ParamSpec, TypeVar

_SUMMARIES = "dsim.notebook.summaries"
_HTML = "dsim.notebook.cell"


@dataclass(frozen=True, slots=True)
class Call:
    function: Callable[..., object]
    arguments: tuple[object, ...]
    keywords: Mapping[str, object]


class Displayable:
    # What the page is made from. In a slot, it stays out of `vars`, `asdict` and comparisons.
    __slots__ = ("_origin",)

    def __init_subclass__(cls) -> None:
        # IPython would prefer a dataclass's own `__repr__` to a method that the class inherits.
        cls._repr_pretty_ = cls._repr_pretty_  # type: ignore[method-assign]

    def __str__(self) -> str:
        return str(import_module(_SUMMARIES).summary(self))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        return str(import_module(_HTML).cell_html(self))

    def __getstate__(self) -> dict[str, object]:
        """Without the origin, since few scenarios can be pickled."""
        return dict(vars(self))


P = ParamSpec("P")
D = TypeVar("D", bound=Displayable)


def noting_origin(function: Callable[P, D]) -> Callable[P, D]:
    """Has each result remember the call that made it."""

    @wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> D:
        __tracebackhide__ = True
        result = function(*arguments, **keywords)
        object.__setattr__(result, "_origin", Call(call, arguments, keywords))
        return result

    return call
