"""Checks a file, whatever kind it is."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from time import process_time

from dsim_traces.errors import UsageError
from dsim_traces.event_log import read_events
from dsim_traces.frame_log import is_frame_log, read_frames
from dsim_traces.histories.pairing import History, Pairing, PairingError
from dsim_traces.histories.reading import is_event_log
from dsim_traces.histories.unread import refuse_misnamed_value
from dsim_traces.reader import TraceReader, is_trace
from dsim_traces.records import Check, Footer, Header, Violation
from dsim_traces.source import Source
from dsim_traces.steps import Event, events_in
from dsim_verify.catalogue import LOG_MODELS, MODELS, OWN, model_named
from dsim_verify.findings import Findings
from dsim_verify.histories import check_read, check_source
from dsim_verify.linearizability.budget import BudgetSpentError
from dsim_verify.linearizability.choice import SPECS
from dsim_verify.linearizability.exercise import NO_OPERATIONS
from dsim_verify.linearizability.explanation import PROPERTY
from dsim_verify.linearizability.history_check import Outcome, Request
from dsim_verify.linearizability.limits import Limits
from dsim_verify.linearizability.live import untagged
from dsim_verify.linearizability.spec import DEFAULT
from dsim_verify.linearizability.user_model import Model
from dsim_verify.log_models import likeliest
from dsim_verify.monitor import EventError, Monitor
from dsim_verify.netcode.desync import FRAMES, INPUTS

# Events are fed in batches so that reading the clock costs little.
_BATCH_EVENTS = 256
_MAX_NAMES_SHOWN = 10
# How many of a plain log's events decide its model.
_SAMPLED_EVENTS = 10_000
_OPERATION_EVENTS = ("invoke", "ok", "fail", "info")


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
    # If the file has a client history that was checked as a whole.
    history: Outcome | None = None


def verify_file(
    path: str, request: Request | None = None, limits: Limits | None = None
) -> Verification:
    request, limits = request or Request(), limits or Limits()
    with Source(path) as source:
        if is_trace(source):
            return verify_trace(TraceReader(source), request, limits)
        if isinstance(request.model, str) and not is_linear(request.model):
            return _verify_log(source, request.model, limits)
        if (is_game := is_frame_log(source)) or is_event_log(source):
            if request.model is not None:
                reason = "this is a log of events, not a client history. Leave out --model"
                findings = Findings(unexercised=((PROPERTY, reason),))
                return Verification(findings, (), "not read to its end", 0.0)
            return _verify_log(source, "netcode" if is_game else None, limits)
        history, outcome = check_source(source, request, limits)
    extent = f"{_operations(outcome)}, {history.format}" if history else "not read to its end"
    models = (outcome.model,) if outcome.model else ()
    return Verification(outcome.findings("line"), models, extent, outcome.check_s, None, outcome)


def is_linear(model: object) -> bool:
    """Whether it is a model for histories, as any of the user's own is."""
    return model in SPECS or model not in MODELS


def _operations(outcome: Outcome) -> str:
    count = len(outcome.operations)
    text = f"{count:,} operation{'s' * (count != 1)}"
    return f"{text} on independent keys" if outcome.independent else text


def _plan(checks: tuple[Check, ...], request: Request) -> tuple[tuple[Check, ...], Request | None]:
    """The checks to feed as a live run does, and how to check the operations as a whole."""
    model = request.model
    if request == Request():
        return checks, None
    if isinstance(model, str) and not is_linear(model):
        return tuple(check for check in checks if check.model == model) or (Check(model),), None
    linear = [check for check in checks if check.model in SPECS]
    own = next((check for check in linear if model in (None, check.model)), None)
    if own is None and model is None:
        if any(check.model == OWN for check in checks):
            return checks, None  # No built-in model may stand in for the scenario's own.
        return checks, None if request == Request(whole=True) else replace(
            request, independent=bool(request.independent)
        )
    if own is not None:
        initial = request.initial
        request = replace(
            request,
            model=own.model,
            initial=untagged(
                own.settings.get("initial", DEFAULT) if initial is DEFAULT else initial
            ),
        )
    # A run's operations have a field for their key, so a pair is only a value.
    request = replace(request, independent=bool(request.independent))
    return tuple(check for check in checks if check is not own and model is None), request


def verify_trace(reader: TraceReader, request: Request, limits: Limits) -> Verification:
    checks, whole = _plan(reader.header.checks, request)
    own = None
    if whole and isinstance(whole.model, Model):
        stand_ins = tuple(check for check in reader.header.checks if check.model == OWN)
        if stand_ins and request == Request(whole.model):
            checks, own, whole = stand_ins, whole.model, None
        elif stand_ins and whole.initial is DEFAULT:
            whole = replace(whole, initial=untagged(stand_ins[0].settings.get("initial", DEFAULT)))
    try:
        monitor = Monitor(checks, own=own, beside_others=bool(whole and whole.model))
    except UsageError as error:
        raise reader.source.error(1, f"{error}. A newer dsim may have made this trace") from None
    raised: list[Violation] = []
    events = _trace_events(reader, raised, limits)
    pairing = Pairing(unit="step")
    times: dict[int, float | None] = {}
    if whole:
        events = _paired(events, pairing, times, reader.source)
    models = tuple(check.model for check in checks)
    findings, check_s = _check(monitor, events, reader.source, limits)
    if findings.undecided and reader.footer is None:
        return Verification(findings, models, "not read to its end", check_s, reader.header)
    outcome = None
    if whole and pairing.operations:
        history = History(pairing.operations, "trace")
        outcome = check_read(history, reader.source.name, whole, limits, "step")
        step = outcome.explanation.operation.completed_at if outcome.explanation else None
        findings += outcome.findings("step", times.get(step or 0))
        check_s += outcome.check_s
        models += (outcome.model,) if outcome.model else ()
    elif whole and whole.model is not None:
        findings += Findings(unexercised=((PROPERTY, NO_OPERATIONS),))
    assert reader.footer is not None
    findings += _from_footer(reader.footer, findings, raised)
    if not findings.checked and findings.verdict == "ok":
        reason = "it has none of the events needed" if checks or whole else "it names no model"
        findings += Findings(warnings=(f"only the hash chain of this trace was checked: {reason}",))
    extent = f"{reader.steps_read:,} steps, hash chain intact"
    return Verification(findings, models, extent, check_s, reader.header, outcome)


def _paired(
    events: Iterator[tuple[int, Event]],
    pairing: Pairing,
    times: dict[int, float | None],
    source: Source,
) -> Iterator[tuple[int, Event]]:
    """Passes the events on, and collects the operations among them."""
    for line, event in events:
        if event.name in _OPERATION_EVENTS and "f" in event.fields:
            get = event.fields.get
            times[event.position] = event.time
            value = untagged(get("value"))
            try:
                at = event.position
                operation = pairing.add(get("process"), event.name, get("f"), get("key"), value, at)
                if operation and value is None:
                    refuse_misnamed_value(operation, event.fields, at)
            except PairingError as error:
                raise source.error(line, error.cause) from None
        yield line, event


def _trace_events(
    reader: TraceReader, raised: list[Violation], limits: Limits
) -> Iterator[tuple[int, Event]]:
    """Each event with its line. The first exception in the steps is added to `raised`."""
    for count, body in enumerate(reader.bodies()):
        if count % _BATCH_EVENTS == 0:
            limits.watch()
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
    broken = {violation.property for violation in found.violations}
    recorded = tuple(v for v in footer.violations if v.recorded and v.property not in broken)
    warnings = tuple(
        f"the run reported a violation of {violation.property} at step {violation.step:,}, "
        "which these checks do not find"
        for violation in footer.violations
        if not violation.recorded and violation.property not in broken
    )
    unfinished = {
        "step limit": ("the run reached its limit on steps before it ended",),
        "halted": ("the run was cut short before it ended",),
        "spin": ("the run was stopped because its time no longer advanced",),
    }
    undecided = unfinished.get(footer.ending, ())
    if not undecided and found.verdict == "ok" and not (recorded or raised):
        if footer.verdict == "unknown":
            undecided = ("the run itself ended as unknown. Replay it to see why",)
        elif footer.verdict == "violated" and not found.checked:
            undecided = ("the run was violated, and nothing here could check that. Replay it",)
    return Findings(recorded or tuple(raised), undecided=undecided, warnings=warnings)


def _verify_log(source: Source, model: str | None, limits: Limits) -> Verification:
    candidates = LOG_MODELS if model is None else (model,)
    ignored: dict[str, None] = {}
    count = 0

    def known_to(models: Iterable[str], events: Iterable[Event]) -> Iterator[Event]:
        names = {name for each in models for name in model_named(each).events}
        for event in events:
            if event.name in names:
                yield event
            elif len(ignored) < _MAX_NAMES_SHOWN:
                ignored[event.name[:40]] = None

    def counted(events: Iterable[Event]) -> Iterator[tuple[int, Event]]:
        nonlocal count
        for event in events:
            count += 1
            yield event.position, event

    rest = read_frames(source) if model == "netcode" else read_events(source)
    head = list(islice(known_to(candidates, rest), _SAMPLED_EVENTS if model is None else 1))
    if not head:
        names = dict.fromkeys(name for each in candidates for name in model_named(each).events)
        if not ignored:
            raise source.error(None, "nothing to check: it has no events")
        reason = (
            f"nothing to check: its events ({', '.join(ignored)}) are not among those of "
            f"{' or '.join(candidates)} ({', '.join(names)}). Rename them, or name another --model"
        )
        findings = Findings(unexercised=((" or ".join(candidates), reason),))
        return Verification(findings, (model,) if model else (), "no known events", 0.0)
    model = model or likeliest(candidates, head)
    monitor = Monitor([Check(model)], one_timeline=False)
    events = counted(known_to([model], chain(head, rest)))
    findings, check_s = _check(monitor, events, source, limits)
    if ignored:
        warning = f"events that {model} does not know were ignored: {', '.join(ignored)}"
        findings += Findings(warnings=(warning,))
    if INPUTS in findings.checked and FRAMES not in findings.checked:
        warning = 'only inputs were compared. To find a desync, log a "checksum" or a "state"'
        findings += Findings(warnings=(warning,))
    return Verification(findings, (model,), f"{count:,} event{'s' * (count != 1)}", check_s)


def _check(
    monitor: Monitor, events: Iterable[tuple[int, Event]], source: Source, limits: Limits
) -> tuple[Findings, float]:
    check_s = 0.0
    remaining = iter(events)
    try:
        while batch := list(islice(remaining, _BATCH_EVENTS)):
            limits.watch()
            started = process_time()
            for line, event in batch:
                try:
                    monitor.feed(event)
                except EventError as error:
                    raise source.error(line, error.cause) from None
            check_s += process_time() - started
    except BudgetSpentError as spent:
        undecided = (f"the check ran into {spent}",)
        return Findings(tuple(monitor.violations), undecided=undecided), check_s
    started = process_time()
    findings = monitor.finish()
    return findings, check_s + process_time() - started
