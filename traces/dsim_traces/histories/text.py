"""Gives a source as blocks of whole lines, and as a window that slides over its text."""

import codecs
from collections.abc import Iterator

from dsim_traces.errors import InputError
from dsim_traces.histories.limits import MAX_ENTRY_BYTES, TOO_LONG
from dsim_traces.source import MAX_LINE_BYTES, MAX_VALUES, TOO_MANY_VALUES, Source, count_values


def blocks(source: Source) -> Iterator[tuple[int, bytes]]:
    """Runs of whole lines without the last line feed, each with the number of its first line."""
    number = 1
    unfinished: list[bytes] = []
    unfinished_bytes = 0
    for chunk in source.chunks():
        whole, feed, rest = chunk.rpartition(b"\n")
        if unfinished_bytes + (chunk.index(feed) if feed else len(rest)) > MAX_LINE_BYTES:
            raise source.error(number, f"the line is over {MAX_LINE_BYTES >> 20} MiB long")
        if feed:
            yield number, source.joined(number, [*unfinished, whole])
            number += whole.count(b"\n") + 1
            unfinished, unfinished_bytes = [], 0
        unfinished.append(rest)
        unfinished_bytes += len(rest)
    if unfinished_bytes:
        yield number, source.joined(number, unfinished)


def decoded(data: bytes) -> str:
    """Bytes that are not UTF-8 stay distinct, so no two values become one."""
    return data.decode(errors="surrogateescape")


class Window:
    """`text[position:]` is what has been loaded and not yet read."""

    def __init__(self, source: Source) -> None:
        self.text = ""
        self.position = 0
        self.ended = False
        self._source = source
        self._chunks = source.chunks()
        self._decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
        self._line = 1
        self._counted = 0

    def line(self, position: int) -> int:
        """Positions must be asked for in rising order."""
        self._line += self.text.count("\n", self._counted, position)
        self._counted = position
        return self._line

    def error(self, position: int, cause: str) -> InputError:
        return self._source.error(self.line(position), cause)

    def extend(self) -> bool:
        """At least doubles what is unread, so that parsing a long entry again stays linear."""
        if self.ended:
            return False
        self.line(self.position)
        unread = self.text[self.position :]
        if len(unread) > MAX_ENTRY_BYTES:
            raise self.error(self.position, TOO_LONG)
        if len(unread) > MAX_VALUES and count_values(unread.encode(errors="replace")) > MAX_VALUES:
            raise self.error(self.position, f"the entry {TOO_MANY_VALUES}, or is never closed")
        more = bytearray()
        while not self.ended and len(more) <= min(len(unread), MAX_ENTRY_BYTES - len(unread)):
            chunk = next(self._chunks, None)
            self.ended = chunk is None
            more += chunk or b""
        self.text = unread + self._decoder.decode(more, self.ended)
        self.position = self._counted = 0
        return True
