"""Who the servers are, where that is certain."""

from collections.abc import Mapping

from dsim_traces.steps import Event
from dsim_verify.checker import Handler
from dsim_verify.findings import Findings

NEEDS_MEMBERS = 'a run whose "calm" events name the servers'


class Membership:
    """Counting the nodes of a log would not do, since some may only learn, or may have left.

    A scenario that emits `calm` has fixed servers. Each such event names some of them, and a
    count that is too low only makes a check milder.
    """

    def __init__(self, one_timeline: bool) -> None:
        self.servers: dict[str, None] = {}
        self._one_timeline = one_timeline

    @property
    def majority(self) -> int:
        """0 while the servers are not known."""
        return len(self.servers) // 2 + 1 if self.servers else 0

    def handlers(self) -> Mapping[str, Handler]:
        return {"calm": self._calm} if self._one_timeline else {}

    def finish(self) -> Findings:
        return Findings()

    def _calm(self, event: Event) -> None:
        if isinstance(names := event.fields.get("nodes"), list):
            self.servers.update(dict.fromkeys(map(str, names)))
