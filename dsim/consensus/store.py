"""The replicated state machine: a key-value store with client sessions."""

from dataclasses import dataclass
from typing import Literal

Result = int | bool | None


@dataclass(frozen=True, slots=True)
class Command:
    """A client has one command open at a time, and numbers them from 1."""

    client: str
    number: int
    f: Literal["read", "write", "cas"]
    key: str
    value: int | None = None
    expected: int | None = None

    def __str__(self) -> str:
        start = f"{self.client}#{self.number} {self.f} {self.key}"
        if self.f == "cas":
            return f"{start} {'nil' if self.expected is None else self.expected}->{self.value}"
        return start if self.f == "read" else f"{start}={self.value}"


def label(command: Command | None) -> str | None:
    """How a log entry's value appears in events. A no-op is None."""
    return None if command is None else str(command)


@dataclass(frozen=True, slots=True)
class Snapshot:
    """A store's whole state. Equal states give equal snapshots."""

    values: tuple[tuple[str, int | None], ...] = ()
    # Each client, the number of its latest command, and that command's result.
    sessions: tuple[tuple[str, int, Result], ...] = ()


class Store:
    def __init__(self) -> None:
        self._values: dict[str, int | None] = {}
        # Each client's latest command and its result (Raft thesis, 6.3).
        self._sessions: dict[str, tuple[int, Result]] = {}

    def read(self, key: str) -> int | None:
        return self._values.get(key)

    def is_outdated(self, command: Command) -> bool:
        """Whether the client has gone on to a later command, and so waits for no answer."""
        return command.number < self._sessions.get(command.client, (0, None))[0]

    def apply(self, command: Command) -> Result:
        """Carries a command out once, however often a retry puts it into the log."""
        latest, result = self._sessions.get(command.client, (0, None))
        if command.number > latest:
            result = self._execute(command)
            self._sessions[command.client] = (command.number, result)
        return result

    def snapshot(self) -> Snapshot:
        sessions = ((client, *latest) for client, latest in self._sessions.items())
        return Snapshot(tuple(sorted(self._values.items())), tuple(sorted(sessions)))

    def restore(self, snapshot: Snapshot) -> None:
        self._values = dict(snapshot.values)
        self._sessions = {client: (number, result) for client, number, result in snapshot.sessions}

    def _execute(self, command: Command) -> Result:
        if command.f == "read":
            return self.read(command.key)
        if command.f == "cas" and self.read(command.key) != command.expected:
            return False
        self._values[command.key] = command.value
        return True
