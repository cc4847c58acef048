"""Hears of each call that is about to change a real file during a run, however it was reached."""

import os
from collections.abc import Callable
from typing import Any

from dsim.patching import audit_events
from dsim.patching.current import ActiveRun, current

Listener = Callable[[ActiveRun, str, Any], None]
_CHANGES = frozenset(
    f"os.{name}"
    for name in (
        *("chdir", "chmod", "chown", "link", "mkdir", "remove", "removexattr", "rename", "rmdir"),
        *("setxattr", "symlink", "truncate", "utime"),
    )
) | {"open"}
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_listeners: dict[Listener, None] = {}


def listen(listener: Listener) -> None:
    """It gets the run, the call's name and the path. Python cannot remove the hook for this."""
    if not _listeners:
        audit_events.handle(_CHANGES, _hear)
    _listeners[listener] = None


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    # Python still calls this as it exits, when the module's globals have become None.
    if current is None or (run := current.run) is None:
        return
    # A real descriptor was opened outside the host, by someone who meant it to be real.
    if not isinstance(arguments[0], int) and (event != "open" or arguments[2] & _WRITING):
        for listener in _listeners:
            listener(run, event, arguments[0])
