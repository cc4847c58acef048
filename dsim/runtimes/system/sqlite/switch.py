"""Switches the stand-ins of `sqlite3` on, in a Python that has it."""

from functools import cache
from importlib.util import find_spec

from dsim.patching.current import ActiveRun, current, suspended
from dsim.patching.ownership import Owner, owner_of_module
from dsim.patching.patcher import Group
from dsim.world.host import Host, HostFunction


@cache
def _group() -> Group | None:
    with suspended():
        if find_spec("_sqlite3") is None:
            return None
        from dsim.runtimes.system.sqlite.entry import SQLITE  # It is slow to import.
    return SQLITE


def switch_on(run: ActiveRun) -> None:
    if (group := _group()) is not None:
        run.switch_on(group)


def switch_on_for_generator(host: Host, function: HostFunction) -> None:
    """It has no process by which to find its host. The built-in scenarios are spared the cost."""
    owner = owner_of_module(getattr(function, "__globals__", {}))
    if current.run is not None and owner not in (Owner.DSIM, Owner.ALGORITHM):
        host.boot.slots.put(Host, host)
        switch_on(current.run)
