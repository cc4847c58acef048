"""Fixed-step games, and four ways to keep their players in sync."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dsim.netcode.game import Game
    from dsim.netcode.own_game import authoritative, lockstep, prediction, rollback

__all__ = ["Game", "authoritative", "lockstep", "prediction", "rollback"]

if not TYPE_CHECKING:
    # Names are imported on first use, so that a part of this package loads no other.
    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        home = "game" if name == "Game" else "own_game"
        return getattr(import_module(f"{__name__}.{home}"), name)

    def __dir__():
        return __all__
