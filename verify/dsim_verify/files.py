"""Checks a file, whatever kind it is."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from time import process_time

from dsim_traces.errors import UsageError
from dsim_traces.event_log import read_events
from dsim_traces.frame_log import is_frame_log
from dsim_traces.histories.reading import is_event_log
from dsim_traces.histories.store import open_store
from dsim_traces.reader import TraceReader, is_trace
from dsim_traces.records import Check, Footer, Header, Note, Verdict, Violation
from dsim_traces.source import Source
from dsim_traces.steps import Event, events_in
from dsim_verify.catalogue import EXTERNAL, LOG_SUITES, OWN, SUITES, is_linearizability, resolved
from dsim_verify.findings import Findings
from dsim_verify.histories import judge_source
from dsim_verify.linearizability.budget import BudgetSpentError
from dsim_verify.linearizability.exercise import NO_OPERATIONS
from dsim_verify.linearizability.explanation import PROPERTY
from dsim_verify.linearizability.history_check import Request
from dsim_verify.linearizability.limits import Limits
from dsim_verify.linearizability.live import untagged
from dsim_verify.linearizability.spec import DEFAULT
from dsim_verify.log_suites import likeliest
from dsim_verify.monitor import EventError, Monitor
from dsim_verify.netcode.desync import FRAMES, INPUTS
from dsim_verify.netcode.matches import LogOptions, MatchLogs
from dsim_verify.run_history import RunHistory
from dsim_verify.stores import as_tested, disagreement
from dsim_verify.suite import Judgement, Suite

# Events are fed in batches so that reading the clock costs little.
_BATCH_EVENTS = 256
_MAX_NAMES_SHOWN = 10
# How many of a plain log's events decide its model.
_SAMPLED_EVENTS = 10_000


@dataclass(frozen=True)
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
    history: Judgement | None = None
    has_real_time: bool = True

    @property
    def verdict(self) -> Verdict:
        return self.findings.verdict

    @property
    def violations(self) -> tuple[Violation, ...]:
        return self.findings.violations

    @property
    def reasons(self) -> tuple[str, ...]:
        """Why the verdict is `unknown`."""
        return (*self.findings.undecided, *(reason for _, reason in self.findings.unexercised))

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.findings.warnings

    def __bool__(self) -> bool:
        return self.verdict == "ok"


def verify_file(
    path: str,
    request: Request | None = None,
    limits: Limits | None = None,
    options: LogOptions | None = None,
) -> Verification:
    options = options or LogOptions()
    request, limits = resolved(request or Request()), limits or Limits()
    if store := open_store(path):
        request, notes = as_tested(store, request)
        result = verify_file(store.history, request, limits)
        notes += disagreement(store, result.verdict)
        findings = Findings(warnings=tuple(notes)) + result.findings
        return replace(result, findings=findings, extent=f"{result.extent} in {store.history}")
    with Source(path) as source:
        if is_trace(source):
            options.refuse(source)
            return verify_trace(TraceReader(source), request, limits)
        if request.suite and request.suite.name == "netcode":
            return verify_match(source, request, limits, options)
        if request.suite and not request.suite.judge:
            options.refuse(source)
            return _verify_log(source, read_events(source), request, limits)
        if not (is_game := is_frame_log(source, options.naming)):
            options.refuse(source)
        if is_game or is_event_log(source):
            if request.model is not None:
                reason = "this is a log of events, not a client history. Leave out --model"
                findings = Findings(unexercised=((PROPERTY, reason),))
                return Verification(findings, (), "not read to its end", 0.0)
            if is_game:
                return verify_match(source, Request(), limits, options)
            return _verify_log(source, read_events(source), Request(), limits)
        history, judgement = judge_source(source, request, limits)
    extent = f"{_operations(judgement)}, {history.format}" if history else "not read to its end"
    models = (judgement.name,) if judgement.name else ()
    timed = history is None or history.has_real_time
    return Verification(
        judgement.findings, models, extent, judgement.check_s, None, judgement, timed
    )


def _operations(judgement: Judgement) -> str:
    count = len(judgement.operations)
    text = f"{count:,} operation{'s' * (count != 1)}"
    return f"{text} on independent keys" if judgement.independent else text


def _plan(checks: tuple[Check, ...], request: Request) -> tuple[tuple[Check, ...], Request | None]:
    """The checks to feed as a live run does, and how to check the operations as a whole."""
    suite = request.suite or next(filter(None, map(_only_whole, checks)), None)
    if suite is None and "level" in request.settings:
        return (), replace(request, independent=False)
    if suite is None or (suite.build and suite.judge):
        return _plan_linearizability(checks, request)
    own = next((check for check in checks if check.model == suite.name), Check(suite.name))
    settings = {**own.settings, **request.settings}
    if suite.build:
        return (Check(suite.name, settings),), None
    others = () if request.suite else tuple(check for check in checks if check is not own)
    initial = request.initial if "initial" in suite.flags else DEFAULT
    return others, Request(suite.name, initial, independent=False, settings=settings, suite=suite)


def _only_whole(check: Check) -> Suite | None:
    """The check's suite, if it is built in and can only judge a whole history."""
    if check.model not in SUITES.built_in or EXTERNAL in check.settings:
        return None
    suite = SUITES.load(check.model)
    return None if suite.build else suite


def _plan_linearizability(
    checks: tuple[Check, ...], request: Request
) -> tuple[tuple[Check, ...], Request | None]:
    if request == Request():
        return checks, None
    if request.suite:
        own = next((check for check in checks if check.model == request.suite.name), None)
    else:
        own = next(filter(is_linearizability, checks), None)
    if own and own.model == OWN and request == Request(request.model, whole=request.whole):
        if request.model is None or not request.whole:
            return (checks if request.model is None else (own,)), None
    elif own and own.model == OWN and request.model is None:
        return checks, None  # No built-in model may stand in for the scenario's own.
    if own is None and request == Request(whole=True):
        return checks, None
    others = tuple(check for check in checks if check is not own and request.model is None)
    if own is not None:
        initial = request.initial
        initial = untagged(own.settings.get("initial", DEFAULT) if initial is DEFAULT else initial)
        request = replace(request, model=request.model or own.model, initial=initial)
    # A run's operations have a field for their key, so a pair is only a value.
    return others, replace(request, independent=bool(request.independent))


def verify_trace(reader: TraceReader, request: Request, limits: Limits) -> Verification:
    request = resolved(request)
    checks, whole = _plan(reader.header.checks, request)
    given = [request.suite] if request.suite else []
    try:
        monitor = Monitor(checks, given=given, beside_others=bool(whole and whole.model))
    except UsageError as error:
        if given:
            raise
        raise reader.source.error(1, f"{error}. A newer dsim may have made this trace") from None
    raised: list[Violation] = []
    events = _trace_events(reader, raised, limits)
    history = RunHistory(whole) if whole else None
    if history:
        events = _collected(events, history, reader.source)
    models = tuple(check.model for check in checks)
    findings, check_s = _check(monitor, events, reader.source, limits)
    if findings.undecided and reader.footer is None:
        return Verification(findings, models, "not read to its end", check_s, reader.header)
    judgement = None
    if history and history.operations:
        judgement = history.judge(reader.source.name, limits)
        findings += judgement.findings
        check_s += judgement.check_s
        models += (judgement.name,) if judgement.name else ()
    elif whole and whole.model is not None:
        name = whole.suite.name if whole.suite and not whole.suite.build else PROPERTY
        findings += Findings(unexercised=((name, NO_OPERATIONS),))
    assert reader.footer is not None
    findings += _from_footer(reader.footer, reader.notes, findings, raised)
    if not findings.checked and findings.verdict == "ok":
        reason = "it has none of the events needed" if checks or whole else "it names no model"
        findings += Findings(warnings=(f"only the hash chain of this trace was checked: {reason}",))
    extent = f"{reader.steps_read:,} steps, hash chain intact"
    return Verification(findings, models, extent, check_s, reader.header, judgement)


def _collected(
    events: Iterator[tuple[int, Event]], history: RunHistory, source: Source
) -> Iterator[tuple[int, Event]]:
    """Passes the events on, and collects the operations among them."""
    for line, event in events:
        try:
            history.add(event)
        except EventError as error:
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


def _from_footer(
    footer: Footer, last_notes: list[Note], found: Findings, raised: list[Violation]
) -> Findings:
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
    undecided: tuple[str, ...] = unfinished.get(footer.ending, ())
    if not undecided and found.verdict == "ok" and not (recorded or raised):
        if footer.verdict == "unknown":
            undecided = tuple(
                f"the run itself ended as unknown: {note.note}"
                for note in last_notes
                if (note.level, note.logger) == ("UNKNOWN", "dsim")
            ) or ("the run itself ended as unknown. Replay it to see why",)
        elif footer.verdict == "violated" and not found.checked:
            undecided = ("the run was violated, and nothing here could check that. Replay it",)
    return Findings(recorded or tuple(raised), undecided=undecided, warnings=warnings)


def verify_match(
    files: Sequence[str] | Source, request: Request, limits: Limits, options: LogOptions
) -> Verification:
    """Checks a frame log, or several that each have one peer of a match."""
    logs = MatchLogs(files, options)
    result = _verify_log(logs, logs.events(), replace(request, suite=options.suite()), limits)
    return replace(result, findings=Findings(warnings=tuple(logs.warnings)) + result.findings)


def _verify_log(
    source: Source | MatchLogs, rest: Iterator[Event], request: Request, limits: Limits
) -> Verification:
    suites = [request.suite] if request.suite else map(SUITES.load, LOG_SUITES)
    candidates = {suite.name: suite for suite in suites}
    model = request.suite.name if request.suite else None
    ignored: dict[str, None] = {}
    count = 0

    def known_to(models: Iterable[str], events: Iterable[Event]) -> Iterator[Event]:
        names = {name for each in models for name in candidates[each].events}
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

    head = list(islice(known_to(candidates, rest), _SAMPLED_EVENTS if model is None else 1))
    if not head:
        names = dict.fromkeys(name for each in candidates for name in candidates[each].events)
        if not ignored:
            raise source.error(None, "nothing to check: it has no events")
        reason = (
            f"nothing to check: its events ({', '.join(ignored)}) are not among those of "
            f"{' or '.join(candidates)} ({', '.join(names)}). Rename them, or name another --model"
        )
        findings = Findings(unexercised=((" or ".join(candidates), reason),))
        return Verification(findings, (model,) if model else (), "no known events", 0.0)
    model = model or likeliest(LOG_SUITES, head)
    monitor = Monitor(
        [Check(model, request.settings)], one_timeline=False, given=[candidates[model]]
    )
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
    monitor: Monitor,
    events: Iterable[tuple[int, Event]],
    source: Source | MatchLogs,
    limits: Limits,
) -> tuple[Findings, float]:
    check_s = 0.0
    remaining = iter(events)
    # An error must name the file of its event, so no batch may span two.
    size = 1 if isinstance(source, MatchLogs) and source.has_several else _BATCH_EVENTS
    try:
        while batch := list(islice(remaining, size)):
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
