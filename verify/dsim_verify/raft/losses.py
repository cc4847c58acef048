"""Tells which entries a node has lost.

A node may drop entries and take them up again at once, as when it announces its log afresh after
a restart. So a drop counts as a loss only if the entries are still gone when the node has moved on.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from dsim_traces.steps import Event
from dsim_verify.checker import Handler
from dsim_verify.findings import Findings
from dsim_verify.raft.cluster import Cluster, Node
from dsim_verify.raft.log import Entry


class Loss(NamedTuple):
    node: Node
    event: Event
    entries: list[Entry]
    # The node as it was just before.
    term: int
    committed: int
    was_recovering: bool

    def evidence(self, entry: Entry) -> list[tuple[int, str]]:
        how = "restarted without it" if self.event.name == "restart" else "dropped it"
        name = self.node.name
        return [(entry.position, f"{name} has {entry}"), (self.event.position, f"{name} {how}")]


@dataclass(slots=True)
class _Unsettled:
    drops: list[Loss]
    # The position after which it has moved on, once that is known.
    until: int | None = None


class Losses:
    """It comes before the `Cluster`, so as to see each log before an event changes it."""

    def __init__(self, cluster: Cluster) -> None:
        # Called with the event at which the loss became certain.
        self.listeners: list[Callable[[Event, Loss], None]] = []
        self.unsettled: dict[str, _Unsettled] = {}
        self._cluster = cluster
        self._recovering: set[str | None] = set()

    def handlers(self) -> Mapping[str, Handler]:
        return {
            **dict.fromkeys(("follower", "candidate", "leader", "vote"), self._take_part),
            **dict.fromkeys(("commit", "apply"), self._move_on),
            "append": self._append,
            "truncate": self._truncate,
            "restart": self._restart,
        }

    def finish(self) -> Findings:
        for name in list(self.unsettled):
            # A run can stop while a node is still reading its disk.
            if name not in self._recovering or not self._cluster.one_timeline:
                self._settle(name, None)
        return Findings()

    def _take_part(self, event: Event) -> None:
        self._recovering.discard(event.node)
        self._move_on(event)

    def _move_on(self, event: Event) -> None:
        if not self.unsettled:
            return
        own = self.unsettled.get(str(event.node))
        if own and own.until is None and event.node not in self._recovering:
            own.until = event.position
        self._settle_due(event)

    def _append(self, event: Event) -> None:
        self._settle_due(event)
        node, index = self._cluster.nodes.get(str(event.node)), event.fields["index"]
        if node and node.log.snapshot_index < index <= node.log.last:
            held = node.log.entries.get(index)
            if held and held.term != event.fields["term"]:
                self._drop(event, index)

    def _truncate(self, event: Event) -> None:
        self._settle_due(event)
        self._drop(event, event.fields["index"])

    def _restart(self, event: Event) -> None:
        self._settle_due(event)
        self._recovering.add(event.node)
        if (last := event.fields.get("last_index")) is not None:
            self._drop(event, last + 1)

    def _drop(self, event: Event, first: int) -> None:
        if (node := self._cluster.nodes.get(str(event.node))) is None:
            return
        log, recovering = node.log, node.name in self._recovering
        if entries := [log.entries[at] for at in range(max(first, log.first), log.last + 1)]:
            own = self.unsettled.setdefault(node.name, _Unsettled([]))
            own.drops.append(Loss(node, event, entries, node.term, log.committed, recovering))
            # In a run, what a node does at once is in one step.
            in_one_step = event.time is not None and not recovering
            own.until = event.position if in_one_step else None

    def _settle_due(self, event: Event) -> None:
        if not self.unsettled:
            return
        for name, own in list(self.unsettled.items()):
            in_order = self._cluster.one_timeline or name == event.node
            if in_order and own.until is not None and own.until < event.position:
                self._settle(name, event)

    def _settle(self, name: str, now: Event | None) -> None:
        for drop in self.unsettled.pop(name).drops:
            if gone := [entry for entry in drop.entries if not drop.node.log.may_hold(entry)]:
                for listener in self.listeners:
                    listener(now or drop.event, drop._replace(entries=gone))
