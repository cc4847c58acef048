"""A file that SQLite has open. Each public method is a member of its sqlite3_io_methods."""

import ctypes
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol

from dsim.runtimes.system.sqlite.library import BUSY, NOTFOUND, OK, POWERSAFE_OVERWRITE, SHORT_READ
from dsim.runtimes.system.sqlite.locks import NONE, Locks, WalIndex
from dsim.world.files.contents import Edit
from dsim.world.files.nodes import BLOCK_BYTES, File, Node
from dsim.world.files.volume import Volume

_FCNTL_HAS_MOVED = 20


class Machine(Protocol):
    """What a file needs of its VFS."""

    def changing(self) -> Volume: ...

    def sync(self, node: Node) -> None: ...

    def find(self, path: str) -> Node | None: ...

    def create(self, path: str) -> None: ...

    def remove(self, path: str) -> None: ...

    def let_fault_strike(self) -> None: ...


class OpenFile:
    """On its own it is a temporary file, which has no name and is kept in memory."""

    def __init__(self, locks: Locks, index: WalIndex) -> None:
        self._locks, self.index = locks, index
        self._contents = bytearray()

    def close(self) -> int:
        self._locks.lower(id(self), NONE)
        self.index.leave(id(self))
        return OK

    def read(self, buffer: int, size: int, offset: int) -> int:
        data = self._read(offset, size)
        ctypes.memmove(buffer, data.ljust(size, b"\0"), size)
        return OK if len(data) == size else SHORT_READ

    def write(self, buffer: int, size: int, offset: int) -> int:
        Edit(0, offset, ctypes.string_at(buffer, size)).apply(self._contents)
        return OK

    def truncate(self, size: int) -> int:
        Edit(0, size).apply(self._contents)
        return OK

    def sync(self, _flags: int) -> int:
        return OK

    def size(self, answer: Any) -> int:
        answer[0] = len(self._contents)
        return OK

    def lock(self, level: int) -> int:
        return OK if self._locks.take(id(self), level) else BUSY

    def unlock(self, level: int) -> int:
        self._locks.lower(id(self), level)
        return OK

    def check_reserved(self, answer: Any) -> int:
        answer[0] = self._locks.has_writer()
        return OK

    def control(self, operation: int, argument: int) -> int:
        return NOTFOUND

    def sector_size(self) -> int:
        return BLOCK_BYTES

    def characteristics(self) -> int:
        return POWERSAFE_OVERWRITE

    def map_index(self, region: int, size: int, extends: int, answer: Any) -> int:
        self.index.users.add(id(self))
        answer[0] = self.index.address_of(region, size, extends=bool(extends))
        return OK

    def lock_index(self, first: int, count: int, flags: int) -> int:
        return OK if self.index.lock(id(self), first, count, flags) else BUSY

    def barrier(self) -> int:
        return OK

    def unmap_index(self, deletes: int) -> int:
        self.index.leave(id(self))
        return OK

    def _read(self, offset: int, size: int) -> bytes:
        return bytes(self._contents[offset : offset + size])


class DiskFile(OpenFile):
    def __init__(self, machine: Machine, path: str, file: File, locks: Locks, index: WalIndex):
        super().__init__(locks, index)
        self._machine, self._path, self._file = machine, path, file
        # Called once, after its first sync.
        self.secure_name: Callable[[], None] | None = None
        file.is_used = True

    def write(self, buffer: int, size: int, offset: int) -> int:
        data = ctypes.string_at(buffer, size)
        while data:
            written = self._machine.changing().write(self._file, offset, data)
            data, offset = data[written:], offset + written
        self._machine.let_fault_strike()
        return OK

    def truncate(self, size: int) -> int:
        self._machine.changing().truncate(self._file, size)
        return OK

    def sync(self, _flags: int) -> int:
        self._machine.sync(self._file)
        if self.secure_name is not None:
            self.secure_name()
            self.secure_name = None
        return OK

    def size(self, answer: Any) -> int:
        answer[0] = self._file.size
        return OK

    def control(self, operation: int, argument: int) -> int:
        if operation != _FCNTL_HAS_MOVED:
            return NOTFOUND
        ctypes.c_int.from_address(argument).value = self._machine.find(self._path) is not self._file
        return OK

    def map_index(self, region: int, size: int, extends: int, answer: Any) -> int:
        # The index is in memory, but programs expect to see its file.
        if not self.index.users:
            with suppress(OSError):
                self._machine.create(f"{self._path}-shm")
        return super().map_index(region, size, extends, answer)

    def unmap_index(self, deletes: int) -> int:
        self.index.leave(id(self))
        if deletes and not self.index.users:
            with suppress(OSError):
                self._machine.remove(f"{self._path}-shm")
        return OK

    def _read(self, offset: int, size: int) -> bytes:
        return self._file.read(offset, size)
