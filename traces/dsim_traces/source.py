"""Turns a file, however it was saved, into UTF-8 with line feeds.

Every reader starts here, so gzip, bundles, byte-order marks, UTF-16, line ends and the limits on
size are dealt with once.
"""

import codecs
import os
import re
import sys
import zlib
from collections.abc import Generator, Iterable, Iterator
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Self

from dsim_traces.errors import CutShortError, InputError
from dsim_traces.unpacking_limits import UnpackingLimit

if TYPE_CHECKING:
    from dsim_traces.bundle import Bundle

STANDARD_INPUT = "-"
# After a bundle's name, this picks the original trace over the shrunk one.
ORIGINAL_SUFFIX = "#original"
MAX_LINE_BYTES = 64 << 20
# A parsed value takes up to 50 times the memory of its text, so length alone is no bound.
MAX_VALUES = 5_000_000
MAX_BLANK_LINES = 1_000_000
TOO_MANY_VALUES = f"has over {MAX_VALUES:,} values"

_CHUNK_BYTES = 1 << 18
_GZIP_MAGIC = b"\x1f\x8b"
_GZIP_WINDOW = 16 + zlib.MAX_WBITS
# A zip's first entry, the end of an empty zip, and the mark of one written for splitting.
_ZIP_MAGICS = (b"PK\x03\x04", b"PK\x05\x06", b"PK\x07\x08")
_FENCED = rb"(?s)(```+)[^\n`]*+(\n.*\n)\1\s*+"


class Source:
    """One pass over a file, or over standard input if the path is "-". A bundle gives its trace."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        given = os.fspath(path)
        self._original = given.endswith(ORIGINAL_SUFFIX) and not os.path.lexists(given)
        self.path = given.removesuffix(ORIGINAL_SUFFIX) if self._original else given
        self.name = "standard input" if self.path == STANDARD_INPUT else given
        # Set once reading has shown that the file is one.
        self.bundle: Bundle | None = None
        self._raw = self._read()
        text = _with_line_feeds(self._as_utf8(self._packed_once(self._inflated(self._raw))))
        self._chunks = self._without_endless_blanks(_without_fence(text))
        self._peeked = b""
        self._cut: CutShortError | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._raw.close()

    def error(self, line: int | None, cause: str) -> InputError:
        return InputError(self.name, line, cause)

    def peek(self, size: int = 1 << 16) -> bytes:
        """The first `size` bytes, or all of a shorter file. They are still there to be read."""
        try:
            while len(self._peeked) < size and (chunk := next(self._chunks, None)) is not None:
                self._peeked += chunk
        except CutShortError as cut:
            self._cut = cut
        return self._peeked[:size]

    def chunks(self) -> Iterator[bytes]:
        """The whole text, in pieces that may end anywhere."""
        peeked, self._peeked = self._peeked, b""
        if peeked:
            yield peeked
        yield from self._chunks
        if self._cut:
            raise self._cut

    def lines(self) -> Iterator[tuple[int, bytes]]:
        """Each line that is not blank, with its number and without white space around it."""
        number = 0
        unfinished: list[bytes] = []
        unfinished_bytes = 0
        for chunk in self.chunks():
            *whole, rest = chunk.split(b"\n")
            if unfinished_bytes + len(whole[0] if whole else rest) > MAX_LINE_BYTES:
                raise self.error(number + 1, f"the line is over {MAX_LINE_BYTES >> 20} MiB long")
            if whole:
                whole[0] = self.joined(number + 1, [*unfinished, whole[0]])
                unfinished, unfinished_bytes = [], 0
            unfinished.append(rest)
            unfinished_bytes += len(rest)
            for line in whole:
                number += 1
                if line := line.strip():
                    yield number, line
        if line := self.joined(number + 1, unfinished).strip():
            yield number + 1, line

    def joined(self, number: int, parts: list[bytes]) -> bytes:
        """The line of this number. Only one that spans chunks can have too many values."""
        line = b"".join(parts)
        if len(line) > MAX_VALUES and count_values(line) > MAX_VALUES:
            raise self.error(number, f"the line {TOO_MANY_VALUES}")
        return line

    def _read(self) -> Generator[bytes]:
        try:
            piped = self.path == STANDARD_INPUT
            if piped and sys.stdin is None:
                raise self.error(None, "is closed")
            with nullcontext(sys.stdin.buffer) if piped else Path(self.path).open("rb") as file:
                while chunk := file.read(_CHUNK_BYTES):
                    yield chunk
        except OSError as error:
            raise self.error(None, f"cannot be read: {error.strerror or error}") from None

    def _inflated(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        first = next(chunks, b"")
        if first.startswith(_ZIP_MAGICS):
            yield from self._bundled(chain([first], chunks))
            return
        if self._original:
            raise self.error(None, f"only a bundle takes {ORIGINAL_SUFFIX}, and this is not one")
        if not first.startswith(_GZIP_MAGIC):
            yield first
            yield from chunks
            return
        member = zlib.decompressobj(_GZIP_WINDOW)
        limit = UnpackingLimit(self.name, "unpack it with gunzip")
        for packed in chain([first], chunks):
            while True:
                if member.eof:
                    # gzip allows further members, and zeros as padding.
                    if not (packed := packed.lstrip(b"\0")):
                        break
                    member = zlib.decompressobj(_GZIP_WINDOW)
                try:
                    text = member.decompress(packed, _CHUNK_BYTES)
                except zlib.error:
                    raise self.error(None, "the gzip data is damaged") from None
                rest = member.unused_data if member.eof else member.unconsumed_tail
                limit.expect(len(packed) - len(rest), len(text))
                packed = rest
                if text:
                    yield limit.checked(text)
                elif not packed:
                    break
        if not member.eof:
            raise CutShortError(self.name, None, "the gzip data is cut short")

    def _packed_once(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        first = next(chunks, b"")
        if first.startswith(_GZIP_MAGIC):
            raise self.error(None, "is gzipped twice. Unpack it once with gunzip")
        if first.startswith(_ZIP_MAGICS):
            raise self.error(None, "is a zip that was then gzipped. Unpack it with gunzip")
        yield first
        yield from chunks

    def _bundled(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        from dsim_traces.bundle import Bundle

        self.bundle = bundle = Bundle(self.name, chunks)
        entry = bundle.trace(original=self._original)
        limit = UnpackingLimit(self.name, "unzip it")
        limit.expect(min(entry.compress_size, bundle.packed_bytes), entry.file_size)
        return map(limit.checked, bundle.read(entry))

    def _without_endless_blanks(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        blank_lines = 0
        for chunk in chunks:
            blank_lines = blank_lines + chunk.count(b"\n") if chunk.isspace() else 0
            if blank_lines > MAX_BLANK_LINES:
                raise self.error(None, f"has over {MAX_BLANK_LINES:,} blank lines in a row")
            yield chunk

    def _as_utf8(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        first = next(chunks, b"")
        encoding = _wide_encoding(first)
        if encoding is None:
            yield first.removeprefix(codecs.BOM_UTF8)
            yield from chunks
            return
        decoder = codecs.getincrementaldecoder(encoding)()
        try:
            for chunk in chain([first], chunks):
                yield decoder.decode(chunk).encode()
        except UnicodeError:
            raise self.error(None, f"starts as {encoding.upper()} text, but is not") from None
        if decoder.getstate()[0]:
            raise CutShortError(self.name, None, "is cut short in the middle of a character")


def excess_of(line: bytes) -> str | None:
    """For writers: why `Source.lines` would refuse this line, if it would."""
    if len(line) > MAX_LINE_BYTES:
        return f"is over {MAX_LINE_BYTES >> 20} MiB long"
    return TOO_MANY_VALUES if len(line) > MAX_VALUES and count_values(line) > MAX_VALUES else None


def count_values(text: bytes) -> int:
    """Near enough: every value of JSON but the first follows a comma or an opening bracket."""
    return text.count(b",") + text.count(b"[") + text.count(b"{")


def _wide_encoding(start: bytes) -> str | None:
    if start.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    # Without a mark, UTF-16 shows in the zero bytes of its first two characters.
    match [byte == 0 for byte in start[:4]]:
        case [False, True, False, True]:
            return "utf-16-le"
        case [True, False, True, False]:
            return "utf-16-be"
    return None


def _without_fence(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """A file that was copied from an issue may have Markdown's fence around it. It is short."""
    first = next(chunks, b"")
    if first.startswith(b"```"):
        first += next(chunks, b"")
        if len(first) < _CHUNK_BYTES // 4 and (fenced := re.fullmatch(_FENCED, first)):
            first = fenced[2]
    if first:
        yield first
    yield from chunks


def _with_line_feeds(chunks: Iterable[bytes]) -> Iterator[bytes]:
    after_return = False
    for chunk in filter(None, chunks):
        text = chunk.removeprefix(b"\n") if after_return else chunk
        after_return = chunk.endswith(b"\r")
        yield text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text
