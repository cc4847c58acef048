"""Whoever joins a match that is under way begins from the state that its source confirmed."""

from collections.abc import Mapping

from dsim_traces.steps import Event
from dsim_verify.checker import Handler, Report
from dsim_verify.findings import Findings, coverage
from dsim_verify.netcode.confirmed_frames import ConfirmedFrames
from dsim_verify.netcode.roster import Roster
from dsim_verify.netcode.states import shown

JOINS = "a joiner gets the match's state"


class Joins:
    """Must come before the checkers that compare frames, since it withdraws some claims."""

    def __init__(
        self, report: Report, roster: Roster, confirmed_frames: ConfirmedFrames, one_timeline: bool
    ) -> None:
        self._report = report
        self._roster = roster
        self._confirmed_frames = confirmed_frames
        self._one_timeline = one_timeline
        self._sessions: dict[str, Event] = {}
        # In joined logs: the session of each seat that has ended, and where the next one began.
        self._ended: list[tuple[Event, int]] = []
        self._joins: list[Event] = []
        self._checked = False

    def handlers(self) -> Mapping[str, Handler]:
        join = self._check if self._one_timeline else self._joins.append
        return {"session": self._session, "join": join}

    def finish(self) -> Findings:
        for session, position in self._ended:
            self._withdraw(session, self._roster.left_at(session), position)
        for event in self._joins:
            self._check(event)
        return coverage(JOINS, self._checked, "join, and the source's frame")

    def _session(self, event: Event) -> None:
        former = self._sessions.get(str(event.node))
        self._sessions[str(event.node)] = event
        if former is None or not event.fields.get("seat"):
            return
        if self._one_timeline:
            self._withdraw(former, self._roster.left_at(former), event.position)
        else:
            # The `leave` may be in a log that comes later.
            self._ended.append((former, event.position))
            if (frame := event.fields.get("frame")) is not None:
                self._withdraw(former, frame + 1, event.position)

    def _withdraw(self, session: Event, first: int | None, before: int) -> None:
        """What a player confirmed after it had been dropped was of a game of its own."""
        if first is None:
            return
        node = str(session.node)
        for frame, claims in self._confirmed_frames.frames.items():
            if frame >= first and node in claims and claims[node].position < before:
                del claims[node]

    def _check(self, event: Event) -> None:
        node, source = str(event.node), str(event.fields["source"])
        frame, checksum = event.fields["frame"], event.fields["checksum"]
        if frame < self._confirmed_frames.floor:
            self._confirmed_frames.missed(node, frame)
        claim = self._confirmed_frames.frames.get(frame, {}).get(source)
        if claim is None or claim.checksum is None:
            return
        self._checked = True
        if not claim.ever_had(checksum):
            self._report(
                JOINS,
                event,
                f"{node} joined with {source}'s state of frame {frame:,}, "
                f"and holds another than {source} confirmed.",
                [
                    (claim.position, f"{source} has checksum {shown(claim.checksum)}"),
                    (event.position, f"{node} has checksum {shown(checksum)}"),
                ],
                {"frame": frame, "peer": node, "other": source},
            )
