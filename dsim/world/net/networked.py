"""As much of a host as its sockets need."""

from typing import Any, Protocol

from dsim.kernel.boots import Slots
from dsim.kernel.simulation import Simulation
from dsim.world.net.fabric import Endpoint, Fabric


class Networked(Endpoint, Protocol):
    number: int
    sim: Simulation
    network: Fabric[Any]
    slots: Slots
    was_killed: bool

    @property
    def up(self) -> bool: ...
