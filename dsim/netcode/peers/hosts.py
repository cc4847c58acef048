"""The hosts of a match of peers, and what a restart means for each."""

from collections.abc import Generator
from functools import partial
from typing import Any

from dsim.netcode.game import Adapter
from dsim.netcode.handshake import RETRY_US, Hello, join, offer
from dsim.netcode.match import Match
from dsim.netcode.peers.arbiter import Arbiter
from dsim.netcode.peers.desync import DesyncWatch, show_last_words
from dsim.netcode.peers.exchange import Exchange
from dsim.netcode.peers.joining import Joiner
from dsim.netcode.peers.messages import Inputs, Knock, Routed
from dsim.netcode.peers.peer import Peer
from dsim.netcode.peers.rules import RELAY, Rules
from dsim.netcode.peers.spectating import Spectator
from dsim.world.faults.swarm import KINDS
from dsim.world.host import Host

Process = Generator[Any, Any, None]

_JOINED = "joined"
# A player that comes back is dropped, waits for another's admission, is let in, and gets a state.
_PHASES_OF_A_RETURN = 4


def add_peers(match: Match, rules: Rules, kind: type[Peer]) -> None:
    watches: list[DesyncWatch] = []
    match.progress.timeout_us = rules.timeout_us
    player = _returning_player if rules.rejoin else _player
    for name in match.players:
        match.network.host(name, partial(player, match, rules, kind, watches))
    if rules.relayed:
        match.network.host(RELAY, partial(_arbitrate, match, rules))
    for name in match.attendance.spectators:
        match.network.host(name, partial(_spectator, match, rules, kind.mode))
    if rules.rejoin or match.attendance.spectators:
        # The other players are asked in turn, and a spectator stays `spread` frames behind.
        waits_us = len(match.players) * RETRY_US + rules.spread * match.pacing.step_us
        match.progress.extra_us += 2 * waits_us
    match.on_end.append(partial(show_last_words, match, watches))
    match.risky_events = ("frame", "stall", "rollback" if rules.window else "frame", "leave")
    if rules.rejoin:
        match.progress.phases = _PHASES_OF_A_RETURN
        match.metrics.count("joins", 0)
        match.risky_events += ("join",)
        # The swarm often crashes every host at once, which leaves no state to rejoin from.
        if (rng := match.sim.rng("swarm spares")).chance(2 / 3):
            spared = rng.choice(
                [name for name in match.players if name not in match.attendance.late]
            )
            match.fault_hosts = tuple(name for name in match.network.hosts if name != spared)
    # A player that crashes is out for good, so crashes in most seeds would leave little play.
    elif not match.sim.rng("swarm crashes").chance(1 / 3):
        match.fault_kinds = tuple(kind for kind in KINDS if kind != "crash")


def _returning_player(
    match: Match, rules: Rules, kind: type[Peer], watches: list[DesyncWatch], host: Host
) -> Process:
    yield from Joiner(match, rules, kind, watches, host).run()


def _spectator(match: Match, rules: Rules, mode: str, host: Host) -> Process:
    yield from Spectator(match, rules, mode, host).run()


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
        host.timer(match.pacing.step_us, pass_on)

    pass_on()
    match.sim.process(arbiter.run())
    while True:
        sender, message = yield host.receive()
        match message:
            case Hello():
                match.send(host, sender, welcome)
            case Inputs():
                exchange.receive(sender, message)
            case Knock():
                match.send(host, sender, arbiter.answer(match.players.index(sender), message))
            case Routed(target=target) if rules.relayed:
                match.send(host, match.players[target], message)


def _mark_joined(host: Host) -> Process:
    host.disk.write(_JOINED, True)
    yield host.disk.sync()


def _stay_out(host: Host) -> Process:
    while True:
        yield host.receive()
