"""Before a match, each guest gets the seed from one host and compares its settings with that one's.

Guests that all agree with that host agree with each other. It keeps no record of them, so a lost,
repeated or late message does no harm: a guest asks until it is answered.
"""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

from dsim.netcode.game import Adapter
from dsim.netcode.match import Match
from dsim.world.host import Host
from dsim_traces.durations import MS

RETRY_US = 50 * MS


@dataclass(frozen=True, slots=True)
class Hello:
    pass


@dataclass(frozen=True, slots=True)
class Welcome:
    seed: int
    settings: dict[str, Any]


def offer(match: Match, game: Adapter) -> Welcome:
    """What the host of a match, whose game has `match.seed`, answers to every `Hello`."""
    return Welcome(match.seed, settings_of(match, game))


def join(
    match: Match, host: Host, leader: str, kind: Any = None
) -> Generator[Any, Any, Adapter | None]:
    """`game = yield from join(...)`. It gives None if the settings differ."""
    while True:
        match.send(host, leader, Hello())
        deadline = host.clock.monotonic() + RETRY_US
        while (left := int(deadline - host.clock.monotonic())) > 0:
            received = yield host.receive(left)
            if received is None:
                break
            if isinstance(welcome := received[1], Welcome):
                game = match.new_game(welcome.seed, kind)
                return game if _agrees(host, leader, settings_of(match, game), welcome) else None


def settings_of(match: Match, game: Adapter) -> dict[str, Any]:
    return {"players": len(match.players), "frame_rate": match.pacing.tick_rate, **game.settings()}


def _agrees(host: Host, leader: str, ours: dict[str, Any], welcome: Welcome) -> bool:
    theirs = welcome.settings
    for name in {**ours, **theirs}:
        if name not in ours or name not in theirs or ours[name] != theirs[name]:
            host.sim.emit(
                "refused", peer=leader, setting=name, ours=ours.get(name), theirs=theirs.get(name)
            )
            return False
    return True
