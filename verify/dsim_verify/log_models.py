"""Tells from a plain log's events which model it was written for."""

from collections.abc import Iterable, Sequence

from dsim_traces.records import Check
from dsim_traces.steps import Event
from dsim_verify.catalogue import model_named
from dsim_verify.monitor import EventError, Monitor


def likeliest(models: Sequence[str], events: Iterable[Event]) -> str:
    """The model with the most kinds of event that are its alone, or the first that knows any.

    An event must have its fields to count, since a Raft may log the connections that it accepts.
    """
    samples = {event.name: event for event in events}
    readers = {name: [m for m in models if name in model_named(m).events] for name in samples}

    def fit(model: str) -> tuple[int, bool]:
        own = [event for name, event in samples.items() if readers[name] == [model]]
        knows_any = any(model in each for each in readers.values())
        return sum(_can_read(model, event) for event in own), knows_any

    return max(models, key=fit)


def _can_read(model: str, event: Event) -> bool:
    try:
        Monitor([Check(model)], one_timeline=False).feed(event)
    except EventError:
        return False
    return True
