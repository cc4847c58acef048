"""Finds the real threads that could end a wait which no simulated thread can."""

import sys
import threading
from traceback import walk_stack

from dsim.patching.ownership import is_users


def real_threads_of_user() -> list[str]:
    """Their names. Call this between turns.

    Those of a test runner or a notebook do not count, or no deadlock could be reported there.
    """
    frames, names = sys._current_frames(), []  # noqa: SLF001
    for thread in threading.enumerate():
        is_other = thread not in (threading.main_thread(), threading.current_thread())
        if not is_other or (innermost := frames.get(thread.ident or 0)) is None:
            continue
        stack = [frame for frame, _ in walk_stack(innermost)]
        modules = [str(frame.f_globals.get("__name__")) for frame in stack]
        has_users_code = any(is_users(frame.f_code, frame.f_globals) for frame in stack)
        is_dsims = any(name.startswith("dsim.") for name in modules)
        if (has_users_code or "logging.handlers" in modules) and not is_dsims:
            names.append(thread.name)
    return sorted(names)
