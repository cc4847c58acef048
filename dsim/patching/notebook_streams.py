"""Keeps a notebook's standard streams out of the simulation.

They are a library's Python code, with locks and sockets of its own. A thread that printed could
lose its turn inside them, and the same seed would give one run in a notebook and another elsewhere.
"""

import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import Any

from dsim.patching.current import active_runs, suspended

_JUPYTER = "ipykernel."


class _Stream:
    """Holds what simulated threads write. It outlives the run if a logging handler has kept it."""

    def __init__(self, real: Any) -> None:
        self._real = real
        self._held: list[str] = []

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        self._held.append(text)
        self.pass_on()
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def flush(self) -> None:
        """A notebook's stream sends its text on by itself."""

    def pass_on(self) -> None:
        if self._held and all(run.thread is None for run in active_runs):
            held, self._held = self._held, []
            with suspended():
                self._real.write("".join(held))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


@contextmanager
def shielding_notebook_streams() -> Iterator[None]:
    with ExitStack() as stack:
        for real, redirect in (sys.stdout, redirect_stdout), (sys.stderr, redirect_stderr):
            if type(real).__module__.startswith(_JUPYTER):
                stream = _Stream(real)
                stack.callback(stream.pass_on)
                stack.enter_context(redirect(stream))
        yield
