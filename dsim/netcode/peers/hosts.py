"""The hosts of a match of peers, and what a restart means for each."""

from collections.abc import Generator
from functools import partial
from typing import Any

from dsim.netcode.fixed_step import FRAME_US
from dsim.netcode.game import Adapter
from dsim.netcode.handshake import Hello, join, offer
from dsim.netcode.match import Match
from dsim.netcode.peers.arbiter import Arbiter
from dsim.netcode.peers.desync import DesyncWatch, show_last_words
from dsim.netcode.peers.exchange import Exchange
from dsim.netcode.peers.messages import Inputs, Routed
from dsim.netcode.peers.peer import Peer
from dsim.netcode.peers.rules import RELAY, Rules
from dsim.world.faults.swarm import KINDS
from dsim.world.host import Host

Process = Generator[Any, Any, None]

_JOINED = "joined"


def add_peers(match: Match, rules: Rules, kind: type[Peer]) -> None:
    watches: list[DesyncWatch] = []
    match.progress.timeout_us = rules.timeout_us
    for name in match.players:
        match.network.host(name, partial(_player, match, rules, kind, watches))
    if rules.relayed:
        match.network.host(RELAY, partial(_arbitrate, match, rules))
    match.on_end.append(partial(show_last_words, match, watches))
    match.risky_events = ("frame", "stall", "rollback" if rules.window else "frame", "leave")
    # A player that crashes is out for good, so crashes in most seeds would leave little play.
    if not match.sim.rng("swarm crashes").chance(1 / 3):
        match.fault_kinds = tuple(kind for kind in KINDS if kind != "crash")


def _player(
    match: Match, rules: Rules, kind: type[Peer], watches: list[DesyncWatch], host: Host
) -> Process:
    arbitrates = host.name == rules.arbiter
    if host.disk.read(_JOINED, False):
        # It has forgotten the inputs that it sent, and other ones would split the match.
        match.progress.left(host.name, needed=arbitrates)
        yield from _arbitrate(match, rules, host) if arbitrates else _stay_out(host)
        return
    game_class = kind.game_class(match.players.index(host.name))
    game: Adapter | None
    if arbitrates:
        game = match.new_game(match.seed, game_class)
    else:
        game = yield from join(match, host, rules.arbiter, game_class)
    if game is None:
        yield from _stay_out(host)
        return
    welcome = offer(match, game) if arbitrates else None
    yield from _mark_joined(host)
    peer = kind(match, rules, host, game)
    watches.append(peer.watch)
    peer.start()
    if arbitrates:
        match.sim.process(Arbiter(match, rules, host, peer.exchange).run())
    while True:
        sender, message = yield host.receive()
        if isinstance(message, Hello):
            match.send(host, sender, welcome)
        else:
            peer.receive(sender, message)


def _arbitrate(match: Match, rules: Rules, host: Host) -> Process:
    """The relay, or a first player that has restarted and plays no more."""
    welcome = offer(match, match.new_game(match.seed))
    exchange = Exchange(match, rules, host, None)
    arbiter = Arbiter(match, rules, host, exchange)
    yield from arbiter.recover() if host.disk.read(_JOINED, False) else _mark_joined(host)

    def pass_on() -> None:
        exchange.send_inputs()
        host.timer(FRAME_US, pass_on)

    pass_on()
    match.sim.process(arbiter.run())
    while True:
        sender, message = yield host.receive()
        match message:
            case Hello():
                match.send(host, sender, welcome)
            case Inputs():
                exchange.receive(sender, message)
            case Routed(target=target) if rules.relayed:
                match.send(host, match.players[target], message)


def _mark_joined(host: Host) -> Process:
    host.disk.write(_JOINED, True)
    yield host.disk.sync()


def _stay_out(host: Host) -> Process:
    while True:
        yield host.receive()
