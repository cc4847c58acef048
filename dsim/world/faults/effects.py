"""What each kind of fault does when it strikes, and when it ends."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

from dsim.world.host import Host
from dsim.world.net.conditions import Condition, Covers, Kind, across, between
from dsim.world.net.fabric import Fabric
from dsim.world.net.profiles import profile_named
from dsim_traces.plans import kinds
from dsim_traces.plans.fault import Fault


@dataclass(frozen=True, slots=True, eq=False)
class Strike:
    fault: Fault
    end: Callable[[], object]
    # Whether anything has gone differently for it. Asked just before it ends, or at the very end.
    has_hit: Callable[[], bool]


def strike(network: Fabric[Host], fault: Fault) -> Strike | None:
    """`fault` names its hosts with no selectors. One that is over at once gives None."""
    match fault:
        case kinds.Partition():
            return _on_links(network, fault, across(fault.groups, fault.one_way))
        case kinds.LinkFault():
            covers = between(fault.senders, fault.receivers, fault.both_ways)
            return _on_links(network, fault, covers)
        case kinds.HostFault():
            parts = [_ON_HOST[type(fault)](network.hosts[name], fault) for name in fault.hosts]
            struck = [part for part in parts if part is not None]
            if fault.lasts:
                return Strike(
                    fault,
                    lambda: [part.end() for part in struck],
                    lambda: any(part.has_hit() for part in struck),
                )
        case kinds.SwitchProfile():
            loss = network.profile.loss if fault.loss is None else fault.loss
            network.set_profile(profile_named(fault.name, loss=loss))
        case _:
            raise NotImplementedError(f"a fault of the kind {fault.kind} has no effect")
    return None


def _on_links(network: Fabric[Host], fault: Fault, covers: Covers) -> Strike:
    rate, by = getattr(fault, "rate", 1.0), getattr(fault, "by", 0)
    condition = Condition(cast(Kind, fault.kind), covers, rate, by)
    condition.copies = isinstance(fault, kinds.Hold) and fault.copy
    network.impose(condition)
    return Strike(fault, lambda: network.lift(condition), lambda: condition.has_hit)


def _crash(host: Host, fault: kinds.Crash) -> Strike | None:
    if not host.up:
        return None
    boot = host.boot
    host.crash(fault.disk)
    return Strike(fault, lambda: host.restart() if host.boot is boot else None, lambda: True)


def _kill(host: Host, fault: kinds.Kill) -> Strike | None:
    if not host.up:
        return None
    boot = host.boot
    host.kill()
    return Strike(fault, lambda: host.restart() if host.boot is boot else None, lambda: True)


def _pause(host: Host, fault: kinds.Pause) -> Strike | None:
    boot = host.boot
    if not boot.running:
        return None
    host.pause()
    held = boot.held  # Each pause has a list of its own.
    return Strike(fault, lambda: host.resume() if boot.held is held else None, lambda: bool(held))


def _skew(host: Host, fault: kinds.Skew) -> Strike:
    clock, uses = host.clock, host.clock.uses
    setting = (fault.offset, fault.drift)
    host.set_clock(*setting)
    return Strike(
        fault,
        lambda: host.set_clock() if (clock.offset, clock.drift) == setting else None,
        lambda: clock.uses > uses,
    )


def _jump(host: Host, fault: kinds.Jump) -> Strike | None:
    if not host.up:
        return None

    def set_back() -> None:
        host.clock.ahead -= fault.by

    host.advance_clock(fault.by)
    return Strike(fault, set_back, lambda: True)


def _slow_disk(host: Host, fault: kinds.SlowDisk) -> Strike:
    disk, syncs = host.disk, host.disk.syncs

    def slow_down(by: int) -> None:
        disk.slowed_by += by
        host.network.note_change()

    slow_down(fault.by)
    return Strike(fault, lambda: slow_down(-fault.by), lambda: disk.syncs > syncs)


def _slow_loop(host: Host, fault: kinds.SlowLoop) -> Strike:
    slowed = host.slowed_turns

    def slow_down(by: int) -> None:
        host.loop_turn_us += by
        host.network.note_change()

    slow_down(fault.by)
    return Strike(fault, lambda: slow_down(-fault.by), lambda: host.slowed_turns > slowed)


def _full_disk(host: Host, fault: kinds.FullDisk) -> Strike:
    disk, refused = host.disk, host.disk.refused_writes

    def count(change: int) -> None:
        disk.is_full += change
        host.network.note_change()

    count(1)
    return Strike(fault, lambda: count(-1), lambda: disk.refused_writes > refused)


def _failed_sync(host: Host, fault: kinds.FailedSync) -> Strike:
    disk, failed = host.disk, host.disk.failed_syncs

    def count(change: int) -> None:
        disk.fails_syncs += change
        host.network.note_change()

    count(1)
    return Strike(fault, lambda: count(-1), lambda: disk.failed_syncs > failed)


_ON_HOST: dict[type[Fault], Callable[[Host, Any], Strike | None]] = {
    kinds.Crash: _crash,
    kinds.Kill: _kill,
    kinds.FullDisk: _full_disk,
    kinds.FailedSync: _failed_sync,
    kinds.Pause: _pause,
    kinds.Skew: _skew,
    kinds.Jump: _jump,
    kinds.SlowDisk: _slow_disk,
    kinds.SlowLoop: _slow_loop,
    kinds.Restart: lambda host, _: host.restart(),
    kinds.Signal: lambda host, fault: host.signal(fault.signal),
    kinds.Resume: lambda host, _: host.resume(),
}
