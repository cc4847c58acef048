"""Finds where a module has kept a function, so that a stand-in can be put there for a while."""

from collections.abc import Container, Iterator
from contextlib import suppress
from types import FunctionType
from typing import Any

# What holds the function, read with `get` and changed by assigning an item, and its key there.
Site = tuple[Any, Any]


class _Attributes:
    def __init__(self, owner: object) -> None:
        self._owner = owner

    def get(self, name: str) -> object:
        return vars(self._owner).get(name)

    def __setitem__(self, name: str, value: object) -> None:
        setattr(self._owner, name, value)


class _Defaults:
    def __init__(self, function: Any) -> None:
        self._function = function

    def get(self, position: int) -> object:
        return dict(enumerate(self._function.__defaults__ or ())).get(position)

    def __setitem__(self, position: int, value: object) -> None:
        defaults = list(self._function.__defaults__)
        defaults[position] = value
        self._function.__defaults__ = tuple(defaults)


class _Closure:
    def __init__(self, function: Any) -> None:
        self._cells = function.__closure__

    def get(self, position: int) -> object:
        with suppress(ValueError):  # The cell is empty.
            return self._cells[position].cell_contents
        return None

    def __setitem__(self, position: int, value: object) -> None:
        self._cells[position].cell_contents = value


def sites_in(module: dict[str, Any], wanted: Container[int]) -> list[Site]:
    """The places that hold an object whose id is wanted. `module` is a module's globals.

    Installed libraries are large, so only their globals are searched. In other code, so are
    classes, default arguments and closures, where a dataclass keeps its `default_factory`.
    """
    members = list(module.items())
    sites: list[Site] = [(module, name) for name, value in members if id(value) in wanted]
    if "-packages" not in str(module.get("__file__")):
        for _, value in members:
            is_code = type(value) is FunctionType or issubclass(type(value), type)
            if is_code and getattr(value, "__module__", None) == module.get("__name__"):
                sites += (site for site in _within(value) if id(site[0].get(site[1])) in wanted)
    return sites


def _within(code: Any) -> Iterator[Site]:
    if type(code) is FunctionType:
        yield from ((_Defaults(code), n) for n in range(len(code.__defaults__ or ())))
        yield from ((code.__kwdefaults__, name) for name in code.__kwdefaults__ or ())
        yield from ((_Closure(code), n) for n in range(len(code.__closure__ or ())))
        return
    for name, member in list(vars(code).items()):
        if type(member) is FunctionType:
            yield from _within(member)
        else:
            yield _Attributes(code), name
