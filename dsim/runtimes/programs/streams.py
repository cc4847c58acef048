"""A program's standard streams. What it prints becomes notes in the trace."""

import io
import sys
from collections import deque
from collections.abc import Callable
from typing import Any, Protocol

from dsim.patching.current import current, suspended
from dsim.runtimes.programs.echo import Echo
from dsim.runtimes.threads.process import Process
from dsim.runtimes.threads.thread import running
from dsim_traces.printable import printable_line
from dsim_traces.records import Evidence, Note

_NAMES = ("stdin", "stdout", "stderr")
_MAX_LINE_BYTES = 10_000
_LINES_KEPT = 12


class Pipes(Protocol):
    """The far ends of a program's streams. Its own threads call these, and may be blocked."""

    def read(self, most: int) -> bytes:
        """No bytes mean the end of the input."""

    def write(self, number: int, data: bytes) -> None: ...


class Console:
    """The usual far end. It has no input, and takes output a line at a time."""

    def __init__(self, process: Process) -> None:
        self.last_errors: deque[Evidence] = deque(maxlen=_LINES_KEPT)
        self._process = process
        self._unfinished = {1: b"", 2: b""}
        process.on_end.append(self._finish_lines)

    def read(self, most: int) -> bytes:
        return b""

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
        stdin = io.TextIOWrapper(io.BufferedReader(_End(0)), "utf-8")
        stdout = io.TextIOWrapper(_End(1), "utf-8", write_through=True)
        stderr = io.TextIOWrapper(_End(2), "utf-8", "backslashreplace", write_through=True)
        self._others = dict(zip(_NAMES, (stdin, stdout, stderr), strict=True))
        self._others |= {f"__{name}__": stream for name, stream in self._others.items()}
        process.slots.put(Streams, self)

    def exchange(self) -> None:
        names, mine = vars(sys), self._others
        self._others = {name: names[name] for name in mine}
        names.update(mine)


class _End(io.RawIOBase):
    """It serves whoever uses it, since a shared library may keep the stream of an earlier boot."""

    def __init__(self, number: int) -> None:
        self._number, self.name = number, f"<{_NAMES[number]}>"

    def fileno(self) -> int:
        return self._number

    def readable(self) -> bool:
        return self._number == 0

    def writable(self) -> bool:
        return self._number != 0

    def readinto(self, buffer: Any) -> int:
        streams = running.thread and running.thread.process.slots.find(Streams)
        data = streams.pipes.read(len(buffer)) if streams else b""
        buffer[: len(data)] = data
        return len(data)

    def write(self, buffer: Any) -> int:
        data, thread = bytes(memoryview(buffer)), running.thread
        if thread is not None and (streams := thread.process.slots.find(Streams)):
            if not thread.process.has_ended:
                streams.pipes.write(self._number, data)
        elif getattr(outer := getattr(sys, _NAMES[self._number]), "buffer", None) is not self:
            outer.write(data.decode(errors="backslashreplace"))
        return len(data)
