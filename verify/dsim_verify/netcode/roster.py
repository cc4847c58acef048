"""Who takes part, on what terms, and who has dropped whom."""

from collections.abc import Mapping

from dsim_traces.steps import Event
from dsim_verify.checker import Handler, Report
from dsim_verify.findings import Findings, coverage
from dsim_verify.netcode.states import shown

SETTINGS = "peers agree on settings"
LEAVING = "peers agree on when a player leaves"


def _seat_of(event: Event) -> tuple[str, int]:
    player = event.fields.get("player")
    return str(event.node if player is None else player), event.fields.get("seat") or 0


def _is_ruling(leave: Event) -> bool:
    return leave.fields.get("seat") is not None


class Roster:
    def __init__(self, report: Report, one_timeline: bool) -> None:
        self._report = report
        self._one_timeline = one_timeline
        self.sessions: dict[str, Event] = {}
        # The nodes whose session lets a resync repair a mismatch.
        self.resyncing: set[str] = set()
        # For each player, the `leave` event of each node that has dropped it.
        self._leaves: dict[str, dict[str, Event]] = {}
        # A `leave` with a seat is a ruling for everyone. The first for each player and seat.
        self._rulings: dict[tuple[str, int], Event] = {}
        self._has_leaves = False

    def handlers(self) -> Mapping[str, Handler]:
        return {"session": self._session, "refused": self._refused, "leave": self._leave}

    def parted(self, one: str, other: str, frame: float) -> bool:
        """Whether either has dropped the other by this frame, so that they play separate games."""
        return self._has_leaves and (
            self._dropped(one, other, frame) or self._dropped(other, one, frame)
        )

    def has_left(self, node: str, frame: float) -> bool:
        return any(leave.fields["frame"] <= frame for leave in self._leaves_of(node).values())

    def left_at(self, session: Event) -> int | None:
        """The frame at which a ruling ended this session's seat."""
        ruling = self._rulings.get(_seat_of(session))
        return None if ruling is None else int(ruling.fields["frame"])

    def judge_leaves(self) -> None:
        """Called late, since two that name different frames may be about to drop each other."""
        for player, leaves in self._leaves.items():
            events = list(leaves.items())
            for at, (node, leave) in enumerate(events):
                for other, earlier in events[:at]:
                    if leave.fields["frame"] != earlier.fields["frame"] and not (
                        self.parted(node, other, float("inf"))
                    ):
                        self._disagree(player, earlier, leave)

    def finish(self) -> Findings:
        self.judge_leaves()
        return coverage(SETTINGS, bool(self.sessions), "session or refused") + coverage(
            LEAVING, self._has_leaves, "leave"
        )

    def _leaves_of(self, node: str) -> Mapping[str, Event]:
        session = self.sessions.get(node)
        if ruling := self._rulings.get(_seat_of(session) if session else (node, 0)):
            return {str(ruling.node): ruling}
        player = session.fields.get("player") if session else None
        return self._leaves.get(node if player is None else str(player), {})

    def _dropped(self, by: str, node: str, frame: float) -> bool:
        # A relay or a server, which has no player, speaks for everyone. A spectator logs no
        # `leave`, and goes with those who stay.
        watches = by in self.sessions and self.sessions[by].fields.get("spectator")
        return any(
            leave.fields["frame"] <= frame
            and (name == by or watches or self._is_host(name) or _is_ruling(leave))
            for name, leave in self._leaves_of(node).items()
        )

    def _is_host(self, node: str) -> bool:
        return node in self.sessions and self.sessions[node].fields.get("player") is None

    def _session(self, event: Event) -> None:
        node = str(event.node)
        self.sessions[node] = event
        if event.fields.get("resync"):
            self.resyncing.add(node)
        if self._one_timeline and self.has_left(node, event.fields.get("frame") or -1):
            self.judge_leaves()
            self._leaves.pop(str(event.fields.get("player", node)), None)

    def _leave(self, event: Event) -> None:
        self._has_leaves = True
        if _is_ruling(event):
            first = self._rulings.setdefault(_seat_of(event), event)
            if first.fields["frame"] != event.fields["frame"]:
                self._disagree(str(event.fields["player"]), first, event)
            return
        leaves = self._leaves.setdefault(str(event.fields["player"]), {})
        leaves.setdefault(str(event.node), event)

    def _disagree(self, player: str, *events: Event) -> None:
        one, other = events
        self._report(
            LEAVING,
            other,
            f"{one.node} and {other.node} drop player {player} at different frames.",
            [(e.position, f"{e.node} drops it from frame {e.fields['frame']:,}") for e in events],
            {"frame": min(e.fields["frame"] for e in events), "peer": other.node},
        )

    def _refused(self, event: Event) -> None:
        peer, setting = str(event.fields["peer"]), event.fields["setting"]
        ours, theirs = event.fields.get("ours"), event.fields.get("theirs")
        self._report(
            SETTINGS,
            event,
            f"{event.node} refused to play with {peer}: the setting {shown(setting)} is "
            f"{shown(ours)} on {event.node} and {shown(theirs)} on {peer}.",
            (),
            {"peer": peer, "field": setting, "values": {event.node: ours, peer: theirs}},
        )
