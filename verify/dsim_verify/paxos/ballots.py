"""Reads ballots: whole numbers, or lists such as [round, node] that compare item by item."""

import json
from typing import Any

from dsim_traces.steps import Event
from dsim_verify.checker import EventError

# An int or a tuple. Any two from one `Ballots` can be ordered.
Ballot = Any

_MAX_PARTS = 8


class Ballots:
    def __init__(self) -> None:
        self._form: object = None
        self._first: Ballot = None

    def of(self, event: Event) -> Ballot:
        ballot = event.fields.get("ballot")
        if type(ballot) is int and self._form is int:
            return ballot
        if type(ballot) is dict:  # How a trace spells a tuple.
            ballot = ballot.get("$tuple")
        form: object = type(ballot)
        if type(ballot) is list and 0 < len(ballot) <= _MAX_PARTS:
            ballot = tuple(int(x) if type(x) is float and x.is_integer() else x for x in ballot)
            form = tuple(map(type, ballot))
        if form is not int and not (type(form) is tuple and {int, str}.issuperset(form)):
            raise EventError(
                event.position,
                f'the "{event.name}" event needs "ballot", a whole number or a list of up to '
                f'{_MAX_PARTS} whole numbers and strings, such as [3, "n1"]',
            )
        if self._form is None:
            self._form, self._first = form, ballot
        elif form != self._form:
            raise EventError(
                event.position,
                f"ballot {named(ballot)} cannot be compared with the earlier {named(self._first)}",
            )
        return ballot


def named(ballot: Ballot) -> str:
    return json.dumps(ballot, ensure_ascii=False)[:80]
