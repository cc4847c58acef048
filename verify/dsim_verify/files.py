"""Checks a file, whatever kind it is."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

from dsim_traces.event_log import read_events
from dsim_traces.frame_log import is_frame_log
from dsim_traces.histories.reading import is_event_log
from dsim_traces.histories.store import open_store
from dsim_traces.reader import TraceReader, is_trace
from dsim_traces.records import Check
from dsim_traces.source import Source
from dsim_traces.steps import Event
from dsim_verify.catalogue import LOG_SUITES, SUITES, resolved
from dsim_verify.feeding import feed_events
from dsim_verify.findings import Findings
from dsim_verify.histories import judge_source
from dsim_verify.linearizability.explanation import PROPERTY
from dsim_verify.linearizability.history_check import Request
from dsim_verify.linearizability.limits import Limits
from dsim_verify.log_suites import likeliest
from dsim_verify.monitor import Monitor
from dsim_verify.netcode.matches import LogOptions, MatchLogs
from dsim_verify.node_logs import NodeLogs
from dsim_verify.stores import as_tested, disagreement
from dsim_verify.suite import Judgement
from dsim_verify.trace_check import verify_trace
from dsim_verify.verification import Verification

_MAX_NAMES_SHOWN = 10
# How many of a plain log's events decide its model.
_SAMPLED_EVENTS = 10_000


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


def verify_match(
    files: Sequence[str] | Source, request: Request, limits: Limits, options: LogOptions
) -> Verification:
    """Checks a frame log, or several that each have one peer of a match."""
    logs = MatchLogs(files, options)
    result = _verify_log(logs, logs.events(), replace(request, suite=options.suite()), limits)
    return replace(result, findings=Findings(warnings=tuple(logs.warnings)) + result.findings)


def verify_cluster(files: Sequence[str], request: Request, limits: Limits) -> Verification:
    """Checks logs that each have one node of a cluster."""
    logs = NodeLogs(files)
    if request.suite is None:
        # Sampling while checking would read ahead, and an error would name the wrong file.
        model = likeliest(LOG_SUITES, list(islice(logs.events(), _SAMPLED_EVENTS)))
        request = replace(request, suite=SUITES.load(model))
    return _verify_log(logs, logs.events(), request, limits)


def _verify_log(
    source: Source | MatchLogs | NodeLogs, rest: Iterator[Event], request: Request, limits: Limits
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
    findings, check_s = feed_events(monitor, events, source, limits)
    if ignored:
        warning = f"events that {model} does not know were ignored: {', '.join(ignored)}"
        findings += Findings(warnings=(warning,))
    from dsim_verify.netcode.desync import FRAMES, INPUTS  # It is slow to import.

    if INPUTS in findings.checked and FRAMES not in findings.checked:
        warning = 'only inputs were compared. To find a desync, log a "checksum" or a "state"'
        findings += Findings(warnings=(warning,))
    return Verification(findings, (model,), f"{count:,} event{'s' * (count != 1)}", check_s)
