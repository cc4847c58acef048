"""The one check that an output does not take the place of something that it is made from."""

import os
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress

from dsim_traces.errors import UsageError
from dsim_traces.source import ORIGINAL_SUFFIX, STANDARD_INPUT


def refuse_to_overwrite(out: str | os.PathLike[str] | None, inputs: Iterable[object] = ()) -> None:
    """Raises UsageError if `out` is one of `inputs` or is code, under any name or link.

    Inputs are given as the user gave them: a path, CODE, `-`, or a trace inside a bundle. Values
    of other kinds are passed over, so that a scenario's options can be given as they are.
    """
    if out is None or (target := _identity(out)) is None:
        return
    for name in [*_paths(inputs), *_code(out)]:
        if _identity(0 if name == STANDARD_INPUT else name) == target:
            what = "the file on standard input" if name == STANDARD_INPUT else name
            raise UsageError(
                f"writing {os.fspath(out)} would replace {what}, which is an input and would be "
                "lost. Name another file"
            )


def _paths(inputs: Iterable[object]) -> Iterable[str]:
    for given in inputs:
        if isinstance(given, str | os.PathLike):
            name = os.fsdecode(given)
            yield from (name, name.removesuffix(ORIGINAL_SUFFIX), name.rpartition(":")[0])


def _code(out: str | os.PathLike[str]) -> Iterable[str]:
    """A scenario or a model may be spread over modules, and import some only as it runs."""
    if (real := os.path.realpath(out)).endswith(".py"):
        yield real
    for module in list(sys.modules.values()):
        # Asking a lazy module for an attribute would import it.
        with suppress(AttributeError):
            if isinstance(file := object.__getattribute__(module, "__dict__").get("__file__"), str):
                yield file


def _identity(file: str | os.PathLike[str] | int) -> tuple[int, int] | None:
    """None unless it is a plain file, since writing to a device or a pipe replaces nothing."""
    try:
        found = os.stat(file)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    return (found.st_dev, found.st_ino) if stat.S_ISREG(found.st_mode) else None
