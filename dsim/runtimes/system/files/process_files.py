"""What one process has of its host's files: a working folder, and the files that it has open."""

import errno
import os
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

from dsim.patching.current import current, suspended
from dsim.patching.machine import process_id
from dsim.runtimes.system.descriptors import Descriptors
from dsim.runtimes.system.files.open_files import OpenNode
from dsim.runtimes.system.files.proc import find_in_proc
from dsim.runtimes.system.files.results import warn_of_results
from dsim.runtimes.threads.thread import running
from dsim.runtimes.threads.waits import Wait
from dsim.world.disk import WRITE_TIME_US
from dsim.world.files.nodes import Node
from dsim.world.files.tree import Path, Tree
from dsim.world.files.volume import Volume, volume_of
from dsim.world.net.readiness import os_error

_DISK = Wait("the disk", "time")
_STRIKE_CHANCE = 0.3


class ProcessFiles:
    def __init__(self, table: Descriptors) -> None:
        self.table, self.process = table, table.process
        host, boot = self.process.host, self.process.boot
        if host.slots.find(Volume) is None:
            self.process.engine.at_end.append(lambda _: warn_of_results(volume_of(host), boot))
        self.volume = volume_of(host)
        with suspended():
            folder = os.getcwd()
        self.tree = Tree(self.volume, folder)
        if (run := current.run) is not None:
            self.tree.find_in_proc = lambda name: find_in_proc(name, lambda: process_id(run))
        # What `open` has returned, oldest first.
        self.streams: WeakKeyDictionary[Any, None] = WeakKeyDictionary()
        self.process.at_exit.insert(0, self._flush_streams)
        self.process.on_end.append(self.volume.unmap_all)

    def path(self, given: Any, dir_fd: int | None = None) -> Path:
        text = os.fsdecode(given)
        if "\0" in text:
            raise ValueError("embedded null byte")
        if dir_fd is None or text.startswith("/"):
            return Path(text)
        return Path(text, self.opened(dir_fd, errno.ENOTDIR).node)

    def opened(self, descriptor: Any, otherwise: int = errno.EINVAL) -> OpenNode:
        """`otherwise` is the error for a pipe or a socket."""
        number = descriptor if isinstance(descriptor, int) else descriptor.fileno()
        if not isinstance(thing := self.table.get(number), OpenNode):
            raise os_error(otherwise)
        return thing

    def node(self, given: Any, dir_fd: int | None = None, follow: bool = True) -> Node:
        """`given` is a path or a descriptor."""
        if isinstance(given, int):
            return self.opened(given).node
        return self.tree.find(self.path(given, dir_fd), follow=follow)

    def sync(self, node: Node | None, *, waits: bool = True) -> None:
        """None is the whole disk. A timer's callback cannot wait, so there it takes no time."""
        serial, duration_us = self.volume.begin_sync(node)
        if waits:
            self._wait(duration_us)
        self.volume.end_sync(node, serial)

    def after_write(self, opened: OpenNode) -> None:
        if opened.flags & os.O_DSYNC:  # O_SYNC includes it.
            self.sync(opened.node, waits=not (opened.is_buffered and self.process.is_concurrent))
        elif not opened.is_buffered:
            self.let_fault_strike()

    def let_fault_strike(self) -> None:
        """Calls take no time, so a fault that one has set off could never come between two."""
        volume = self.volume
        if volume.triggered_in == self.process.engine.log.count and volume.rng.chance(
            _STRIKE_CHANCE
        ):
            self._wait(WRITE_TIME_US)

    def _wait(self, duration_us: float) -> None:
        if (thread := running.thread) is not None:
            thread.block(_DISK, duration_us)

    def _flush_streams(self) -> None:
        """As Python does when it exits in good order."""
        for stream in list(self.streams):
            with suppress(OSError, ValueError):
                stream.flush()


def files_of(table: Descriptors) -> ProcessFiles:
    slots = table.process.slots
    return slots.find(ProcessFiles) or slots.put(ProcessFiles, ProcessFiles(table))
