"""Draws a dense fault plan from a seed.

The swarm leaves a system to settle between faults. The adversary does not: it makes a move about
every round trip, so nearly every step is spent on work that a fault has interrupted. Each seed has
a style, which says which moves it makes, how often, for how long, and after which events.

The whole plan is drawn before the run, since a trace's header holds it. What must depend on the
run is left to triggers and roles. A seed keeps its meaning, so no draw here may change.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from dsim.kernel.streams import Stream
from dsim.world.faults.slow_loops import draw_slow_loops
from dsim.world.faults.swarm import KINDS, SwarmLimits
from dsim.world.net.profiles import Profile
from dsim_traces.plans import kinds as types
from dsim_traces.plans.fault import Fault
from dsim_traces.steps import Json

# Those that take a host out, each as often as it is listed.
_BLOWS = (*["partition"] * 4, *["crash"] * 3, "clog", "clog", "kill", "kill", "pause")
# How likely a seed is to have a series of each beside its main line.
_EXTRAS = {
    "hold": 0.4, "jump": 0.25, "crash": 0.3, "kill": 0.25, "clog": 0.15, "partition": 0.1,
    "pause": 0.05, "full-disk": 0.4, "failed-sync": 0.4,
}  # fmt: skip
# How likely each is to be in force through a whole burst.
_WEATHER = {
    "duplicate": 0.25, "loss": 0.2, "reorder": 0.2, "slow-disk": 0.2, "delay": 0.05, "clock": 0.05,
}  # fmt: skip
_BURST_BEATS = 20
_MAX_BURSTS = 4


def draw_plan(
    rng: Stream, profile: Profile, limits: SwarmLimits, *, has_files: bool
) -> tuple[Json, ...]:
    """`has_files` says whether the code of any server can open files."""
    usual = (*KINDS, "hold", *(["kill", "slow-loop"] if has_files else []))
    allowed = usual if limits.kinds is None else limits.kinds
    timeout = profile.election_timeout[1]
    until = rng.choice((1, 1, 3, 10)) * timeout if limits.until is None else limits.until
    if not limits.hosts or not allowed or until <= 0:
        return ()
    plan = _Adversary(rng, profile, limits, allowed, until, has_files).plan()
    if "slow-loop" in allowed:
        plan += draw_slow_loops(rng, limits.hosts, until)
    plan.sort(key=lambda fault: fault.at)
    plan.append(types.Recover(at=until))
    # With every spare host gone, progress needs each of the rest, however far behind it is.
    losses = [kind for kind in ("crash", "partition") if kind in allowed]
    if limits.spare and losses and rng.chance(0.6):
        lost = tuple(rng.sample(limits.hosts, min(len(limits.hosts), limits.spare)))
        is_crash = rng.choice(losses) == "crash"
        loss = types.Crash(hosts=lost) if is_crash else types.Partition(groups=(lost,))
        plan.append(loss.replace(at=until))
    return tuple(fault.stored() for fault in plan)


class _Adversary:
    def __init__(
        self,
        rng: Stream,
        profile: Profile,
        limits: SwarmLimits,
        allowed: Sequence[str],
        until: int,
        has_files: bool,
    ) -> None:
        self._rng = rng
        self._hosts = limits.hosts or ()
        self._events = limits.events or ("@event", "@send")
        self._allowed = allowed
        self._until = until
        self._has_files = has_files
        self._timeout = profile.election_timeout[1]
        # About as long as it takes to miss a host and replace it.
        self._beat = max(1, min(self._timeout, until // 6))
        self._trip = max(1, min(profile.delay[1], self._beat))
        # How often a crash takes several hosts at once, as a power cut does.
        self._together = rng.choice((0, 0, 0.1, 0.7))
        self._blows = [kind for kind in _BLOWS if kind in allowed]

    def plan(self) -> list[Fault]:
        return [fault for start, end in self._bursts() for fault in self._burst(start, end)]

    def _bursts(self) -> list[tuple[int, int]]:
        """The last ends with the faults, so that the recovery starts from a hard state."""
        span = _BURST_BEATS * self._beat
        count = min(_MAX_BURSTS, self._until // span)
        if count < 2:
            return [(0, self._until)]
        share = self._until // count
        starts = [n * share + self._rng.randint(0, share - span) for n in range(1, count - 1)]
        return [(start, start + span) for start in (0, *starts, self._until - span)]

    def _burst(self, start: int, end: int) -> list[Fault]:
        rng = self._rng
        faults: list[Fault] = []
        if "partition" in self._allowed and rng.chance(0.2):
            faults += self._sieges(start, end)
        elif "partition" in self._allowed and "jump" in self._allowed and rng.chance(0.35):
            faults += self._turns(start, end)
        elif self._blows and rng.chance(0.8):
            faults += self._hunt(start, end)
        extras, weather = (
            [kind for kind, chance in table.items() if kind in self._allowed and rng.chance(chance)]
            for table in (_EXTRAS, _WEATHER)
        )
        if not (faults or extras):
            known = [kind for kind in _EXTRAS | _WEATHER if kind in self._allowed]
            extras = rng.sample(known, min(2, len(known)))
        for kind in extras:
            faults += self._series(kind, start, end)
        for kind in weather:
            faults.append(self._fault(kind, rng.choice(self._hosts), at=start, length=end - start))
        return faults

    def _moments(self, start: int, end: int, gap: int) -> Iterator[int]:
        at = start + self._rng.randint(0, min(gap, (end - start) // 2))
        while at < end:
            yield at
            at += self._rng.randint(1 + gap // 4, 1 + 7 * gap // 4)

    def _triggers(self, count: int) -> list[str]:
        return self._rng.choices(["@write", "@send", *self._events], k=count)

    def _hunt(self, start: int, end: int) -> Iterator[Fault]:
        """Takes out whoever has just acted, until about when the next one has."""
        rng = self._rng
        kinds = rng.choices(self._blows, k=rng.randint(1, 2))
        triggers = self._triggers(rng.randint(2, 5))
        promptly = rng.choice((0.4, 1, 1))
        length = self._beat * rng.choice((2, 3, 4, 6)) // 2
        for at in self._moments(start, end, length * rng.choice((2, 3, 4, 6)) // 4):
            lasting = rng.randint(1 + length // 2, 1 + length)
            kind, when = rng.choice(kinds), rng.choice(triggers)
            fault = self._fault(kind, "@trigger", at=at, length=lasting, when=when)
            yield fault if rng.chance(promptly) else self._later(fault)

    def _sieges(self, start: int, end: int) -> Iterator[Fault]:
        """Cuts one host off at a time, for so long that the rest get work done without it."""
        rng = self._rng
        knows_leader = "leader" in self._events
        at = start + rng.randint(0, self._beat)
        while at < end:
            length = rng.randint(2 * self._beat, 5 * self._beat)
            victim = "@leader" if knows_leader else rng.choice(self._hosts)
            yield self._fault("partition", victim, at=at, length=length)
            if "jump" in self._allowed:
                heir = "@follower" if knows_leader else rng.choice(self._hosts)
                # It waits until what is already on its way has arrived.
                soon = min(at + self._trip, end - 1)
                yield types.Jump(at=soon, hosts=(heir,), by=self._timeout)
            at += length + rng.randint(0, self._beat)

    def _turns(self, start: int, end: int) -> Iterator[Fault]:
        """Gives one host after another a bare majority, and has its timers come first.

        A turn is a few round trips long, so most end with their work half done. Leaders and
        partitions are chosen by round in the same way in Twins (Bano and others, 2020).
        """
        rng, trip = self._rng, self._trip
        longest = trip * rng.choice((4, 6, 10, 16))
        triggers = self._triggers(rng.randint(1, 4))
        kind = rng.choice(self._blows)
        contested = rng.choice((0, 0, 0.5))
        cut_short = rng.choice((0, 0.5, 0.9))
        at, last = start, ""
        while at < end:
            length = rng.randint(1 + longest // 2, 1 + longest)
            order = rng.sample(self._hosts, len(self._hosts))
            if last in order and rng.chance(0.8):
                order.append(order.pop(order.index(last)))
            last = order[0]
            if rng.chance(contested):
                yield types.Jump(at=at, hosts=tuple(order[: rng.randint(2, 4)]), by=self._timeout)
            elif outside := tuple(order[len(order) // 2 + 1 :]):
                yield types.Partition(at=at, length=length, groups=(outside,))
            # Its first try may only teach it what it has missed.
            for delay in (0, rng.randint(trip, 2 * trip)):
                if at + delay < end and not (delay and rng.chance(0.3)):
                    hosts = (rng.choice(order),) if delay and rng.chance(0.2) else (last,)
                    yield types.Jump(at=at + delay, hosts=hosts, by=self._timeout)
            if rng.chance(cut_short):
                when = rng.choice(triggers)
                yield self._fault(kind, "@trigger", at=at, length=1 + length // 2, when=when)
            at += length

    def _series(self, kind: str, start: int, end: int) -> Iterator[Fault]:
        rng, beat = self._rng, self._beat
        triggers = self._triggers(rng.randint(1, 3))
        aimed = 0 if types.KINDS[kind].is_weather else rng.choice((0, 0.5, 1))
        if kind == "hold":
            gap, longest = beat // rng.choice((1, 2, 4)), beat * rng.choice((1, 2, 5))
        else:
            gap, longest = beat * rng.choice((1, 2, 4)) // 2, rng.choice((self._trip, beat))
        for at in self._moments(start, end, gap):
            timing = {"at": at} | ({} if kind == "jump" else {"length": rng.randint(1, longest)})
            if rng.chance(aimed):
                victim = rng.choice(self._hosts) if kind == "jump" else "@trigger"
                fault = self._fault(kind, victim, **timing, when=rng.choice(triggers))
                yield self._later(fault) if rng.chance(0.2) else fault
            else:
                yield self._fault(kind, rng.choice(self._hosts), **timing)

    def _later(self, fault: Fault) -> Fault:
        return fault.replace(after=self._rng.randint(1, 2 * self._trip))

    def _fault(self, kind: str, victim: str, **timing: Any) -> Fault:
        return types.KINDS[kind](**timing, **self._details(kind, victim))

    def _details(self, kind: str, victim: str) -> dict[str, Any]:
        """No clock is further off, and no message or disk slower, than in the swarm."""
        rng, most = self._rng, max(1, min(self._timeout, self._until // 8))
        match kind:
            case "jump":
                return {"hosts": self._with_others(victim, 0.4), "by": self._timeout}
            case "partition":
                return self._partition(victim)
            case "clog":
                return self._links(victim)
            case "hold":
                copies = "duplicate" in self._allowed and rng.chance(0.3)
                return self._links(victim) | ({"copy": True} if copies else {})
            case "crash" | "kill":
                return self._outage(kind, victim)
            case "clock":
                drift = round(rng.uniform(-0.5, 1), 3)
                return {"hosts": (victim,), "offset": rng.randint(-most, most), "drift": drift}
            case "slow-disk":
                by = rng.randint(1, min(most, 2 * self._trip))
                return {"hosts": self._with_others(victim, 0.5), "by": by}
            case "loss":
                return {"rate": rng.choice((0.05, 0.15, 0.3))}
            case "duplicate":
                return {"rate": rng.choice((0.2, 0.6))}
            case "reorder":
                return {"rate": rng.choice((0.1, 0.3)), "by": rng.randint(1, 3 * most)}
            case "delay":
                return {"by": rng.randint(1, most)} | self._links(victim)
        return {"hosts": (victim,)}

    def _outage(self, kind: str, victim: str) -> dict[str, object]:
        rng = self._rng
        details: dict[str, object] = {"hosts": self._with_others(victim, self._together)}
        disk = rng.choice(("lose", "lose", "keep", "scatter" if self._has_files else "tear"))
        if kind == "crash" and disk != "lose":
            details["disk"] = disk
        return details

    def _with_others(self, victim: str, chance: float) -> tuple[str, ...]:
        if not self._rng.chance(chance):
            return (victim,)
        others = self._rng.sample(self._hosts, self._rng.randint(1, len(self._hosts)))
        return tuple(dict.fromkeys([victim, *others]))

    def _links(self, victim: str) -> dict[str, object]:
        rng = self._rng
        near, far = rng.choice((("senders", "receivers"), ("receivers", "senders")))
        others = [name for name in self._hosts if name != victim]
        if others and rng.chance(0.5):
            return {near: (victim,), far: (rng.choice(others),)}
        return {near: (victim,)}

    def _partition(self, victim: str) -> dict[str, object]:
        rng = self._rng
        others = [name for name in self._hosts if name != victim]
        side: tuple[str, ...] = (victim,)
        if len(self._hosts) > 3 and rng.chance(0.5):
            side += tuple(rng.sample(others, rng.randint(1, len(self._hosts) // 2 - 1)))
        if rng.chance(0.1):
            return {"groups": (side, ("@rest",))[:: rng.choice((1, -1))], "one_way": True}
        return {"groups": (side,)}
