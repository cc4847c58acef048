"""Tells from a plain log's events which suite it was written for."""

from collections.abc import Iterable, Sequence

from dsim_traces.records import Check
from dsim_traces.steps import Event
from dsim_verify.catalogue import SUITES
from dsim_verify.monitor import EventError, Monitor


def likeliest(suites: Sequence[str], events: Iterable[Event]) -> str:
    """The suite with the most kinds of event that are its alone, or the first that knows any.

    An event must have its fields to count, since a Raft may log the connections that it accepts.
    """
    samples = {event.name: event for event in events}
    readers = {name: [s for s in suites if name in SUITES.load(s).events] for name in samples}

    def fit(suite: str) -> tuple[int, bool]:
        own = [event for name, event in samples.items() if readers[name] == [suite]]
        knows_any = any(suite in each for each in readers.values())
        return sum(_can_read(suite, event) for event in own), knows_any

    return max(suites, key=fit)


def _can_read(suite: str, event: Event) -> bool:
    try:
        Monitor([Check(suite)], one_timeline=False).feed(event)
    except EventError:
        return False
    return True
