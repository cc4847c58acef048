"""What Python keeps for each real thread, and so must change hands when greenlets switch."""

import sys
from collections.abc import Callable
from typing import Any

from dsim.runtimes.threads.locals import Locals

_NO_HOOKS = (None, None)


class ThreadState:
    """`exchange` puts this state in force, and a second call takes it back.

    A main thread has no locals of its own. Modules were imported by the real thread, and what
    they stored in a `threading.local` then is meant for the main thread.
    """

    def __init__(self, *, is_main: bool) -> None:
        self._locals = None if is_main else Locals()
        self._loop: Any = None
        self._task: Any = None
        self._hooks: Any = _NO_HOOKS

    def exchange(self) -> None:
        if (tasks := sys.modules.get("_asyncio")) is None:  # It is slow to import.
            if self._locals:
                self._locals.exchange()
            return
        loop, task, hooks = tasks._get_running_loop(), None, sys.get_asyncgen_hooks()
        # From Python 3.14 the current task belongs to the thread, and before that to the loop.
        if sys.version_info >= (3, 14) and loop and (task := tasks.current_task(loop)):
            tasks._leave_task(loop, task)
        if self._locals:
            self._locals.exchange()
        tasks._set_running_loop(self._loop)
        if self._task is not None:
            tasks._enter_task(self._loop, self._task)
        if hooks != self._hooks:
            sys.set_asyncgen_hooks(*self._hooks)
        self._loop, self._task, self._hooks = loop, task, hooks

    def drop_locals(self, restore_own: Callable[[], None]) -> None:
        """Called by the thread itself as it ends, since their finalizers may wait for a lock.

        `restore_own` sets the locals of dsim itself again.
        """
        if self._locals:
            self._locals.drop(restore_own)
