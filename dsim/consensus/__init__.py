"""Consensus algorithms that replicate a key-value store, and the clients that use it."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dsim.consensus.harness import cluster
    from dsim.consensus.node import Node
    from dsim.consensus.store import Command

__all__ = ["Command", "Node", "cluster"]

# Names are imported on first use, so that a part of this package loads no other.
_HOMES = {"Command": "store", "Node": "node", "cluster": "harness"}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__():
        return __all__
