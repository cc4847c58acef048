"""Draws a fault plan from a seed.

Each seed turns only some kinds of fault on, each at a strength of its own, since a run with every
fault at once reaches few deep states (Groce and others, Swarm Testing, 2012). Many faults wait
for a write or an event, because that is when state is at risk.
"""

from dataclasses import dataclass

from dsim.kernel.scenario import suggestion
from dsim.kernel.streams import Stream
from dsim.world.net.profiles import Profile
from dsim_traces.errors import UsageError
from dsim_traces.plans import kinds as types
from dsim_traces.plans.fault import Fault
from dsim_traces.steps import Json

# A seed keeps its meaning, so this never grows. A scenario can still ask for a newer kind by name.
KINDS = (
    "partition", "loss", "duplicate", "reorder", "delay", "clog", "crash", "pause", "clock",
    "slow-disk",
)  # fmt: skip
# How likely each kind is to be on. The rest have a chance of one in three.
_USUAL = {"crash": 0.7, "partition": 0.7}
_MAX_FAULTS = 2_000


@dataclass(frozen=True)
class SwarmLimits:
    hosts: tuple[str, ...] | None = None
    until: int | None = None
    kinds: tuple[str, ...] | None = None
    events: tuple[str, ...] = ()
    spare: int = 0

    def __post_init__(self) -> None:
        known = list(dict.fromkeys([*KINDS, *types.lasting_kinds()]))
        for kind in self.kinds or ():
            if kind not in known:
                raise UsageError(f"there is no kind of fault {kind!r}. {suggestion(kind, known)}")


def draw_plan(rng: Stream, profile: Profile, limits: SwarmLimits) -> tuple[Json, ...]:
    allowed = KINDS if limits.kinds is None else limits.kinds
    if not limits.hosts or not allowed:
        return ()
    beat = profile.election_timeout[1]
    # A scenario that does not say how long it runs may be over in a few round trips.
    until = rng.choice((1, 3, 10, 40)) * beat if limits.until is None else limits.until
    if until <= 0:
        return ()
    swarm = _Swarm(rng, profile, limits, min(beat, max(1, until // 8)), until)
    kinds = [kind for kind in allowed if rng.chance(_USUAL.get(kind, 1 / 3))]
    hunts = [kind for kind in allowed if kind in ("crash", "partition", "pause")]
    plan = []
    if hunts and rng.chance(0.5):
        plan = swarm.hunt(rng.sample(hunts, rng.randint(1, min(2, len(hunts)))))
        kinds = [kind for kind in kinds if kind not in hunts and rng.chance(0.5)]
    elif not kinds:
        kinds = [rng.choice(allowed)]
    plan += [fault for kind in kinds for fault in swarm.series(types.KINDS[kind])]
    plan.sort(key=lambda fault: fault.at)
    plan.append(types.Recover(at=until))
    if limits.spare and rng.chance(0.3):
        lost = rng.sample(limits.hosts, min(len(limits.hosts), rng.randint(1, limits.spare)))
        if "crash" in allowed and rng.chance(0.5):
            plan.append(types.Crash(at=until, hosts=tuple(lost)))
        elif "partition" in allowed:
            plan.append(types.Partition(at=until, groups=(tuple(lost),)))
    return tuple(fault.stored() for fault in plan)


class _Swarm:
    def __init__(
        self, rng: Stream, profile: Profile, limits: SwarmLimits, beat: int, until: int
    ) -> None:
        self._rng = rng
        self._hosts = limits.hosts or ()
        self._events = limits.events
        self._trip = max(1, profile.delay[1])
        self._beat = beat
        self._until = until

    def series(self, kind: type[Fault]) -> list[Fault]:
        """The faults of one kind, which share a pace, a length and a way of choosing the moment."""
        rng, beat = self._rng, self._beat
        is_weather = kind.is_weather
        lengths = (4 * beat, 20 * beat) if is_weather else (self._trip, beat, 4 * beat, 8 * beat)
        length = rng.choice(lengths)
        gap = max(length, beat) * rng.choice((1, 2, 2, 4))
        gap = max(gap, 2 * len(KINDS) * self._until // _MAX_FAULTS)
        strength = rng.random()
        triggers = ["@write", *(self._events or ("@event",))]
        triggers = rng.sample(triggers, rng.randint(1, 2))
        aimed = 0 if is_weather else rng.choice((0, 0.5, 0.9))
        faults: list[Fault] = []
        at = rng.randint(0, min(gap // 2, self._until // 3))
        while at < self._until:
            fault = kind(at=at, length=rng.randint(1 + length // 8, length))
            victim = rng.choice(self._hosts)
            if rng.chance(aimed):
                fault = fault.replace(when=rng.choice(triggers))
                if fault.when != "@write" and rng.chance(0.6):
                    fault = fault.replace(after=rng.randint(1, rng.choice((1, 3)) * self._trip))
                victim = "@trigger"
            elif "leader" in self._events and not is_weather and rng.chance(0.6):
                victim = "@leader"
            faults.append(fault.replace(**self._details(fault, victim, strength)))
            at += rng.randint(1, gap)
        return faults

    def hunt(self, kinds: list[str]) -> list[Fault]:
        """Takes out whoever has just done something, for about as long as it takes to replace it.

        Work is then handed on again and again half done, which random moments seldom achieve.
        """
        rng, beat = self._rng, self._beat
        triggers = rng.choices(["@write", *(self._events or ("@event",))], k=rng.randint(2, 5))
        promptly = rng.choice((0.4, 1, 1))
        length = beat * rng.choice((1, 2, 2, 2, 5))
        gap = max(length * rng.choice((1, 2, 3)) // 2, 1 + 2 * self._until // _MAX_FAULTS)
        faults: list[Fault] = []
        at = rng.randint(0, min(beat, self._until // 3))
        while at < self._until:
            kind = types.KINDS[rng.choice(kinds)]
            fault = kind(
                at=at, length=rng.randint(1 + length // 3, length), when=rng.choice(triggers)
            )
            if not rng.chance(promptly):
                fault = fault.replace(after=rng.randint(1, 3 * self._trip))
            victims: tuple[str, ...] = ("@trigger",)
            if isinstance(fault, types.Partition):
                if len(self._hosts) > 4 and rng.chance(0.5):
                    victims = tuple(dict.fromkeys(["@trigger", rng.choice(self._hosts)]))
                faults.append(fault.replace(groups=(victims,)))
            else:
                faults.append(fault.replace(hosts=victims))
            at += rng.randint(1, gap)
        return faults

    def _details(self, fault: Fault, victim: str, strength: float) -> dict[str, object]:
        rng, beat = self._rng, self._beat
        rate = round(0.02 + 0.5 * strength * strength, 2)
        match fault:
            case types.Crash():
                hosts = self._some(victim) if rng.chance(0.3) else (victim,)
                disk = rng.choice(("lose", "lose", "keep", "tear"))
                return {"hosts": hosts} | ({} if disk == "lose" else {"disk": disk})
            case types.Skew():
                drift = round(rng.uniform(-0.5, 1) * strength, 3)
                return {"hosts": (victim,), "offset": rng.randint(-beat, beat), "drift": drift}
            case types.SlowDisk():
                return {"hosts": self._some(victim), "by": 1 + int(strength * strength * beat)}
            case types.Partition():
                return self._partition(victim)
            case types.Loss():
                return {"rate": rate} | self._links(victim, everywhere=0.7)
            case types.Duplicate():
                return {"rate": round(0.05 + 0.7 * strength, 2)}
            case types.Reorder():
                return {"rate": rate, "by": rng.choice((2 * self._trip, beat, 3 * beat))}
            case types.Delay():
                return {"by": rng.randint(1, 2 * beat)} | self._links(victim, everywhere=0.2)
        plain = {"hosts": (victim,), "rate": rate, "by": 1 + int(strength * beat)}
        links = self._links(victim, everywhere=0) if isinstance(fault, types.LinkFault) else {}
        return {name: plain[name] for name in fault.needed()} | links

    def _some(self, victim: str) -> tuple[str, ...]:
        others = self._rng.sample(self._hosts, self._rng.randint(1, len(self._hosts)))
        return tuple(dict.fromkeys([victim, *others]))

    def _links(self, victim: str, everywhere: float) -> dict[str, object]:
        rng = self._rng
        if rng.chance(everywhere):
            return {}
        near, far = rng.choice((("senders", "receivers"), ("receivers", "senders")))
        others = [name for name in self._hosts if name != victim]
        if others and rng.chance(0.5):
            return {near: (victim,), far: tuple(rng.sample(others, rng.randint(1, len(others))))}
        return {near: (victim,)}

    def _partition(self, victim: str) -> dict[str, object]:
        rng = self._rng
        others = [name for name in rng.sample(self._hosts, len(self._hosts)) if name != victim]
        shape = rng.choice(("isolate", "isolate", "split", "split", "bridge"))
        groups = [[victim], ["@rest"]]
        if shape == "split" and len(others) > 1:
            groups[0] += others[: rng.randint(1, len(others) // 2)]
        elif shape == "bridge" and len(others) > 1:
            cut = rng.randint(1, max(1, len(others) // 2))
            groups = [[victim, *others[1:cut]], others[cut:]]
        sides = tuple(map(tuple, groups))
        if rng.chance(0.25):
            return {"groups": sides[:: rng.choice((1, -1))], "one_way": True}
        return {"groups": sides[:1] if sides[1] == ("@rest",) else sides}
