"""The life of a worker process."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from dsim.patching.lingering import many_runs
from dsim.search.fuzz.jobs import perform
from dsim.search.fuzz.target import Target
from dsim_traces.errors import UsageError

# What the cursor holds between jobs. No seed is this large.
NO_SEED = 2**62


def serve(
    pipe: Connection, cursor: Any, target: Target, scratch: str, prepare: Callable[[], None] | None
) -> None:
    """Does jobs until it is killed. `cursor` is shared memory that shows the running seed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_follow_parent, daemon=True).start()
    _silence()
    # A scenario may start processes of its own, as it may under `dsim run`.
    multiprocessing.current_process().daemon = False

    def starting(seed: int) -> None:
        cursor.value = seed

    try:
        if prepare:
            prepare()
        target.scenario  # noqa: B018 (loads it, which is not to count against the first seed)
        gc.freeze()  # Collections then leave the inherited pages shared, and are shorter.
        with many_runs():
            while True:
                reply = perform(target, pipe.recv(), starting, scratch)
                cursor.value = NO_SEED
                pipe.send(reply)
    except UsageError as error:
        pipe.send(UsageError(f"a worker cannot load the scenario: {error}"))
    except Exception:
        pipe.send(RuntimeError(f"in a worker:\n{traceback.format_exc()}"))
    finally:
        os._exit(1)


def _follow_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _silence() -> None:
    import faulthandler

    faulthandler.disable()
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.dup2(nowhere, 2)
    sys.stdout = sys.stderr = os.fdopen(nowhere, "w", encoding="utf-8", errors="replace")
    with suppress(ImportError):
        import resource

        # A scenario that crashes on many seeds would fill the disk.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
