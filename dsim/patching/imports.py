"""Notes whose module is being imported.

Only a process's first run imports a library, so what it does then must decide no verdict.
"""

import sys
from importlib.machinery import ModuleSpec

from dsim.patching.current import current
from dsim.patching.ownership import Owner, owner_of
from dsim.patching.patcher import Group, Patch


def is_importing_library() -> bool:
    return current.importing not in (None, Owner.USER)


def _load(spec: ModuleSpec) -> object:
    outer, current.importing = current.importing, owner_of(spec.name, str(spec.origin))
    try:
        return _LOAD.displaced(spec)
    finally:
        current.importing = outer


# Every import that has to run a module comes here, and no other does.
_LOAD = Patch(sys.modules["_frozen_importlib"], "_load_unlocked", _load)
IMPORTS = Group("imports", lambda: [_LOAD])
