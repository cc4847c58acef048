"""One entry is committed at each index, and it is the one that was acknowledged there."""

from collections.abc import Mapping

from dsim_traces.steps import Event
from dsim_verify.checker import Handler, Report
from dsim_verify.consensus.acknowledgements import ACKNOWLEDGED_DURABILITY
from dsim_verify.consensus.horizon import Horizon
from dsim_verify.consensus.state_machine import STATE_MACHINE_SAFETY, Claim
from dsim_verify.findings import Findings, coverage
from dsim_verify.raft.cluster import Cluster, Node
from dsim_verify.raft.log import Entry
from dsim_verify.values import differ, shown


class Commits:
    """`applied` and `commands` are the commands that were applied and acknowledged."""

    def __init__(
        self,
        report: Report,
        cluster: Cluster,
        indexes: Horizon,
        applied: Mapping[int, Claim],
        commands: Mapping[int, Claim],
    ) -> None:
        self._report = report
        self._applied = applied
        self._commands = commands
        # In both, an entry's position is that of the commit or the acknowledgement.
        self._committed: dict[int, Entry] = indexes.table()
        self._acknowledged: dict[int, Entry] = indexes.table()
        cluster.committed = self._committed
        cluster.on_committed.append(self._commit)
        cluster.on_acknowledged.append(self._acknowledge)

    def handlers(self) -> Mapping[str, Handler]:
        return {}

    def finish(self) -> Findings:
        compared = not self._applied and self._compare_commands()
        durable = compared or bool(self._committed and self._acknowledged)
        return coverage(
            STATE_MACHINE_SAFETY, bool(self._committed), "apply, or append and commit"
        ) + coverage(ACKNOWLEDGED_DURABILITY, durable, "acknowledge, and apply or commit")

    def _commit(self, event: Event, node: Node, entry: Entry) -> None:
        first = self._committed.get(entry.at)
        if first and not first.conflicts_with(entry):
            return
        entry = Entry(entry.at, entry.term, entry.value, node.name, event.position)
        if first:
            verb = "has a snapshot that ends in" if event.name == "snapshot" else "committed"
            self._report(
                STATE_MACHINE_SAFETY,
                event,
                f"Two different entries were committed at index {entry.at}.",
                [
                    (first.position, f"{first.node} committed {first}"),
                    (event.position, f"{node.name} {verb} {entry}"),
                ],
            )
        else:
            self._committed[entry.at] = entry
        if acknowledged := self._acknowledged.get(entry.at):
            self._compare(event, acknowledged, entry, "committed")

    def _acknowledge(self, event: Event, node: Node, entry: Entry, _: int | None) -> None:
        entry = Entry(entry.at, entry.term, entry.value, node.name, event.position)
        self._compare(event, self._acknowledged.setdefault(entry.at, entry), entry, "acknowledged")
        if committed := self._committed.get(entry.at):
            self._compare(event, entry, committed, "committed")

    def _compare(self, event: Event, acknowledged: Entry, other: Entry, verb: str) -> None:
        if acknowledged.conflicts_with(other):
            told = (acknowledged.position, f"{acknowledged.node} acknowledged {acknowledged}")
            self._lost(event, told, other, verb)

    def _compare_commands(self) -> bool:
        """With nothing applied, only committed values can contradict an acknowledged one."""
        compared = False
        for index, command in self._commands.items():
            entry = self._committed.get(index)
            compared |= entry is not None and entry.value is not None
            if entry and differ(entry.value, command.value):
                last = Event("", None, max(entry.position, command.position), None, {})
                told = (command.position, f"{shown(command.value)} was acknowledged")
                self._lost(last, told, entry, "committed")
        return compared

    def _lost(self, event: Event, told: tuple[int, str], other: Entry, verb: str) -> None:
        self._report(
            ACKNOWLEDGED_DURABILITY,
            event,
            f"An entry was acknowledged at index {other.at}, and another was {verb} there.",
            [told, (other.position, f"{other.node} {verb} {other}")],
        )
