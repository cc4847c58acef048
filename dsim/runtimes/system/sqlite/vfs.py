"""The operating system as SQLite sees it, for one boot of a host: its disk, clock and sleep.

SQLite's own journal, recovery and busy handler run on top, so none of them is imitated here.
"""

import ctypes
import errno
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

from dsim.kernel.boots import Boot
from dsim.patching.clocks import microseconds
from dsim.patching.current import current, suspended
from dsim.runtimes.system.descriptors import descriptors_of
from dsim.runtimes.system.files.process_files import ProcessFiles, files_of
from dsim.runtimes.system.sqlite import library
from dsim.runtimes.system.sqlite.files import DiskFile, OpenFile
from dsim.runtimes.system.sqlite.library import CANTOPEN, FULL, IOERR, OK
from dsim.runtimes.system.sqlite.locks import Locks, WalIndex
from dsim.runtimes.threads.process import Process
from dsim.runtimes.threads.thread import Thread, running
from dsim.runtimes.threads.waits import Wait
from dsim.world.files.nodes import File, Folder, Node, path_of
from dsim.world.files.tree import Path, Tree, allows
from dsim.world.files.volume import Volume, volume_of
from dsim.world.host import Host
from dsim.world.net.readiness import os_error
from dsim_traces.durations import MS

_DISK = Wait("the disk", "time")
_LOCK = Wait("a lock on a database", "time")
_UNIX_EPOCH_IN_JULIAN_MS = 210_866_760_000_000
_FAILURES = {
    "open": CANTOPEN,
    "full_path": CANTOPEN,
    "read": IOERR | 1 << 8,
    "write": IOERR | 3 << 8,
    "sync": IOERR | 4 << 8,
}


@dataclass(slots=True)
class Call:
    """A call into SQLite during which its thread may wait."""

    may_wait: bool
    before_waiting: Callable[[], object]
    # An exception cannot pass through C, so it is raised again when the call has returned.
    error: BaseException | None = None


# Each by its address in C.
_systems: dict[int, "System"] = {}
_files: dict[int, tuple["System", OpenFile]] = {}
# A connection that outlives its run still points into its index, until it is closed.
_left_open: dict[int, WalIndex] = {}


class System:
    """`open`, `delete`, `access`, `full_path`, `sleep` and `time` are members of sqlite3_vfs."""

    def __init__(self, host: Host, boot: Boot) -> None:
        self.host, self.boot = host, boot
        self.calls: dict[Thread | None, Call] = {}
        self._engine = host.sim.engine
        self._shared: dict[File, tuple[Locks, WalIndex]] = {}
        self._address, self.name = library.register(_system_pointers())
        _systems[self._address] = self
        self._engine.clean_ups.append(self._retire)

    def open(self, name: bytes | None, address: int, flags: int, answer: Any) -> int:
        methods = ctypes.c_void_p.from_address(address)
        methods.value = None
        if name is None or flags & library.OPEN_DELETE_ON_CLOSE:
            opened = OpenFile(Locks(), WalIndex())
        else:
            opened, flags = self._open_on_disk(os.fsdecode(name), flags)
        _files[address] = self, opened
        methods.value = _file_methods()
        if answer:
            answer[0] = flags
        return OK

    def delete(self, name: bytes, _syncs: int) -> int:
        """Removing the journal is what commits, so the folder is synced though SQLite's default
        is to trust the file system. A journal that was never synced promises nothing.
        """
        path = os.fsdecode(name)
        if (node := self.find(path)) is None:
            return library.NOTHING_TO_DELETE
        self.remove(path)
        if isinstance(node, File) and node.durable and node.parent is not None:
            self.sync(node.parent)
        return OK

    def access(self, name: bytes, question: int, answer: Any) -> int:
        if (node := self.find(os.fsdecode(name))) is None:
            answer[0] = False
        elif question == library.ACCESS_EXISTS:
            answer[0] = node.size > 0
        else:
            answer[0] = allows(node, os.R_OK | os.W_OK)
        return OK

    def full_path(self, name: bytes, room: int, buffer: int) -> int:
        place = self._tree.place(Path(os.fsdecode(name)), follow=True)
        path = os.fsencode(f"{path_of(place.folder).rstrip('/')}/{place.name}\0")
        if len(path) > room:
            return CANTOPEN
        ctypes.memmove(buffer, path, len(path))
        return OK

    def sleep(self, duration_us: int) -> int:
        self._wait(_LOCK, duration_us)
        return duration_us

    def time(self, answer: Any) -> int:
        if (run := current.run) is None:
            return IOERR
        answer[0] = _UNIX_EPOCH_IN_JULIAN_MS + int(microseconds(run, of_day=True)) // MS
        return OK

    def changing(self) -> Volume:
        """A connection that is cleaned up after a crash, or after the run, must change nothing."""
        thread = running.thread
        if not self.boot.alive or self._engine.log.current is None or (thread and thread.is_doomed):
            raise os_error(errno.EIO)
        return self._tree.volume

    def sync(self, node: Node) -> None:
        serial, duration_us = self.changing().begin_sync(node)
        self._wait(_DISK, duration_us)
        self.changing().end_sync(node, serial)

    def find(self, path: str) -> Node | None:
        try:
            return self._tree.find(Path(path))
        except OSError:
            return None

    def create(self, path: str) -> None:
        self.changing()
        self._tree.open(Path(path), os.O_RDWR | os.O_CREAT, 0o644)

    def remove(self, path: str) -> None:
        self.changing()
        self._tree.unlink(Path(path))

    def let_fault_strike(self) -> None:
        if self._process_files is not None and self._prepare_to_wait():
            self._process_files.let_fault_strike()

    @cached_property
    def _process_files(self) -> ProcessFiles | None:
        process = self.boot.slots.find(Process)
        return files_of(descriptors_of(process)) if process else None

    @cached_property
    def _tree(self) -> Tree:
        if self._process_files is not None:
            return self._process_files.tree
        with suspended():
            folder = os.getcwd()  # noqa: PTH109
        return Tree(volume_of(self.host), folder)

    def _open_on_disk(self, path: str, flags: int) -> tuple[OpenFile, int]:
        if flags & library.OPEN_CREATE and self.find(path) is None:
            self.create(path)
        if not isinstance(file := self._tree.open(Path(path), os.O_RDONLY, 0), File):
            raise os_error(errno.EISDIR)
        if not allows(file, os.W_OK):
            flags = flags & ~(library.OPEN_READWRITE | library.OPEN_CREATE) | library.OPEN_READONLY
        is_database = bool(flags & library.OPEN_MAIN_DATABASE)
        shared = Locks(), WalIndex()
        if is_database:
            shared = self._shared.setdefault(file, shared)
        opened = DiskFile(self, path, file, *shared)
        if not (is_database and file.size):
            opened.secure_name = partial(self._sync_folders, file, is_database)
        return opened, flags

    def _sync_folders(self, file: File, to_the_top: bool) -> None:
        """A commit would be lost with the name of its file, or with a new folder around it."""
        folder: Folder | None = file.parent
        while folder is not None:
            self.sync(folder)
            folder = folder.parent if to_the_top and folder.real is None else None

    def _prepare_to_wait(self) -> Thread | None:
        """A finalizer has made no `Call`. It holds no connection's lock, so it must not wait."""
        thread = running.thread
        if thread is None or (call := self.calls.get(thread)) is None or not call.may_wait:
            return None
        if call.error is not None:
            return None
        call.before_waiting()
        return thread

    def _wait(self, wait: Wait, duration_us: float) -> None:
        if thread := self._prepare_to_wait():
            thread.block(wait, duration_us)

    def _retire(self) -> None:
        library.unregister(self._address)
        del _systems[self._address]
        for address, (system, opened) in list(_files.items()):
            if system is self:
                _left_open[address] = opened.index
                del _files[address]


def _answer(system: System, method: Any, name: str, arguments: tuple[Any, ...]) -> int:
    try:
        status: int = method(*arguments)
    except OSError as error:
        is_full = error.errno == errno.ENOSPC and name != "open"
        return FULL if is_full else _FAILURES.get(name, IOERR)
    except BaseException as error:
        if (call := system.calls.get(running.thread)) is not None:
            call.error = call.error or error
        return IOERR
    return status


@cache
def _system_pointers() -> dict[str, int | None]:
    def member(name: str) -> Callable[..., int]:
        def callback(address: int, *arguments: Any) -> int:
            if (system := _systems.get(address)) is None:
                return IOERR
            return _answer(system, getattr(system, name), name, arguments)

        return callback

    return library.pointers_to(library.SYSTEM_METHODS, member)


@cache
def _file_methods() -> int:
    """The address of the one sqlite3_io_methods."""

    def member(name: str) -> Callable[..., int]:
        # These are bound now, since a connection may be closed while Python shuts down.
        files, left_open, failure = _files, _left_open, IOERR

        def callback(address: int, *arguments: Any) -> int:
            if name == "close":
                left_open.pop(address, None)
            if (found := (files.pop if name == "close" else files.get)(address, None)) is None:
                return 0 if name in ("sector_size", "characteristics") else failure
            return _answer(found[0], getattr(found[1], name), name, arguments)

        return callback

    methods = library.FileMethods(2, **library.pointers_to(library.FILE_METHODS, member))
    library.keep_for_good(methods)
    return ctypes.addressof(methods)
