"""Finds the user's functions, classes and modules that a game's code names, or leads to."""

import dis
import sys
from collections import deque
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from importlib import import_module
from importlib.util import find_spec, resolve_name
from types import (
    BuiltinMethodType,
    CodeType,
    FunctionType,
    MethodType,
    MethodWrapperType,
    ModuleType,
)
from typing import Any, NamedTuple

from dsim.patching.ownership import Owner, owner_of, owner_of_code, owner_of_module

ATOMS = frozenset({int, float, complex, str, bytes, bool, type(None)})
CACHED_FUNCTION: Any = type(lru_cache(len))
COMPILED_METHODS = (BuiltinMethodType, MethodWrapperType)
_STORES = {"STORE_GLOBAL", "DELETE_GLOBAL", "STORE_ATTR", "DELETE_ATTR"}


class _Mentions(NamedTuple):
    names: set[str]
    assigned: set[str]
    imports: list[str]


@lru_cache(maxsize=8_192)
def _mentions(code: CodeType) -> _Mentions:
    found = _Mentions(set(code.co_names), set(), [])
    steps = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    for at, step in enumerate(steps):
        if step.opname in _STORES:
            found.assigned.add(step.argval)
        elif step.opname == "IMPORT_NAME":
            found.imports.append("." * steps[at - 2].argval + step.argval)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            inner = _mentions(constant)
            found.names.update(inner.names)
            found.assigned.update(inner.assigned)
            found.imports.extend(inner.imports)
        elif isinstance(constant, str):  # It may be for getattr.
            found.names.add(constant)
    return found


def _package_of(module: object) -> str:
    return str(module).partition(".")[0]


class Reach:
    def __init__(self, game: Any) -> None:
        self.functions: list[FunctionType] = []
        self.classes: list[type] = []
        # The globals of modules, by their id.
        self.modules: dict[int, dict[str, Any]] = {}
        self.names: set[str] = set()
        self.assigned: set[str] = set()
        # The objects that it does not look into, such as a library's.
        self.opaque: list[object] = []
        # The game's own package counts even if it is installed.
        self._package = _package_of(getattr(getattr(game, "func", game), "__module__", None))
        self._left = [game]
        seen: dict[int, object] = {}
        while self._left:
            while self._left:
                if type(value := self._left.pop()) not in ATOMS and id(value) not in seen:
                    seen[id(value)] = value
                    self._visit(value)
            self._left = [
                value
                for names in self.modules.values()
                for name, value in names.items()
                if name in self.names and type(value) not in ATOMS and id(value) not in seen
            ]

    def owns_class(self, kind: type) -> bool:
        module = sys.modules.get(kind.__module__)
        # A file that was run by its path leaves no module behind.
        return module is None or self._owns(owner_of_module(vars(module)), kind.__module__)

    def _owns(self, owner: Owner, module: object) -> bool:
        if owner is Owner.LIBRARY:
            return _package_of(module) == self._package
        return owner is Owner.USER

    def _visit(self, value: Any) -> None:
        kind, left = type(value), self._left
        if kind is FunctionType:
            self._visit_function(value)
        elif issubclass(kind, ModuleType):
            if self._owns(owner_of_module(vars(value)), value.__name__):
                self.modules[id(vars(value))] = vars(value)
        elif issubclass(kind, type):
            if self.owns_class(value):
                self.classes.append(value)
                left += [*value.__bases__, *vars(value).values()]
        elif issubclass(kind, dict):
            left += [*value, *value.values()]
        elif issubclass(kind, list | tuple | set | frozenset | deque):
            left += [kind, *value]
        elif kind is MethodType:
            left += [value.__func__, value.__self__]
        elif kind in COMPILED_METHODS:
            if not isinstance(value.__self__, ModuleType):
                left.append(value.__self__)
        elif kind is partial:
            left += [value.func, value.args, value.keywords]
        elif kind is property:
            left += [value.fget, value.fset]
        elif kind is cached_property:
            left.append(value.func)
        elif kind in (classmethod, staticmethod, CACHED_FUNCTION):
            left.append(value.__wrapped__)
        elif self.owns_class(kind):
            left += [kind, getattr(value, "__dict__", None)]
        else:
            self.opaque.append(value)

    def _visit_function(self, function: FunctionType) -> None:
        names = function.__globals__
        self._left.append(vars(function))
        if not self._owns(owner_of_code(function.__code__, names), names.get("__name__")):
            return
        self.functions.append(function)
        self.modules[id(names)] = names
        mentions = _mentions(function.__code__)
        self.names |= mentions.names
        self.assigned |= mentions.assigned
        self._left += [function.__defaults__, function.__kwdefaults__]
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # The variable has no value yet.
                self._left.append(cell.cell_contents)
        for name in mentions.imports:
            self._import(name, names.get("__package__"))

    def _import(self, name: str, package: str | None) -> None:
        """Left to the first peer that needs it, a module would be shared with all the others."""
        with suppress(Exception):  # If the game does come to this import, it fails there.
            name = resolve_name(name, package)
            top = _package_of(name)
            if name not in sys.modules:
                spec = find_spec(top)
                if spec is None or not self._owns(owner_of(top, str(spec.origin)), top):
                    return
            self._left += [import_module(name), import_module(top)]
