"""A client holds exactly the server's state of some frame, and that frame keeps up."""

from collections.abc import Mapping
from dataclasses import dataclass

from dsim_traces.steps import Event
from dsim_verify.checker import Handler, Report
from dsim_verify.findings import Findings, coverage
from dsim_verify.netcode.confirmed_frames import ConfirmedFrames
from dsim_verify.netcode.states import difference, packed, shown, values_differ

CONVERGENCE = "clients converge on the server"

# A client stays behind if it lags by more than the first while the server goes on for the second.
MAX_LAG_FRAMES = 300
MAX_LAGGING_FRAMES = 1_200
# A client that takes no state for this long is not receiving, which is not its fault.
_SILENT_FRAMES = 120


@dataclass(slots=True)
class _Client:
    frame: int
    position: int
    # The server's frames at the client's last sync, and when it began to lag.
    heard_at: int
    lagging_since: int


class Convergence:
    def __init__(
        self, report: Report, confirmed_frames: ConfirmedFrames, one_timeline: bool
    ) -> None:
        self._report = report
        self._confirmed_frames = confirmed_frames
        self._one_timeline = one_timeline
        self._clients: dict[str, _Client] = {}
        self._syncs: list[Event] = []
        self._checked = False
        self._unmatched: Event | None = None

    def handlers(self) -> Mapping[str, Handler]:
        return {"session": self._session, "sync": self._sync}

    def finish(self) -> Findings:
        for event in sorted(self._syncs, key=lambda sync: sync.fields["frame"]):
            self._compare(event)
        findings = coverage(CONVERGENCE, self._checked, "sync, and the server's frame")
        if self._unmatched is None:
            return findings
        node, frame = self._unmatched.node, self._unmatched.fields["frame"]
        note = (f"{node} took the state of frame {frame:,}, which no server has logged",)
        if self._checked and not self._one_timeline:
            return findings + Findings(warnings=note)
        return findings + Findings(undecided=note)

    def _session(self, event: Event) -> None:
        self._clients.pop(str(event.node), None)

    def _sync(self, event: Event) -> None:
        node, frame = str(event.node), event.fields["frame"]
        client = self._clients.get(node)
        if client and frame < client.frame:
            message = f"{node} went back from the server's frame {client.frame:,} to {frame:,}."
            evidence = [(client.position, f"{node} took frame {client.frame:,}")]
            self._report(CONVERGENCE, event, message, evidence, {"frame": frame, "peer": node})
        newest = since = frame
        if self._one_timeline:
            self._confirmed_frames.reached[node] = frame
            server = self._compare(event)
            newest = since = frame if server is None else self._confirmed_frames.reached[server]
            is_lagging = newest - frame > MAX_LAG_FRAMES
            if client and is_lagging and newest - client.heard_at <= _SILENT_FRAMES:
                since = client.lagging_since
        else:
            self._syncs.append(event)
        self._clients[node] = _Client(frame, event.position, newest, since)
        if newest - since > MAX_LAGGING_FRAMES:
            message = (
                f"{node} keeps receiving, but has been over {MAX_LAG_FRAMES} frames behind since "
                f"the server's frame {since:,}. It is at frame {frame:,}, the server at {newest:,}."
            )
            self._report(CONVERGENCE, event, message, (), {"frame": frame, "peer": node})

    def _compare(self, event: Event) -> str | None:
        """Returns the server, if it has logged the frame."""
        node, frame, checksum = str(event.node), event.fields["frame"], event.fields["checksum"]
        claims = self._confirmed_frames.frames.get(frame, {})
        if (server := next((name for name in claims if name != node), None)) is None:
            if frame < self._confirmed_frames.floor:
                self._confirmed_frames.missed(node, frame)
            elif frame:  # Frame 0 is the start, which nobody need log.
                self._unmatched = self._unmatched or event
            return None
        claim = claims[server]
        state = packed(event, "state")
        self._checked |= claim.checksum is not None or bool(state and claim.state)
        # If the server has revised the frame, the client may hold an earlier state of it.
        states_differ = claim.former is None and values_differ(state, claim.state)
        if states_differ or not claim.ever_had(checksum):
            lines = [f"{node} took {server}'s state of frame {frame:,}, and holds another."]
            details = {"frame": frame, "peer": node, "other": server}
            if found := difference(state, claim.state, bits=True):
                lines += found.lines(node, server, "state")
                details |= found.details(node, server)
            evidence = [
                (claim.position, f"{server} has checksum {shown(claim.checksum)}"),
                (event.position, f"{node} has checksum {shown(checksum)}"),
            ]
            self._report(CONVERGENCE, event, "\n".join(lines), evidence, details)
        return server
