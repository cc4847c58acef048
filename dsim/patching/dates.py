"""Has `datetime.now` and its relatives follow the simulation."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, tzinfo
from types import SimpleNamespace
from typing import Any

from dsim.patching.clocks import microseconds
from dsim.patching.copies import one_of_its_kind
from dsim.patching.current import ActiveRun
from dsim.patching.patcher import Patch, during_runs
from dsim_traces.durations import SECOND


def _now(run: ActiveRun, cls: Any, tz: tzinfo | None = None) -> Any:
    return cls.fromtimestamp(microseconds(run, of_day=True) / SECOND, tz)


def _utcnow(run: ActiveRun, cls: Any) -> Any:
    return _now(run, cls, UTC).replace(tzinfo=None)


def _today(run: ActiveRun, cls: Any) -> Any:
    return cls.fromtimestamp(microseconds(run, of_day=True) / SECOND)


def date_patches() -> Iterator[Patch]:
    clocks = (datetime, "now", _now), (datetime, "utcnow", _utcnow), (date, "today", _today)
    for home, name, simulated in clocks:
        yield during_runs(home, name, simulated, copies=False)
        yield _for_copies(home, name, simulated)


def _for_copies(home: type, name: str, simulated: Any) -> Patch:
    """`default_factory=datetime.now` keeps a bound method, which a patch of the class misses."""
    holder = SimpleNamespace(**{name: one_of_its_kind(getattr(home, name))})
    return during_runs(holder, name, lambda run, *a, **k: simulated(run, home, *a, **k))
