"""Finds where modules have kept a function, so that a stand-in can be put there for a while."""

import sys
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from functools import cache, partial
from gc import get_referents
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType
from typing import Any

from dsim.patching.ownership import Owner, owner_of_module

# What holds the function, read with `get` and changed by assigning an item, and its key there.
Site = tuple[Any, Any]
_IMMUTABLE_TYPE = 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE
# `@cached(TTLCache(...))` has its clock in a timer, in a cache, in a function's attribute.
_OBJECT_DEPTH = 3
_methods: dict[object, object] = {}


def one_of_its_kind(method: object) -> object:
    """Each `datetime.now` is a new object. From now on, all have the `identity` of this one."""
    return _methods.setdefault(method, method)


def identity(value: object) -> int:
    return id(_methods.get(value, value) if type(value) is BuiltinMethodType else value)


def members_of(home: object) -> Any:
    """The attributes of a module or a class, as something that is used like a dict."""
    if not isinstance(home, type):
        return vars(home)
    return _BuiltInAttributes(home) if home.__flags__ & _IMMUTABLE_TYPE else _Attributes(home)


class _Attributes:
    def __init__(self, owner: type) -> None:
        self._owner = owner
        self.get = vars(owner).get

    def __setitem__(self, name: str, value: object) -> None:
        setattr(self._owner, name, value)

    def __delitem__(self, name: str) -> None:
        delattr(self._owner, name)

    def dict_for(self, name: str) -> Any:
        """A dict to write to in place of `setattr`, if that would do no more than drop caches."""
        is_plain = not name.startswith("__") and type(self._owner) is type
        return get_referents(vars(self._owner))[0] if is_plain else None

    def cache_dropper(self) -> Callable[[], None]:
        return partial(_type_modified(), self._owner)


class _BuiltInAttributes(_Attributes):
    """A type written in C refuses `setattr`, so the dict behind its read-only view is changed.

    That does not reach the methods that C calls through a slot, such as `__init__` or `__add__`.
    """

    def __init__(self, owner: type) -> None:
        self._owner = owner
        (self._members,) = get_referents(vars(owner))
        self._drop_caches = _type_modified()
        self.get = self._members.get

    def __setitem__(self, name: str, value: object) -> None:
        self._members[name] = value
        self._drop_caches(self._owner)

    def __delitem__(self, name: str) -> None:
        del self._members[name]
        self._drop_caches(self._owner)

    def dict_for(self, name: str) -> Any:
        return self._members


@cache
def _type_modified() -> Callable[[type], None]:
    import ctypes  # It is slow to import, and most runs do without it.

    return ctypes.PYFUNCTYPE(None, ctypes.py_object)(("PyType_Modified", ctypes.pythonapi))


class _Static:
    def __init__(self, owner: type) -> None:
        self._owner = owner

    def get(self, name: str) -> object:
        return getattr(vars(self._owner).get(name), "__func__", None)

    def __setitem__(self, name: str, value: Any) -> None:
        setattr(self._owner, name, staticmethod(value))


class _Defaults:
    def __init__(self, function: Any) -> None:
        self._function = function

    def get(self, position: int) -> object:
        return dict(enumerate(self._function.__defaults__ or ())).get(position)

    def __setitem__(self, position: int, value: object) -> None:
        defaults = list(self._function.__defaults__)
        defaults[position] = value
        self._function.__defaults__ = tuple(defaults)


class _Cells:
    def __init__(self, function: Any) -> None:
        self._cells = function.__closure__

    def get(self, position: int) -> object:
        with suppress(ValueError):  # The cell is empty.
            return self._cells[position].cell_contents
        return None

    def __setitem__(self, position: int, value: object) -> None:
        self._cells[position].cell_contents = value


def _state_of(modules: dict[str, ModuleType]) -> object:
    """An import puts its module last, so this changes even if one was dropped for it."""
    return len(modules), next(reversed(modules.values()))


class Copies:
    """The places that hold an object whose id is wanted. Each module is searched once."""

    def __init__(self, wanted: Container[int], also_in: Container[str], inside_libraries: bool):
        self._wanted, self._also_in, self._inside_libraries = wanted, also_in, inside_libraries
        self._searched: dict[str, object] = {}
        self._found: dict[str, list[Site]] = {}
        self._last_seen: object = None
        self.sites: list[Site] = []

    def search_new_modules(self) -> bool:
        """Says whether there were any."""
        try:
            if _state_of(sys.modules) == self._last_seen:
                return False
        except RuntimeError:  # Another thread has just imported one.
            pass
        modules = sys.modules.copy()
        self._last_seen = _state_of(modules)
        searched = self._searched
        for name in [name for name in modules if searched.get(name) is not modules[name]]:
            searched[name] = module = modules[name]
            self._found.pop(name, None)
            if not issubclass(type(module), ModuleType):
                continue
            # Read without the module's own hooks, which may import lazily.
            names = object.__getattribute__(module, "__dict__")
            if getattr(names.get("__spec__"), "_initializing", False):
                searched[name] = self._last_seen = None
            # The standard library's and dsim's copies time real things, such as locks and budgets.
            is_real = owner_of_module(names) in (Owner.STANDARD, Owner.DSIM, Owner.ALGORITHM)
            if (name in self._also_in or not is_real) and (found := self.within(names)):
                self._found[name] = found
        self.sites = [site for found in self._found.values() for site in found]
        return True

    def within(self, names: dict[str, Any]) -> list[Site]:
        """`names` is a module's globals.

        Installed libraries are large, so as a rule only their globals are searched. In other code,
        so are classes, default arguments and closures, where a dataclass has its `default_factory`.
        A group that looks inside libraries also searches the objects in the user's globals.
        """
        members, module, wanted = list(names.items()), names.get("__name__"), self._wanted
        sites: list[Site] = [
            (names, name)
            for name, value in members
            if id(value) in wanted
            or (type(value) is BuiltinMethodType and identity(value) in wanted)
        ]
        owner = owner_of_module(names)
        if owner is Owner.TESTING or (owner is Owner.LIBRARY and not self._inside_libraries):
            return sites
        in_objects = self._inside_libraries and owner is Owner.USER
        for name, value in members:
            if type(value) is FunctionType and value.__module__ == module:
                sites += self._in_function(value)
            elif issubclass(type(value), type) and getattr(value, "__module__", 0) == module:
                sites += self._in_class(value)
            if in_objects and not str(name).startswith("__"):
                sites += self._in_object(value, _OBJECT_DEPTH)
        return sites

    def _in_object(self, holder: object, depth: int) -> Iterator[Site]:
        kind = type(holder)
        if not kind.__dictoffset__ or issubclass(kind, type | ModuleType | staticmethod):
            return
        # A mock or a patcher keeps the real function in order to put it back.
        if kind is MethodType or str(kind.__module__).startswith(("unittest.", "_pytest.", "dsim")):
            return
        with suppress(AttributeError, TypeError):
            attributes = object.__getattribute__(holder, "__dict__")
            for name, value in list(attributes.items()):
                if identity(value) in self._wanted:
                    if name != "__wrapped__":
                        yield attributes, name
                elif depth > 1:
                    yield from self._in_object(value, depth - 1)

    def _in_class(self, owner: type) -> Iterator[Site]:
        for name, member in list(vars(owner).items()):
            if identity(member) in self._wanted:
                yield members_of(owner), name
            elif type(member) is FunctionType:
                yield from self._in_function(member)
            elif type(member) in (staticmethod, classmethod):
                if type(member.__func__) is FunctionType:
                    yield from self._in_function(member.__func__)
                elif type(member) is staticmethod and identity(member.__func__) in self._wanted:
                    yield _Static(owner), name
            elif type(member) is type and member.__qualname__ == f"{owner.__qualname__}.{name}":
                yield from self._in_class(member)

    def _in_function(self, function: Any) -> Iterator[Site]:
        # A stand-in keeps the real function in its closure.
        if function.__globals__.get("__name__", "").startswith("dsim."):
            return
        if type(inner := function.__dict__.get("__wrapped__")) is FunctionType:
            yield from self._in_function(inner) if inner is not function else ()
        for position, value in enumerate(function.__defaults__ or ()):
            if identity(value) in self._wanted:
                yield _Defaults(function), position
        for name, value in (function.__kwdefaults__ or {}).items():
            if identity(value) in self._wanted:
                yield function.__kwdefaults__, name
        if function.__closure__:
            cells = _Cells(function)
            positions = range(len(function.__closure__))
            yield from ((cells, n) for n in positions if identity(cells.get(n)) in self._wanted)


# The ids that any group follows, so that one search of a scenario's globals serves them all.
followed_by_any: set[int] = set()
_ALL_COPIES = Copies(followed_by_any, (), inside_libraries=False)


class Globals:
    """The globals of code that `sys.modules` may lack, or that may have changed.

    The copies in them are looked for once, so make a new one whenever the user's code has run.
    """

    def __init__(self, names: dict[str, Any]) -> None:
        self.names = names
        self._found: tuple[int, list[Site]] | None = None

    def copies(self) -> list[Site]:
        if self._found is None or self._found[0] != len(followed_by_any):
            self._found = len(followed_by_any), _ALL_COPIES.within(self.names)
        return self._found[1]
