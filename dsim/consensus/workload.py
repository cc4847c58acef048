"""Draws one client's commands."""

from collections.abc import Iterator

from dsim.consensus.store import Command, Result
from dsim.kernel.streams import Stream


class Workload:
    """Every value written is new, so a stale read cannot pass for a fresh one."""

    def __init__(
        self, client: str, rng: Stream, values: Iterator[int], keys: int, reads: float, roam: float
    ) -> None:
        self.rng = rng
        self._client = client
        self._values = values
        self._keys = keys
        self._reads = reads
        self._roam = roam
        self._number = 0
        # A compare-and-set expects what this client saw last, so that many of them succeed.
        self._seen: dict[str, int | None] = {}

    def next_command(self) -> Command:
        self._number += 1
        key = f"k{self.rng.randint(1, self._keys)}"
        if self.rng.chance(self._reads):
            return Command(self._client, self._number, "read", key)
        value = next(self._values)
        if self.rng.chance(0.4):
            return Command(self._client, self._number, "cas", key, value, self._seen.get(key))
        return Command(self._client, self._number, "write", key, value)

    def roams(self) -> bool:
        """Whether the next command starts at another server, as behind a load balancer."""
        return self._roam > 0 and self.rng.chance(self._roam)

    def learn(self, command: Command, result: Result) -> None:
        if command.f == "read":
            self._seen[command.key] = result
        elif result:
            self._seen[command.key] = command.value
