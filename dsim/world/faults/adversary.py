"""Draws a dense fault plan from a seed.

The swarm leaves a system to settle between faults. The adversary does not: it makes a move about
every round trip, so nearly every step is spent on work that a fault has interrupted. Each seed has
a style, which says which moves it makes, how often, for how long, and after which events.

The whole plan is drawn before the run, since a trace's header holds it. What must depend on the
run is left to triggers and roles. A seed keeps its meaning, so no draw here may change.
"""

from dsim.kernel.streams import Stream
from dsim.world.faults.swarm import KINDS, SwarmLimits, aftermath
from dsim.world.net.profiles import Profile
from dsim_traces.plans import kinds as types
from dsim_traces.plans.fault import Fault
from dsim_traces.steps import Json

# How likely a style is to have each move, and the move's weight if it does.
_MOVES = {
    "jump": (0.9, 4.0),
    "partition": (0.7, 2.0),
    "clog": (0.6, 2.0),
    "hold": (0.6, 2.0),
    "crash": (0.6, 2.0),
    "kill": (0.4, 1.5),
    "pause": (0.25, 1.0),
    "loss": (0.2, 0.5),
    "duplicate": (0.25, 0.5),
    "reorder": (0.2, 0.5),
    "delay": (0.15, 0.5),
    "clock": (0.1, 0.5),
    "slow-disk": (0.25, 0.7),
    "full-disk": (0.4, 1.0),
    "failed-sync": (0.4, 1.0),
}
_BURST_MOVES = 60
_MAX_BURSTS = 4


def draw_plan(
    rng: Stream, profile: Profile, limits: SwarmLimits, *, has_files: bool
) -> tuple[Json, ...]:
    """`has_files` says whether the code of any server can open files."""
    usual = (*KINDS, "hold", *(["kill"] if has_files else []))
    allowed = usual if limits.kinds is None else limits.kinds
    moves = [kind for kind in _MOVES if kind in allowed]
    beat = profile.election_timeout[1]
    until = rng.choice((1, 1, 3, 10)) * beat if limits.until is None else limits.until
    if not limits.hosts or not moves or until <= 0:
        return ()
    style = _Style(rng, profile, limits, moves, until, has_files)
    plan = [style.move(at) for at in style.moments()]
    return tuple(fault.stored() for fault in (*plan, *aftermath(rng, limits, allowed, until)))


class _Style:
    def __init__(
        self,
        rng: Stream,
        profile: Profile,
        limits: SwarmLimits,
        allowed: list[str],
        until: int,
        has_files: bool,
    ) -> None:
        self._rng = rng
        self._hosts = limits.hosts or ()
        self._until = until
        self._has_files = has_files
        self._may_copy = limits.kinds is None or "duplicate" in limits.kinds
        self._knows_leader = "leader" in limits.events
        self._timeout = profile.election_timeout[1]
        self._trip = max(1, min(profile.delay[1], until // 8))
        self._moves = [kind for kind in allowed if rng.chance(_MOVES[kind][0])]
        self._moves = self._moves or [rng.choice(allowed)]
        self._weights = [_MOVES[kind][1] * rng.choice((1, 1, 2, 3)) for kind in self._moves]
        if "jump" in self._moves:
            self._gap = self._trip * rng.choice((1, 2, 2, 3, 4))
        else:  # Time-outs then come only by waiting for them.
            slowest = max(self._trip, min(self._timeout, until // 4))
            self._gap = rng.choice((2 * self._trip, (slowest + 2) // 3, slowest))
        self._length = self._gap * rng.choice((2, 4, 4, 8))
        self._aimed = rng.choice((0, 0.5, 0.8, 1))
        events = limits.events or ("@event", "@send")
        self._triggers = rng.choices(["@write", "@send", *events], k=rng.randint(1, 4))

    def moments(self) -> list[int]:
        """A long run gets a few bursts. The last ends with the faults, to leave a hard recovery."""
        rng, span = self._rng, _BURST_MOVES * self._gap
        bursts = [(0, self._until)]
        if self._until > 2 * span:
            share = self._until // min(_MAX_BURSTS, self._until // span)
            starts = [rng.randint(0, share - span) + at for at in range(0, self._until, share)]
            starts = [0, *(at for at in starts[1:] if at + 2 * span <= self._until)]
            bursts = [(at, at + span) for at in (*starts, self._until - span)]
        moments = []
        for at, end in bursts:
            while (at := at + rng.randint(1, 2 * self._gap)) < end:
                moments.append(at)
        return moments or [rng.randrange(self._until)]

    def move(self, at: int) -> Fault:
        rng = self._rng
        kind = rng.choices(self._moves, self._weights)[0]
        timing: dict[str, object] = {"at": at}
        victim = rng.choice(self._hosts)
        if not types.KINDS[kind].is_weather and rng.chance(self._aimed / (1 + (kind == "jump"))):
            timing["when"] = rng.choice(self._triggers)
            if rng.chance(0.3):
                timing["after"] = rng.randint(1, 2 * self._trip)
            if kind != "jump":
                victim = "@trigger"
        elif self._knows_leader and kind != "jump" and rng.chance(0.3):
            victim = "@leader"
        if kind != "jump":
            timing["length"] = rng.randint(1 + self._length // 4, 1 + self._length)
        return types.KINDS[kind](**timing | self._details(kind, victim))

    def _details(self, kind: str, victim: str) -> dict[str, object]:
        rng, longest = self._rng, min(self._timeout, 1 + self._until // 8)
        match kind:
            case "jump":
                return {"hosts": (victim,), "by": self._timeout}
            case "partition":
                return self._partition(victim)
            case "clog":
                return self._links(victim)
            case "hold":
                copy = {"copy": True} if self._may_copy and rng.chance(0.3) else {}
                length = rng.randint(1, 4 * self._length)
                return self._links(victim) | copy | {"length": length}
            case "crash" | "kill":
                return self._outage(kind, victim)
            case "clock":  # No further than the swarm goes.
                drift = round(rng.uniform(-0.5, 1), 3)
                offset = rng.randint(-longest, longest)
                return {"hosts": (victim,), "offset": offset, "drift": drift}
            case "slow-disk":
                return {"hosts": (victim,), "by": rng.randint(1, min(longest, 4 * self._trip))}
            case "loss":
                return {"rate": rng.choice((0.2, 0.5))}
            case "duplicate":
                return {"rate": rng.choice((0.3, 0.7))}
            case "reorder":
                return {"rate": rng.choice((0.2, 0.5)), "by": rng.randint(1, 3 * longest)}
            case "delay":
                return {"by": rng.randint(1, 2 * longest)} | self._links(victim)
        return {"hosts": (victim,)}

    def _outage(self, kind: str, victim: str) -> dict[str, object]:
        """Many are brief, so that the host is back while what it has forgotten still matters."""
        rng = self._rng
        details: dict[str, object] = {"hosts": self._with_others(victim, 0.15)}
        if rng.chance(0.5):
            details["length"] = rng.randint(1, self._trip)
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
        side = (victim,)
        if len(self._hosts) > 3 and rng.chance(0.5):
            side += tuple(rng.sample(others, rng.randint(1, len(self._hosts) // 2 - 1)))
        if rng.chance(0.2):
            return {"groups": (side, ("@rest",))[:: rng.choice((1, -1))], "one_way": True}
        return {"groups": (side,)}
