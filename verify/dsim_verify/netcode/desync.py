"""Decides whether peers disagree on a frame, and says who, where and by how much."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations

from dsim_traces.steps import Event, Json
from dsim_verify.checker import Report
from dsim_verify.netcode.checksums import checksums_differ
from dsim_verify.netcode.confirmed_frames import Claim, ConfirmedFrames
from dsim_verify.netcode.log_comparison import Comparison
from dsim_verify.netcode.log_report import Aftermath
from dsim_verify.netcode.roster import Roster
from dsim_verify.netcode.states import difference, shown, values_differ

FRAMES = "peers agree on every confirmed frame"
INPUTS = "peers agree on inputs"

_MAX_PEERS_SHOWN = 8


def results_differ(one: Claim, other: Claim) -> bool:
    return checksums_differ(one.checksum, other.checksum) or values_differ(one.state, other.state)


def inputs_differ(one: Claim, other: Claim) -> bool:
    return values_differ(one.inputs, other.inputs)


@dataclass(frozen=True, slots=True)
class Desync:
    property: str
    frame: int
    claims: dict[str, Claim]
    # The peer that disagrees with the most others, and those others.
    peer: str
    others: list[str]
    # Whether the others outnumber it and agree among themselves.
    outvoted: bool


class Desyncs:
    def __init__(self, report: Report, roster: Roster, confirmed_frames: ConfirmedFrames) -> None:
        self._report = report
        self._roster = roster
        self._confirmed_frames = confirmed_frames
        # Only a plain log has one. A run's values are exact.
        self.comparison: Comparison | None = None

    def results_differ(self, one: Claim, other: Claim) -> bool:
        return (self.comparison.results_differ if self.comparison else results_differ)(one, other)

    def inputs_differ(self, one: Claim, other: Claim) -> bool:
        return (self.comparison.inputs_differ if self.comparison else inputs_differ)(one, other)

    def pairs(self, frame: int) -> Iterator[tuple[str, str]]:
        """The peers that have confirmed this frame of the same game."""
        for one, other in combinations(self._confirmed_frames.frames.get(frame, ()), 2):
            if not self._roster.parted(one, other, frame):
                yield one, other

    def at(self, frame: int) -> Desync | None:
        """Different inputs come first, since they explain different results."""
        claims, pairs = self._confirmed_frames.frames.get(frame, {}), list(self.pairs(frame))
        strict = [pair for pair in pairs if self._roster.resyncing.isdisjoint(pair)]
        return _split(INPUTS, frame, claims, pairs, self.inputs_differ) or _split(
            FRAMES, frame, claims, strict, self.results_differ
        )

    def is_explained(self, desync: Desync) -> bool:
        """Whether states could add nothing more to the report."""
        odd, others = desync.claims[desync.peer], map(desync.claims.__getitem__, desync.others)
        apart = [claim for claim in others if results_differ(odd, claim)]
        return not apart or bool(odd.state and any(claim.state for claim in apart))

    def report(self, desync: Desync, event: Event | None = None) -> None:
        """With no `event`, the violation is placed at its last piece of evidence."""
        self._roster.judge_leaves()
        frame, claims, peer = desync.frame, desync.claims, desync.peer
        others = sorted(desync.others)
        other = next((name for name in others if claims[name].state), others[0])
        of_inputs = desync.property == INPUTS
        if desync.outvoted:
            how = "confirmed other inputs than" if of_inputs else "fell out of sync with"
            lines = [f"{peer} {how} {_listed(others)} at frame {frame:,}."]
        else:
            how = "confirmed different inputs" if of_inputs else "fell out of sync"
            lines = [f"{_listed(sorted([peer, other]))} {how} at frame {frame:,}."]
        details: dict[str, Json] = {"frame": frame, "peer": peer, "other": other}
        details |= {"outvoted": desync.outvoted, "agreed": self._last_agreed(frame, peer, other)}
        if details["agreed"] is not None:
            lines[0] += f" They last agreed at frame {details['agreed']:,}."
        if of_inputs and (inputs := difference(claims[peer].inputs, claims[other].inputs)):
            lines += inputs.lines(peer, other, "inputs", "inputs")[:-1]
            found = inputs.details(peer, other)
            details["inputs"] = {"path": found["path"], "values": found["values"]}
        if self.results_differ(claims[peer], claims[other]):
            lines += self._explain(frame, peer, other, details)
        named = sorted(list(dict.fromkeys([peer, other, *sorted(claims)]))[:_MAX_PEERS_SHOWN])
        evidence = [(claims[name].position, _said(name, frame, claims[name])) for name in named]
        last = max((claims[name] for name in named), key=lambda claim: claim.position)
        event = event or Event("frame", peer, last.position, last.time, {})
        self._report(desync.property, event, "\n".join(lines), evidence, details)

    def _last_agreed(self, frame: int, *peers: str) -> int | None:
        shared = (at for at, _ in self._shared(*peers) if at < frame)
        return max(shared, default=None)

    def _shared(self, one: str, other: str) -> Iterator[tuple[int, tuple[Claim, Claim]]]:
        for frame, claims in self._confirmed_frames.frames.items():
            if one in claims and other in claims:
                yield frame, (claims[one], claims[other])

    def _explain(self, frame: int, peer: str, other: str, details: dict[str, Json]) -> list[str]:
        """Uses the first frame from here on for which both have given a state."""
        if self.comparison:
            aftermath = Aftermath(self.comparison, (peer, other), frame)
            frames = self._confirmed_frames.frames
            for at in sorted(at for at in frames if at >= frame):
                if not self._roster.parted(peer, other, at):
                    aftermath.add(at, frames[at].get(peer), frames[at].get(other))
            return aftermath.explain(details)
        with_states = (
            (at, pair)
            for at, pair in self._shared(peer, other)
            if at >= frame and pair[0].state and pair[1].state
        )
        if (first := min(with_states, key=lambda item: item[0], default=None)) is None:
            return ['Log each peer\'s "state" of that frame to see the body and the field.']
        at, (ours, theirs) = first
        by_checksum = checksums_differ(ours.checksum, theirs.checksum)
        found = difference(ours.state, theirs.state, bits=by_checksum)
        if found is None:
            if at == frame:
                return ["Their states are equal, so the checksum covers something that they omit."]
            return [f"The next states that both logged, of frame {at:,}, are equal."]
        details |= found.details(peer, other) | {"state_frame": at}
        lines = found.lines(peer, other, "state")
        if at != frame:
            lines.insert(0, f"The next states that both logged are of frame {at:,}.")
        if not by_checksum and None not in (ours.checksum, theirs.checksum):
            lines.append("Their checksums are equal, so the checksum misses this.")
        return lines


def _split(
    name: str,
    frame: int,
    claims: dict[str, Claim],
    pairs: list[tuple[str, str]],
    differ: Callable[[Claim, Claim], bool],
) -> Desync | None:
    against: dict[str, list[str]] = {}
    for one, other in pairs:
        if differ(claims[one], claims[other]):
            against.setdefault(one, []).append(other)
            against.setdefault(other, []).append(one)
    if not against:
        return None
    # By name among equals, so that the order in which logs were joined changes nothing.
    ranked = sorted(against, key=lambda peer: (len(against[peer]), peer), reverse=True)
    odd = ranked[0]
    others = sorted(against[odd], key=lambda peer: (len(against[peer]), peer))
    outvoted = len(against[others[0]]) < len(others)
    if outvoted:
        others = [peer for peer in others if peer not in against[others[0]]]
    return Desync(name, frame, claims, odd, others, outvoted)


def _said(peer: str, frame: int, claim: Claim) -> str:
    checksum = "" if claim.checksum is None else f" with checksum {shown(claim.checksum)}"
    return f"{peer} confirmed frame {frame:,}{checksum}"


def _listed(names: list[str]) -> str:
    if len(names) > _MAX_PEERS_SHOWN:
        names = [*names[: _MAX_PEERS_SHOWN - 1], f"{len(names) - _MAX_PEERS_SHOWN + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
