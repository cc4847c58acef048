"""Peers agree, in logs that were joined in any order. So nothing is judged before the end."""

from collections.abc import Mapping
from itertools import combinations

from dsim_traces.frame_log import COLUMNS, CUT
from dsim_traces.steps import Event
from dsim_verify.checker import Handler, Report
from dsim_verify.findings import Findings
from dsim_verify.netcode.agreement import Agreement
from dsim_verify.netcode.confirmed_frames import Claim, ConfirmedFrames
from dsim_verify.netcode.desync import inputs_differ, results_differ
from dsim_verify.netcode.log_comparison import Comparison
from dsim_verify.netcode.parts import Parts
from dsim_verify.netcode.repairs import Repairs
from dsim_verify.netcode.roster import Roster
from dsim_verify.netcode.states import packed

# Rollback goes back a few frames. A peer that goes back further has likely begun another match.
MAX_ROLLBACK_FRAMES = 120

_HOW_TO_JOIN = (
    "Give one file for each peer, or join them: "
    "cat p1.jsonl p2.jsonl | dsim verify - --model netcode"
)


class JoinedAgreement(Agreement):
    def __init__(
        self,
        report: Report,
        roster: Roster,
        confirmed_frames: ConfirmedFrames,
        repairs: Repairs,
        comparison: Comparison,
    ) -> None:
        super().__init__(report, roster, confirmed_frames, repairs)
        self._comparison = self._desyncs.comparison = comparison
        self._states: dict[tuple[int, str], tuple[bytes | None, int]] = {}
        self._resyncs: dict[int, list[str]] = {}
        self._resynced: set[str] = set()
        self._furthest: dict[str, int] = {}
        self._clients: set[str] = set()
        self._has_predictions = False
        self._revisions = 0
        self._first_revision = ""
        self._doubt: str | None = None

    def handlers(self) -> Mapping[str, Handler]:
        return {
            "frame": self._frame,
            "state": self._state,
            "resync": self._resync,
            "join": self._join,
            "desync": self._alarm,
            "sync": self._sync,
        }

    def finish(self) -> Findings:
        frames = self._confirmed_frames.frames
        for (frame, node), (state, position) in self._states.items():
            claims = frames.setdefault(frame, {})
            claim = claims.setdefault(node, Claim(None, None, None, position, None))
            claim.state = claim.state or state
        met: set[str] = set()
        compared: set[str] = set()
        parts = Parts()
        for frame in sorted(frames):
            for node in self._resyncs.get(frame, ()):
                self._repairs.resynced(node)
            if len(claims := frames[frame]) > 1:
                met.update(claims)
                if self._revisions:
                    parts.note(frame, claims)
                if not compared.issuperset(claims):
                    compared.update(_comparable(claims))
                if not self._reported:
                    self._judge(frame, claims)
        if not self._reported:
            self._doubt = self._doubt or parts.doubt()
        return self._findings() + self._caveats(met, compared)

    def _judge(self, frame: int, claims: dict[str, Claim]) -> None:
        peers = list(claims.items())
        first = peers[0][1]
        # Pairs grow with the square of the peers, and where all say the same, one pair will do.
        if len(peers) > 2 and not (self._roster.resyncing or self._roster.sessions):
            said = (first.checksum, first.inputs, first.state)
            if all((c.checksum, c.inputs, c.state) == said for _, c in peers):
                del peers[2:]
        for (one, ours), (other, theirs) in combinations(peers, 2):
            if self._breaks(frame, other, theirs, one, ours) and (found := self._desyncs.at(frame)):
                self._desyncs.report(found)
                self._reported = True
                return

    def _caveats(self, met: set[str], compared: set[str]) -> Findings:
        undecided = [self._doubt] if self._doubt else []
        warnings = list(self._comparison.allowances)
        peers = sorted(self._furthest)
        # A server's frames are compared with its clients' syncs.
        if self._reported or (self._clients and len(set(peers) - self._clients) <= 1):
            pass
        elif len(peers) == 1:
            undecided.append(f"only {peers[0]} has frames here. {_HOW_TO_JOIN}")
        elif not peers and self._has_predictions:
            undecided.append('every frame has "confirmed": false, so nothing was compared')
        elif peers and not met:
            undecided.append("no frame was logged by two peers, so nothing was compared")
        elif met and not (
            self._compared_results or self._compared_inputs or self._roster.resyncing
        ):
            undecided.append("no two peers give a checksum, or a state, for the same frame")
        elif alone := [peer for peer in peers if peer not in met]:
            warnings.append(f"{alone[0]} shares no frame with another peer, and was not compared")
        elif compared and (alone := [peer for peer in peers if peer not in compared]):
            warnings.append(
                f"{alone[0]} gives no checksum or state that another peer gives for the same "
                "frame, so its results were not compared"
            )
        if self._revisions:
            warnings.append(
                f"{self._revisions:,} {'line changes' if self._revisions == 1 else 'lines change'} "
                f"a frame that was logged before, and the last word counts (first: "
                f'{self._first_revision}). Mark predicted frames with "confirmed": false'
            )
        return Findings(undecided=tuple(undecided), warnings=tuple(warnings))

    def _frame(self, event: Event) -> None:
        fields, node = event.fields, str(event.node)
        if fields.get("confirmed") is False:
            self._has_predictions = True
            return
        frame = fields["frame"]
        inputs = packed(event, "inputs") if "inputs" in fields else None
        state = packed(event, "state") if "state" in fields else None
        claim = Claim(
            fields.get("checksum"), inputs, state, event.position, None, cut=fields.get(CUT)
        )
        claim.columns = fields.get(COLUMNS, ())
        claims = self._confirmed_frames.frames.setdefault(frame, {})
        if (former := claims.get(node)) is not None:
            self._revise(node, frame, former, claim)
        claims[node] = claim
        if frame > self._furthest.get(node, -1):
            self._furthest[node] = frame

    def _revise(self, node: str, frame: int, former: Claim, claim: Claim) -> None:
        claim.first_position = former.first_position or former.position
        if not (results_differ(former, claim) or inputs_differ(former, claim)):
            # The same again, or another part of the same frame.
            claim.checksum = former.checksum if claim.checksum is None else claim.checksum
            claim.inputs, claim.state = claim.inputs or former.inputs, claim.state or former.state
            claim.former = former.former
            return
        claim.former = former
        if node in self._resynced:
            return
        where = f"{node}, frame {frame:,}, lines {former.position:,} and {claim.position:,}"
        self._revisions += 1
        self._first_revision = self._first_revision or where
        if self._doubt is None and self._furthest[node] - frame > MAX_ROLLBACK_FRAMES:
            self._doubt = (
                f"a peer changes a frame from too long ago for a rollback ({where}). "
                "If the file holds several matches, check each by itself"
            )

    def _state(self, event: Event) -> None:
        key = event.fields["frame"], str(event.node)
        self._states[key] = packed(event, "state"), event.position

    def _resync(self, event: Event) -> None:
        self._resyncs.setdefault(event.fields["frame"], []).append(str(event.node))
        self._resynced.add(str(event.node))
        self._frame(event)

    def _join(self, event: Event) -> None:
        self._resyncs.setdefault(event.fields["frame"], []).append(str(event.node))

    def _sync(self, event: Event) -> None:
        self._clients.add(str(event.node))


def _comparable(claims: dict[str, Claim]) -> list[str]:
    """The peers that give a checksum, or a state, which another gives too."""
    summed = [peer for peer, claim in claims.items() if claim.checksum is not None]
    stated = [peer for peer, claim in claims.items() if claim.state]
    return [peer for group in (summed, stated) if len(group) > 1 for peer in group]
