"""What the descriptor of a file, a folder or a device refers to."""

import errno
import fcntl
import os
from collections.abc import Callable

from dsim.runtimes.system.descriptors import OpenThing
from dsim.world.files.nodes import File, Folder, Node
from dsim.world.files.tree import O_PATH
from dsim.world.files.volume import Volume
from dsim.world.net.readiness import os_error

_SEEK_DATA, _SEEK_HOLE = 3, 4


def _entropy(size: int) -> bytes:
    return os.urandom(size)  # noqa: TID251  It follows the seed during a run.


# What a read of each gives. All but the last swallow what is written.
DEVICES: dict[str | None, Callable[[int], bytes]] = {
    "/dev/null": lambda _: b"",
    "/dev/zero": bytes,
    "/dev/random": _entropy,
    "/dev/urandom": _entropy,
    "/dev/full": bytes,
}


class Locks:
    """Who holds flock(2) on each of a host's files, and who waits for it."""

    def __init__(self) -> None:
        self.holders: dict[Node, dict[OpenNode, int]] = {}
        self.waiting: dict[Node, dict[OpenNode, None]] = {}


class OpenNode(OpenThing):
    label = "a lock on a file"

    def __init__(
        self, volume: Volume, node: Node, flags: int, after_write: Callable[["OpenNode"], None]
    ) -> None:
        super().__init__()
        self.volume, self.node, self.flags, self.offset = volume, node, flags, 0
        self.can_read = flags & 3 != os.O_WRONLY and not flags & O_PATH
        self.can_write = flags & 3 != os.O_RDONLY and not flags & O_PATH
        # Whether a buffer of Python's writes to it, which holds a real lock while it does.
        self.is_buffered = False
        self._after_write = after_write
        slots = volume.host.slots
        self._locks = slots.find(Locks) or slots.put(Locks, Locks())

    def read(self, size: int) -> bytes:
        data = self.read_at(self.offset, size)
        self.offset += len(data)
        return data

    def read_at(self, offset: int, size: int) -> bytes:
        node = self.node
        if offset < 0 or size < 0:
            raise os_error(errno.EINVAL)
        if not self.can_read or isinstance(node, Folder):
            raise os_error(errno.EISDIR if self.can_read else errno.EBADF)
        if not isinstance(node, File):
            return DEVICES[node.real](size)
        node.is_used = True
        node.gather()
        return node.read(offset, size)

    def write(self, data: memoryview) -> int:
        if self.flags & os.O_APPEND and data and self.can_write:
            self.offset = self.node.size
        return self.write_at(self.offset, data, advances=True)

    def write_at(self, offset: int, data: memoryview, *, advances: bool = False) -> int:
        node = self.node
        if offset < 0 or not self.can_write:
            raise os_error(errno.EINVAL if offset < 0 else errno.EBADF)
        if node.real == "/dev/full":
            raise os_error(errno.ENOSPC)
        if not (isinstance(node, File) and data):
            return len(data)
        # On Linux, pwrite(2) appends too.
        at = node.size if self.flags & os.O_APPEND else offset
        written = self.volume.write(node, at, bytes(data))
        self.offset += written * advances
        self._after_write(self)
        return written

    def seek(self, offset: int, whence: int) -> int:
        size = self.node.size
        if whence in (_SEEK_DATA, _SEEK_HOLE):
            if not 0 <= offset < size:
                raise os_error(errno.ENXIO)
            offset, whence = offset if whence == _SEEK_DATA else size, os.SEEK_SET
        if whence not in (0, 1, 2) or (offset := offset + (0, self.offset, size)[whence]) < 0:
            raise os_error(errno.EINVAL)
        self.offset = offset
        return offset

    def file_to_resize(self) -> File:
        if not (self.can_write and isinstance(self.node, File)):
            raise os_error(errno.EINVAL)
        return self.node

    def lock(self, kind: int) -> None:
        """Raises BlockingIOError if another has it. `listeners` are told when to try again."""
        locks, node = self._locks, self.node
        if locks.holders.get(node, {}).get(self) == kind:
            return
        self.unlock()  # Linux does not change a lock's kind in one step.
        holders = locks.holders.setdefault(node, {})
        if holders and fcntl.LOCK_EX in (kind, *holders.values()):
            locks.waiting.setdefault(node, {})[self] = None
            raise os_error(errno.EAGAIN)
        holders[self] = kind

    def unlock(self) -> None:
        if self._locks.holders.get(self.node, {}).pop(self, None) is not None:
            for waiter in self._locks.waiting.pop(self.node, ()):
                waiter.notify()

    def unread_bytes(self) -> int:
        return max(0, self.node.size - self.offset)

    def stat(self) -> os.stat_result:
        return self.node.stat()

    def close(self) -> None:
        self.unlock()
