"""Files, folders and links. One that stands for a real one reads it when it is first needed."""

import os
import stat
from _io import FileIO
from collections.abc import Iterator
from typing import Protocol

from dsim.patching.current import suspended

BLOCK_BYTES = 4_096
_DEVICE = 1
_USER, _GROUP = os.getuid(), os.getgid()


class Node:
    """On its own, it is something that has no contents, such as a device or a socket."""

    def __init__(self, number: int, mode: int, now_ns: int) -> None:
        self.number, self.mode = number, mode
        self.accessed_ns = self.modified_ns = self.changed_ns = now_ns
        self.links = 0
        # The path of the real thing, as long as that is where its contents are.
        self.real: str | None = None
        # Its latest name.
        self.parent: Folder | None = None
        self.name = ""

    @property
    def size(self) -> int:
        return 0

    def touch(self, now_ns: int) -> None:
        self.modified_ns = self.changed_ns = now_ns

    def stat(self) -> os.stat_result:
        times = {"a": self.accessed_ns, "m": self.modified_ns, "c": self.changed_ns}
        blocks = -(-self.size // BLOCK_BYTES) * (BLOCK_BYTES // 512)
        more: dict[str, float] = {"st_blksize": BLOCK_BYTES, "st_blocks": blocks, "st_rdev": 0}
        for letter, time_ns in times.items():
            more |= {f"st_{letter}time": time_ns / 1e9, f"st_{letter}time_ns": time_ns}
        seconds = (time_ns // 10**9 for time_ns in times.values())
        first = self.mode, self.number, _DEVICE, self._link_count(), _USER, _GROUP, self.size
        return os.stat_result((*first, *seconds), more)

    def _link_count(self) -> int:
        return self.links


class Link(Node):
    target = ""

    @property
    def size(self) -> int:
        return len(os.fsencode(self.target))


class Mapping(Protocol):
    """Memory that shows a part of a file."""

    def show(self, offset: int, size: int) -> None:
        """That part of the file has changed."""

    def write_back(self) -> None:
        """Gives the file whatever was stored in the memory without its being told."""


class File(Node):
    def __init__(self, number: int, mode: int, now_ns: int) -> None:
        super().__init__(number, mode, now_ns)
        # What a read sees, and what is sure to survive a crash.
        self.cached, self.durable = bytearray(), bytearray()
        self.real_size = self.real_modified_ns = 0
        self.mappings: list[Mapping] = []
        # Whether the host has read or synced it, which it would not do to a mere result.
        self.is_used = False

    @property
    def size(self) -> int:
        return len(self.cached) if self.real is None else self.real_size

    def read(self, offset: int, size: int) -> bytes:
        if self.real is not None and not self.real_size:
            self.load()  # The files of /proc have contents, and no size.
        if self.real is None:
            return bytes(self.cached[offset : offset + size])
        with suspended(), FileIO(self.real) as real:
            return os.pread(real.fileno(), max(0, min(size, self.real_size - offset)), offset)

    def refresh(self) -> None:
        """The scenario may have changed the real file."""
        if self.real is not None and isinstance(now := real_node(self.real), File):
            self.real_size = now.real_size
            if now.real_modified_ns != self.real_modified_ns:
                self.modified_ns = self.real_modified_ns = now.real_modified_ns

    def load(self) -> None:
        if self.real is not None:
            with suspended(), FileIO(self.real) as real:
                self.cached = bytearray(real.readall())
            self.durable, self.real = self.cached.copy(), None

    def gather(self) -> None:
        for mapping in self.mappings:
            mapping.write_back()


class Folder(Node):
    def __init__(self, number: int, mode: int, now_ns: int) -> None:
        super().__init__(number, mode, now_ns)
        # None hides a real entry. A real one that is not here has not been asked for yet.
        self._entries: dict[str, Node | None] = {}

    @property
    def size(self) -> int:
        return BLOCK_BYTES

    def get(self, name: str) -> Node | None:
        if isinstance(known := self._entries.get(name), File):
            known.refresh()
        if self.real is not None and name not in self._entries:
            if (node := real_node(os.path.join(self.real, name))) is None:
                return None
            node.parent, node.name, self._entries[name] = self, name, node
        return self._entries.get(name)

    def put(self, name: str, node: Node | None) -> None:
        if old := self._entries.get(name):
            old.links -= 1
        if node is not None:
            node.links += 1
            node.parent, node.name = self, name
        if node is None and self.real is None:
            self._entries.pop(name, None)
        else:
            self._entries[name] = node

    def listed(self) -> dict[str, Node]:
        if self.real is not None:
            with suspended():
                names = os.listdir(self.real)
            for name in names:
                self.get(name)
        return dict(self.known())

    def known(self) -> Iterator[tuple[str, Node]]:
        """Leaves out the real entries that nothing has asked for."""
        return ((name, node) for name, node in self._entries.items() if node)

    def is_within(self, other: Node) -> bool:
        folder: Folder | None = self
        while folder is not None and folder is not other:
            folder = folder.parent
        return folder is other

    def _link_count(self) -> int:
        # Like Btrfs, it does not count subfolders, which would take a listing for each stat().
        return min(self.links, 1)


def real_node(path: str) -> Node | None:
    with suspended():
        try:
            found = os.lstat(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        kinds = {stat.S_IFREG: File, stat.S_IFDIR: Folder, stat.S_IFLNK: Link}
        node: Node = kinds.get(stat.S_IFMT(found.st_mode), Node)(
            found.st_ino, found.st_mode, found.st_mtime_ns
        )
        if isinstance(node, Link):
            node.target = os.readlink(path)
    if isinstance(node, File):
        node.real_size, node.real_modified_ns = found.st_size, found.st_mtime_ns
    node.real, node.links = path, 1
    return node


def path_of(node: Node) -> str:
    names = []
    while node.parent is not None:
        names.append(node.name)
        node = node.parent
    return "/" + "/".join(reversed(names))
