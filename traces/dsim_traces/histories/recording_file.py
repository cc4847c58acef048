"""The file of a live recording: entries are appended one write at a time, and read back if cut.

Every prefix of the file is the history as it stood at some moment, and a prefix of a linearizable
history is linearizable. So nothing is written after a write that failed, and a last line that is
cut can be left out without causing a false alarm.
"""

import json
import os
import time
from contextlib import suppress
from math import isfinite
from pathlib import Path

from dsim_traces.errors import InputError, UsageError
from dsim_traces.histories.limits import (
    MAX_DEPTH,
    MAX_DIGITS,
    MAX_ENTRY_BYTES,
    TOO_DEEP,
    TOO_MANY_DIGITS,
)
from dsim_traces.source import MAX_VALUES, count_values

# The first entry. It tells a recording from other histories, and keeps the file from being empty.
MARK = b'{"process":"nemesis","type":"info","f":"dsim-recording"'

_TOO_LARGE = 10**MAX_DIGITS
_MAX_VALUE_BYTES = MAX_ENTRY_BYTES // 4  # An entry holds four: process, f, key and value.
_MAX_VALUES = MAX_VALUES // 5  # The rest is room for the entry's own.
_ENCODE = json.JSONEncoder(separators=(",", ":")).encode


class RecordingFile:
    """Not safe across threads: the recorder holds a lock around each call."""

    def __init__(self, path: str | os.PathLike[str], overwrite: bool) -> None:
        self.name = os.fspath(path)
        self.failure: str | None = None
        self._start_ns = time.monotonic_ns()
        try:
            _create(Path(path), overwrite)
            self._file = Path(path).open("ab", buffering=0)  # noqa: SIM115
        except FileExistsError:
            cause = "already exists. Name another file, or pass overwrite=True"
            raise InputError(self.name, None, cause) from None
        except OSError as error:
            raise InputError(self.name, None, f"cannot be written: {error.strerror}") from None

    def append(self, members: str) -> None:
        self.raise_failure()
        if self._file.closed:
            raise InputError(self.name, None, "the recorder is closed. Stop the clients first")
        line = f'{{{members},"time":{time.monotonic_ns() - self._start_ns}}}\n'.encode()
        try:
            if self._file.write(line) != len(line):
                self.failure = "the disk took only part of a line"
        except OSError as error:
            self.failure = error.strerror or str(error)
        self.raise_failure()

    def raise_failure(self) -> None:
        if self.failure:
            cause = f"cannot be written: {self.failure}. The history up to there can be checked"
            raise InputError(self.name, None, cause)

    def close(self) -> None:
        self._file.close()


def _create(path: Path, overwrite: bool) -> None:
    """The file gets its name with the first entry in it, so that a kill never leaves it empty."""
    first = MARK + b',"value":null,"time":0}\n'
    if overwrite and path.exists() and not path.is_file():
        raise InputError(str(path), None, "is not a regular file, so it is not replaced")
    draft = path.parent / f".dsim-{os.urandom(8).hex()}"
    try:
        draft.write_bytes(first)
        if overwrite:
            draft.replace(path)
            return
        try:
            os.link(draft, path)
        except OSError:  # The name is taken, which shows again here, or there are no hard links.
            with path.open("xb") as file:
                file.write(first)
    finally:
        with suppress(OSError):
            draft.unlink()


def encoded(value: object, what: str) -> str:
    """JSON that reads back as this value, within the reader's limits."""
    if cause := _objection(value, MAX_DEPTH - 1):
        raise UsageError(f"{what} cannot be recorded: {cause}")
    text = _ENCODE(value)
    if len(text) > _MAX_VALUE_BYTES - 1024:
        raise UsageError(f"{what} cannot be recorded: it is over {_MAX_VALUE_BYTES >> 20} MiB")
    if len(text) > _MAX_VALUES and count_values(text.encode()) > _MAX_VALUES:
        raise UsageError(f"{what} cannot be recorded: it has over {_MAX_VALUES:,} values")
    return text


def _objection(value: object, levels: int) -> str | None:
    match value:
        case None | str():
            return None
        case int():
            return None if abs(value) < _TOO_LARGE else TOO_MANY_DIGITS
        case float():
            return None if isfinite(value) else f"{value} is not a JSON number"
        case dict() if not all(isinstance(name, str) for name in value):
            return "a dict's keys must be strings. Use a list of pairs"
        case list() | tuple() | dict():
            if not levels:
                return TOO_DEEP
            for member in value.values() if isinstance(value, dict) else value:
                if cause := _objection(member, levels - 1):
                    return cause
            return None
    return f"{type(value).__name__} is not a JSON type. Decode bytes, and sort a set into a list"
