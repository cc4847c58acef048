"""Follows each node's role and log, and tells the checkers what every event did to them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from dsim_traces.steps import Event
from dsim_verify.checker import Handler
from dsim_verify.findings import Findings
from dsim_verify.raft.log import Entry, Log
from dsim_verify.values import differ, value_of


@dataclass(slots=True)
class Node:
    name: str
    log: Log = field(default_factory=Log)
    # The highest term in its own events. Its real term may be higher.
    term: int = 0
    # Where it became leader of `term`, if no event has shown that it stopped.
    leads_since: int | None = None
    announces_step_downs: bool = False


Listener = Callable[[Event, Node, Entry], None]
# The number is a term by which the entry was committed, if the events give one.
BoundListener = Callable[[Event, Node, Entry, int | None], None]


class Cluster:
    def __init__(self, one_timeline: bool) -> None:
        self.on_elected: list[Callable[[Event, Node], None]] = []
        self.on_dropping: list[Listener] = []
        self.on_appended: list[Listener] = []
        # Called for each entry that a node newly takes as committed.
        self.on_committed: list[Listener] = []
        # Called for the last of those entries, each time that a commit index is announced.
        self.on_commit_index: list[BoundListener] = []
        self.on_acknowledged: list[BoundListener] = []
        # The first entry seen committed at each index. Its owner puts its table here.
        self.committed: Mapping[int, Entry] = {}
        self.nodes: dict[str, Node] = {}
        self.one_timeline = one_timeline
        self._highest_term = 0

    def handlers(self) -> Mapping[str, Handler]:
        return {
            "follower": self._step_down,
            "candidate": self._step_down,
            "leader": self._leader,
            "vote": self._vote,
            "append": self._append,
            "truncate": self._truncate,
            "commit": self._commit,
            "apply": self._apply,
            "acknowledge": self._acknowledge,
            "restart": self._restart,
            "snapshot": self._snapshot,
        }

    def finish(self) -> Findings:
        return Findings()

    def _node(self, event: Event, term: int = 0) -> Node:
        name = str(event.node)
        node = self.nodes.get(name) or self.nodes.setdefault(name, Node(name))
        if term > node.term:
            node.term, node.leads_since = term, None
            self._highest_term = max(self._highest_term, term)
        return node

    def _step_down(self, event: Event) -> None:
        node = self._node(event, event.fields["term"])
        node.leads_since = None
        node.announces_step_downs |= event.name == "follower"

    def _leader(self, event: Event) -> None:
        node = self._node(event, event.fields["term"])
        if node.leads_since is None or node.term != event.fields["term"]:
            node.term, node.leads_since = event.fields["term"], event.position
            for listener in self.on_elected:
                listener(event, node)

    def _vote(self, event: Event) -> None:
        self._node(event, event.fields["term"])

    def _append(self, event: Event) -> None:
        index, term = event.fields["index"], event.fields["term"]
        node = self._node(event, term)
        log = node.log
        entry = Entry(index, term, value_of(event), node.name, event.position)
        held = log.entries.get(index)
        if held and not held.conflicts_with(entry):
            if held.value is None:
                log.entries[index] = entry
        elif index > log.snapshot_index or not log.snapshot_index:
            if held:
                for listener in self.on_dropping:
                    listener(event, node, held)
            log.append(entry)
        for listener in self.on_appended:
            listener(event, node, entry)

    def _truncate(self, event: Event) -> None:
        node, index = self._node(event), event.fields["index"]
        if held := node.log.entries.get(max(index, node.log.first)):
            for listener in self.on_dropping:
                listener(event, node, held)
        node.log.truncate(index)

    def _commit(self, event: Event) -> None:
        term = event.fields.get("term")
        node = self._node(event, term or 0)
        self._commit_through(event, node, self._term_bound(node) if term is None else term)

    def _apply(self, event: Event) -> None:
        node = self._node(event)
        if event.fields["index"] > node.log.committed:
            self._commit_through(event, node, self._term_bound(node))

    def _commit_through(self, event: Event, node: Node, bound: int | None) -> None:
        log, index = node.log, event.fields["index"]
        if index > log.last:
            return  # Appends or a snapshot went untold, so the entries that we know may be stale.
        for newly in range(max(log.committed + 1, log.first), index + 1):
            for listener in self.on_committed:
                listener(event, node, log.entries[newly])
        log.committed = max(log.committed, index)
        if entry := log.entries.get(index):
            for bound_listener in self.on_commit_index:
                bound_listener(event, node, entry, bound)

    def _acknowledge(self, event: Event) -> None:
        node = self.nodes.get(event.node or "")
        entry = node and node.log.entries.get(event.fields["index"])
        if node and entry and not differ(entry.value, value_of(event)):
            for listener in self.on_acknowledged:
                listener(event, node, entry, self._term_bound(node))

    def _restart(self, event: Event) -> None:
        node, last = self._node(event), event.fields.get("last_index")
        node.leads_since = None
        log = node.log
        if last is None:
            return
        # A snapshot can reach the disk just before a crash, and never be announced.
        held, committed = log.entries.get(last), self.committed.get(last)
        replaced = self.one_timeline and held and committed and held.term != committed.term
        if last > log.last or replaced:
            log.reset(last)
        else:
            log.truncate(last + 1)

    def _snapshot(self, event: Event) -> None:
        index, term = event.fields["index"], event.fields["term"]
        node = self._node(event, term)
        if index == 0:
            return
        snapshot = Entry(index, term, None, node.name, event.position)
        for listener in self.on_committed:
            listener(event, node, snapshot)
        if index >= node.log.snapshot_index:
            node.log.compact(snapshot)

    def _term_bound(self, node: Node) -> int | None:
        """A term no lower than the node's real one."""
        leads = node.leads_since is not None
        if leads and node.announces_step_downs:
            return node.term
        if self.one_timeline or leads or node.announces_step_downs:
            return self._highest_term
        return None  # It may follow a leader whose log comes later in the file.
