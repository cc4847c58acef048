"""Warns of a SimPy model that makes its own environment, whose run dsim cannot see."""

from collections.abc import Iterator
from typing import Any

import simpy

from dsim.kernel.simulation import Simulation
from dsim.patching.current import ActiveRun
from dsim.patching.patcher import Patch, during_runs

_OWN_ENVIRONMENT = (
    "The code made a simpy.Environment of its own, and nothing in that is recorded or hashed. "
    "Use the environment that the scenario is given."
)
_real_init = simpy.Environment.__init__


def _init(run: ActiveRun, environment: simpy.Environment, *given: Any, **named: Any) -> None:
    # It is no error, since a scenario may compute a reference result that way.
    if not isinstance(environment, Simulation):
        run.sim.warn(_OWN_ENVIRONMENT)
    _real_init(environment, *given, **named)


def environment_patches() -> Iterator[Patch]:
    yield during_runs(simpy.Environment, "__init__", _init, copies=False)
