"""Tells from a plain log's events which model it was written for."""

from collections.abc import Iterable, Sequence

from dsim_traces.records import Check
from dsim_traces.steps import Event
from dsim_verify.catalogue import model_named
from dsim_verify.monitor import EventError, Monitor


def likeliest(models: Sequence[str], events: Iterable[Event]) -> str:
    """The model that can read the most kinds of event, or else knows the most, or else the first.

    A name alone proves little: a Raft may log the connections that it accepts.
    """
    samples = {event.name: event for event in events}

    def fit(model: str) -> tuple[int, int]:
        known = [event for name, event in samples.items() if name in model_named(model).events]
        return sum(_can_read(model, event) for event in known), len(known)

    return max(models, key=fit)


def _can_read(model: str, event: Event) -> bool:
    try:
        Monitor([Check(model)], one_timeline=False).feed(event)
    except EventError:
        return False
    return True
