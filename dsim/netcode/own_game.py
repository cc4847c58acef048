"""The four scenarios, for a user's own game. Raise `revision` when a change alters its steps."""

from collections.abc import Callable

from dsim.netcode.game import Factory
from dsim.netcode.harness import scenario_for
from dsim.netcode.peers.options import lockstep_hosts, rollback_hosts
from dsim.netcode.server import hosts


def lockstep(game: Factory, *, revision: int = 1) -> Callable[..., None]:
    """A scenario in which nobody steps until everyone's input has arrived."""
    return scenario_for(lockstep_hosts, game, revision)


def authoritative(game: Factory, *, revision: int = 1) -> Callable[..., None]:
    """A scenario in which a server simulates, and clients draw its snapshots."""
    return scenario_for(hosts.authoritative, game, revision)


def prediction(game: Factory, *, revision: int = 1) -> Callable[..., None]:
    """A scenario in which clients simulate ahead of a server, which corrects them."""
    return scenario_for(hosts.prediction, game, revision)


def rollback(game: Factory, *, revision: int = 1) -> Callable[..., None]:
    """A scenario in which peers guess each other's inputs, and step again after a wrong guess."""
    return scenario_for(rollback_hosts, game, revision)
