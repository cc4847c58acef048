"""Writes a run to a trace as it goes."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import orjson

from dsim.kernel.log import StepLog
from dsim.kernel.scenario import Scenario
from dsim_traces.errors import UsageError
from dsim_traces.records import MAX_NOTES_PER_STEP, Footer, Header, Note
from dsim_traces.steps import Json
from dsim_traces.writer import TraceWriter

if TYPE_CHECKING:
    from dsim.runs.runner import Result

_MAX_REASON_LENGTH = 10_000


class Recording:
    """The file is opened at the first step, when the run is known to have started."""

    def __init__(
        self, trace: str | os.PathLike[str], log: StepLog, header: Callable[[], Header]
    ) -> None:
        self._log = log
        self._writer: TraceWriter | None = None
        log.notes = []

        def open_file(_: object, body: bytes, digest: bytes) -> None:
            self._writer = writer = TraceWriter(trace, header())

            def write(_: object, body: bytes, digest: bytes) -> None:
                if log.notes:
                    self._write_notes(writer)
                writer.add(body, digest)

            write(None, body, digest)
            log.observers[log.observers.index(open_file)] = write

        log.observers.append(open_file)

    def finish(self, result: "Result") -> None:
        if self._writer:
            self._note_reasons(result)
            self._write_notes(self._writer)
            self._writer.finish(_footer(result))

    def abandon(self) -> None:
        if self._writer:
            self._writer.abandon()

    def _note_reasons(self, result: "Result") -> None:
        """The footer says `unknown`, and the notes before it say why, unless its ending does."""
        log = self._log
        if result.verdict == "unknown" and result.ending in ("idle", "stopped"):
            reasons = (*result.unexercised.values(), *result.undecided)
            notes = [Note(reason[:_MAX_REASON_LENGTH], "UNKNOWN", "dsim") for reason in reasons]
            # Nothing that the user logged may pass for a reason.
            logged = (
                replace(n, level="unknown") if n.level == "UNKNOWN" else n for n in log.notes or ()
            )
            log.notes = [*logged, *notes][-MAX_NOTES_PER_STEP:]

    def _write_notes(self, writer: TraceWriter) -> None:
        for note in self._log.notes or ():
            writer.add_note(note)
        self._log.notes = []


def recordable_options(scenario: Scenario, options: Mapping[str, object]) -> dict[str, Json]:
    recordable = {}
    for name, value in options.items():
        parameter = scenario.parameters[name]
        try:
            stored = orjson.loads(orjson.dumps(value))
            restored = parameter.accept(stored)
        except (TypeError, UsageError):
            pass
        else:
            if restored == value and type(restored) is type(value):
                recordable[name] = stored
        if name not in recordable and value is not parameter.default:
            raise UsageError(f"the option {name} cannot go into a trace. Pass a JSON value")
    return recordable


def _footer(result: "Result") -> Footer:
    return Footer(
        result.steps, result.hash, result.ending, result.verdict, result.violations, result.stats
    )
