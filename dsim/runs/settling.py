"""Says when a run may differ from the next only because libraries have filled their caches.

A library does more on a first call than on later ones. If threads can lose their turn inside it,
they then lose it in other places.
"""

import sys
from typing import Any

from dsim.kernel.simulation import Simulation

MAX_ATTEMPTS = 6
ONLY_WHEN_COLD = (
    "This violation came up in an early run of the process, and not when the seed was run again. "
    "It may need a library whose caches are still empty, so replay it in a fresh process."
)


def uses_threads(sim: Simulation) -> bool:
    """Whether any host has started a thread beside its main one."""
    supervisor = _supervisor_of(sim)
    return supervisor is not None and supervisor.has_started_threads


def uses_processes(sim: Simulation) -> bool:
    """Whether any host is an `async def`, a plain function or a program."""
    return _supervisor_of(sim) is not None


def depends_on_caches(sim: Simulation, *, surely: bool = True) -> bool:
    """For a run that is over. Unless `surely`, it is enough that any run has met a library."""
    supervisor = _supervisor_of(sim)
    if supervisor is None:
        return False
    if surely:
        return any(process.has_met_library for process in supervisor.processes)
    # Once its caches are full, a library may run no code of its own, so earlier runs count too.
    analysed = sys.modules["dsim.runtimes.threads.owners"].analysed
    # It is copied, since in a search any function that starts may be added.
    return any(analysis.role == "library" for analysis in list(analysed.values()))


def _supervisor_of(sim: Simulation) -> Any:
    # Threads are slow to import, and a run that has any has imported them.
    module = sys.modules.get("dsim.runtimes.supervisor")
    return module and sim.engine.slots.find(module.Supervisor)
