"""A resync gives a peer its source's state, and no mismatch lasts for ever."""

from collections.abc import Mapping

from dsim_traces.steps import Event
from dsim_verify.checker import Handler, Report
from dsim_verify.findings import Findings, coverage
from dsim_verify.netcode.confirmed_frames import Claim, ConfirmedFrames
from dsim_verify.netcode.states import shown

REPAIRS = "resyncs repair"

# Peers that confirm frames hear each other, so this is ample for a checksum and a state to cross.
MAX_FRAMES_APART = 1_200


class Repairs:
    def __init__(
        self, report: Report, confirmed_frames: ConfirmedFrames, one_timeline: bool
    ) -> None:
        self._report = report
        self._confirmed_frames = confirmed_frames
        self._one_timeline = one_timeline
        # For two peers that disagree, the frame and the position at which that began.
        self._apart: dict[tuple[str, str], tuple[int, int]] = {}
        self._resyncs: list[Event] = []
        self._checked = False

    def handlers(self) -> Mapping[str, Handler]:
        return {"resync": self._check if self._one_timeline else self._resyncs.append}

    def resynced(self, node: str) -> None:
        self._apart = {pair: since for pair, since in self._apart.items() if node not in pair}

    def compared(self, one: str, other: str, frame: int, claim: Claim, differ: bool) -> None:
        self._checked = True
        pair = (one, other) if one < other else (other, one)
        if not differ:
            self._apart.pop(pair, None)
            return
        since, position = self._apart.setdefault(pair, (frame, claim.position))
        if frame - since > MAX_FRAMES_APART:
            self._report(
                REPAIRS,
                Event("frame", one, claim.position, claim.time, {}),
                f"{pair[0]} and {pair[1]} fell out of sync at frame {since:,}, "
                f"and by frame {frame:,} neither has resynced.",
                [(position, f"they disagree on frame {since:,}")],
                {"frame": since, "peer": pair[1], "other": pair[0]},
            )

    def finish(self) -> Findings:
        for event in self._resyncs:
            self._check(event)
        findings = coverage(REPAIRS, self._checked, "resync")
        if not self._apart:
            return findings
        (one, other), (since, _) = min(self._apart.items(), key=lambda item: item[1])
        warning = f"{one} and {other} differ from frame {since:,} on, and no resync repaired it"
        return findings + Findings(warnings=(warning,))

    def _check(self, event: Event) -> None:
        node, source = str(event.node), str(event.fields["source"])
        frame, checksum = event.fields["frame"], event.fields["checksum"]
        if frame < self._confirmed_frames.floor:
            self._confirmed_frames.missed(node, frame)
        if (claim := self._confirmed_frames.frames.get(frame, {}).get(source)) is None:
            return
        self._checked |= claim.checksum is not None
        # The source may itself have resynced while its state was on the way.
        if not claim.ever_had(checksum):
            self._report(
                REPAIRS,
                event,
                f"{node} took {source}'s state of frame {frame:,}, and still differs from it.",
                [
                    (claim.position, f"{source} has checksum {shown(claim.checksum)}"),
                    (event.position, f"{node} has checksum {shown(checksum)}"),
                ],
                {"frame": frame, "peer": node, "other": source},
            )
