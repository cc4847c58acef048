"""Compares two frame logs side by side, holding only a few hundred frames of each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from heapq import heappop, heappush

from dsim_traces.frame_log import COLUMNS, CUT, Reading, peer_names, read_frames
from dsim_traces.frame_names import Naming
from dsim_traces.source import Source
from dsim_traces.steps import Event, Json
from dsim_verify.checker import EventError
from dsim_verify.netcode.checksums import checksums_differ
from dsim_verify.netcode.confirmed_frames import Claim
from dsim_verify.netcode.joined import MAX_ROLLBACK_FRAMES
from dsim_verify.netcode.log_comparison import Comparison
from dsim_verify.netcode.log_report import (
    Aftermath,
    are_comparable,
    changes_details,
    changes_lines,
)
from dsim_verify.netcode.parts import Parts
from dsim_verify.netcode.states import packed, shown
from dsim_verify.vocabulary import MAX_MEMBERS_NAMED, Shape, quoted, unread_members

_HELD_FRAMES = MAX_ROLLBACK_FRAMES + 8
_READ = {"event", "node", "peer", "frame", "checksum", "state", "inputs", "confirmed", CUT, COLUMNS}
_FRAME = Shape(("frame",))

Claims = dict[str, Claim]


@dataclass(slots=True)
class LogDiff:
    verdict: str = "ok"
    lines: list[str] = field(default_factory=list)
    details: dict[str, Json] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


class _OutOfOrderError(Exception):
    """A log went back to a frame that has been compared and forgotten."""


class _Log:
    def __init__(self, source: Source, reading: Reading, comparison: Comparison) -> None:
        self.source = source
        self.reading = reading
        self._comparison = comparison
        # The furthest frame of each peer.
        self.peers: dict[str, int] = {}
        self.count = self.first = self.last = 0
        self.doubt: str | None = None
        self._revisions = 0
        self._unread: dict[str, None] = {}
        self._resynced = False

    def frames(self) -> Iterator[tuple[int, Claims]]:
        """In rising order, each with the last word of every peer in the file."""
        held: dict[int, Claims] = {}
        numbers: list[int] = []
        # Frames that wait for more rows come late, and must still find their place.
        limit = self.reading.held and 2 * self.reading.held
        for event in read_frames(self.source, self.reading):
            if event.name not in ("frame", "state", "resync", "sync"):
                continue
            if event.fields.get("confirmed") is False:
                continue
            claim, frame = self._claim(event), event.fields["frame"]
            if self.count and frame <= self.last:
                raise _OutOfOrderError
            if frame not in held:
                held[frame] = {}
                heappush(numbers, frame)
            self._keep(event, claim, held[frame])
            if limit is not None and len(held) > limit:
                yield self._oldest(held, numbers)
        while held:
            yield self._oldest(held, numbers)
        if not self.count:
            raise self.source.error(
                None,
                "no line has a confirmed frame with a checksum or a state. If they have other "
                "names, give them, as in --field frame=NAME --field checksum=NAME",
            )

    def warnings(self) -> list[str]:
        found = list(self.reading.warnings)
        if self._revisions:
            found.append(
                f"frames that were logged again with a change: {self._revisions:,}. The last word "
                'counts. Mark predicted frames with "confirmed": false'
            )
        if self._unread:
            found.append(
                f"these members were not compared: {quoted(self._unread)}. "
                "Name those that peers must agree on with --field state=NAME,NAME"
            )
        return [f"{self.source.name}: {warning}" for warning in found]

    def _oldest(self, held: dict[int, Claims], numbers: list[int]) -> tuple[int, Claims]:
        self.last = heappop(numbers)
        self.first = self.first if self.count else self.last
        self.count += 1
        return self.last, held.pop(self.last)

    def _claim(self, event: Event) -> Claim:
        fields = event.fields
        try:
            _FRAME.require(event)
            inputs, state = packed(event, "inputs"), packed(event, "state")
        except EventError as error:
            raise self.source.error(event.position, error.cause) from None
        checksum = fields.get("checksum")
        if type(checksum) not in (str, int, float) and (
            checksum is not None or not (state or inputs)
        ):
            cause = 'a frame needs a "checksum", which is a number or a string, or a "state"'
            raise self.source.error(event.position, cause)
        if not fields.keys() <= _READ and len(self._unread) <= MAX_MEMBERS_NAMED:
            self._unread |= dict.fromkeys(unread_members(event, _READ))
        cut, columns = fields.get(CUT), fields.get(COLUMNS, ())
        return Claim(checksum, inputs, state, event.position, None, cut=cut, columns=columns)

    def _keep(self, event: Event, claim: Claim, claims: Claims) -> None:
        peer, frame = str(event.node), event.fields["frame"]
        furthest = self.peers[peer] = max(frame, self.peers.get(peer, 0))
        self._resynced |= event.name == "resync"
        former, claims[peer] = claims.get(peer), claim
        if former is None:
            return
        claim.first_position = former.first_position or former.position
        comparison = self._comparison
        if comparison.results_differ(former, claim) or comparison.inputs_differ(former, claim):
            self._revisions += 1
            claim.former = former
            if furthest - frame > MAX_ROLLBACK_FRAMES and not self._resynced:
                self.doubt = self.doubt or (
                    f"{self.source.name}, line {claim.position:,}, changes frame {frame:,}, too "
                    "long ago for a rollback. If it holds several matches, compare each by itself"
                )
        else:  # The same again, or another part of the same frame.
            claim.checksum = former.checksum if claim.checksum is None else claim.checksum
            claim.inputs, claim.state = claim.inputs or former.inputs, claim.state or former.state
            claim.former = former.former


def diff_logs(
    left: Callable[[], Source], right: Callable[[], Source], naming: Naming, comparison: Comparison
) -> LogDiff:
    """The two functions open the files. Logs far out of order are read again, and held whole."""

    def attempt(held: int | None) -> LogDiff:
        with left() as one, right() as other:
            names, fresh = peer_names([one.name, other.name]), replace(comparison, allowances={})
            ours = _Log(one, Reading(naming, names[0], held), fresh)
            theirs = _Log(other, Reading(naming, names[1], held), fresh)
            return _Walk(ours, theirs, fresh).result()

    try:
        return attempt(_HELD_FRAMES)
    except _OutOfOrderError:
        return attempt(None)


class _Walk:
    def __init__(self, ours: _Log, theirs: _Log, comparison: Comparison) -> None:
        self._logs = ours, theirs
        self._comparison = comparison
        self._diff = LogDiff()
        self._shared = self._compared = self._with_results = 0
        self._agreed: int | None = None
        self._parts = Parts()

    def result(self) -> LogDiff:
        diff, (ours, theirs) = self._diff, self._logs
        aftermath = pair = None
        for frame, left, right in _side_by_side(ours.frames(), theirs.frames()):
            if pair is None and left and right and (pair := self._compare(frame, left, right)):
                aftermath = self._diverged(frame, pair, left[pair[0]], right[pair[1]])
            if aftermath and pair:
                aftermath.add(frame, left.get(pair[0]), right.get(pair[1]))
        diff.warnings = [*ours.warnings(), *theirs.warnings(), *self._comparison.allowances]
        spans = [
            f"{log.source.name} has {log.count:,} of the frames from {log.first:,} to {log.last:,}."
            for log in self._logs
        ]
        if aftermath:
            diff.lines += [f"  {line}" for line in aftermath.explain(diff.details)]
        if pair:
            return diff
        reason = ours.doubt or theirs.doubt or self._parts.doubt()
        if not self._shared:
            reason = "the logs have no frame in common, so nothing was compared"
        elif not self._compared:
            reason = "no frame has a checksum in both logs, or a state in both"
        diff.details = {"frames": self._compared}
        if reason:
            diff.verdict, diff.details["reason"] = "unknown", reason
            diff.lines = [f"UNKNOWN  {reason}", *(f"  {span}" for span in spans)]
            return diff
        diff.lines = [f"SAME  {self._compared:,} frame{'s' * (self._compared != 1)}"]
        if not ours.count == theirs.count == self._compared:
            diff.lines += [f"  {span}" for span in spans]
            diff.warnings.append("only the frames that both logs give were compared")
        if not self._with_results:
            diff.warnings.append('only inputs were compared. Log a "checksum" or a "state" too')
        return diff

    def _compare(self, frame: int, left: Claims, right: Claims) -> tuple[str, str] | None:
        """The two peers that differ. Logs of whole matches are compared peer by peer."""
        self._shared += 1
        ours, theirs = self._logs[0].peers, self._logs[1].peers
        by_name = len(ours) > 1 and ours.keys() == theirs.keys()
        is_compared = False
        for one, claim in left.items():
            for other, counter in right.items():
                if by_name and one != other:
                    continue
                has_results = are_comparable(claim, counter)
                self._with_results += has_results
                is_compared |= has_results or bool(claim.inputs and counter.inputs)
                comparison = self._comparison
                if comparison.results_differ(claim, counter) or comparison.inputs_differ(
                    claim, counter
                ):
                    return one, other
        if is_compared:
            if len(left) == len(right) == 1:
                self._parts.note(frame, {"left": claim, "right": counter})
            self._compared += 1
            self._agreed = frame
        return None

    def _diverged(
        self, frame: int, pair: tuple[str, str], ours: Claim, theirs: Claim
    ) -> Aftermath | None:
        diff, comparison = self._diff, self._comparison
        peers = pair
        if pair[0] == pair[1]:
            one, other = (
                f"{log.reading.peer}{f':{pair[0]}' * (len(log.peers) > 1)}" for log in self._logs
            )
            peers = one, other
        diff.verdict = "diverged"
        diff.details = {"frame": frame, "step": frame, "agreed": self._agreed}
        diff.details |= {"peer": peers[0], "other": peers[1]}
        agreed = "" if self._agreed is None else f". They last agreed at frame {self._agreed:,}."
        diff.lines = [f"DIVERGED  at frame {frame:,}{agreed}"]
        for log, claim in zip(self._logs, (ours, theirs), strict=True):
            checksum = "" if claim.checksum is None else f", checksum {shown(claim.checksum)}"
            diff.lines.append(f"  {log.source.name}, line {claim.position:,}{checksum}")
        if checksums_differ(ours.checksum, theirs.checksum):
            diff.details["checksums"] = {peers[0]: ours.checksum, peers[1]: theirs.checksum}
        if inputs := list(comparison.between(ours.inputs, theirs.inputs, "inputs")):
            found = changes_details(inputs, peers)
            diff.details["inputs"] = {"path": found["path"], "values": found["values"]}
            diff.lines.append("  Their inputs differ.")
            diff.lines += [f"  {line}" for line in changes_lines(inputs, peers)]
        return (
            Aftermath(comparison, peers, frame) if comparison.results_differ(ours, theirs) else None
        )


def _side_by_side(
    left: Iterator[tuple[int, Claims]], right: Iterator[tuple[int, Claims]]
) -> Iterator[tuple[int, Claims, Claims]]:
    one, other = next(left, None), next(right, None)
    while one or other:
        frame = min(side[0] for side in (one, other) if side)
        ours = one[1] if one and one[0] == frame else {}
        theirs = other[1] if other and other[0] == frame else {}
        yield frame, ours, theirs
        one = next(left, None) if ours else one
        other = next(right, None) if theirs else other
