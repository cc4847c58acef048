"""Writes a trace as it happens, and never one that the reader would refuse."""

import logging
import os
from contextlib import suppress
from dataclasses import asdict, replace
from hashlib import sha256

import orjson

from dsim_traces.chain import GENESIS, canonical, link, sealed_line, step_line
from dsim_traces.errors import InputError
from dsim_traces.output import Output
from dsim_traces.reader import flaw_in
from dsim_traces.records import (
    FORMAT,
    MAX_NOTES_PER_STEP,
    OPTIONAL_MEMBERS,
    Footer,
    Header,
    Note,
    Violation,
    WholeRun,
)
from dsim_traces.shapes import ShapeError, build
from dsim_traces.source import excess_of

_BATCH_BYTES = 1 << 16
# What is left of a footer that is too large for a line.
_MAX_TEXT = 10_000
_MAX_ITEMS = 20


def header_body(header: Header) -> bytes:
    members = {"format": FORMAT, "version": header.format_version, **asdict(header)}
    for name in OPTIONAL_MEMBERS:
        if not members[name]:
            del members[name]
    return canonical(members)


def footer_body(footer: Footer, header: bytes, notes_digest: bytes = GENESIS) -> bytes:
    """`header` is the body of the header that it belongs to."""
    members = {"header": sha256(header).hexdigest(), **asdict(footer)}
    if footer.whole_run is None:
        del members["whole_run"]
    if notes_digest != GENESIS:
        members["notes"] = notes_digest.hex()
    return canonical(members)


class TraceWriter:
    """A step that is too large for a line ends the steps. The footer still tells of the run."""

    def __init__(self, path: str | os.PathLike[str], header: Header) -> None:
        self._name = os.fspath(path)
        self._header = _readable_header(self._name, header)
        self._output = Output(path)
        self._output.write(sealed_line(self._header) + b"\n")
        self._batch: list[bytes] = []
        self._batch_bytes = 0
        self._digest = self._notes_digest = GENESIS
        self._steps = self._notes = 0
        # Why the step after the last one written was left out.
        self._excess: str | None = None

    def add_note(self, note: Note) -> None:
        """Adds a note of the step that comes next."""
        body = canonical(asdict(note))
        line = sealed_line(body)
        if self._excess or self._notes == MAX_NOTES_PER_STEP or excess_of(line):
            return
        self._notes += 1
        self._notes_digest = link(self._notes_digest, self._digest + body)
        self._batch.append(line)
        self._batch_bytes += len(body)

    def add(self, body: bytes, digest: bytes) -> None:
        """Adds the step with canonical JSON `body`, whose link in the chain is `digest`."""
        if self._excess:
            return
        line = step_line(body, digest)
        if len(line) > _BATCH_BYTES and (excess := excess_of(line)):
            self._excess = excess
            return
        self._batch.append(line)
        self._steps += 1
        self._notes = 0
        self._digest = digest
        self._batch_bytes += len(body)
        if self._batch_bytes >= _BATCH_BYTES:
            self._flush()

    def finish(self, footer: Footer) -> None:
        if self._excess:
            footer = self._ending_early(footer)
        self._batch.append(self._footer_line(footer))
        self._flush()
        self._output.finish()

    def abandon(self) -> None:
        """Keeps the steps so far, with no footer. Does nothing after `finish`."""
        with suppress(InputError):
            self._flush()
        self._output.abandon()

    def _ending_early(self, footer: Footer) -> Footer:
        self._warn(
            f"step {self._steps + 1:,} {self._excess}, so the trace holds only the steps before "
            "it, with the run's result. It still replays. Send or emit less at a time"
        )
        return replace(
            footer,
            steps=self._steps,
            hash=self._digest.hex(),
            ending="halted",
            # No checker can find them again in the steps that are left.
            violations=tuple(replace(each, recorded=True) for each in footer.violations),
            whole_run=WholeRun(footer.steps, footer.hash, footer.ending),
        )

    def _footer_line(self, footer: Footer) -> bytes:
        with suppress(orjson.JSONEncodeError):
            line = sealed_line(footer_body(footer, self._header, self._notes_digest))
            if not excess_of(line):
                return line
        self._warn("the result does not fit a line, so its texts are cut and its stats left out")
        violations = tuple(map(_brief, footer.violations[:_MAX_ITEMS]))
        footer = replace(footer, violations=violations, stats={})
        return sealed_line(footer_body(footer, self._header, self._notes_digest))

    def _warn(self, text: str) -> None:
        logging.getLogger("dsim").warning("%s: %s.", self._name, text)

    def _flush(self) -> None:
        batch, self._batch, self._batch_bytes = self._batch, [], 0
        if batch:
            self._output.write(b"\n".join(batch) + b"\n")


def _readable_header(name: str, header: Header) -> bytes:
    """A header cannot be cut down, so the run is refused, before it has found anything."""
    try:
        body = header_body(header)
        if excess := excess_of(sealed_line(body)):
            flaw: str | None = f"its header, which holds the options and the faults, {excess}"
        else:
            flaw = flaw_in(build(Header, orjson.loads(body), "header"))
    except (orjson.JSONEncodeError, ShapeError) as error:
        flaw = f"in the header, {error}"
    if flaw:
        raise InputError(name, None, f"is not written, since it could not be read back: {flaw}")
    return body


def _brief(violation: Violation) -> Violation:
    def cut(text: str) -> str:
        return text[:_MAX_TEXT].encode(errors="backslashreplace").decode()

    evidence = violation.evidence[:_MAX_ITEMS]
    return replace(
        violation,
        property=cut(violation.property),
        message=cut(violation.message),
        evidence=tuple(replace(item, text=cut(item.text)) for item in evidence),
        traceback=violation.traceback and cut(violation.traceback),
        details=None,
    )
