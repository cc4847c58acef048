"""Stands in for `open`."""

import io
import os
from typing import Any

from dsim.patching.current import suspended
from dsim.runtimes.system.files.open_files import OpenNode
from dsim.runtimes.system.files.path_calls import STANDARD_STREAMS
from dsim.runtimes.system.files.process_files import ProcessFiles
from dsim.runtimes.system.files.raw_file import Opener, RawFile
from dsim.world.files.nodes import BLOCK_BYTES

_real_open: Any = io.open


class _Checked(Exception):
    pass


def _stop(*_: object) -> int:
    raise _Checked


def _check_arguments(mode: str, *more: Any) -> None:
    """The real function has the real messages. It is stopped before it opens anything."""
    try:
        with suspended():
            _real_open("", mode, *more, opener=_stop)
    except _Checked:
        pass


def open_stream(
    files: ProcessFiles,
    file: Any,
    mode: str = "r",
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    closefd: bool = True,
    opener: Opener | None = None,
) -> Any:
    _check_arguments(mode, buffering, encoding, errors, newline)
    if not isinstance(file, int):
        file = os.fspath(file)
        if (number := STANDARD_STREAMS.get(file)) is not None and not files.table.covers(number):
            return _real_open(number, mode, buffering, encoding, errors, newline, closefd=False)
    stream: Any = RawFile(files, file, mode.replace("t", ""), closefd, opener)
    try:
        if buffering:
            if isinstance(opened := files.table.get(stream.fileno()), OpenNode):
                opened.is_buffered = True
            kind: Any = io.BufferedReader if "r" in mode else io.BufferedWriter
            kind = io.BufferedRandom if "+" in mode else kind
            stream = kind(stream, buffering if buffering > 1 else BLOCK_BYTES)
        if "b" not in mode:
            if not buffering:
                raise ValueError("can't have unbuffered text I/O")
            stream = io.TextIOWrapper(stream, encoding, errors, newline, buffering == 1)
            stream.mode = mode
    except BaseException:
        stream.close()
        raise
    files.streams[stream] = None
    return stream
