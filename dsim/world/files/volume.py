"""One host's files, which lie over the real ones. Every change goes through here to the trace."""

import errno
import os
from collections import Counter
from collections.abc import Iterator
from hashlib import blake2b
from typing import TypeVar

from dsim.patching.clocks import EPOCH_US
from dsim.world.files.cache import Entry, PageCache
from dsim.world.files.labels import label_of
from dsim.world.files.nodes import BLOCK_BYTES, File, Folder, Node, path_of, real_node
from dsim.world.files.space import Space
from dsim.world.host import Host
from dsim.world.net.readiness import os_error

N = TypeVar("N", bound=Node)
# That of ext4. A host meets the limit on its space long before.
MAX_FILE_BYTES = 2**44
# Above the numbers of real files, which keep their own.
_FIRST_NUMBER = 2**48


def volume_of(host: Host) -> "Volume":
    return host.slots.find(Volume) or host.slots.put(Volume, Volume(host))


def _growth(file: File, size: int) -> int:
    """A real file comes into memory whole when it is first changed."""
    return max(size, file.size) - len(file.cached)


class Volume:
    def __init__(self, host: Host) -> None:
        root = real_node("/")
        assert isinstance(root, Folder)
        self.host, self.root, self.cache = host, root, PageCache()
        self.rng = host.sim.rng(f"files {host.name}")
        # The step in which a change set a fault off, which will strike when that step is over.
        self.triggered_in = 0
        self.mapped: dict[File, None] = {}
        self._written: dict[File, None] = {}
        self._engine, self._disk = host.sim.engine, host.disk
        self._space = Space(self._engine, host.name, self._write_back)
        self._made = 0
        self._order = self.rng.randbytes(8)
        host.disk.volume = self

    @property
    def now_ns(self) -> int:
        return (EPOCH_US + int(self.host.clock.now())) * 1_000

    def new(self, kind: type[N], mode: int) -> N:
        if kind is Folder:
            self._check_for_room()
        self._space.admit(growth=BLOCK_BYTES)
        self._made += 1
        return kind(_FIRST_NUMBER + self._made, mode, self.now_ns)

    def in_order(self, folder: Folder) -> list[tuple[str, Node]]:
        """Like ext4, it lists by a hash of the name, whose key each disk has for itself."""
        return sorted(
            folder.listed().items(),
            key=lambda entry: blake2b(os.fsencode(entry[0]), key=self._order).digest(),
        )

    def write(self, file: File, offset: int, data: bytes) -> int:
        if offset + len(data) > MAX_FILE_BYTES:
            raise os_error(errno.EFBIG)
        if self._disk.is_full and offset + len(data) > file.size:
            room = file.size + -file.size % BLOCK_BYTES - offset
            if not 0 < room < len(data):
                self._check_for_room()
            data = data[:room]
        if data:
            self._space.admit(written=len(data), growth=_growth(file, offset + len(data)))
            self.cache.edit(file, offset, data)
            self._edited(file, offset, len(data))
            self._tell({"write": label_of(file), "at": offset, "bytes": len(data)})
        return len(data)

    def truncate(self, file: File, size: int) -> None:
        if not 0 <= size <= MAX_FILE_BYTES:
            raise os_error(errno.EINVAL if size < 0 else errno.EFBIG)
        before = file.size
        file.touch(self.now_ns)
        if size != before:
            self._space.admit(growth=_growth(file, size))
            self.cache.edit(file, size, None)
            self._edited(file, min(size, before), abs(size - before))
            self._tell({"truncate": label_of(file), "to": size})

    def allocate(self, file: File, size: int) -> None:
        if size > file.size:
            self._check_for_room()
            self.truncate(file, size)

    def name(self, fields: dict[str, str], *entries: Entry) -> None:
        """`fields` say what is done, such as {"rename": "a", "to": "b"}."""
        self._space.admit()
        self.cache.name(" ".join(word for field in fields.items() for word in field), entries)
        for folder, _, node in entries:
            folder.touch(self.now_ns)
            if node is not None:
                node.changed_ns = self.now_ns
            if isinstance(node, File):
                self._written[node] = None
        self._tell({**fields})

    def begin_sync(self, node: Node | None) -> tuple[int, float]:
        """Gives what to pass to `end_sync`, and how long to wait first. None is the whole disk."""
        for file in self.mapped if node is None else [node]:
            if isinstance(file, File):
                file.gather()
        return self.cache.serial, self._disk.time_to_sync()

    def end_sync(self, node: Node | None, serial: int) -> None:
        label = "everything" if node is None else label_of(node)
        if isinstance(node, File):
            node.is_used = True
        if node is not None and self._disk.fails_syncs:
            self._disk.failed_syncs += 1
            if isinstance(node, File):
                self.cache.drop(node, evicts=self.rng.chance(0.5) and not node.mappings)
            self._engine.emit("file", {"sync": label, "failed": True})
            raise os_error(errno.EIO)
        self.cache.sync(node, serial)
        self._engine.emit("file", {"sync": label})

    def lose_power(self, mode: str) -> tuple[Counter[str], list[str]]:
        self.unmap_all()
        return self.cache.lose_power(mode, self.rng)

    def unmap_all(self) -> None:
        for file in self.mapped:
            file.gather()
            file.mappings.clear()
        self.mapped.clear()

    def has_written(self, file: File) -> bool:
        return file in self._written

    def files(self) -> dict[str, bytes]:
        return {path: file.read(0, file.size) for path, file in sorted(self._own_files())}

    def results(self) -> list[File]:
        """The files that the host has written, and has neither read nor synced."""
        return [file for file in self._written if file.links and file.size and not file.is_used]

    def _own_files(self) -> Iterator[tuple[str, File]]:
        folders = [self.root]
        while folders:
            folder = folders.pop()
            for name, node in folder.known():
                if isinstance(node, Folder):
                    folders.append(node)
                elif isinstance(node, File) and node in self._written:
                    yield f"{path_of(folder).rstrip('/')}/{name}", node

    def _write_back(self) -> int:
        self.cache.sync(None, self.cache.serial)
        self._written = {file: None for file in self._written if file.links}
        return sum(BLOCK_BYTES + len(file.cached) for file in self._written)

    def _check_for_room(self) -> None:
        if self._disk.is_full:
            self._disk.refused_writes += 1
            raise os_error(errno.ENOSPC)

    def _edited(self, file: File, offset: int, size: int) -> None:
        file.touch(self.now_ns)
        self._written[file] = None
        for mapping in file.mappings:
            mapping.show(offset, size)

    def _tell(self, fields: dict[str, object]) -> None:
        self._engine.emit("file", fields)
        if self._disk.on_write is not None and self._disk.on_write(self.host.name):
            self.triggered_in = self._engine.log.count
