"""Adds to the report of a desync what came before it and may have caused it."""

from collections import deque
from collections.abc import Mapping
from typing import Any

from dsim_traces.steps import Event, Json
from dsim_verify.checker import Handler, Report
from dsim_verify.findings import Findings
from dsim_verify.netcode.desync import FRAMES
from dsim_verify.netcode.stepping import REPEATABLE

# A desync is reported within 600 frames, and a peer seldom rolls back twice in one.
_ROLLBACKS_KEPT = 2_048
_MAX_NAMES = 8
_MAX_NAME_LENGTH = 200


class Causes(Report):
    """Other checkers report through it, and it must get each event before they do."""

    def __init__(self, report: Report) -> None:
        super().__init__()
        self._report, self.violations = report, report.violations
        # By peer: the frame that it went back to, and the one that it was at.
        self._rollbacks: dict[str | None, deque[tuple[int, int]]] = {}
        self._sets: list[str] = []

    def handlers(self) -> Mapping[str, Handler]:
        return {"rollback": self._rollback, "state": self._state, "sync-test": self._state}

    def finish(self) -> Findings:
        return Findings()

    def __call__(
        self, name: str, event: Event, message: str, evidence: Any = (), details: Any = None
    ) -> None:
        lines = []
        if name == REPEATABLE and (lost := _names(event.fields.get("unrestored"))):
            lines.append(f"restore() did not bring back {', '.join(lost)}.")
            details = {**details, "unrestored": lost}
            if event.fields.get("save_changed") is True:
                lines.append(
                    "A save changed after it was made, so it shares an object with the running "
                    "game. Copy mutable objects in both save() and restore()."
                )
        elif name in (FRAMES, REPEATABLE) and details:
            if self._sets:
                lines.append(
                    f"The game goes through a set at {', '.join(self._sets)}. A set of strings or "
                    "objects has another order in each process: sort it, or use a list or a dict."
                )
                details = {**details, "sets": self._sets}
            if name == FRAMES and (rollback := self._last_rollback(details)):
                lines.append(
                    "This follows a rollback: {peer} went back from frame {frame:,} to {to:,}. "
                    "A sync test (--sync-test) shows whether a restore loses something.".format(
                        **rollback
                    )
                )
                details = {**details, "rollback": rollback}
        self._report(name, event, "\n".join([message, *lines]), evidence, details)

    def _rollback(self, event: Event) -> None:
        to, frame = event.fields.get("to"), event.fields.get("frame")
        if type(to) is int and type(frame) is int:
            kept = self._rollbacks.setdefault(event.node, deque(maxlen=_ROLLBACKS_KEPT))
            kept.append((to, frame))

    def _state(self, event: Event) -> None:
        self._sets = _names(event.fields.get("sets")) or self._sets

    def _last_rollback(self, details: Mapping[str, Json]) -> dict[str, Json] | None:
        """One that went back to the frame itself, or to a later one, cannot have changed it."""
        peers = [details.get("peer"), *(() if details.get("outvoted") else [details.get("other")])]
        earlier = [
            (to, frame, peer)
            for peer in peers
            for to, frame in self._rollbacks.get(peer, ())
            if to < details.get("frame", 0)
        ]
        return dict(zip(("to", "frame", "peer"), max(earlier), strict=True)) if earlier else None


def _names(value: Json) -> list[str]:
    names = value[:_MAX_NAMES] if isinstance(value, list) else []
    return [name[:_MAX_NAME_LENGTH] for name in names if isinstance(name, str)]
