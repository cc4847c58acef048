"""Peers agree on each confirmed frame and its inputs, in events that come as they happened."""

from collections.abc import Mapping

from dsim_traces.steps import Event
from dsim_verify.checker import Handler, Report
from dsim_verify.findings import Findings, coverage
from dsim_verify.netcode.confirmed_frames import Claim, ConfirmedFrames
from dsim_verify.netcode.desync import FRAMES, INPUTS, Desyncs
from dsim_verify.netcode.repairs import Repairs
from dsim_verify.netcode.roster import Roster
from dsim_verify.netcode.states import packed

# How far a peer may go past a mismatch before it is reported without the peers' states.
WAIT_FRAMES = 600
_FORGET_EVERY = 1_024
# Peers never stop at quite the same frame, so a shorter stretch is not worth a warning.
_ALONE_FRAMES = 60


class Agreement:
    """What it takes to compare claims. Subclasses decide when."""

    def __init__(
        self, report: Report, roster: Roster, confirmed_frames: ConfirmedFrames, repairs: Repairs
    ) -> None:
        self._roster = roster
        self._confirmed_frames = confirmed_frames
        self._repairs = repairs
        self._desyncs = Desyncs(report, roster, confirmed_frames)
        self._compared_results = False
        self._compared_inputs = False
        self._reported = False
        self._last_shared = -1
        # The first `desync` event of each pair of peers.
        self._alarms: dict[tuple[str, str], Event] = {}

    def _alarm(self, event: Event) -> None:
        self._alarms.setdefault((str(event.node), str(event.fields.get("peer"))), event)

    def _breaks(self, frame: int, one: str, ours: Claim, other: str, theirs: Claim) -> bool:
        if self._roster.parted(one, other, frame):
            return False
        self._last_shared = max(self._last_shared, frame)
        differ = self._desyncs.results_differ(ours, theirs)
        if (ours.checksum is not None and theirs.checksum is not None) or (
            ours.state and theirs.state
        ):
            resyncing = self._roster.resyncing
            if one in resyncing or other in resyncing:
                self._repairs.compared(one, other, frame, ours, differ)
                differ = False
            else:
                self._compared_results = True
        if ours.inputs and theirs.inputs:
            self._compared_inputs = True
            return differ or self._desyncs.inputs_differ(ours, theirs)
        return differ

    def _findings(self) -> Findings:
        needs = "a session without resync" if self._roster.resyncing else "one frame from two peers"
        unconfirmed = [
            f"{node} reported a desync at frame {event.fields['frame']:,}, "
            "which the frame events do not show"
            for (node, peer), event in self._alarms.items()
            if not self._reported
            and self._roster.resyncing.isdisjoint((node, peer))
            and not self._roster.parted(node, peer, event.fields["frame"])
        ]
        return (
            coverage(FRAMES, self._compared_results, needs)
            + coverage(INPUTS, self._compared_inputs, "inputs of one frame from two peers")
            + Findings(undecided=(*unconfirmed[:1], *self._confirmed_frames.undecided()))
            + Findings(warnings=self._played_alone())
        )

    def _played_alone(self) -> tuple[str, ...]:
        last, shared = max(self._confirmed_frames.frames, default=0), self._last_shared
        if self._reported or shared < 0 or last - shared <= _ALONE_FRAMES:
            return ()
        return (
            f"nothing was compared after frame {shared:,}: no two peers of one match confirmed "
            f"any of the frames from there to {last:,}",
        )


class LiveAgreement(Agreement):
    """Holds a mismatch back until the peers have shown their states, so as to name the field."""

    def __init__(
        self, report: Report, roster: Roster, confirmed_frames: ConfirmedFrames, repairs: Repairs
    ) -> None:
        super().__init__(report, roster, confirmed_frames, repairs)
        self._mismatches: set[int] = set()
        self._until_forgetting = _FORGET_EVERY

    def handlers(self) -> Mapping[str, Handler]:
        return {
            "session": self._session,
            "frame": self._frame,
            "state": self._state,
            "resync": self._resync,
            # A spectator that is out of sync recovers by joining again.
            "join": lambda event: self._repairs.resynced(str(event.node)),
            "desync": self._alarm,
        }

    def finish(self) -> Findings:
        self._settle(None)
        return self._findings()

    def _session(self, event: Event) -> None:
        # A relay confirms no frames, so nothing waits for it.
        if event.fields.get("player") is not None:
            self._confirmed_frames.reached[str(event.node)] = event.fields.get("frame") or 0

    def _resync(self, event: Event) -> None:
        self._repairs.resynced(str(event.node))
        self._frame(event)

    def _frame(self, event: Event) -> None:
        fields, confirmed_frames, node = event.fields, self._confirmed_frames, str(event.node)
        if fields.get("confirmed") is False:
            return
        frame = confirmed_frames.reached[node] = fields["frame"]
        if frame < confirmed_frames.floor:
            confirmed_frames.missed(node, frame)
            return
        claims = confirmed_frames.frames.setdefault(frame, {})
        former = claims.get(node)
        # Nothing that comes later may undo a mismatch that is waiting to be reported.
        if former is None or frame not in self._mismatches:
            inputs, state = packed(event, "inputs"), packed(event, "state")
            claims[node] = Claim(
                fields.get("checksum"), inputs, state, event.position, event.time, former
            )
            self._compare(frame, node, claims)
        if self._mismatches:
            self._settle(event)
        self._until_forgetting -= 1
        if not self._until_forgetting:
            self._until_forgetting = _FORGET_EVERY
            confirmed_frames.forget(frame, min(self._mismatches, default=None))

    def _state(self, event: Event) -> None:
        frame, node = event.fields["frame"], str(event.node)
        claims = self._confirmed_frames.frames.get(frame, {})
        if node in claims and not claims[node].state and node not in self._roster.resyncing:
            claims[node].state = packed(event, "state")
            self._compare(frame, node, claims)
            if frame in self._mismatches:
                self._settle(event)

    def _compare(self, frame: int, node: str, claims: dict[str, Claim]) -> None:
        ours = claims[node]
        if self._reported:
            return
        for other, theirs in claims.items():
            if other != node and self._breaks(frame, node, ours, other, theirs):
                self._mismatches.add(frame)

    def _settle(self, event: Event | None) -> None:
        """Reports the lowest mismatch if its evidence is complete, or with no `event` at once."""
        while self._mismatches:
            frame = min(self._mismatches)
            if (desync := self._desyncs.at(frame)) is None:  # One of the two was dropped since.
                self._mismatches.remove(frame)
                continue
            reached = self._confirmed_frames.reached
            if (
                event is None
                or max(reached.values()) > frame + WAIT_FRAMES
                or (self._desyncs.is_explained(desync) and self._all_have_passed(frame))
            ):
                self._desyncs.report(desync, event)
                self._reported = True
                self._mismatches.clear()
            return

    def _all_have_passed(self, frame: int) -> bool:
        """A slower peer may yet show an earlier mismatch, or which peer is the odd one out."""
        reached = self._confirmed_frames.reached.items()
        return all(at >= frame or self._roster.has_left(node, frame) for node, at in reached)
