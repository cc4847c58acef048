"""Explains a desync in two peers' logs: what differs at first, and what becomes of it."""

from dataclasses import asdict, dataclass, replace

from dsim_traces.steps import Json
from dsim_verify.netcode.checksums import checksums_differ
from dsim_verify.netcode.confirmed_frames import Claim
from dsim_verify.netcode.floats import distance
from dsim_verify.netcode.log_comparison import Change, Comparison
from dsim_verify.netcode.states import ABSENT, Difference, field_of, shown

_MAX_CHANGES_SHOWN = 200
_SHIFTS = (1, -1, 2, -2, 3, -3)
# One frame could match its neighbour by chance.
_MIN_SHIFTED_FRAMES = 2


@dataclass(frozen=True, slots=True)
class _Gap:
    frame: int
    fields: int
    largest: float | None
    place: str | None


class Aftermath:
    """Takes two peers' frames in order, from the first that differs. It keeps only a few."""

    def __init__(self, comparison: Comparison, peers: tuple[str, str], first: int) -> None:
        # A copy, so that trying shifts adds no warnings.
        self._comparison = replace(comparison, allowances={})
        self._peers = peers
        self._first = first
        self._compared = self._differing = self._last_differing = 0
        self._with_states: tuple[int, Claim, Claim] | None = None
        self._latest: tuple[int, Claim, Claim] | None = None
        self._gaps: list[_Gap] = []
        self._next_gap = first
        self._recent: dict[int, tuple[Claim | None, Claim | None]] = {}
        # For each shift that no frame has ruled out, how many frames bear it out.
        self._shifts = dict.fromkeys(_SHIFTS, 0)

    def add(self, frame: int, ours: Claim | None, theirs: Claim | None) -> None:
        if self._shifts:
            self._try_shifts(frame, ours, theirs)
        if ours is None or theirs is None or not are_comparable(ours, theirs):
            return
        self._compared += 1
        if self._differ(ours, theirs):
            self._differing += 1
            self._last_differing = frame
        if ours.state and theirs.state:
            self._latest = frame, ours, theirs
            self._with_states = self._with_states or self._latest
            if frame >= self._next_gap:
                self._gaps.append(self._gap(frame, ours, theirs))
                self._next_gap = frame + max(1, 3 * (frame - self._first))

    def explain(self, details: dict[str, Json]) -> list[str]:
        """Adds the same facts to `details`."""
        return [*self._shift(details), *self._first_states(details), *self._growth(details)]

    def _differ(self, ours: Claim, theirs: Claim) -> bool:
        # Checksums are far quicker to compare than states.
        is_plain = not self._comparison.tolerance and ours.cut is theirs.cut is None
        if is_plain and checksums_differ(ours.checksum, theirs.checksum):
            return True
        return self._comparison.results_differ(ours, theirs)

    def _try_shifts(self, frame: int, ours: Claim | None, theirs: Claim | None) -> None:
        for shift in list(self._shifts):
            earlier = self._recent.get(frame - abs(shift), (None, None))
            one, other = (earlier[0], theirs) if shift > 0 else (ours, earlier[1])
            if one and other and are_comparable(one, other):
                self._shifts[shift] += 1
                if self._differ(one, other):
                    del self._shifts[shift]
        self._recent[frame] = ours, theirs
        if len(self._recent) > max(_SHIFTS):
            del self._recent[next(iter(self._recent))]

    def _shift(self, details: dict[str, Json]) -> list[str]:
        # A world that has come to rest fits any shift, and then most frames agree as they are.
        for shift, count in self._shifts.items():
            if count >= _MIN_SHIFTED_FRAMES and self._differing >= _MIN_SHIFTED_FRAMES:
                details["shift"] = shift
                early, late = self._peers if shift > 0 else self._peers[::-1]
                size = "one frame" if abs(shift) == 1 else f"{abs(shift)} frames"
                return [
                    f"From there on the logs agree but for a shift of {size}: {early}'s frame N "
                    f"is {late}'s frame N + {abs(shift)}, in all {count:,} frames compared.",
                    "One may log before its step and the other after, or count from another start.",
                ]
        return []

    def _first_states(self, details: dict[str, Json]) -> list[str]:
        if self._with_states is None:
            return ['Log each peer\'s "state" of that frame to see the body and the field.']
        at, ours, theirs = self._with_states
        by_checksum = checksums_differ(ours.checksum, theirs.checksum)
        changes = list(self._comparison.changes(ours, theirs))
        lines = (
            [] if at == self._first else [f"The next states that both logged are of frame {at:,}."]
        )
        if not changes and by_checksum:
            changes = list(self._comparison.changes(ours, theirs, exact=True))
            if changes:
                lines.append("The checksums differ. The states differ only as below, if at all.")
        if not changes:
            if at == self._first:
                return ["Their states are equal, so the checksum covers something that they omit."]
            return [f"The next states that both logged, of frame {at:,}, are equal."]
        details |= changes_details(changes, self._peers) | {"state_frame": at}
        lines += changes_lines(changes, self._peers)
        if not by_checksum and None not in (ours.checksum, theirs.checksum):
            lines.append("Their checksums are equal, so the checksum misses this.")
        return lines

    def _gap(self, frame: int, ours: Claim, theirs: Claim) -> _Gap:
        changes = list(self._comparison.changes(ours, theirs))
        widest = max(changes, key=lambda change: change.gap or 0, default=None)
        if widest is None:
            return _Gap(frame, 0, None, None)
        return _Gap(frame, len(changes), widest.gap, widest.place)

    def _growth(self, details: dict[str, Json]) -> list[str]:
        if self._compared < 2:
            return []
        lines = [
            f"They differ in {self._differing:,} of the {self._compared:,} frames compared from "
            f"there on, last in frame {self._last_differing:,}."
        ]
        if self._latest and self._latest[0] != self._gaps[-1].frame:
            self._gaps.append(self._gap(*self._latest))
        if len(self._gaps) > 1:
            details["growth"] = [asdict(gap) for gap in self._gaps]
            lines += ["How the gap grows:", f"  {'frame':>9}  {'values':>6}  largest gap"]
            for gap in self._gaps:
                largest = "" if gap.largest is None else f"  {gap.largest:<9.3g}  {gap.place}"
                lines.append(f"  {gap.frame:>9,}  {gap.fields:>6,}{largest}")
        return lines


def are_comparable(one: Claim, other: Claim) -> bool:
    return bool(None not in (one.checksum, other.checksum) or (one.state and other.state))


def changes_lines(changes: list[Change], peers: tuple[str, str]) -> list[str]:
    width = max(map(len, peers))
    first, others = changes[0], changes[1:]
    lines = [f"First difference: {_headline(first, peers)}"]
    for peer, value in zip(peers, _values(first), strict=True):
        lines.append(f"  {peer:<{width}}  {value}")
    if apart := _apart(first):
        lines.append(f"  They are {apart}.")
    if not others:
        return [*lines, "No other field differs."]
    lines.append(
        "1 other field differs:" if len(others) == 1 else f"{len(others):,} other fields differ:"
    )
    for change in others[:_MAX_CHANGES_SHOWN]:
        sides = ", ".join(map(" ".join, zip(peers, _values(change), strict=True)))
        apart = _apart(change)
        lines.append(f"  {_headline(change, peers)}: {sides}{f' ({apart})' if apart else ''}")
    if len(others) > _MAX_CHANGES_SHOWN:
        lines.append(f"  and {len(others) - _MAX_CHANGES_SHOWN:,} more, which --json lists.")
    return lines


def changes_details(changes: list[Change], peers: tuple[str, str]) -> dict[str, Json]:
    first = changes[0]
    others = len({field_of(each.path) if each.kind == "value" else each.place for each in changes})
    fields = []
    for change in changes:
        sides = zip(peers, change.values, strict=True)
        members: dict[str, Json] = {"kind": change.kind, "place": change.place}
        members["path"] = list(change.path)
        members["values"] = {peer: value for peer, value in sides if value is not ABSENT}
        if found := _distance(change):
            members["ulps"], members["float_bits"] = found
        fields.append(members)
    details = Difference(first.path, first.values, others - 1).details(*peers)
    if first.kind == "missing":
        details |= {"body": first.place, "field": None}
    return details | {"fields": fields}


def _headline(change: Change, peers: tuple[str, str]) -> str:
    place = change.place or "state"
    if change.kind == "missing":
        return f"{place} is missing from {peers[change.values[1] is ABSENT]}"
    return (
        f"{place} is reordered: its ids come in another order" if change.kind == "order" else place
    )


def _values(change: Change) -> list[str]:
    if change.kind != "order":
        return [shown(value) for value in change.values]
    # A long list is shown from where the orders part.
    at = next(at for at, pair in enumerate(zip(*change.values, strict=True)) if pair[0] != pair[1])
    return [f"... {shown(ids[at:])}" if at > 8 else shown(ids) for ids in change.values]


def _distance(change: Change) -> tuple[int, int] | None:
    is_float = change.gap and float in map(type, change.values)
    return distance(*map(float, change.values)) if is_float else None


def _apart(change: Change) -> str:
    if (found := _distance(change)) is None:
        return ""
    ulps, width = found
    bits = ulps.bit_length()
    return (
        f"{change.gap:.3g} apart, or {bits} bit{'s' * (bits != 1)}: "
        f"{ulps:,} ulp{'s' * (ulps != 1)} of a float{width}"
    )
