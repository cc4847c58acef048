"""The signals that a host can be sent, and what each does to a process that has no handler."""

from signal import Signals

from dsim_traces.errors import UsageError
from dsim_traces.plans.schema import SIGNALS, advice

# By default these do nothing (signal(7)).
HARMLESS = frozenset({Signals.SIGCHLD, Signals.SIGCONT, Signals.SIGURG, Signals.SIGWINCH})


def signal_named(given: int | str) -> Signals:
    for name in SIGNALS:
        if given in (name, Signals[name]) and not isinstance(given, bool):
            return Signals[name]
    raise UsageError(f"a host cannot be sent the signal {given!r}. {advice(None, SIGNALS)}")


def name_of(number: int) -> str:
    return next((each.name for each in Signals if each == number), f"signal {number}")
