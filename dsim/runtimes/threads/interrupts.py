"""Makes Ctrl-C end the run even if it lands in code that catches everything, as a pool does."""

import threading
from _signal import SIGINT, default_int_handler, getsignal, signal  # type: ignore[import-not-found]
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


class Interrupts:
    def __init__(self) -> None:
        self._is_pending = False

    @contextmanager
    def noticed(self) -> Iterator[None]:
        """A handler that the caller has installed is left alone."""
        is_main = threading.current_thread() is threading.main_thread()
        if not is_main or getsignal(SIGINT) is not default_int_handler:
            yield
            return
        signal(SIGINT, self._on_signal)
        try:
            yield
        finally:
            signal(SIGINT, default_int_handler)
            self._is_pending = False

    def check(self) -> None:
        if self._is_pending:
            self._is_pending = False
            raise KeyboardInterrupt

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        self._is_pending = True
        raise KeyboardInterrupt
