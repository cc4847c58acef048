"""The ways in which a program exits, and the violation that a status other than 0 is."""

import os
import sys
from collections.abc import Iterator
from operator import index
from traceback import walk_stack
from typing import Any

from dsim.kernel.exceptions import describe, plain_text
from dsim.patching.ownership import is_machinery
from dsim.patching.patcher import Group, Patch
from dsim.runtimes.programs.streams import Console, Streams
from dsim.runtimes.threads.process import Process
from dsim.runtimes.threads.thread import running
from dsim.runtimes.threads.waits import Wait
from dsim_traces.records import Violation

PROPERTY = "exit status 0"
_ABORTED = 134  # As a shell reports SIGABRT.


class Exit:
    """The last call that sets the status decides, and it counts when the process has ended."""

    def __init__(self, process: Process, title: str) -> None:
        self._process, self._title = process, title
        self._status, self._reason, self._traceback = 0, "", ""
        process.slots.put(Exit, self)
        process.on_end.append(self._report)

    def set(self, code: object, traceback: str) -> None:
        """`code` is what `sys.exit` takes. Only its lowest byte reaches a parent."""
        self._traceback, self._reason = traceback, ""
        if code is None or isinstance(code, int):
            self._status = (code or 0) % 256
        else:
            self._status, self._reason = 1, plain_text(str(code))

    def _report(self) -> None:
        process = self._process
        if not process.boot.alive or process.killed_by:
            return
        engine, streams = process.engine, process.slots.find(Streams)
        engine.emit("program", {"exits": self._status})
        if self._status and not process.excuses(SystemExit(self._status)):
            console = streams and streams.pipes
            said = console.last_errors if isinstance(console, Console) else ()
            ending = f": {self._reason}" if self._reason else "."
            engine.report(
                Violation(
                    PROPERTY,
                    engine.log.count,
                    f"{self._title} exited with status {self._status}{ending}",
                    engine.now,
                    tuple(said),
                    recorded=True,
                    traceback=self._traceback or None,
                )
            )


def _ending_at_once(name: str, status_of: Any) -> Patch:
    def stand_in(*arguments: Any, **keywords: Any) -> None:
        thread = running.thread
        if thread is None or (exit := thread.process.slots.find(Exit)) is None:
            patch.displaced(*arguments, **keywords)
            return
        lines = [
            describe(*each) for each in walk_stack(sys._getframe()) if not is_machinery(each[0])
        ]
        exit.set(status_of(*arguments, **keywords), "\n".join(reversed(lines)))
        thread.process.end()
        thread.block(Wait("nothing"))  # A thread of a process that has ended never comes back.

    patch = Patch(os, name, staticmethod(stand_in), copies=True)
    return patch


def _patches() -> Iterator[Patch]:
    yield _ending_at_once("_exit", lambda status: index(status))
    yield _ending_at_once("abort", lambda: _ABORTED)


EXITS = Group("the exits of programs", _patches, also_in=("os", "posix"))
