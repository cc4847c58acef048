"""Records the client operations of a live system, for the linearizability checker.

An invocation is written before its operation starts and a completion after it ends, all under one
lock. So if the file says that one operation ended before another began, it really did.
"""

import os
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from types import TracebackType
from typing import Any, NoReturn, Self
from weakref import WeakKeyDictionary

from dsim_traces.errors import InputError, UsageError
from dsim_traces.histories.pairing import plain_name, shown
from dsim_traces.histories.recording_file import RecordingFile, encoded

_Exceptions = type[Exception] | Iterable[type[Exception]]

_AS_INVOKED: Any = object()
_OBSERVERS = frozenset({"read", "r", "get", "dequeue", "contains", "txn"})
_WITHOUT_RESULT = frozenset({"write", "put", "acquire", "release"})
_ONE_PROCESS = "a recorder belongs to the process that made it. Run clients as threads or tasks"


class Recorder:
    """Writes a history to `path`, from any number of threads and asyncio tasks.

    An exception that leaves an operation's block makes it `info`, and propagates. Those named in
    `info` are swallowed. Those named in `fail` mean that it did not happen, and are swallowed too.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        info: _Exceptions = (),
        fail: _Exceptions = (),
        overwrite: bool = False,
    ) -> None:
        self._outcomes = _classes(fail, "fail") | _classes(info, "info")
        self._pid = os.getpid()
        # Re-entrant, since a signal handler or an abandoned coroutine may record at any moment.
        self._lock = threading.RLock()
        self._idle: WeakKeyDictionary[object, list[int]] = WeakKeyDictionary()
        self._assigned = 0  # Each number below this is assigned or named.
        self._named: dict[str | int, bool] = {}  # Whether it has an open operation.
        self._file = RecordingFile(path, overwrite)

    def operation(
        self, f: str, value: object = None, *, key: object = None, process: str | int | None = None
    ) -> "LiveOperation":
        """Writes the invocation. Start the real operation only after this returns."""
        members = f'"f":{_function(f)}'
        if key is not None:
            members += f',"key":{encoded(key, f"the key of {f}")}'
        argument = encoded(value, f"the value of {f}")
        name = plain_name(f)
        needs_result = name in _OBSERVERS or (value is None and name not in _WITHOUT_RESULT)
        with self._locked():
            idle = None
            if process is None:
                idle = self._idle.setdefault(_caller(), [])
                process = idle.pop() if idle else self._fresh_number()
            else:
                self._claim(process)
            operation = LiveOperation(self, process, idle, f, members, argument, needs_result)
            operation._write("invoke", argument)
        return operation

    def note(self, f: str, value: object = None) -> None:
        """Adds an entry of the nemesis, such as a fault. It is not an operation."""
        members = f'"f":{_function(f)},"value":{encoded(value, f"the value of {f}")}'
        with self._locked():
            self._file.append(f'"process":"nemesis","type":"info",{members}')

    def close(self) -> None:
        """Operations still open count as `info`. Raises if any write failed, in any thread."""
        if os.getpid() == self._pid:
            with self._lock:
                self._file.close()
                self._file.raise_failure()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        try:
            self.close()
        except InputError:
            if error is None:
                raise

    def __reduce__(self) -> NoReturn:
        raise UsageError(_ONE_PROCESS)

    def _locked(self) -> threading.RLock:
        # Checked first: after a fork, the lock may be held by a thread that no longer exists.
        if os.getpid() != self._pid:
            raise UsageError(_ONE_PROCESS)
        return self._lock

    def _fresh_number(self) -> int:
        number = next(n for n in count(self._assigned) if n not in self._named)
        self._assigned = number + 1
        return number

    def _claim(self, process: str | int) -> None:
        if type(process) not in (str, int):
            raise UsageError(f"a process is a string or an integer, not {shown(process)}")
        if isinstance(process, str) and plain_name(process) == "nemesis":
            raise UsageError("the entries of nemesis are never checked. Use note(), or a new name")
        if (
            isinstance(process, int)
            and process not in self._named
            and 0 <= process < self._assigned
        ):
            raise UsageError(f"process {process} was assigned to a thread or task. Use a string")
        if self._named.get(process):
            raise UsageError(
                f"process {shown(process)} has an open operation. Give each client its own "
                "process, or leave the process out"
            )
        self._named[process] = True


class LiveOperation:
    """An operation that has been invoked. Complete it once, with `ok`, `fail` or `info`."""

    def __init__(
        self,
        recorder: Recorder,
        process: str | int,
        idle: list[int] | None,
        f: str,
        members: str,
        argument: str,
        needs_result: bool,
    ) -> None:
        self._recorder = recorder
        self._process, self._idle = process, idle
        self._process_text = encoded(process, "the process")
        self._f, self._members, self._argument = f, members, argument
        self._needs_result = needs_result
        self._outcome: str | None = None

    def ok(self, value: object = _AS_INVOKED) -> None:
        """It happened. A read passes what it saw."""
        if value is not _AS_INVOKED:
            self._complete("ok", encoded(value, f"the result of {self._f}"))
        elif self._needs_result:
            raise UsageError(f"{self._f} needs its result: ok(value), or ok(None) for nil")
        else:
            self._complete("ok", self._argument)

    def fail(self) -> None:
        """It did not happen, and never will."""
        self._complete("fail", self._argument)

    def info(self) -> None:
        """Nobody knows: it may take effect at any later time, or never."""
        self._complete("info", self._argument)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> bool:
        if os.getpid() != self._recorder._pid:
            return False  # A forked child leaves its parent's block.
        if kind is None:
            if self._outcome is None:
                self.info()
                raise UsageError(
                    f"the block of {self._f} ended without ok(), fail() or info(), "
                    "so it was recorded as info"
                )
            return False
        # Our own errors are never swallowed, even by info=Exception.
        outcomes = {} if issubclass(kind, UsageError) else self._recorder._outcomes
        named = next((outcomes[base] for base in kind.__mro__ if base in outcomes), None)
        if self._outcome is None:
            cause = encoded(kind.__name__, "the error")
            try:
                self._complete(named or "info", f'{self._argument},"error":{cause}')
            except InputError:
                if named:  # Otherwise the exception under way, such as a cancellation, goes on.
                    raise
        return named is not None

    def _complete(self, outcome: str, value: str) -> None:
        with self._recorder._locked():
            if self._outcome is not None:
                raise UsageError(
                    f"the {self._f} of process {self._process} is completed twice: "
                    f"with {self._outcome}(), then with {outcome}()"
                )
            # In this order, an interrupt can leave the operation open, but never complete it twice.
            self._outcome = outcome
            self._write(outcome, value)
            if self._idle is None:
                self._recorder._named[self._process] = False
            elif outcome != "info":  # As in Jepsen, a number is not used again after info.
                self._idle.append(int(self._process))

    def _write(self, type: str, value: str) -> None:
        self._recorder._file.append(
            f'"process":{self._process_text},"type":"{type}",{self._members},"value":{value}'
        )


def _caller() -> object:
    """The running task, or else the thread."""
    if asyncio := sys.modules.get("asyncio"):
        # AttributeError: another thread is still importing it.
        with suppress(RuntimeError, AttributeError):
            if task := asyncio.current_task():
                return task
    return threading.current_thread()


def _function(f: object) -> str:
    if not isinstance(f, str) or not plain_name(f):
        raise UsageError(f'a function is a name such as "write", not {shown(f)}')
    return encoded(f, "the function")


def _classes(given: _Exceptions, outcome: str) -> dict[type, str]:
    classes = list(given) if isinstance(given, Iterable) else [given]
    for kind in classes:
        if not (isinstance(kind, type) and issubclass(kind, Exception)):
            raise UsageError(
                f"{outcome}= takes subclasses of Exception, not {shown(kind)}. "
                "Cancellation and Ctrl-C always become info, and propagate"
            )
    return dict.fromkeys(classes, outcome)
