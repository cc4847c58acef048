"""Stands in for `io.FileIO`. Python's own buffers and text layer go on top of it."""

import errno
import io
import os
import stat
import sys
from collections.abc import Callable
from operator import index
from typing import Any

from dsim.runtimes.system import os_calls
from dsim.runtimes.system.files.open_files import OpenNode
from dsim.runtimes.system.files.path_calls import open_descriptor
from dsim.runtimes.system.files.process_files import ProcessFiles
from dsim.runtimes.system.waiting import bytes_of
from dsim.world.net.readiness import os_error

Opener = Callable[[Any, int], int]
_FLAGS = {
    "r": 0,
    "w": os.O_CREAT | os.O_TRUNC,
    "x": os.O_CREAT | os.O_EXCL,
    "a": os.O_CREAT | os.O_APPEND,
}
_CHUNK_BYTES = 1 << 20
_RealFileIO = io.FileIO


class RawFile(io.RawIOBase):
    """No thread loses its turn in here, since the buffer above holds a real lock meanwhile."""

    _number = -1

    def __init__(
        self,
        files: ProcessFiles,
        file: Any,
        mode: str = "r",
        closefd: bool = True,
        opener: Opener | None = None,
    ) -> None:
        if not set(mode) <= set("rwxab+"):
            raise ValueError(f"invalid mode: {mode}")
        if len(kind := mode.replace("b", "").replace("+", "", 1)) != 1:
            raise ValueError(
                "Must have exactly one of create/read/write/append mode and at most one plus"
            )
        self._files, self._table, self.name, self.closefd = files, files.table, file, closefd
        is_both = "+" in mode
        self._reads, self._writes = kind == "r" or is_both, kind != "r" or is_both
        self.mode = "rb+" if is_both and kind == "w" else f"{kind}b{'+' * is_both}"
        access = os.O_RDWR if is_both else os.O_WRONLY if self._writes else os.O_RDONLY
        flags = _FLAGS[kind] | access | os.O_CLOEXEC
        if isinstance(file, int):
            number = file
        elif not closefd:
            raise ValueError("Cannot use closefd=False with file name")
        elif opener is None:
            number = open_descriptor(files, file, flags, 0o666)
        elif (number := opener(file, flags)) < 0:
            raise ValueError(f"opener returned {number}")
        thing = self._table.get(number)
        if stat.S_ISDIR(thing.stat().st_mode):
            if not isinstance(file, int):
                self._table.close(number)
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR), file)
        self._number, self._seeks = number, isinstance(thing, OpenNode)
        if kind == "a" and self._seeks:
            self.seek(0, os.SEEK_END)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return _RealFileIO

    def __repr__(self) -> str:
        return f"<_io.FileIO name={self.name!r} mode={self.mode!r} closefd={self.closefd}>"

    def fileno(self) -> int:
        self._check()
        # NumPy would hand the number to C. Told that there is none, it calls our methods.
        if sys._getframe(1).f_code.co_name == "isfileobj":
            raise io.UnsupportedOperation("fileno")
        return self._number

    def readable(self) -> bool:
        self._check()
        return self._reads

    def writable(self) -> bool:
        self._check()
        return self._writes

    def seekable(self) -> bool:
        self._check()
        return self._seeks

    def read(self, size: int | None = -1, /) -> Any:
        if size is None or size < 0:
            return self.readall()
        if not self.readable():
            raise io.UnsupportedOperation("File not open for reading")
        try:
            return os_calls.read(self._table, self._number, size)
        except BlockingIOError:
            return None

    def readall(self) -> Any:
        pieces = []
        while piece := self.read(_CHUNK_BYTES):
            pieces.append(piece)
        return b"".join(pieces) if pieces else piece

    def readinto(self, buffer: Any, /) -> int | None:
        view = bytes_of(buffer)
        data = self.read(len(view))
        return None if data is None else os_calls.scatter(data, [view])

    def write(self, data: Any, /) -> int | None:
        if not self.writable():
            raise io.UnsupportedOperation("File not open for writing")
        if self._is_over:
            return len(bytes_of(data))
        try:
            return os_calls.write(self._table, self._number, data)
        except BlockingIOError:
            return None

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        if not self.seekable():
            raise os_error(errno.ESPIPE)
        return 0 if self._is_over else self._files.opened(self._number).seek(index(offset), whence)

    def truncate(self, size: int | None = None, /) -> int:
        if not self.writable():
            raise io.UnsupportedOperation("File not open for writing")
        size = self.tell() if size is None else index(size)
        if not self._is_over:
            self._files.volume.truncate(self._files.opened(self._number).file_to_resize(), size)
        return size

    def close(self) -> None:
        number, self._number = self._number, -1
        super().close()
        if number >= 0 and self.closefd:
            self._table.close(number)

    @property
    def _is_over(self) -> bool:
        """A buffer flushes itself when it is collected, but a crash has lost what it held."""
        return self._table.process.has_ended or not self._table.process.boot.alive

    def _check(self) -> None:
        if self._number < 0:
            raise ValueError("I/O operation on closed file")
