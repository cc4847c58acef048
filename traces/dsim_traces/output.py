"""Writes a file without putting an earlier one of the same name at risk."""

import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO

from dsim_traces.errors import InputError
from dsim_traces.overwriting import refuse_to_overwrite
from dsim_traces.unpacking_limits import missing_bytes

# Level 1 packs a trace almost as well as the default, in a third of the time.
_GZIP_LEVEL = 1
_GZIP_WINDOW = 16 + zlib.MAX_WBITS
_GZIP_HEADER_BYTES = 10
# A stored block with no data (RFC 1951, section 3.2.4), which can follow any flush.
_EMPTY_BLOCK = b"\x00\x00\x00\xff\xff"
# Well below what a reader unpacks at once, so that it meets padding along with its text.
_PIECE_BYTES = 96 << 10


def write_whole(path: str | os.PathLike[str], parts: Iterable[bytes]) -> None:
    """For a file whose start could pass for all of it. It gets its name only once it is whole."""
    output = Output(path, keeps_start=False)
    try:
        for part in parts:
            output.write(part)
        output.finish()
    finally:
        output.abandon()


class Output:
    """A file that is gzipped if its name ends in .gz, and whose every write can be read back.

    A new file is written in place, so that a killed run leaves its steps where they are expected.
    An existing one is replaced only by `finish`; until then the data goes to NAME.partial.
    Without `keeps_start` a new file is written so too, and `abandon` leaves nothing.
    """

    def __init__(self, path: str | os.PathLike[str], *, keeps_start: bool = True) -> None:
        refuse_to_overwrite(path)  # Callers know their other inputs, and check those.
        self._name = os.fspath(path)
        self._header_bytes = _GZIP_HEADER_BYTES
        self._keeps_start = keeps_start
        # zlib's gzip header, unlike the gzip module's, holds no time and no file name.
        gzipped = self._name.lower().endswith(".gz")
        self._packer = zlib.compressobj(_GZIP_LEVEL, wbits=_GZIP_WINDOW) if gzipped else None
        self._replacement: tuple[Path, Path] | None = None
        with self._reporting():
            self._file = self._open(Path(path))

    def write(self, data: bytes) -> None:
        if self._packer:
            starts = range(0, len(data), _PIECE_BYTES)
            data = b"".join(self._packed(data[at : at + _PIECE_BYTES]) for at in starts)
        with self._reporting():
            self._file.write(data)
            self._file.flush()

    def finish(self) -> None:
        with self._reporting():
            with self._file:
                if self._packer:
                    self._file.write(self._packer.flush())
                if self._replacement:
                    self._file.flush()
                    os.fsync(self._file.fileno())
            if self._replacement:
                partial, target = self._replacement
                partial.replace(target)
                self._replacement = None

    def abandon(self) -> None:
        """Closes the file as it stands. Does nothing after `finish`."""
        with suppress(OSError):
            self._file.close()
        if self._replacement and not self._keeps_start:
            with suppress(OSError):
                self._replacement[0].unlink()

    def _packed(self, text: bytes) -> bytes:
        """Padded if it packs so well that a reader would take it for a bomb."""
        assert self._packer
        packed = self._packer.compress(text) + self._packer.flush(zlib.Z_SYNC_FLUSH)
        start, self._header_bytes = self._header_bytes, 0
        blocks = -(-missing_bytes(text, len(packed)) // len(_EMPTY_BLOCK))
        return packed[:start] + _EMPTY_BLOCK * blocks + packed[start:] if blocks else packed

    def _open(self, path: Path) -> BinaryIO:
        if path.is_file():
            path.open("r+b").close()  # A rename would replace a read-only file without a word.
        else:
            if not path.parent.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
            # A device, a pipe or a link must stay what it is.
            if self._keeps_start or os.path.lexists(path):
                return path.open("wb")
        target = path.resolve()
        names = (f"{target.name}.partial{number or ''}" for number in count())
        partial = next(free for free in map(target.with_name, names) if not os.path.lexists(free))
        file = partial.open("xb")
        self._replacement = (partial, target)
        with suppress(OSError):
            partial.chmod(target.stat().st_mode & 0o777)  # A private file stays private.
        return file

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = f"cannot be written: {error.strerror or error}"
            raise InputError(self._name, None, cause) from None
