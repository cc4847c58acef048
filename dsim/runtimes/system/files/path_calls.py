"""The functions of `os` that take a path. Their parameters have the real ones' names."""

import errno
import os
import stat
from collections.abc import Callable
from functools import wraps
from operator import index
from typing import Any, NoReturn

from dsim.patching.refusals import refusal, refusing
from dsim.runtimes.system.files.descriptor_calls import unsupported
from dsim.runtimes.system.files.listing import Entry, Listing
from dsim.runtimes.system.files.open_files import DEVICES, OpenNode
from dsim.runtimes.system.files.process_files import ProcessFiles as Files
from dsim.world.files.nodes import BLOCK_BYTES, File, Folder, Link, path_of
from dsim.world.files.tree import allows, check
from dsim.world.net.readiness import os_error

Start = int | None
STANDARD_STREAMS = {"/dev/stdin": 0, "/dev/stdout": 1, "/dev/stderr": 2}
_DISK_BLOCKS = 2**28


def _naming(function: Callable[..., Any], *names: str) -> Callable[..., Any]:
    """Gives an error the paths that were passed as the first parameters, which have `names`."""

    @wraps(function)
    def named_call(files: Files, /, *given: Any, **named: Any) -> Any:
        try:
            return function(files, *given, **named)
        except OSError as error:
            paths = [*given, *map(named.get, names[len(given) :])][: len(names)]
            paths = [os.fspath(each) if isinstance(each, os.PathLike) else each for each in paths]
            second = (None, paths[1]) if paths[1:] else ()
            raise OSError(error.errno, error.strerror, paths[0], *second) from None

    return named_call


def _open(files: Files, path: Any, flags: int, mode: int = 0o777, *, dir_fd: Start = None) -> int:
    if (stream := STANDARD_STREAMS.get(os.fsdecode(path))) is not None:
        return os.dup(stream)
    node = files.tree.open(files.path(path, dir_fd), flags, mode)
    if stat.S_ISSOCK(node.mode):
        raise os_error(errno.ENXIO)
    if not isinstance(node, File | Folder | Link) and node.real not in DEVICES:
        raise refusal(f"Opening the device or named pipe {path}", "Use a file or os.pipe()")
    return files.table.add(OpenNode(files.volume, node, flags, files.after_write))


def _stat(files: Files, path: Any, *, dir_fd: Start = None, follow_symlinks: bool = True) -> Any:
    if isinstance(path, int):
        return files.table.get(path).stat()
    return files.node(path, dir_fd, follow_symlinks).stat()


def _lstat(files: Files, path: Any, *, dir_fd: Start = None) -> os.stat_result:
    return files.node(path, dir_fd, follow=False).stat()


def _access(
    files: Files,
    path: Any,
    mode: int,
    *,
    dir_fd: Start = None,
    effective_ids: bool = False,
    follow_symlinks: bool = True,
) -> bool:
    try:
        return allows(files.node(path, dir_fd, follow_symlinks), mode)
    except OSError:
        return False


def _folder(files: Files, path: Any, access: int) -> Folder:
    is_path = isinstance(path, str | bytes | os.PathLike)
    if not isinstance(node := files.node(path) if is_path else files.opened(path).node, Folder):
        raise os_error(errno.ENOTDIR)
    check(node, access)
    return node


def _entries(files: Files, path: Any) -> list[Entry]:
    path = "." if path is None else path
    entries = files.volume.in_order(_folder(files, path, os.R_OK))
    return [Entry(path, name, node) for name, node in entries]


def _listdir(files: Files, path: Any = None) -> list[Any]:
    return [entry.name for entry in _entries(files, path)]


def _scandir(files: Files, path: Any = None) -> Listing:
    return Listing(_entries(files, path))


def _mkdir(files: Files, path: Any, mode: int = 0o777, *, dir_fd: Start = None) -> None:
    files.tree.make_folder(files.path(path, dir_fd), mode)


def _rmdir(files: Files, path: Any, *, dir_fd: Start = None) -> None:
    files.tree.remove_folder(files.path(path, dir_fd))


def _unlink(files: Files, path: Any, *, dir_fd: Start = None) -> None:
    files.tree.unlink(files.path(path, dir_fd))


def _rename(
    files: Files, src: Any, dst: Any, *, src_dir_fd: Start = None, dst_dir_fd: Start = None
) -> None:
    files.tree.rename(files.path(src, src_dir_fd), files.path(dst, dst_dir_fd))


def _link(
    files: Files,
    src: Any,
    dst: Any,
    *,
    src_dir_fd: Start = None,
    dst_dir_fd: Start = None,
    follow_symlinks: bool = False,
) -> None:
    files.tree.link(files.node(src, src_dir_fd, follow_symlinks), files.path(dst, dst_dir_fd))


def _symlink(
    files: Files, src: Any, dst: Any, target_is_directory: bool = False, *, dir_fd: Start = None
) -> None:
    files.tree.make_symlink(files.path(src).text, files.path(dst, dir_fd))


def _readlink(files: Files, path: Any, *, dir_fd: Start = None) -> str | bytes:
    if not isinstance(node := files.node(path, dir_fd, follow=False), Link):
        raise os_error(errno.EINVAL)
    return os.fsencode(node.target) if isinstance(os.fspath(path), bytes) else node.target


def _truncate(files: Files, path: Any, length: int) -> None:
    if isinstance(path, int):
        files.volume.truncate(files.opened(path).file_to_resize(), index(length))
    elif isinstance(node := files.node(path), File):
        check(node, os.W_OK)
        files.volume.truncate(node, index(length))
    else:
        raise os_error(errno.EISDIR if isinstance(node, Folder) else errno.EINVAL)


def _chmod(
    files: Files, path: Any, mode: int, *, dir_fd: Start = None, follow_symlinks: bool = True
) -> None:
    if isinstance(node := files.node(path, dir_fd, follow_symlinks), Link):
        raise NotImplementedError("chmod: follow_symlinks unavailable on this platform")
    node.mode, node.changed_ns = stat.S_IFMT(node.mode) | mode & 0o7777, files.volume.now_ns


def _chown(
    files: Files,
    path: Any,
    uid: int,
    gid: int,
    *,
    dir_fd: Start = None,
    follow_symlinks: bool = True,
) -> None:
    now = files.node(path, dir_fd, follow_symlinks).stat()
    if uid not in (-1, now.st_uid) or gid not in (-1, now.st_gid):
        raise os_error(errno.EPERM)


def _utime(
    files: Files,
    path: Any,
    times: tuple[float, float] | None = None,
    *,
    ns: tuple[int, int] | None = None,
    dir_fd: Start = None,
    follow_symlinks: bool = True,
) -> None:
    if times is not None and ns is not None:
        raise ValueError("utime: you may specify either 'times' or 'ns' but not both")
    node, now_ns = files.node(path, dir_fd, follow_symlinks), files.volume.now_ns
    exact = times and [int(time // 1) * 10**9 + int(time % 1 * 1e9) for time in times]
    node.accessed_ns, node.modified_ns = ns or exact or (now_ns, now_ns)
    node.changed_ns = now_ns


def _chdir(files: Files, path: Any) -> None:
    files.tree.working = _folder(files, path, os.X_OK)


def _getcwd(files: Files) -> str:
    if not files.tree.working.links:
        raise os_error(errno.ENOENT)
    return path_of(files.tree.working)


def _umask(files: Files, mask: int, /) -> int:
    before, files.tree.umask = files.tree.umask, mask & 0o777
    return before


def _statvfs(files: Files, path: Any) -> os.statvfs_result:
    files.node(path)
    free = 0 if files.process.host.disk.is_full else _DISK_BLOCKS // 2
    blocks, nodes = (_DISK_BLOCKS, free, free), (_DISK_BLOCKS,) * 3
    return os.statvfs_result((BLOCK_BYTES, BLOCK_BYTES, *blocks, *nodes, 0, 255))


def _listxattr(files: Files, path: Any = None, *, follow_symlinks: bool = True) -> list[str]:
    files.node("." if path is None else path, follow=follow_symlinks)
    return []


def _refused(name: str) -> Callable[..., NoReturn]:
    return refusing(f"os.{name}()", "A simulated disk has only files, folders and links")


open_descriptor = _naming(_open, "path")
_ON_ONE_PATH: dict[str, Callable[..., object]] = {
    "stat": _stat,
    "lstat": _lstat,
    "listdir": _listdir,
    "scandir": _scandir,
    "mkdir": _mkdir,
    "rmdir": _rmdir,
    "unlink": _unlink,
    "remove": _unlink,
    "readlink": _readlink,
    "truncate": _truncate,
    "chmod": _chmod,
    "chown": _chown,
    "lchown": lambda files, path, uid, gid: _chown(files, path, uid, gid, follow_symlinks=False),
    "utime": _utime,
    "chdir": _chdir,
    "statvfs": _statvfs,
    "listxattr": _listxattr,
    **dict.fromkeys(("getxattr", "setxattr", "removexattr"), unsupported),
}
_ON_TWO_PATHS: dict[str, Callable[..., object]] = {
    "rename": _rename,
    "replace": _rename,
    "link": _link,
    "symlink": _symlink,
}
PATH_CALLS: dict[str, Callable[..., object]] = {
    **{name: _naming(function, "path") for name, function in _ON_ONE_PATH.items()},
    **{name: _naming(function, "src", "dst") for name, function in _ON_TWO_PATHS.items()},
    **{name: _refused(name) for name in ("mkfifo", "mknod", "chroot", "chflags", "lchflags")},
    "open": open_descriptor,
    "access": _access,
    "fchmod": lambda files, fd, mode: _chmod(files, fd, mode),
    "fchown": lambda files, fd, uid, gid: _chown(files, fd, uid, gid),
    "fchdir": lambda files, fd: _chdir(files, fd),
    "fstatvfs": _statvfs,
    "getcwd": _getcwd,
    "getcwdb": lambda files: os.fsencode(_getcwd(files)),
    "umask": _umask,
}
