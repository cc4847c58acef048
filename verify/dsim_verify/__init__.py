"""Checkers that work the same on a live run, a trace, and a log from another system."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dsim_verify.histories import HistoryResult, check_history
    from dsim_verify.linearizability.user_model import Model, Refuse

__all__ = ["HistoryResult", "Model", "Refuse", "check_history"]

_HOMES = {
    "HistoryResult": "dsim_verify.histories",
    "Model": "dsim_verify.linearizability.user_model",
    "Refuse": "dsim_verify.linearizability.user_model",
    "check_history": "dsim_verify.histories",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'dsim_verify' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)
