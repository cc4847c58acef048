"""The kinds of fault. Checking, shrinking and drawing go by what each type declares."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal

from dsim_traces.plans import schema
from dsim_traces.plans.fault import Fault, Hosts
from dsim_traces.steps import Json

KINDS: dict[str, type[Fault]] = {}


class _Kind(Fault):
    def __init_subclass__(cls, kind: str | None = None) -> None:
        super().__init_subclass__()
        if kind is not None:
            cls.kind = kind
            KINDS[kind] = cls


class HostFault(_Kind):
    lasts = True
    hosts: Annotated[Hosts, schema.HOSTS]


class Crash(HostFault, kind="crash"):
    blocks = True
    ended_by = "restart"
    disk: Annotated[Literal["lose", "keep", "tear", "scatter"], schema.DISK] = "lose"


class Kill(HostFault, kind="kill"):
    blocks = True
    ended_by = "restart"


class Pause(HostFault, kind="pause"):
    blocks = True
    ended_by = "resume"


class Skew(HostFault, kind="clock"):
    is_weather = True
    ended_by = "clock"
    offset: Annotated[int, schema.OFFSET] = 0
    drift: Annotated[float, schema.DRIFT] = 0.0

    @property
    def is_repair(self) -> bool:
        return not (self.offset or self.drift)


class Jump(HostFault, kind="jump"):
    """The clock leaps ahead, and its timers with it. At the end the time of day is set back."""

    by: Annotated[int, schema.SLOWNESS]


class SlowDisk(HostFault, kind="slow-disk"):
    is_weather = True
    by: Annotated[int, schema.SLOWNESS]


class SlowLoop(HostFault, kind="slow-loop"):
    """Each turn of the host's asyncio loops takes this long."""

    is_weather = True
    by: Annotated[int, schema.SLOWNESS]


class FullDisk(HostFault, kind="full-disk"):
    pass


class FailedSync(HostFault, kind="failed-sync"):
    pass


class NetworkFault(_Kind):
    lasts = True
    ended_by = "heal"


class Partition(NetworkFault, kind="partition"):
    blocks = True
    groups: Annotated[tuple[Hosts, ...], schema.GROUPS]
    one_way: Annotated[bool, schema.SWITCH] = False


class LinkFault(NetworkFault):
    """None is every host."""

    senders: Annotated[Hosts | None, schema.HOSTS] = None
    receivers: Annotated[Hosts | None, schema.HOSTS] = None
    both_ways: Annotated[bool, schema.WIDENING] = False


class Loss(LinkFault, kind="loss"):
    blocks = is_weather = True
    rate: Annotated[float, schema.RATE]


class Duplicate(LinkFault, kind="duplicate"):
    is_weather = True
    rate: Annotated[float, schema.RATE]


class Reorder(LinkFault, kind="reorder"):
    is_weather = True
    rate: Annotated[float, schema.RATE]
    by: Annotated[int, schema.SLOWNESS]


class Delay(LinkFault, kind="delay"):
    by: Annotated[int, schema.SLOWNESS]


class Clog(LinkFault, kind="clog"):
    blocks = True


class Hold(LinkFault, kind="hold"):
    """Keeps back the next message to arrive, or a copy of it."""

    blocks = True
    copy: Annotated[bool, schema.SWITCH] = False


class Heal(_Kind, kind="heal"):
    is_repair: ClassVar[bool] = True


class Restart(HostFault, kind="restart"):
    lasts = False
    # It crashes a host that is up.
    is_repair: ClassVar[bool] = True
    is_harm: ClassVar[bool] = True


class Resume(HostFault, kind="resume"):
    lasts = False
    is_repair: ClassVar[bool] = True


class Signal(HostFault, kind="signal"):
    lasts = False
    is_harm: ClassVar[bool] = True
    signal: Annotated[str, schema.SIGNAL]


class Recover(_Kind, kind="recover"):
    is_repair: ClassVar[bool] = True


class SwitchProfile(_Kind, kind="profile"):
    name: Annotated[str, schema.NAME]
    loss: Annotated[float | None, schema.SHARE] = None


class Action(_Kind, kind="action"):
    name: Annotated[str, schema.NAME]
    value: Annotated[Json, schema.VALUE] = None


def typed(stored: Mapping[str, Json]) -> Fault:
    """`stored` passes `check_fault` or `check_struck`."""
    return KINDS[stored["kind"]].from_members(stored)


def lasting_kinds() -> list[str]:
    return [kind for kind, of_kind in KINDS.items() if of_kind.lasts]
