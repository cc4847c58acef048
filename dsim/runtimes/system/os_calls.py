"""The functions of `os` and `fcntl` that take a descriptor."""

import errno
import fcntl
import os
import struct
import termios
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from dsim.patching.patcher import Patch
from dsim.patching.refusals import refusal
from dsim.runtimes.system.descriptors import Descriptors, OpenThing, reservations
from dsim.runtimes.system.entry import in_processes, on_descriptors
from dsim.runtimes.system.pipes import new_pipe
from dsim.runtimes.system.waiting import Patience, bytes_of
from dsim.world.net.readiness import READABLE, os_error

_STATUS_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_APPEND | os.O_SYNC


def _patience(table: Descriptors, thing: OpenThing) -> Patience:
    return Patience(table, None if thing.is_blocking else 0)


def _pipe(table: Descriptors, flags: int = 0, /) -> tuple[int, int]:
    reading, writing = new_pipe()
    reading.is_blocking = writing.is_blocking = not flags & os.O_NONBLOCK
    return table.add(reading), table.add(writing)


def read(table: Descriptors, number: int, size: int, /) -> bytes:
    thing = table.get(number)
    if size < 0:
        raise os_error(errno.EINVAL)
    return _patience(table, thing).until_done(thing, READABLE, lambda: thing.read(size))


def write(table: Descriptors, number: int, data: Any, /) -> int:
    thing = table.get(number)
    with bytes_of(data) as view:
        return _patience(table, thing).write_all(thing, view)


def scatter(data: bytes, buffers: Sequence[memoryview]) -> int:
    done = 0
    for buffer in buffers:
        piece = data[done : done + len(buffer)]
        if piece:
            buffer[: len(piece)] = piece
        done += len(piece)
    return done


def _readv(table: Descriptors, number: int, buffers: Sequence[Any], /) -> int:
    data = read(table, number, sum(len(bytes_of(each)) for each in buffers))
    return scatter(data, [bytes_of(each) for each in buffers])


def _sendfile(table: Descriptors, out_fd: int, in_fd: int, offset: int | None, count: int) -> int:
    thing, size = table.get(out_fd), min(count, 1 << 20)
    start = os.lseek(in_fd, 0, os.SEEK_CUR) if offset is None else offset
    data = os.pread(in_fd, size, start)
    sent = _patience(table, thing).write_all(thing, memoryview(data)) if data else 0
    if offset is None:
        os.lseek(in_fd, start + sent, os.SEEK_SET)
    return sent


def _dup2(table: Descriptors, fd: int, fd2: int, inheritable: bool = True) -> int:
    thing = table.get(fd)
    if fd2 > 2 and not table.covers(fd2) and not reservations.reserve(fd2):
        raise refusal("os.dup2() onto a real descriptor", "Use os.dup()")
    table.add(thing, fd2)
    _set_inheritable(table, fd2, inheritable)
    return fd2


def _close_range(table: Descriptors, low: int, high: int, /) -> None:
    for number in [each for each in table.things if low <= each < high]:
        table.close(number)


def _set_blocking(table: Descriptors, number: int, blocking: bool, /) -> None:
    table.get(number).is_blocking = bool(blocking)


def _get_inheritable(table: Descriptors, number: int, /) -> bool:
    table.get(number)
    return number in table.inheritable


def _set_inheritable(table: Descriptors, number: int, inheritable: bool, /) -> None:
    table.get(number)
    (table.inheritable.add if inheritable else table.inheritable.discard)(number)


def _fcntl(table: Descriptors, number: int, command: int, argument: Any = 0, /) -> int:
    thing = table.get(number)
    match command:
        case fcntl.F_GETFL:
            return thing.flags & _STATUS_FLAGS | os.O_NONBLOCK * (not thing.is_blocking)
        case fcntl.F_SETFL:
            thing.is_blocking = not argument & os.O_NONBLOCK
            thing.flags = thing.flags & ~os.O_APPEND | argument & os.O_APPEND
        case fcntl.F_GETFD:
            return fcntl.FD_CLOEXEC * (number not in table.inheritable)
        case fcntl.F_SETFD:
            _set_inheritable(table, number, not argument & fcntl.FD_CLOEXEC)
        case fcntl.F_DUPFD | fcntl.F_DUPFD_CLOEXEC:
            return table.duplicate(number)
        case _:
            raise refusal(f"fcntl() with command {command}", "Leave it out of the simulation")
    return 0


def _ioctl(table: Descriptors, number: int, request: int, argument: Any = 0, *_: object) -> Any:
    thing = table.get(number)
    if request != termios.FIONREAD:
        raise os_error(errno.ENOTTY)
    count = struct.pack("i", thing.unread_bytes())
    if (view := bytes_of(argument)).readonly:
        return count + bytes(view[len(count) :])
    view[: len(count)] = count
    return 0


_CALLS: dict[str, Callable[..., object]] = {
    "read": read,
    "write": write,
    "readv": _readv,
    "readinto": lambda table, number, buffer: _readv(table, number, [buffer]),
    "writev": lambda table, number, buffers: write(table, number, b"".join(buffers)),
    "sendfile": _sendfile,
    "close": lambda table, fd: table.close(fd),
    "dup": Descriptors.duplicate,
    "dup2": _dup2,
    "fstat": lambda table, fd: table.get(fd).stat(),
    "isatty": lambda table, number: False,
    "get_blocking": lambda table, number: table.get(number).is_blocking,
    "set_blocking": _set_blocking,
    "get_inheritable": _get_inheritable,
    "set_inheritable": _set_inheritable,
}


def os_patches() -> Iterator[Patch]:
    for name in ("pipe", "pipe2"):
        if hasattr(os, name):
            yield in_processes(os, name, _pipe)
    yield in_processes(os, "closerange", _close_range)
    for name, simulated in _CALLS.items():
        if hasattr(os, name):
            yield on_descriptors(os, name, simulated)
    yield on_descriptors(fcntl, "fcntl", _fcntl)
    yield on_descriptors(fcntl, "ioctl", _ioctl)
