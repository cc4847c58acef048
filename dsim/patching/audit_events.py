"""The one audit hook. Python cannot remove a hook, and calls each for every `id` and `f_code`."""

import sys
from collections.abc import Callable, Iterable
from typing import Any

Handler = Callable[[str, tuple[Any, ...]], None]
_handlers: dict[str, Handler] = {}


def handle(events: Iterable[str], handler: Handler) -> None:
    """From now until the process ends. An event has one handler."""
    if not _handlers:
        sys.addaudithook(_hook)
    _handlers.update(dict.fromkeys(events, handler))


def _hook(event: str, arguments: tuple[Any, ...], _all: dict[str, Handler] = _handlers) -> None:
    # Its default keeps it working when the interpreter has cleared this module's globals.
    if event in _all:
        _all[event](event, arguments)
