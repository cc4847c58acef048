"""Copies a trace for sending: its steps as they are, and all else redacted."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

from dsim.report.privacy import Privacy
from dsim.runs.loading import BUILT_IN
from dsim_traces.reader import TraceReader
from dsim_traces.records import Footer, Header, Note, Violation
from dsim_traces.writer import TraceWriter


@dataclass(frozen=True)
class Copy:
    path: Path
    header: Header
    # None if the trace is cut short.
    footer: Footer | None
    steps: int
    options_redacted: bool
    # What is private and had to stay, each with the first place that has it.
    exposed: dict[str, str]


def copy_trace(reader: TraceReader, path: Path, privacy: Privacy) -> Copy:
    given = reader.header
    redactor = privacy.without_user_name() if given.scenario in BUILT_IN else privacy
    header = replace(
        given,
        scenario=redactor.redact(given.scenario),
        # An option's name is in the scenario's code, and a replay needs it.
        options={name: redactor.redact(value) for name, value in given.options.items()},
        versions=redactor.redact(given.versions),
    )
    exposed: dict[str, str] = {}
    writer = TraceWriter(path, header)

    def copy_notes() -> None:
        for note in reader.notes:
            writer.add_note(Note(**{k: privacy.redact(text) for k, text in asdict(note).items()}))

    try:
        for body in reader.bodies():
            for kind in sorted(privacy.found_in_step(reader.parse(body), body)):
                exposed.setdefault(kind, f"step {reader.steps_read:,}")
            copy_notes()
            writer.add(body, reader.digest)
        if footer := reader.footer:
            copy_notes()
            violations = tuple(_redacted(each, redactor) for each in footer.violations)
            footer = replace(footer, violations=violations, stats=redactor.redact(footer.stats))
            writer.finish(footer)
    finally:
        writer.abandon()
    settings = [check.settings for check in header.checks]
    kept = [header.options, header.faults, header.draws, header.picks, settings]
    for kind in sorted(privacy.found_in(kept)):
        exposed.setdefault(kind, "the header")
    return Copy(path, header, footer, reader.steps_read, header.options != given.options, exposed)


def _redacted(violation: Violation, privacy: Privacy) -> Violation:
    redact = privacy.redact
    return replace(
        violation,
        # The other properties are named by dsim's checkers, and `verify` matches them by name.
        property=redact(violation.property) if violation.recorded else violation.property,
        message=redact(violation.message),
        evidence=tuple(replace(item, text=redact(item.text)) for item in violation.evidence),
        traceback=redact(violation.traceback),
        details=redact(violation.details),
    )
