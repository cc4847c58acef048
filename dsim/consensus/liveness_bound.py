"""Says in the trace when a cluster has no excuse left, and how long it may then take to answer."""

from collections.abc import Sequence
from math import ceil

from dsim.network import Network
from dsim.world.disk import SYNC_TIME_US
from dsim.world.net.profiles import Profile

# How often a correct algorithm may overrun each random part of the bound.
_RISK = 1e-6
# Smaller clusters get the same bound, so that a run's length need not depend on its size.
_USUAL_SERVERS = 7
# Below this chance for each election, the bound would be hundreds of time-outs.
_LEAST_CHANCE = 0.05
# In time-outs.
_LEFTOVERS = 3
_SEARCH = 6
_COMMIT = 2


def progress_bound(profile: Profile, servers: int = _USUAL_SERVERS) -> int:
    """How long a healthy cluster may leave its clients with no answer, in microseconds.

    A time-out here is a client's, which is at least the longest election timeout. The parts are:

    - Leftovers: timers, syncs and late messages from before it became healthy.
    - Elections. At worst a bare quorum is left and every vote is needed, so a round succeeds only
      if no other server's timer fires while the first one's request is on its way. Proposers that
      duel need the same gap between their back-offs. Rounds are nearly independent, and the bound
      allows as many as all fail with a chance of `_RISK`.
    - The search. A client loses a time-out on each server outside the quorum and tries them all
      in turn, and it may have to go round twice if the leader came late.
    - The commit: a retry, and a round trip for the leader's no-op and for the command.

    Catching up on a backlog has no bound. The checker counts it as progress.
    """
    servers = max(servers, _USUAL_SERVERS)
    chance = max(_chance_of_election(profile, servers), _LEAST_CHANCE)
    rounds, all_fail = 0, 1.0
    while all_fail > _RISK:  # Logarithms differ between platforms, and the bound is hashed.
        rounds, all_fail = rounds + 1, all_fail * (1 - chance)
    least, most = profile.election_timeout
    first_timer = least + (most - least) // (servers // 2 + 2)
    search = _SEARCH * servers // _USUAL_SERVERS
    return rounds * first_timer + (_LEFTOVERS + search + _COMMIT) * _time_out(profile)


def obstacle(profile: Profile, servers: int = _USUAL_SERVERS) -> str | None:
    """Why even a correct algorithm may never get anywhere on this profile."""
    least, slowest = profile.election_timeout[0], profile.delay[1]
    if least < max(3 * slowest, 2 * slowest + 4 * SYNC_TIME_US[1]):
        return "the election timeout is not well above the delays"
    if least < profile.heartbeat + slowest + 2 * SYNC_TIME_US[1]:
        return "the heartbeat is not well below the election timeout"
    if _chance_of_election(profile, max(servers, _USUAL_SERVERS)) < _LEAST_CHANCE:
        return "the election timeout's range is too narrow to keep this many servers' votes apart"
    return None


def emit_health_events(network: Network, servers: Sequence[str], clients: Sequence[str]) -> None:
    """Emits `calm` and `unsettled` for the liveness checker. Call it once the hosts are added."""
    watch = _HealthWatcher(network, servers, clients)
    network.on_change.append(watch.update)
    watch.update()


def _time_out(profile: Profile) -> int:
    return max(profile.election_timeout[1], 6 * profile.delay[1])


def _chance_of_election(profile: Profile, servers: int) -> float:
    least, most = profile.election_timeout
    on_its_way = (sum(profile.delay) + sum(SYNC_TIME_US)) / 2
    chance = 1.0
    for _ in range(servers // 2 + 1):
        chance *= max(0, 1 - on_its_way / (most - least + 1))
    return chance


class _HealthWatcher:
    def __init__(self, network: Network, servers: Sequence[str], clients: Sequence[str]) -> None:
        self._network = network
        self._servers = servers
        self._clients = clients
        self._healthy: tuple[Profile, list[str], list[str]] | None = None
        self._profile: Profile | None = None
        self._bound = 0
        self._obstacle: str | None = None
        # The longest that a timer or a sync could take since the last change, and the time by
        # which all earlier ones are over.
        self._longest_wait = 0
        self._waits_end: float = 0

    def update(self) -> None:
        network = self._network
        profile, now = network.profile, network.sim.now
        if profile != self._profile:
            self._take_up(profile)
        self._waits_end = max(self._waits_end, now + self._longest_wait)
        self._longest_wait = self._slowest_wait()
        nodes = [] if self._obstacle else self._quorum()
        healthy = (profile, nodes, self._served_by(nodes)) if nodes else None
        if healthy == self._healthy:
            return
        self._healthy = healthy
        if healthy is None:
            self._emit("unsettled", {})
        else:
            # A plan may leave more behind than the bound allows for, such as a sync of a minute.
            extra = max(0, ceil(self._waits_end - now) - _LEFTOVERS * _time_out(profile))
            self._emit(
                "calm", {"bound": self._bound + extra, "nodes": nodes, "clients": healthy[2]}
            )

    def _take_up(self, profile: Profile) -> None:
        self._profile = profile
        self._bound = progress_bound(profile, len(self._servers))
        self._obstacle = obstacle(profile, len(self._servers))
        if self._obstacle and not self._network.sim.is_drawn:
            self._network.sim.warnings.append(f"Liveness is not required while {self._obstacle}.")

    def _slowest_wait(self) -> int:
        hosts = self._network.hosts.values()
        slowest_clock = min(1.0, *(1 + host.clock.drift for host in hosts))
        timer = ceil(_time_out(self._network.profile) / slowest_clock)
        return max(timer, *(host.disk.slowed_by for host in hosts))

    def _quorum(self) -> list[str]:
        """The running servers that are linked to a majority, if nothing is wrong among them."""
        hosts, is_cut = self._network.hosts, self._network.is_cut
        running = [name for name in self._servers if hosts[name].up and not hosts[name].paused]

        def linked(one: str, other: str) -> bool:
            return not (is_cut(one, other) and is_cut(other, one))

        for first in running:
            group = [name for name in running if name == first or linked(first, name)]
            if 2 * len(group) > len(self._servers):
                # One that is half connected can depose every leader, with no bug in anyone.
                outside = [name for name in running if name not in group]
                if any(linked(one, other) for one in outside for other in group):
                    return []
                return group if all(self._is_well(name, group) for name in group) else []
        return []

    def _served_by(self, nodes: list[str]) -> list[str]:
        return [name for name in self._clients if self._is_well(name, nodes)]

    def _is_well(self, name: str, nodes: list[str]) -> bool:
        is_clear = self._network.is_clear
        return self._network.hosts[name].healthy and all(
            is_clear(name, node) and is_clear(node, name) for node in nodes
        )

    def _emit(self, event: str, fields: dict[str, object]) -> None:
        """The change may come from a host that has just crashed itself, and so cannot emit."""
        engine = self._network.sim.engine
        engine.emit(event, fields, by=engine.root)
