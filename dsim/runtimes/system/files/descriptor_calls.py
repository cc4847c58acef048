"""The functions of `os` and `fcntl` that only a file's descriptor can be given."""

import errno
import fcntl
from collections.abc import Callable, Sequence
from operator import index
from typing import Any

from dsim.runtimes.system.files.process_files import ProcessFiles
from dsim.runtimes.system.os_calls import scatter
from dsim.runtimes.system.waiting import Patience, bytes_of
from dsim.world.files.nodes import File, Folder
from dsim.world.net.readiness import READABLE, os_error


def _lseek(files: ProcessFiles, number: int, offset: int, whence: int, /) -> int:
    return files.opened(number, errno.ESPIPE).seek(index(offset), whence)


def _pread(files: ProcessFiles, number: int, size: int, offset: int, /) -> bytes:
    return files.opened(number, errno.ESPIPE).read_at(offset, size)


def _pwrite(files: ProcessFiles, number: int, data: Any, offset: int, /) -> int:
    return files.opened(number, errno.ESPIPE).write_at(offset, bytes_of(data))


def _preadv(files: ProcessFiles, number: int, buffers: Sequence[Any], at: int, _: int = 0) -> int:
    views = [bytes_of(buffer) for buffer in buffers]
    return scatter(_pread(files, number, sum(map(len, views)), at), views)


def _pwritev(files: ProcessFiles, number: int, buffers: Sequence[Any], at: int, _: int = 0) -> int:
    return _pwrite(files, number, b"".join(buffers), at)


def _ftruncate(files: ProcessFiles, number: int, size: int, /) -> None:
    files.volume.truncate(files.opened(number).file_to_resize(), index(size))


def _fallocate(files: ProcessFiles, number: int, offset: int, size: int, /) -> None:
    opened = files.opened(number, errno.ESPIPE)
    if offset < 0 or size <= 0 or not opened.can_write:
        raise os_error(errno.EBADF if offset >= 0 and size > 0 else errno.EINVAL)
    files.volume.allocate(opened.file_to_resize(), offset + size)


def _fsync(files: ProcessFiles, fd: Any) -> None:
    if not isinstance(node := files.opened(fd).node, File | Folder):
        raise os_error(errno.EINVAL)
    files.sync(node)


def _flock(files: ProcessFiles, descriptor: Any, operation: int, /) -> None:
    opened, kind = files.opened(descriptor), operation & ~fcntl.LOCK_NB
    if kind == fcntl.LOCK_UN:
        opened.unlock()
    elif kind in (fcntl.LOCK_SH, fcntl.LOCK_EX):
        patience = Patience(files.table, 0 if operation & fcntl.LOCK_NB else None)
        patience.until_done(opened, READABLE, lambda: opened.lock(kind))
    else:
        raise os_error(errno.EINVAL)


def _lockf(files: ProcessFiles, descriptor: Any, operation: int, /, *_: int) -> None:
    """Such a lock belongs to the process, and a host has only one, so it is always granted."""
    opened = files.opened(descriptor)
    if operation == fcntl.LOCK_UN:
        return
    if not operation & (fcntl.LOCK_SH | fcntl.LOCK_EX):
        raise ValueError("unrecognized lockf argument")
    if not (opened.can_read if operation & fcntl.LOCK_SH else opened.can_write):
        raise os_error(errno.EBADF)


def _only_check(files: ProcessFiles, number: int, /, *_: int) -> None:
    files.opened(number, errno.ESPIPE)


def unsupported(*_: object, **__: object) -> None:
    """Callers know this error from other file systems, and do without."""
    raise os_error(errno.EOPNOTSUPP)


OS_CALLS: dict[str, Callable[..., object]] = {
    "lseek": _lseek,
    "pread": _pread,
    "pwrite": _pwrite,
    "preadv": _preadv,
    "pwritev": _pwritev,
    "ftruncate": _ftruncate,
    "posix_fallocate": _fallocate,
    "posix_fadvise": _only_check,
    "lockf": _only_check,
    "copy_file_range": unsupported,
    "sync": lambda files: files.sync(None),
    "fsync": _fsync,
    "fdatasync": _fsync,
}
LOCKS: dict[str, Callable[..., object]] = {"flock": _flock, "lockf": _lockf}
