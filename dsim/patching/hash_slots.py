"""Has classes that inherit `object.__hash__` look it up, so that a stand-in for it is called.

CPython copies the C function into a slot of each class. Writing that slot, and not giving the
class a `__hash__`, changes nothing that `dataclass`, a mixin or `inspect` could see.
"""

import ctypes
import sys
from collections.abc import Container
from itertools import chain
from typing import Any
from weakref import ref

from dsim.patching.ownership import Owner, owner_of

# The standard modules whose objects a program is likely to keep in a set.
_STANDARD = (
    *("asyncio.", "_asyncio.", "concurrent.", "threading.", "queue.", "socket.", "ssl."),
    *("socketserver.", "http.", "types.SimpleNamespace.", "functools.partial."),
)
# The position of `tp_hash` in a type, counted from the end of the header that all objects have.
_OFFSET = object.__basicsize__ + 13 * ctypes.sizeof(ctypes.c_void_p)


class _WithOwnHash:
    def __hash__(self) -> int:
        return 0


def _slot_of(kind: type) -> Any:
    return ctypes.c_void_p.from_address(id(kind) + _OFFSET)


_BY_ADDRESS, _BY_LOOKUP = _slot_of(object).value, _slot_of(_WithOwnHash).value
_get_slot = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_int)(
    ("PyType_GetSlot", ctypes.pythonapi)
)
_TP_HASH = 59  # Py_tp_hash, of the stable ABI.
# False on an interpreter that lays its types out in another way.
IS_SUPPORTED = (_get_slot(object, _TP_HASH), _get_slot(_WithOwnHash, _TP_HASH)) == (
    _BY_ADDRESS,
    _BY_LOOKUP,
)
# By the id of each class that has been seen: the slots of those whose instances are numbered.
_seen: dict[int, ref[type]] = {}
_slots: dict[int, Any] = {}


def is_numbered(kind: type) -> bool:
    if (key := id(kind)) not in _seen:
        seen, slots = _seen, _slots  # A class may die after this module's globals are cleared.
        seen[key] = ref(kind, lambda _: (seen.pop(key, None), slots.pop(key, None)))
        if _is_of_a_program(kind):
            slots[key] = _slot_of(kind)
    return key in _slots


def _is_of_a_program(kind: type) -> bool:
    if issubclass(kind, type):  # Classes are hashed to fill caches, in a first run only.
        return False
    module = str(vars(kind).get("__module__") or getattr(kind, "__module__", ""))
    if f"{module}.{kind.__name__}.".startswith(_STANDARD):
        return True
    names = getattr(sys.modules.get(module), "__dict__", {})
    file = str(names.get("__file__") or (".py" if module == "__main__" else ""))
    return owner_of(module, file) in (Owner.USER, Owner.LIBRARY)


def look_up_hashes() -> None:
    """A class that is defined while the stand-in is in place does so of its own accord."""
    kinds: list[type] = [object]
    # The list grows as it is read. This is most of the cost of a short run, so it is left to C.
    kinds.extend(chain.from_iterable(map(type.__subclasses__, kinds)))
    if not all(map(_seen.__contains__, map(id, kinds))):
        for kind in [kind for kind in kinds if id(kind) not in _seen]:
            is_numbered(kind)
    for slot in list(_slots.values()):
        if slot.value == _BY_ADDRESS:
            slot.value = _BY_LOOKUP


def hash_by_address(spared: Container[int]) -> None:
    """Puts the slots back, except those of the classes whose ids are `spared`."""
    inherited: object = object.__hash__
    # The collector may be on, so a class can die at any point here.
    for key, slot in _slots.copy().items():
        kind = reference() if (reference := _seen.get(key)) and key not in spared else None
        if kind is not None and slot.value == _BY_LOOKUP and kind.__hash__ is inherited:
            slot.value = _BY_ADDRESS
