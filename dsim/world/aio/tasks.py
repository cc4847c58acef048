"""The tasks of a simulated loop."""

import asyncio
from typing import Any


class Task(asyncio.Task[Any]):
    """Hashes by its number, so that a set of tasks has the same order in every run."""

    def __init__(self, code: Any, number: int, **options: Any) -> None:
        self._number = number
        super().__init__(code, **options)

    def __hash__(self) -> int:
        return self._number

    def cancel(self, msg: Any = None) -> bool:
        """In asyncio, cancelling a task that has failed already hides its exception."""
        return not is_a_slip(self._exception) and super().cancel(msg)


def is_a_slip(error: BaseException | None) -> bool:
    """Whether it is a kind that programs raise by mistake, and not as part of their working."""
    is_built_in = isinstance(error, Exception) and type(error).__module__ == "builtins"
    return is_built_in and not isinstance(error, OSError | EOFError | StopAsyncIteration)
