"""The entries of `sys.modules` that a program has for itself. All others are shared."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.machinery import FrozenImporter
from itertools import islice
from operator import is_
from pathlib import Path
from types import ModuleType
from typing import Any

from dsim.patching.imports import around_library_imports
from dsim.patching.ownership import Owner, owner_of

# A thread may wait in the middle of an import, and holds the module's lock meanwhile.
_import_locks: dict[str, object] = sys.modules["_frozen_importlib"]._module_locks
# Whether each module is the user's, with the id of the module that the answer is for.
_judged: dict[str, tuple[int, bool]] = {}
# What came with the import of a library, which may make modules by hand as a program may.
_from_libraries: set[str] = set()
# What the last program with these fresh names shared at its start, and so need not be judged again.
_shared_at_start: dict[tuple[str, ...], dict[str, Any]] = {}
# A simulation cannot do without these, whatever files lie beside the program.
ALWAYS_SHARED = frozenset({"dsim", "dsim_traces", "dsim_verify", "greenlet", "orjson", "simpy"})


@contextmanager
def _noting_library_import() -> Iterator[None]:
    before = sys.modules.copy()
    try:
        yield
    finally:
        _from_libraries.update(
            n for n, it in sys.modules.copy().items() if before.get(n, n) is not it
        )


around_library_imports.append(_noting_library_import)


def _is_handmade(name: str, module: object) -> bool:
    """As when a test puts a mock in a library's place."""
    return name not in _from_libraries and _names_in(module).get("__spec__") is None


def _package_of(name: str) -> str:
    return name.partition(".")[0]


def _names_in(module: object) -> dict[str, Any]:
    """Read without the module's own hooks, which may import lazily."""
    is_module = issubclass(type(module), ModuleType)
    return object.__getattribute__(module, "__dict__") if is_module else {}


def _is_users(name: str, module: object) -> bool:
    known = _judged.get(name)
    if known is not None and known[0] == id(module):
        return known[1]
    names = _names_in(module)
    # A namespace package has folders, and no file.
    folders = getattr(names.get("__path__"), "_path", ())
    places = [file] if isinstance(file := names.get("__file__"), str) else folders
    is_users = any(owner_of(name, place) is Owner.USER for place in places)
    _judged[name] = id(module), is_users
    return is_users


def shadowed_in(folder: Path) -> set[str]:
    """The modules that dsim has imported, and that the program would find in its own folder."""
    try:
        names = os.listdir(folder)  # noqa: PTH208  A path for each file would be slow.
    except OSError:
        return set()
    entries = (folder / name for name in names if name.removesuffix(".py") in sys.modules)
    return {
        entry.stem
        for entry in entries
        if entry.stem in sys.modules
        and entry.stem not in (*ALWAYS_SHARED, *sys.builtin_module_names, "encodings")
        and (entry.suffix == ".py" or (entry / "__init__.py").is_file())
        and not FrozenImporter.find_spec(entry.stem)
        and not Path(str(_names_in(sys.modules[entry.stem]).get("__file__"))).is_relative_to(entry)
    }


def _changed_since(earlier: dict[str, Any]) -> list[str]:
    """The names in `sys.modules` that are new, or have another module."""
    now = sys.modules
    is_only_longer = all(map(is_, now.values(), earlier.values())) and all(map(is_, now, earlier))
    if is_only_longer:  # As a rule it is, and this leaves the search to C.
        return list(islice(now, len(earlier), None))
    return [name for name, module in now.items() if earlier.get(name, now) is not module]


class OwnModules:
    """`exchange` puts the program's modules in `sys.modules`, and a second call takes them out."""

    def __init__(self, main: ModuleType, fresh: Iterable[str]) -> None:
        self._fresh = tuple(f"{name}." for name in ("__main__", *fresh))
        # What is out of force at the moment.
        self._modules: dict[str, Any] = {"__main__": main}
        self._locks: dict[str, object] = {}
        # The names of what is in force, and the rest of sys.modules as it was last seen.
        self._names: list[str] = []
        self._shared: dict[str, Any] = {}
        self._is_in_force = False
        # Set it to have an exchange notice an entry that was only replaced.
        self.looks_closely = False

    def is_fresh(self, name: str, file: str) -> bool:
        return f"{name}.".startswith(self._fresh) or owner_of(name, file) is Owner.USER

    def exchange(self) -> None:
        modules = sys.modules
        names = (*self._names, *self._modules)
        leaving = {name: modules.pop(name) for name in names if name in modules}
        if self.looks_closely or not self._is_unchanged():
            self._sort_out(leaving)
        locks, self._locks = self._locks, {}
        if _import_locks:
            packages = set(map(_package_of, leaving))
            for name in [name for name in _import_locks if _package_of(name) in packages]:
                self._locks[name] = _import_locks.pop(name)
        _import_locks.update(locks)
        modules.update(self._modules)
        self._names, self._modules = list(self._modules), leaving
        self._is_in_force = not self._is_in_force

    def _is_unchanged(self) -> bool:
        """An import puts its module last. Looking at all would double the cost of a switch."""
        modules, shared = sys.modules, self._shared
        return len(modules) == len(shared) and next(reversed(modules)) == next(reversed(shared))

    def _sort_out(self, leaving: dict[str, Any]) -> None:
        """Adds what has been imported since the last exchange to `leaving`, unless it is shared."""
        modules, fresh, is_first = sys.modules, self._fresh, not self._shared
        shared = _shared_at_start.pop(fresh, {}) if is_first else self._shared
        new = _changed_since(shared)
        for name in new:
            if f"{name}.".startswith(fresh) or _is_users(name, modules[name]):
                leaving[name] = modules.pop(name)
            elif self._is_in_force and _is_handmade(name, modules[name]):
                leaving[name] = modules.pop(name)
                if name in shared:
                    self._modules[name] = shared[name]
        for name in new:
            is_left = name in modules and "__file__" not in _names_in(modules[name])
            if is_left and _package_of(name) in leaving:
                leaving[name] = modules.pop(name)
        self._shared = modules.copy()
        if is_first:
            _shared_at_start[fresh] = self._shared
