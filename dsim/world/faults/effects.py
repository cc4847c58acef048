"""What each kind of fault does when it strikes, and when it ends."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dsim.world.host import Host
from dsim.world.net.conditions import Condition, across, between
from dsim_traces.steps import Json

if TYPE_CHECKING:
    from dsim.world.network import Network

NETWORK_KINDS = ("partition", "loss", "duplicate", "reorder", "delay", "clog")
HOST_KINDS = ("crash", "pause", "clock", "slow-disk")


@dataclass(frozen=True, slots=True, eq=False)
class Strike:
    fault: Json
    end: Callable[[], object]
    # Whether anything has gone differently for it. Asked just before it ends, or at the very end.
    has_hit: Callable[[], bool]


def strike(network: "Network", fault: Json) -> Strike:
    """`fault` is of a kind that lasts, and names its hosts with no selectors."""
    if fault["kind"] in NETWORK_KINDS:
        return _on_links(network, fault)
    action = {"crash": _crash, "pause": _pause, "clock": _skew, "slow-disk": _slow_disk}
    parts = [action[fault["kind"]](network.hosts[name], fault) for name in fault["hosts"]]
    struck = [part for part in parts if part is not None]
    return Strike(
        fault,
        lambda: [part.end() for part in struck],
        lambda: any(part.has_hit() for part in struck),
    )


def _on_links(network: "Network", fault: Json) -> Strike:
    if fault["kind"] == "partition":
        covers = across(fault["groups"], fault.get("one_way", False))
    else:
        covers = between(fault.get("from"), fault.get("to"), fault.get("both_ways", False))
    condition = Condition(fault["kind"], covers, fault.get("rate", 1.0), fault.get("by", 0))
    network.impose(condition)
    return Strike(fault, lambda: network.lift(condition), lambda: condition.has_hit)


def _crash(host: Host, fault: Json) -> Strike | None:
    if not host.up:
        return None
    boot = host.boot
    host.crash(fault.get("disk", "lose"))
    return Strike(fault, lambda: host.restart() if host.boot is boot else None, lambda: True)


def _pause(host: Host, fault: Json) -> Strike | None:
    boot = host.boot
    if not boot.running:
        return None
    host.pause()
    held = boot.held  # Each pause has a list of its own.
    return Strike(fault, lambda: host.resume() if boot.held is held else None, lambda: bool(held))


def _skew(host: Host, fault: Json) -> Strike:
    clock, uses = host.clock, host.clock.uses
    setting = (fault.get("offset", 0), fault.get("drift", 0.0))
    host.set_clock(*setting)
    return Strike(
        fault,
        lambda: host.set_clock() if (clock.offset, clock.drift) == setting else None,
        lambda: clock.uses > uses,
    )


def _slow_disk(host: Host, fault: Json) -> Strike:
    disk, syncs = host.disk, host.disk.syncs

    def slow_down(by: int) -> None:
        disk.slowed_by += by
        host.network.note_change()

    slow_down(fault["by"])
    return Strike(fault, lambda: slow_down(-fault["by"]), lambda: disk.syncs > syncs)
