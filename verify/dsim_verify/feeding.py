"""Feeds a file's events to its checkers, within the limits of time and memory."""

from collections.abc import Iterable
from itertools import islice
from time import process_time

from dsim_traces.source import Source
from dsim_traces.steps import Event
from dsim_verify.findings import Findings
from dsim_verify.linearizability.budget import BudgetSpentError
from dsim_verify.linearizability.limits import Limits
from dsim_verify.monitor import EventError, Monitor
from dsim_verify.netcode.matches import MatchLogs
from dsim_verify.node_logs import NodeLogs

# Events are fed in batches so that reading the clock costs little.
BATCH_EVENTS = 256


def feed_events(
    monitor: Monitor,
    events: Iterable[tuple[int, Event]],
    source: Source | MatchLogs | NodeLogs,
    limits: Limits,
) -> tuple[Findings, float]:
    check_s = 0.0
    remaining = iter(events)
    # An error must name the file of its event, so no batch may span two.
    size = 1 if not isinstance(source, Source) and source.has_several else BATCH_EVENTS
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
