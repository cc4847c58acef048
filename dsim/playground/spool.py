"""Keeps a live run's steps on disk, packed, so that saving them takes no work for each step.

A gzip file may be several members in a row. A saved trace is one for the header, the spool as it
stands, and one for the footer.
"""

import gzip
import tempfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

from dsim_traces.chain import sealed_line, step_line
from dsim_traces.records import Footer, Header
from dsim_traces.writer import footer_body, header_body

_MEMBER_BYTES = 1 << 18
_CHUNK_BYTES = 1 << 18


class Spool:
    """Its file has no name, and goes when the run and every download of it have let go."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="dsim-play-", buffering=0)  # noqa: SIM115
        self._size = 0
        self._lines = bytearray()

    def __del__(self) -> None:
        self._file.close()

    def add(self, body: bytes, digest: bytes) -> None:
        self._lines += step_line(body, digest) + b"\n"

    def flush(self) -> None:
        """Moves steps to disk once there are enough. After an OSError it still has them all."""
        if len(self._lines) >= _MEMBER_BYTES:
            member = zlib.compress(self._lines, 1, 16 + zlib.MAX_WBITS)
            self._file.seek(self._size)
            rest = memoryview(member)
            while rest:
                rest = rest[self._file.write(rest) :]
            self._size += len(member)
            self._lines.clear()

    def trace(self, header: Header, last_step: bytes | None, footer: Footer) -> "Trace":
        """`last_step` is the body of a step that only this trace has."""
        first, last = _outer_lines(header, footer)
        if last_step is not None:
            last = step_line(last_step, bytes.fromhex(footer.hash)) + b"\n" + last
        return Trace(footer, _packed(first), self, self._size, _packed(bytes(self._lines) + last))

    def read(self, start: int, size: int) -> bytes:
        self._file.seek(start)
        return self._file.read(size)


@dataclass(frozen=True)
class Trace:
    """The gzipped trace of a run up to some step, however far the run has gone since."""

    footer: Footer
    first: bytes
    spool: Spool
    spooled: int
    last: bytes

    @property
    def size(self) -> int:
        return len(self.first) + self.spooled + len(self.last)

    def chunks(self) -> Iterator[bytes]:
        yield self.first
        for start in range(0, self.spooled, _CHUNK_BYTES):
            yield self.spool.read(start, min(_CHUNK_BYTES, self.spooled - start))
        yield self.last


def _packed(lines: bytes) -> bytes:
    return gzip.compress(lines, 1, mtime=0)


def _outer_lines(header: Header, footer: Footer) -> tuple[bytes, bytes]:
    """TraceWriter needs a file, and a run must be saved from a full disk too."""
    first = header_body(header)
    return sealed_line(first) + b"\n", sealed_line(footer_body(footer, first)) + b"\n"
