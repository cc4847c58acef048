"""The tasks of a simulated loop."""

import asyncio
import sys
from typing import Any

from dsim.kernel.caught import within

# The callbacks with which `gather` and `shield` take the outcome of a task.
_RELAYS = ("_done_callback", "_inner_done_callback", "_log_on_exception")


class Task(asyncio.Task[Any]):
    """Hashes by its number, so that a set of tasks has the same order in every run."""

    def __init__(self, code: Any, number: int, **options: Any) -> None:
        self._number = number
        super().__init__(code, **options)

    def __hash__(self) -> int:
        return self._number

    def cancel(self, msg: Any = None) -> bool:
        """In asyncio, cancelling a task that has failed already hides its exception."""
        return not is_programming_error(self._exception) and super().cancel(msg)

    def exception(self) -> BaseException | None:
        """`gather` and `shield` read an exception that they have nobody to give to, to hide it."""
        error: BaseException | None = self._exception
        if error is not None:
            caller = sys._getframe(1)
            is_relay = caller.f_globals is vars(asyncio.tasks) and caller.f_code.co_name in _RELAYS
            if is_relay:
                outer = caller.f_locals.get("outer")
                if _is_lost(error, outer):
                    return error
                if _is_hidden_mistake(error, outer._exception):  # type: ignore[union-attr]
                    self.get_loop().ledger.warn_of(error)  # type: ignore[attr-defined]
        return super().exception()


def _is_lost(error: BaseException, outer: Any) -> bool:
    if outer is None or outer.cancelled():
        return True
    first = outer._exception
    if isinstance(first, asyncio.CancelledError):
        return is_programming_error(error)
    # Code that awaits a gather asks for its first failure only, but expects no failed assert.
    is_later = first is not None and not isinstance(first, AssertionError)
    return is_later and any(isinstance(each, AssertionError) for each in within(error))


def _is_hidden_mistake(error: BaseException, first: BaseException | None) -> bool:
    """Code that catches a gather's first failure expects more of that kind, but of no other."""
    return first is not None and type(error) is not type(first) and is_programming_error(error)


def is_programming_error(error: BaseException | None) -> bool:
    """Whether it is a kind that programs raise by mistake, and not as part of their working."""
    is_built_in = isinstance(error, Exception) and type(error).__module__ == "builtins"
    return is_built_in and not isinstance(error, OSError | EOFError | StopAsyncIteration)
