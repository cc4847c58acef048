"""The patches that give simulated processes their host's files."""

import builtins
import fcntl
import io
import mmap
import os
import shutil  # noqa: F401  It probes the real functions when it is imported.
import tempfile
import tokenize  # noqa: F401  Tracebacks read through its copy of `open`, which must be real.
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from dsim.patching.current import suspended
from dsim.patching.patcher import Group, Patch
from dsim.runtimes.system.files.descriptor_calls import LOCKS, OS_CALLS
from dsim.runtimes.system.files.entry import class_on_files, on_files
from dsim.runtimes.system.files.escapes import escape_patches, written_modules_refused
from dsim.runtimes.system.files.mapping import MappedFile
from dsim.runtimes.system.files.opening import open_stream
from dsim.runtimes.system.files.path_calls import PATH_CALLS
from dsim.runtimes.system.files.raw_file import RawFile

_ABILITIES = os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks
_OS_PATCHES = [
    on_files(os, name, simulated)
    for name, simulated in (PATH_CALLS | OS_CALLS).items()
    if hasattr(os, name)
]
_OPEN = on_files(builtins, "open", open_stream)


def _patches() -> Iterator[Patch]:
    yield from _OS_PATCHES
    yield from (on_files(fcntl, name, simulated) for name, simulated in LOCKS.items())
    yield _OPEN
    yield Patch(io, "open", _OPEN.stand_in, copies=True)
    yield class_on_files(io, "FileIO", RawFile)
    yield class_on_files(mmap, "mmap", MappedFile)
    yield from escape_patches()


@contextmanager
def _prepared() -> Iterator[None]:
    # Only a process's first call looks for the temporary folder, by writing to it.
    with suspended(), suppress(OSError):
        tempfile.gettempdir()
    added = [(each, p.stand_in) for each in _ABILITIES for p in _OS_PATCHES if p.real in each]
    for functions, stand_in in added:
        functions.add(stand_in)  # type: ignore[arg-type]
    try:
        with written_modules_refused():
            yield
    finally:
        for functions, stand_in in added:
            functions.discard(stand_in)


# Not `posix` or `_io`, through which imports reach the real files.
FILES = Group(
    "files",
    _patches,
    setting=_prepared,
    also_in=("bz2", "glob", "pathlib", "pathlib._local", "pathlib._os", "tarfile", "tempfile"),
)
