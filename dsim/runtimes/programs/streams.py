"""A program's standard streams. What it prints becomes notes in the trace."""

import builtins
import fileinput
import io
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

from dsim.patching.current import current, suspended
from dsim.patching.patcher import Group, Patch
from dsim.runtimes.programs.echo import Echo
from dsim.runtimes.programs.standard_files import Input, Output
from dsim.runtimes.system import os_calls
from dsim.runtimes.system.descriptors import descriptors_of
from dsim.runtimes.threads.process import Process
from dsim.runtimes.threads.thread import running
from dsim_traces.printable import printable_line
from dsim_traces.records import Evidence, Note

_NAMES = ("stdin", "stdout", "stderr")
_MAX_LINE_BYTES = 10_000
_LINES_KEPT = 12


class Pipes(Protocol):
    """The far ends of a program's streams."""

    input: Input
    # Whether standard output waits for a flush, as Python's does when it is a pipe.
    is_buffered: bool

    def write(self, number: int, data: bytes) -> None: ...


class Console:
    """The usual far end. It has no input, and takes output a line at a time."""

    def __init__(self, process: Process) -> None:
        self.last_errors: deque[Evidence] = deque(maxlen=_LINES_KEPT)
        self.input, self.is_buffered = Input(), False
        self._process = process
        self._unfinished = {1: b"", 2: b""}
        process.on_end.append(self._finish_lines)

    def write(self, number: int, data: bytes) -> None:
        *lines, rest = (self._unfinished[number] + data).split(b"\n")
        if len(rest) > _MAX_LINE_BYTES:
            lines, rest = [*lines, rest], b""
        self._unfinished[number] = rest
        for line in lines:
            self._take(_NAMES[number], line.decode(errors="backslashreplace").removesuffix("\r"))

    def _finish_lines(self) -> None:
        for number, rest in self._unfinished.items():
            if rest:
                self.write(number, b"\n")

    def _take(self, stream: str, line: str) -> None:
        process = self._process
        engine, name = process.engine, process.host.name
        if current.run is not None:  # Otherwise it is from `logging`, which has made its own note.
            engine.note(Note(line[:_MAX_LINE_BYTES], stream, name))
        if stream == "stderr" and line.strip("-=^~ "):
            self.last_errors.append(Evidence(engine.log.count, line[:_MAX_LINE_BYTES]))
        if echo := engine.slots.find(Echo):
            label = f"{name}: " if len(process.host.network.hosts) > 1 else ""
            text = "\t".join(map(printable_line, f"{label}{line}".split("\t")))
            with suspended():
                echo.show(stream, f"{text}\n", may_differ=process.switches_in_libraries)


class Streams:
    """`exchange` puts them in `sys`, and a second call takes them out."""

    def __init__(self, process: Process, connect: Callable[[Process], Pipes] = Console) -> None:
        self.pipes = connect(process)
        table = descriptors_of(process)
        table.add(self.pipes.input, 0)
        for number in 1, 2:
            table.add(Output(partial(self.pipes.write, number)), number)
        table.inheritable.update((0, 1, 2))
        stdin = io.TextIOWrapper(_SharedReader(_End(0)), "utf-8", newline="\n")
        stdout: io.TextIOWrapper[Any]
        if self.pipes.is_buffered:
            stdout = io.TextIOWrapper(io.BufferedWriter(_End(1, process)), "utf-8")
            process.at_exit.append(self.flush)
        else:
            stdout = io.TextIOWrapper(_End(1), "utf-8", write_through=True)
        self._stdout = stdout
        stderr = io.TextIOWrapper(_End(2), "utf-8", "backslashreplace", write_through=True)
        self._others = dict(zip(_NAMES, (stdin, stdout, stderr), strict=True))
        self._others |= {f"__{name}__": stream for name, stream in self._others.items()}
        self._file_input: object = None
        process.slots.put(Streams, self)

    def flush(self) -> None:
        with suppress(OSError, ValueError):  # The program has closed it.
            self._stdout.flush()

    def exchange(self) -> None:
        names, mine = vars(sys), self._others
        self._others = {name: names[name] for name in mine}
        names.update(mine)
        # `fileinput.input()` keeps the stream that it reads in a global.
        module = vars(fileinput)
        module["_state"], self._file_input = self._file_input, module["_state"]


def _one_at_a_time(method: Callable[..., Any]) -> Any:
    def locked(self: "_SharedReader", *arguments: Any) -> Any:
        with self.lock:
            return method(self, *arguments)

    return locked


class _SharedReader(io.BufferedReader):
    """A thread waits for input inside the buffer's real lock, where a second reader would fail."""

    def __init__(self, raw: io.RawIOBase) -> None:
        super().__init__(raw)
        self.lock = threading.Lock()

    read = _one_at_a_time(io.BufferedReader.read)
    read1 = _one_at_a_time(io.BufferedReader.read1)
    readinto = _one_at_a_time(io.BufferedReader.readinto)
    readline = _one_at_a_time(io.BufferedReader.readline)
    peek = _one_at_a_time(io.BufferedReader.peek)


class _End(io.RawIOBase):
    """It serves whoever uses it, since a shared library may keep the stream of an earlier boot.

    One under a buffer has an `owner`, or what a crash left in it would be another process's output.
    """

    def __init__(self, number: int, owner: Process | None = None) -> None:
        self._number, self._owner, self.name = number, owner, f"<{_NAMES[number]}>"

    def fileno(self) -> int:
        return self._number

    def readable(self) -> bool:
        return self._number == 0

    def writable(self) -> bool:
        return self._number != 0

    def readinto(self, buffer: Any) -> int | None:
        if (process := self._process()) is None or process.has_ended:
            return 0
        try:
            data = os_calls.read(descriptors_of(process), 0, len(buffer))
        except BlockingIOError:
            return None
        buffer[: len(data)] = data
        return len(data)

    def write(self, buffer: Any) -> int:
        data = bytes(memoryview(buffer))
        if (process := self._process()) is not None:
            if not process.has_ended:
                return os_calls.write(descriptors_of(process), self._number, data)
        elif getattr(outer := getattr(sys, _NAMES[self._number]), "buffer", None) is not self:
            outer.write(data.decode(errors="backslashreplace"))
        return len(data)

    def _process(self) -> Process | None:
        thread = running.thread
        is_program = thread is not None and thread.process.slots.find(Streams)
        return self._owner or (thread.process if thread and is_program else None)


def _patches() -> Iterator[Patch]:
    def read_line(prompt: object = "", /) -> str:
        """Python's own would read the real terminal, if dsim has one."""
        if running.thread is None or not running.thread.process.slots.find(Streams):
            return str(patch.displaced(prompt))
        sys.stdout.write(str(prompt))
        sys.stdout.flush()
        if not (line := sys.stdin.readline()):
            raise EOFError("EOF when reading a line")
        return str(line).removesuffix("\n")

    patch = Patch(builtins, "input", staticmethod(read_line))
    yield patch


INPUT = Group("the input of programs", _patches)
