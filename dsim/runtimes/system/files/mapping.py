"""Stands in for `mmap.mmap`: anonymous memory that is kept the same as a part of a file."""

import errno
import mmap
from operator import index
from typing import Any, Self

from dsim.runtimes.system.files.process_files import ProcessFiles
from dsim.world.files.contents import SECTOR_BYTES
from dsim.world.files.nodes import File
from dsim.world.net.readiness import os_error

_Memory = mmap.mmap


class MappedFile(_Memory):
    """Its methods write through at once. A store through a `memoryview` is found by comparing."""

    _files: ProcessFiles
    _file: File
    _start: int
    _access: int

    def __new__(
        cls,
        files: ProcessFiles,
        fileno: int,
        length: int,
        flags: int = mmap.MAP_SHARED,
        prot: int = mmap.PROT_READ | mmap.PROT_WRITE,
        access: int = mmap.ACCESS_DEFAULT,
        offset: int = 0,
        *,
        trackfd: bool = True,
    ) -> Self:
        opened = files.opened(fileno, errno.ENODEV)
        if not isinstance(file := opened.node, File):
            raise os_error(errno.ENODEV)
        length = _checked_length(length, offset, file.size)
        if access == mmap.ACCESS_DEFAULT:
            access = mmap.ACCESS_COPY if flags & mmap.MAP_PRIVATE else mmap.ACCESS_WRITE
            access = access if prot & mmap.PROT_WRITE else mmap.ACCESS_READ
        if offset % mmap.PAGESIZE:
            raise os_error(errno.EINVAL)
        if not opened.can_read or (access == mmap.ACCESS_WRITE and not opened.can_write):
            raise os_error(errno.EACCES)
        self = super().__new__(cls, -1, length, flags=mmap.MAP_PRIVATE)
        self._files, self._file, self._start, self._access = files, file, offset, access
        file.load()
        file.gather()
        file.is_used = True
        self.show(offset, length)
        if access != mmap.ACCESS_COPY:
            file.mappings.append(self)
            files.volume.mapped[file] = None
        return self

    def __init__(self, *_: object, **__: object) -> None:
        pass

    def show(self, offset: int, size: int) -> None:
        first, end = max(offset, self._start), min(offset + size, self._start + len(self))
        if first < end:
            data = self._file.read(first, end - first).ljust(end - first, b"\0")
            super().__setitem__(slice(first - self._start, end - self._start), data)

    def write_back(self) -> None:
        size = min(len(self), self._file.size - self._start)
        if self._access != mmap.ACCESS_WRITE or size <= 0:
            return
        mine, theirs = self[:size], self._file.read(self._start, size)
        for at in range(0, size if mine != theirs else 0, SECTOR_BYTES):
            if mine[at : at + SECTOR_BYTES] != theirs[at : at + SECTOR_BYTES]:
                self._stored(at, at + SECTOR_BYTES)

    def __setitem__(self, where: Any, value: Any) -> None:
        self._check_writable()
        super().__setitem__(where, value)
        if not isinstance(where, slice):
            self._stored(at := index(where) % len(self), at + 1)
        elif places := range(len(self))[where]:
            self._stored(min(places[0], places[-1]), max(places[0], places[-1]) + 1)

    def write(self, data: Any, /) -> int:
        self._check_writable()
        written = super().write(data)
        self._stored(self.tell() - written, self.tell())
        return written

    def write_byte(self, byte: int, /) -> None:
        self._check_writable()
        super().write_byte(byte)
        self._stored(self.tell() - 1, self.tell())

    def move(self, dest: int, src: int, count: int, /) -> None:
        self._check_writable()
        super().move(dest, src, count)
        self._stored(dest, dest + count)

    def size(self) -> int:
        self.tell()  # It raises if the map is closed.
        return self._file.size

    def resize(self, size: int, /) -> None:
        if self._access != mmap.ACCESS_WRITE:
            raise TypeError("mmap can't resize a readonly or copy-on-write memory map.")
        before = len(self)
        if self._is_attached:
            self.write_back()
        super().resize(size)
        if self._is_attached:
            self._files.volume.truncate(self._file, self._start + size)
            self.show(self._start + before, size - before)

    def flush(self, *span: Any, **named: Any) -> None:
        """It syncs the whole file, as msync(2) may."""
        super().flush(*span, **named)
        if self._access == mmap.ACCESS_WRITE and self._is_attached:
            self._files.sync(self._file)

    def close(self) -> None:
        if self._is_attached:
            self.write_back()
        super().close()
        if self._is_attached:
            self._file.mappings.remove(self)

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _is_attached(self) -> bool:
        return self in self._file.mappings

    def _check_writable(self) -> None:
        if self._access == mmap.ACCESS_READ:
            raise TypeError("mmap can't modify a readonly memory map.")

    def _stored(self, first: int, end: int) -> None:
        end = min(end, len(self), self._file.size - self._start)
        if first < end and self._is_attached:
            self._files.volume.write(self._file, self._start + first, self[first:end])


def _checked_length(length: int, offset: int, size: int) -> int:
    if length < 0 or offset < 0:
        raise OverflowError(
            f"memory mapped {'length' if length < 0 else 'offset'} must be positive"
        )
    if length == 0 and offset >= size:
        raise ValueError(
            "mmap offset is greater than file size" if size else "cannot mmap an empty file"
        )
    if offset + length > size:
        raise ValueError("mmap length is greater than file size")
    return length or size - offset
