"""Checks a file, whatever kind it is."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from time import process_time

from dsim_traces.errors import UsageError
from dsim_traces.event_log import read_events
from dsim_traces.reader import TraceReader, is_trace
from dsim_traces.records import Check, Footer, Header, Violation
from dsim_traces.source import Source
from dsim_traces.steps import Event, events_in
from dsim_verify.catalogue import MODELS, model_named
from dsim_verify.findings import Findings
from dsim_verify.monitor import EventError, Monitor

# Events are fed in batches so that reading the clock costs little.
_BATCH_EVENTS = 256
_MAX_NAMES_SHOWN = 10


@dataclass(frozen=True, slots=True)
class Verification:
    findings: Findings
    models: tuple[str, ...]
    # How much was read, in words.
    extent: str
    # CPU seconds in the checkers, without reading.
    check_s: float
    # Only a trace has one. In any other file, positions are lines.
    header: Header | None = None


def verify_file(path: str, model: str | None = None) -> Verification:
    with Source(path) as source:
        if is_trace(source):
            return _verify_trace(TraceReader(source), model)
        return _verify_log(source, model)


def _verify_trace(reader: TraceReader, model: str | None) -> Verification:
    checks = reader.header.checks
    if model is not None:
        checks = tuple(check for check in checks if check.model == model) or (Check(model),)
    try:
        monitor = Monitor(checks)
    except UsageError as error:
        raise reader.source.error(1, f"{error}. A newer dsim may have made this trace") from None
    raised: list[Violation] = []
    findings, check_s = _check(monitor, _trace_events(reader, raised), reader.source)
    assert reader.footer is not None
    findings += _from_footer(reader.footer, findings, raised)
    if not findings.checked and not findings.violations:
        reason = "it has none of the events needed" if checks else "it names no model"
        findings += Findings(warnings=(f"only the hash chain of this trace was checked: {reason}",))
    extent = f"{reader.steps_read:,} steps, hash chain intact"
    models = tuple(check.model for check in checks)
    return Verification(findings, models, extent, check_s, reader.header)


def _trace_events(reader: TraceReader, raised: list[Violation]) -> Iterator[tuple[int, Event]]:
    """Each event with its line. The first exception in the steps is added to `raised`."""
    for body in reader.bodies():
        # Most steps only pass messages. JSON can spell a key only plainly or with \u escapes.
        if b'"event"' in body or b'"raised"' in body or b"\\u" in body:
            step = reader.parse(body)
            for event in events_in(step):
                yield reader.line, event
            for effect in step["effects"]:
                if "raised" in effect and "event" not in effect and not raised:
                    message = f"{effect['raised']} was raised."
                    raised.append(
                        Violation(
                            f"no exception ({effect['raised']})",
                            step["step"],
                            message,
                            step["time"],
                            recorded=True,
                        )
                    )


def _from_footer(footer: Footer, found: Findings, raised: list[Violation]) -> Findings:
    """What only the run could know. It can make a verdict worse, and never better."""
    recorded = tuple(violation for violation in footer.violations if violation.recorded)
    broken = {violation.property for violation in found.violations}
    warnings = tuple(
        f"the run reported a violation of {violation.property} at step {violation.step:,}, "
        "which these checks do not find"
        for violation in footer.violations
        if not violation.recorded and violation.property not in broken
    )
    unfinished = {
        "step limit": ("the run reached its limit on steps before it ended",),
        "spin": ("the run was stopped because its time no longer advanced",),
    }
    return Findings(
        recorded or tuple(raised), undecided=unfinished.get(footer.ending, ()), warnings=warnings
    )


def _verify_log(source: Source, model: str | None) -> Verification:
    candidates = list(MODELS) if model is None else [model]
    owners = {event: name for name in candidates for event in model_named(name).events}
    ignored: dict[str, None] = {}
    count = 0

    def known_events() -> Iterator[tuple[int, Event]]:
        nonlocal count
        for event in read_events(source):
            if event.name in owners:
                count += 1
                yield event.position, event
            elif len(ignored) < _MAX_NAMES_SHOWN:
                ignored[event.name[:40]] = None

    events = known_events()
    first = next(events, None)
    if first is None:
        raise source.error(
            None,
            f"nothing to check: its events ({', '.join(ignored)}) are not among those of "
            f"{' or '.join(candidates)} ({', '.join(owners)})",
        )
    model = owners[first[1].name]
    monitor = Monitor([Check(model)], one_timeline=False)
    findings, check_s = _check(monitor, chain([first], events), source)
    if ignored:
        warning = f"events that {model} does not know were ignored: {', '.join(ignored)}"
        findings += Findings(warnings=(warning,))
    if not findings.checked:
        findings += Findings(warnings=("nothing was checked: no property has the events it needs",))
    return Verification(findings, (model,), f"{count:,} event{'s' * (count != 1)}", check_s)


def _check(
    monitor: Monitor, events: Iterable[tuple[int, Event]], source: Source
) -> tuple[Findings, float]:
    check_s = 0.0
    remaining = iter(events)
    while batch := list(islice(remaining, _BATCH_EVENTS)):
        started = process_time()
        for line, event in batch:
            try:
                monitor.feed(event)
            except EventError as error:
                raise source.error(line, error.cause) from None
        check_s += process_time() - started
    started = process_time()
    findings = monitor.finish()
    return findings, check_s + process_time() - started
