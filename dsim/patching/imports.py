"""Notes whose module is being imported.

Only a process's first run imports a library, so what it does then must decide no verdict.
"""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from importlib.machinery import ModuleSpec

from dsim.patching.current import current
from dsim.patching.ownership import Owner, owner_of
from dsim.patching.patcher import Group, Patch, real_of

# Each is entered while a module that is not the user's is imported, with all that it imports.
around_library_imports: list[Callable[[], AbstractContextManager[object]]] = []
# Each is called with the name of a module that has just been imported.
after_imports: list[Callable[[str], None]] = []


def is_importing_library() -> bool:
    return current.importing not in (None, Owner.USER)


def _load(spec: ModuleSpec) -> object:
    outer, current.importing = current.importing, owner_of(spec.name, str(spec.origin))
    try:
        with ExitStack() as stack:
            if is_importing_library() and outer in (None, Owner.USER):
                for context in around_library_imports:
                    stack.enter_context(context())
            module = _LOAD.displaced(spec)
        if current.importing in (Owner.STANDARD, Owner.DSIM):
            _give_real_clocks(getattr(module, "__dict__", {}))
        for hook in after_imports:
            hook(spec.name)
        return module
    finally:
        current.importing = outer


def _give_real_clocks(names: dict[str, object]) -> None:
    """Had the module been imported before the run, its copies would be real."""
    for name, value in list(names.items()):
        real = real_of(value)
        if real is not value and getattr(real, "__module__", None) == "time":
            names[name] = real


# Every import that has to run a module comes here, and no other does.
_LOAD = Patch(sys.modules["_frozen_importlib"], "_load_unlocked", _load)
IMPORTS = Group("imports", lambda: [_LOAD])
