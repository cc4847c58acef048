"""A line that rewrites itself while a search runs."""

import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_EVERY_S = 0.2


@contextmanager
def progress_line() -> Iterator[Callable[[str], None]]:
    """Shows nothing unless standard error is a terminal, and leaves nothing behind."""
    terminal = sys.stderr.isatty()
    shown_at, width = time.monotonic(), 0

    def show(text: str) -> None:
        nonlocal shown_at, width
        if terminal and time.monotonic() - shown_at >= _EVERY_S:
            text = text.ljust(width)[: shutil.get_terminal_size().columns - 1]
            shown_at, width = time.monotonic(), len(text)
            sys.stderr.write(f"\r{text}")
            sys.stderr.flush()

    try:
        yield show
    finally:
        if width:
            sys.stderr.write(f"\r{' ' * (width + 2)}\r")  # The terminal may have added ^C.
            sys.stderr.flush()
