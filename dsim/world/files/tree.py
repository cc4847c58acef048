"""Linux's calls on paths, as one process sees them. It owns every file, and is not root."""

import errno
import os
import stat
from collections.abc import Callable
from typing import NamedTuple

from dsim.world.files.labels import label_in
from dsim.world.files.nodes import File, Folder, Link, Node
from dsim.world.files.volume import Volume
from dsim.world.net.readiness import os_error

_MAX_LINKS_FOLLOWED = 40
_MAX_NAME_BYTES = 255
_MAX_PATH_BYTES = 4_095
_NO_NAMES = ("", ".", "..")
O_PATH, O_TMPFILE = getattr(os, "O_PATH", 0), getattr(os, "O_TMPFILE", 0)


class Path(NamedTuple):
    text: str
    # Where it starts if it is relative. None is the working folder.
    start: Node | None = None


class Place(NamedTuple):
    folder: Folder
    name: str
    node: Node | None
    ends_in_slash: bool

    @property
    def label(self) -> str:
        return label_in(self.folder, self.name)


def allows(node: Node, access: int) -> bool:
    """`access` is made of os.R_OK, os.W_OK and os.X_OK."""
    return node.mode >> 6 & access == access


def check(node: Node, access: int) -> None:
    if not allows(node, access):
        raise os_error(errno.EACCES)


class Tree:
    def __init__(self, volume: Volume, working_folder: str) -> None:
        self.volume, self.umask = volume, 0o022
        # What this process sees in /proc in place of a real entry.
        self.find_in_proc: Callable[[str], Node | None] = lambda _: None
        self.working = volume.root
        self.working = self.folder(Path(working_folder))

    def place(self, path: Path, *, follow: bool = False) -> Place:
        """The last name need not exist. `follow` says what to do if it is a link."""
        if not path.text:
            raise os_error(errno.ENOENT)
        if len(path.text) > _MAX_PATH_BYTES:
            raise os_error(errno.ENAMETOOLONG)
        root = self.volume.root
        node: Node | None = root if path.text[0] == "/" else path.start or self.working
        names, followed = _names_in(path.text), 0
        folder, name, ends_in_slash = root, "", path.text[-1] == "/"
        while names:
            if not isinstance(node, Folder):
                raise os_error(errno.ENOENT if node is None else errno.ENOTDIR)
            folder, name = node, names.pop()
            check(folder, os.X_OK)
            if len(os.fsencode(name)) > _MAX_NAME_BYTES:
                raise os_error(errno.ENAMETOOLONG)
            node = folder if name == "." else folder.parent or root if name == ".." else None
            if folder.real == "/proc" and (own := self.find_in_proc(name)):
                node, own.parent, own.name = own, folder, name
            node = node or folder.get(name)
            if isinstance(node, Link) and (names or follow):
                if (followed := followed + 1) > _MAX_LINKS_FOLLOWED:
                    raise os_error(errno.ELOOP)
                ends_in_slash |= not names and node.target[-1] == "/"
                names += _names_in(node.target)
                node = root if node.target[0] == "/" else folder
        return Place(folder, name, node, ends_in_slash)

    def find(self, path: Path, *, follow: bool = True) -> Node:
        place = self.place(path, follow=follow or path.text.endswith("/"))
        if place.node is None:
            raise os_error(errno.ENOENT)
        if place.ends_in_slash and not isinstance(place.node, Folder):
            raise os_error(errno.ENOTDIR)
        return place.node

    def folder(self, path: Path) -> Folder:
        if not isinstance(node := self.find(path), Folder):
            raise os_error(errno.ENOTDIR)
        return node

    def open(self, path: Path, flags: int, mode: int) -> Node:
        access = (os.R_OK, os.W_OK, os.R_OK | os.W_OK, os.R_OK | os.W_OK)[flags & 3]
        follow, mode = not flags & os.O_NOFOLLOW, stat.S_IFREG | mode & 0o7777 & ~self.umask
        if O_TMPFILE and flags & O_TMPFILE == O_TMPFILE:
            check(self.folder(path), os.W_OK)
            unnamed = self.volume.new(File, mode)
            unnamed.name = "(no name)"
            return unnamed
        if flags & os.O_CREAT:
            is_exclusive = bool(flags & os.O_EXCL)
            place = self.place(path)
            if follow and not (is_exclusive or place.ends_in_slash):
                place = self.place(path, follow=True)
            if place.ends_in_slash and place.name not in _NO_NAMES:
                raise os_error(errno.EISDIR)
            if place.node is None:
                return self._add("create", place, self.volume.new(File, mode))
            if is_exclusive or isinstance(place.node, Folder):
                raise os_error(errno.EEXIST if is_exclusive else errno.EISDIR)
        node = self.find(path, follow=follow)
        if flags & os.O_DIRECTORY and not isinstance(node, Folder):
            raise os_error(errno.ENOTDIR)
        if flags & O_PATH:
            return node
        access |= os.W_OK * bool(flags & os.O_TRUNC)
        if isinstance(node, Link) or (isinstance(node, Folder) and access & os.W_OK):
            raise os_error(errno.ELOOP if isinstance(node, Link) else errno.EISDIR)
        check(node, access)
        if flags & os.O_TRUNC and isinstance(node, File):
            self.volume.truncate(node, 0)
        return node

    def make_folder(self, path: Path, mode: int) -> None:
        place = self._free_place(path, is_folder=True)
        self._add(
            "mkdir", place, self.volume.new(Folder, stat.S_IFDIR | mode & 0o1777 & ~self.umask)
        )

    def make_node(self, path: Path, mode: int) -> Node:
        """For what has a name and no contents, such as a Unix socket."""
        place = self._free_place(path)
        return self._add("create", place, self.volume.new(Node, mode & ~self.umask))

    def make_symlink(self, target: str, path: Path) -> None:
        if not target:
            raise os_error(errno.ENOENT)
        link = self.volume.new(Link, stat.S_IFLNK | 0o777)
        link.target = target
        self._add("symlink", self._free_place(path), link)

    def link(self, node: Node, path: Path) -> None:
        place = self._free_place(path)
        if isinstance(node, Folder):
            _check_changeable(place.folder)
            raise os_error(errno.EPERM)
        self._add("link", place, node)

    def unlink(self, path: Path) -> None:
        place = self.place(path)
        if place.node is None:
            raise os_error(errno.ENOENT)
        is_folder = isinstance(place.node, Folder)
        if place.name not in _NO_NAMES and not place.ends_in_slash:
            check(place.folder, os.W_OK)
        if is_folder or place.ends_in_slash:
            raise os_error(errno.EISDIR if is_folder else errno.ENOTDIR)
        self.volume.name({"remove": place.label}, (place.folder, place.name, None))

    def remove_folder(self, path: Path) -> None:
        place = self.place(path)
        if place.name in _NO_NAMES:
            raise os_error({"": errno.EBUSY, ".": errno.EINVAL, "..": errno.ENOTEMPTY}[place.name])
        if place.node is None:
            raise os_error(errno.ENOENT)
        check(place.folder, os.W_OK)
        _check_empty(place.node)
        label = place.label if place.node.real is None else "."
        self.volume.name({"rmdir": label}, (place.folder, place.name, None))

    def rename(self, source: Path, target: Path) -> None:
        old, new = self.place(source), self.place(target)
        if old.name in _NO_NAMES or new.name in _NO_NAMES:
            raise os_error(errno.EBUSY)
        if (node := old.node) is None:
            raise os_error(errno.ENOENT)
        is_folder = isinstance(node, Folder)
        if not is_folder and (old.ends_in_slash or new.ends_in_slash):
            raise os_error(errno.ENOTDIR)
        if new.folder.is_within(node):
            raise os_error(errno.EINVAL)
        if new.node is not None and old.folder.is_within(new.node):
            raise os_error(errno.ENOTEMPTY)
        if new.node is node:
            return
        check(old.folder, os.W_OK)
        _check_changeable(new.folder)
        if new.node is not None and is_folder:
            _check_empty(new.node)
        elif isinstance(new.node, Folder):
            raise os_error(errno.EISDIR)
        self.volume.name(
            {"rename": old.label, "to": new.label},
            (old.folder, old.name, None),
            (new.folder, new.name, node),
        )

    def _free_place(self, path: Path, *, is_folder: bool = False) -> Place:
        place = self.place(path)
        if place.node is not None:
            raise os_error(errno.EEXIST)
        if place.ends_in_slash and not is_folder:
            raise os_error(errno.ENOENT)
        return place

    def _add(self, action: str, place: Place, node: Node) -> Node:
        _check_changeable(place.folder)
        self.volume.name({action: place.label}, (place.folder, place.name, node))
        return node


def _names_in(path: str) -> list[str]:
    """Last first."""
    return [name for name in reversed(path.split("/")) if name]


def _check_changeable(folder: Folder) -> None:
    if not folder.links:
        raise os_error(errno.ENOENT)
    check(folder, os.W_OK)


def _check_empty(node: Node) -> None:
    if not isinstance(node, Folder):
        raise os_error(errno.ENOTDIR)
    if any(node.known()) or node.listed():
        raise os_error(errno.ENOTEMPTY)
