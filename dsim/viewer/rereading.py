"""Lets a file be read several times, even if it is a pipe."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from dsim_traces.errors import CutShortError, UsageError
from dsim_traces.source import STANDARD_INPUT, Source

Readable = Source | str | os.PathLike[str] | Callable[[], Source]


@contextmanager
def rereadable(file: Readable) -> Iterator[Callable[[], Source]]:
    """Gives a function that opens the file afresh. All but a regular file's path is copied."""
    if callable(file):
        yield file
        return
    # Path.is_file raises for some bad names, which Source reports.
    if not isinstance(file, Source) and file != STANDARD_INPUT and os.path.isfile(file):  # noqa: PTH113
        path = file
        yield lambda: Source(path)
        return
    with (
        nullcontext(file) if isinstance(file, Source) else Source(file) as original,
        _folder() as folder,
    ):
        copy = Path(folder, "copy")
        try:
            with copy.open("wb") as output, suppress(CutShortError):
                output.writelines(original.chunks())
        except OSError as error:
            raise _unwritable(error) from None

        def reopen() -> Source:
            source = Source(copy)
            source.name = original.name
            return source

        yield reopen


def _folder() -> TemporaryDirectory[str]:
    try:
        return TemporaryDirectory()
    except OSError as error:
        raise _unwritable(error) from None


def _unwritable(error: OSError) -> UsageError:
    return UsageError(f"a temporary file cannot be written: {error.strerror}")
