"""What `os.scandir` gives."""

import os
import stat
from collections.abc import Iterable
from typing import Any, Self

from dsim.world.files.nodes import Link, Node

_RealEntry = os.DirEntry


class Entry:
    def __init__(self, folder: Any, name: str, node: Node) -> None:
        """`folder` is the path or the descriptor that was listed."""
        self._descriptor = folder if isinstance(folder, int) else None
        prefix: Any = "" if isinstance(folder, int) else os.fspath(folder)
        self.name: Any = os.fsencode(name) if isinstance(prefix, bytes) else name
        self.path = os.path.join(prefix, self.name)
        self._node = node
        self._stats: dict[bool, os.stat_result] = {}

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """shutil asks whether it is an `os.DirEntry`, which cannot be subclassed."""
        return _RealEntry

    def __fspath__(self) -> Any:
        return self.path

    def __repr__(self) -> str:
        return f"<DirEntry {self.name!r}>"

    def inode(self) -> int:
        return self._node.number

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return stat.S_ISDIR(self._mode(follow_symlinks))

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return stat.S_ISREG(self._mode(follow_symlinks))

    def is_symlink(self) -> bool:
        return isinstance(self._node, Link)

    def is_junction(self) -> bool:
        return False

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        follow = follow_symlinks and self.is_symlink()
        if follow not in self._stats:
            self._stats[follow] = os.stat(
                self.path, dir_fd=self._descriptor, follow_symlinks=follow
            )
        return self._stats[follow]

    def _mode(self, follow: bool) -> int:
        try:
            return self.stat().st_mode if follow and self.is_symlink() else self._node.mode
        except FileNotFoundError:
            return 0


class Listing:
    def __init__(self, entries: Iterable[Entry]) -> None:
        self._entries = iter(entries)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Entry:
        return next(self._entries)

    def __enter__(self) -> Self:
        return self

    def close(self, *_: object) -> None:
        self._entries = iter(())

    __exit__ = close
