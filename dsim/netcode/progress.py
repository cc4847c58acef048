"""Finds a match that stands still although nothing is wrong with its hosts or its network.

It reads the network, which no event describes, and emits nothing, so it changes no step. It
reports when the run ends, and the trace keeps the violation as a recorded one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

from dsim.netcode.fixed_step import Pacing
from dsim.network import Network
from dsim_traces.durations import MS, SECOND, format_time
from dsim_traces.records import Evidence, Violation

PROGRESS = "the match goes on"
_ALL_OUT = "Every player had crashed or been dropped, and none can rejoin."
_NO_STATE = "Every player had crashed or been dropped, so nobody had a state to rejoin from."

# How often standing loss may hold a correct match up for longer than the bound.
_RISK = 1e-9
# The handshake, the arbiter's freeze and ruling, and the inputs take a round trip each.
_ROUND_TRIPS = 4
# No host waits for longer than this, or than a render frame, before it sends again.
_RESEND_US = 50 * MS
# For syncs, the server's next checkpoint, and filling a jitter buffer.
_SLACK_US = SECOND
# On a network that loses more, the bound would be many minutes.
_MOST_LOSS = 0.9
# A shorter stall at the end of a run is ordinary play.
_NOTABLE_US = SECOND
# A match that loses every player sooner than this has shown next to nothing.
_FEW_FRAMES = 60


@dataclass(frozen=True, slots=True)
class _Mark:
    time: float
    step: int
    frame: int = 0


class Progress:
    def __init__(self, network: Network, pacing: Pacing) -> None:
        # How long the hosts may wait for a silent player before they go on without it.
        self.timeout_us = 0
        # What the match's options add to the bound: exchanges that can follow one another, each
        # with its own timeout, and waits that are counted in frames.
        self.phases = 1
        self.extra_us = 0
        # The time between two snapshots, if there are any.
        self.resend_us = 0
        self._network = network
        self._sim = network.sim
        self._pacing = pacing
        # The latest advance of each host that is still in the match, and of any host.
        self._marks: dict[str, _Mark] = {}
        self._latest = _Mark(0, 1)
        self._gone: set[str] = set()
        # These need another player's state before they can advance.
        self._stateless: set[str] = set()
        # Spectators are judged apart, since their faults are no excuse for the players.
        self._audience: Progress | None = None
        self._healthy_since: _Mark | None = None
        self._bound: float = 0
        # The longest that a message, a sync or a timer could take since the last change, and the
        # time by which all earlier ones are over.
        self._longest_wait: float = 0
        self._waits_end: float = 0
        self._profile = network.profile
        self._violation: Violation | None = None

    def watch(self, players: Sequence[str], spectators: Sequence[str] = ()) -> None:
        """Call it once the hosts are added."""
        if spectators:
            self._gone.update(spectators)
            audience = self._audience = Progress(self._network, self._pacing)
            audience.timeout_us, audience.extra_us = self.timeout_us, self.extra_us
            audience.resend_us = self.resend_us
            audience.phases = self.phases + 1
            audience.watch(spectators)
        self._marks = dict.fromkeys(players, self._latest)
        self._network.on_change.append(self._update)
        self._update()

    def advanced(self, player: str, frame: int) -> None:
        if player in self._marks:
            self._judge(player)
            self._marks[player] = self._latest = self._mark(frame)
        elif self._audience:
            self._audience.advanced(player, frame)

    def left(self, player: str, *, needed: bool) -> None:
        """It plays no more. `needed` says that the others still depend on its host."""
        self._marks.pop(player, None)
        if not needed:
            self._gone.add(player)
        self._update()

    def expected(self, player: str) -> None:
        """It wants to play, from now on if it did not before."""
        self._marks.setdefault(player, self._mark())
        self._gone.discard(player)
        self._update()

    def lost_state(self, player: str) -> None:
        """It has to be let in, and to get a state from a player that has one."""
        self._stateless.add(player)
        self.expected(player)

    def got_state(self, player: str) -> None:
        self._stateless.discard(player)

    def watch_nobody(self) -> None:
        self._marks.clear()

    def first_freeze(self) -> Violation | None:
        for player in self._marks:
            self._judge(player)
        return self._violation

    def conclude(self) -> None:
        if self.first_freeze() is None and self._audience:
            self._violation = self._audience.first_freeze()
        sim = self._sim
        all_out = _NO_STATE if self._stateless else _ALL_OUT
        if self._is_over():
            self._marks.clear()
        if self._violation:
            sim.engine.properties.report(self._violation)
            return
        oldest = min(self._marks.values(), key=lambda mark: mark.time, default=self._latest)
        if not self._marks and oldest.frame < _FEW_FRAMES:
            sim.engine.properties.note_unexercised(
                PROGRESS,
                f"The match froze at frame {oldest.frame:,}, too soon to show anything. {all_out} "
                "Let the faults begin later, or spare a player.",
            )
            return
        sim.engine.properties.note_exercised(PROGRESS)
        still = sim.now - oldest.time
        if still <= _NOTABLE_US and self._marks:
            return
        frozen = [name for name, mark in self._marks.items() if sim.now - mark.time > _NOTABLE_US]
        who = ", ".join(frozen) if 0 < len(frozen) < len(self._marks) else "The match"
        what = (
            f"{who} froze at frame {oldest.frame:,}, and stood still for the last "
            f"{format_time(still)} of the run."
        )
        if not self._marks:
            why = all_out
        elif self._healthy_since is None:
            why = "A fault was still in force. End it, as with `for 1s`, to see if play goes on."
        else:
            why = (
                f"Play may take {format_time(self._bound)} to go on once the faults have ended. "
                "Give a longer --duration to see if it does."
            )
        # A match with no players is over, and one in which some played on was checked to its end.
        is_held_up = bool(self._marks) and self._healthy_since is None
        if is_held_up and sim.now - self._latest.time > self._usual_bound():
            sim.engine.properties.doubt(f"{what} {why}")
        else:
            sim.warnings.append(f"{what} {why}")

    def _is_over(self) -> bool:
        return self._stateless.issuperset(self._marks)

    def _mark(self, frame: int = 0) -> _Mark:
        return _Mark(self._sim.now, self._sim.engine.log.count, frame)

    def _judge(self, player: str) -> None:
        healthy_since, last, now = self._healthy_since, self._marks[player], self._sim.now
        if healthy_since is None or self._violation or self._is_over():
            return
        if (still := now - max(healthy_since.time, last.time)) <= self._bound:
            return
        evidence = [Evidence(last.step, f"{player} got to frame {last.frame:,}")] * bool(last.frame)
        if healthy_since.time:
            evidence.append(Evidence(healthy_since.step, "no fault held the match up from here on"))
        self._violation = Violation(
            PROGRESS,
            self._sim.engine.log.count,
            f"The match froze at frame {last.frame:,}: {player} stood still for "
            f"{format_time(still)} with no fault in force. "
            f"The bound is {format_time(self._bound)}.",
            now,
            tuple(sorted(evidence, key=lambda each: each.step)),
            recorded=True,
            details={"frame": last.frame, "peer": player},
        )

    def _update(self) -> None:
        network, now = self._network, self._sim.now
        if self._audience and self._is_over():
            self._audience.watch_nobody()
        hosts = [host for name, host in network.hosts.items() if name not in self._gone]
        links = list(permutations(network.hosts, 2))
        self._waits_end = max(self._waits_end, now + self._longest_wait)
        self._longest_wait = max(
            *(self._late_by(*link) for link in links),
            *(host.disk.slowed_by for host in hosts),
            *(self._longest_timer() / (1 + host.clock.drift) for host in hosts),
        )
        is_healthy = (
            network.profile.loss <= _MOST_LOSS
            and all(host.healthy for host in hosts)
            and all(self._is_clear(*link) for link in links if self._gone.isdisjoint(link))
        )
        if is_healthy and self._healthy_since and network.profile == self._profile:
            return
        for player in self._marks:
            self._judge(player)
        self._profile = network.profile
        self._healthy_since = self._mark() if is_healthy else None
        self._bound = int(self._usual_bound() + self._waits_end - now)

    def _is_clear(self, sender: str, receiver: str) -> bool:
        """The profile's own loss is no fault. The bound allows for it."""
        conditions = self._network.conditions_on(sender, receiver)
        return len(conditions) <= bool(self._network.profile.loss)

    def _late_by(self, sender: str, receiver: str) -> int:
        added = sum(each.by for each in self._network.conditions_on(sender, receiver))
        return self._network.profile.delay[1] + added

    def _longest_timer(self) -> float:
        return max(self._resend_us(), self._pacing.longest_frame_us)

    def _resend_us(self) -> int:
        return max(_RESEND_US, self.resend_us, self._pacing.step_us)

    def _usual_bound(self) -> int:
        profile = self._network.profile
        delivered = 1 - min(profile.loss, _MOST_LOSS)
        tries, all_fail = 0, 1.0
        while all_fail > _RISK:
            tries, all_fail = tries + 1, all_fail * (1 - delivered * delivered)
        # Not every round trip is the unluckiest, nor is every frame among the tries a long one.
        retries = 2 * (tries - 1) * max(self._resend_us(), SECOND / self._pacing.render_rate)
        trips = _ROUND_TRIPS * (2 * profile.delay[1] + self._longest_timer())
        return int(self.phases * (self.timeout_us + trips + retries) + self.extra_us + _SLACK_US)
