"""What a checker is, and how it reports."""

from collections.abc import Callable, Iterable, Mapping
from typing import Protocol

from dsim_traces.errors import UsageError
from dsim_traces.records import Evidence, Violation
from dsim_traces.steps import Event, Json
from dsim_verify.findings import Findings

Handler = Callable[[Event], None]


class Checker(Protocol):
    def handlers(self) -> Mapping[str, Handler]:
        """What to call for each event name. Checkers are called in their model's order."""

    def finish(self) -> Findings:
        """What was checked. Violations found on the way have gone to the `Report` already."""


class EventError(UsageError):
    """An event has a name that a checker knows, but not the fields that go with it."""

    def __init__(self, position: int, cause: str) -> None:
        super().__init__(position, cause)
        self.position = position
        self.cause = cause

    def __str__(self) -> str:
        return f"step {self.position}: {self.cause}"


class Report:
    """Keeps the first violation of each property, since later ones mostly follow from it."""

    def __init__(self) -> None:
        self.violations: list[Violation] = []
        self._broken: set[str] = set()

    def __call__(
        self,
        name: str,
        event: Event,
        message: str,
        evidence: Iterable[tuple[int, str]] = (),
        details: Mapping[str, Json] | None = None,
    ) -> None:
        if name not in self._broken:
            self._broken.add(name)
            ordered = sorted(dict.fromkeys(evidence), key=lambda item: item[0])
            items = tuple(Evidence(*item) for item in ordered)
            found = Violation(name, event.position, message, event.time, items, details=details)
            self.violations.append(found)
