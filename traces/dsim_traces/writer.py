"""Writes a trace as it happens."""

import os
from contextlib import suppress
from dataclasses import asdict
from hashlib import sha256

from dsim_traces.chain import GENESIS, canonical, link, sealed_line, step_line
from dsim_traces.errors import InputError
from dsim_traces.output import Output
from dsim_traces.records import FORMAT, FORMAT_VERSION, Footer, Header, Note

_BATCH_BYTES = 1 << 16


def header_body(header: Header) -> bytes:
    members = {"format": FORMAT, "version": FORMAT_VERSION, **asdict(header)}
    if not header.draws:
        del members["draws"]
    if not header.own_units:
        del members["own_units"]
    return canonical(members)


def footer_body(footer: Footer, header: bytes, notes_digest: bytes = GENESIS) -> bytes:
    """`header` is the body of the header that it belongs to."""
    members = {"header": sha256(header).hexdigest(), **asdict(footer)}
    if notes_digest != GENESIS:
        members["notes"] = notes_digest.hex()
    return canonical(members)


class TraceWriter:
    def __init__(self, path: str | os.PathLike[str], header: Header) -> None:
        self._header = header_body(header)
        self._output = Output(path)
        self._output.write(sealed_line(self._header) + b"\n")
        self._batch: list[bytes] = []
        self._batch_bytes = 0
        self._digest = self._notes_digest = GENESIS

    def add_note(self, note: Note) -> None:
        """Adds a note of the step that comes next."""
        body = canonical(asdict(note))
        self._notes_digest = link(self._notes_digest, self._digest + body)
        self._batch.append(sealed_line(body))
        self._batch_bytes += len(body)

    def add(self, body: bytes, digest: bytes) -> None:
        """Adds the step with canonical JSON `body`, whose link in the chain is `digest`."""
        self._batch.append(step_line(body, digest))
        self._digest = digest
        self._batch_bytes += len(body)
        if self._batch_bytes >= _BATCH_BYTES:
            self._flush()

    def finish(self, footer: Footer) -> None:
        self._batch.append(sealed_line(footer_body(footer, self._header, self._notes_digest)))
        self._flush()
        self._output.finish()

    def abandon(self) -> None:
        """Keeps the steps so far, with no footer. Does nothing after `finish`."""
        with suppress(InputError):
            self._flush()
        self._output.abandon()

    def _flush(self) -> None:
        batch, self._batch, self._batch_bytes = self._batch, [], 0
        if batch:
            self._output.write(b"\n".join(batch) + b"\n")
