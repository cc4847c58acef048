"""Refuses what would go past the simulated files to the real ones."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from importlib.machinery import SourceFileLoader
from typing import Any

from dsim.patching.current import ActiveRun
from dsim.patching.patcher import Patch
from dsim.patching.real_files import listen
from dsim.patching.refusals import refusal, refusing
from dsim.runtimes.generator_files import warn_of_change
from dsim.runtimes.system.entry import current_table
from dsim.runtimes.system.files.callers import table_for_files
from dsim.runtimes.system.files.entry import on_files
from dsim.runtimes.system.files.process_files import ProcessFiles
from dsim.world.files.nodes import File
from dsim.world.files.tree import Path


def _refuse_change(run: ActiveRun, call: str, path: Any) -> None:
    if path != os.devnull and table_for_files():
        raise refusal(
            f"The real {call}() of {os.path.basename(os.fsdecode(path))}",
            "Call it through `open` or `os`, and not through a copy that was kept before the run",
        )


def _check_import(path: str) -> None:
    """Imports read real files, so they would miss the host's version, or find an older one."""
    table = current_table()
    if table is None or (files := table.process.slots.find(ProcessFiles)) is None:
        return
    try:
        node = files.tree.find(Path(path))
    except OSError:
        return
    if isinstance(node, File) and files.volume.has_written(node):
        raise refusal(
            f"Importing {node.name}, which the host wrote to its simulated disk,",
            "Write the module before the run, or read it and pass its text to exec()",
        )


class _WrittenModules:
    """The last finder, which is asked for what no other has found."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: object = None) -> None:
        if current_table() is not None:
            for folder in sys.path if path is None else path:
                for ending in (".py", "/__init__.py"):
                    _check_import(f"{folder or '.'}/{name.rpartition('.')[2]}{ending}")


def _path_stats(loader: SourceFileLoader, path: str) -> Any:
    _check_import(path)
    return _PATH_STATS.displaced(loader, path)


_PATH_STATS = Patch(SourceFileLoader, "path_stats", _path_stats)


def escape_patches() -> Iterator[Patch]:
    listen(_refuse_change)
    listen(warn_of_change)
    yield _PATH_STATS
    # The other kinds of dbm are compiled, and which of them there are depends on the machine.
    dbm, dumb = import_module("dbm"), import_module("dbm.dumb")
    yield from (Patch(dbm, "_defaultmod", dumb), Patch(dbm, "_modules", {"dbm.dumb": dumb}))
    for name in ("dbm.gnu", "dbm.ndbm"):
        with suppress(ImportError):
            yield on_files(import_module(name), "open", refusing(f"{name}.open()", "Use dbm.dumb"))


@contextmanager
def written_modules_refused() -> Iterator[None]:
    sys.meta_path.append(_WrittenModules)
    try:
        yield
    finally:
        with suppress(ValueError):
            sys.meta_path.remove(_WrittenModules)
