"""The events of the `netcode` suite, and its checkers."""

from collections.abc import Mapping

from dsim_traces.records import Check
from dsim_traces.steps import Event
from dsim_verify.checker import Checker, EventError, Handler, Report
from dsim_verify.findings import Findings
from dsim_verify.netcode.agreement import LiveAgreement
from dsim_verify.netcode.causes import Causes
from dsim_verify.netcode.confirmed_frames import ConfirmedFrames
from dsim_verify.netcode.convergence import Convergence
from dsim_verify.netcode.joined import JoinedAgreement
from dsim_verify.netcode.joins import Joins
from dsim_verify.netcode.left_out import LeftOut
from dsim_verify.netcode.log_comparison import Comparison
from dsim_verify.netcode.prediction import Prediction
from dsim_verify.netcode.repairs import Repairs
from dsim_verify.netcode.roster import Roster
from dsim_verify.netcode.stepping import Bounds, Continuity, SyncTests
from dsim_verify.netcode.summary import Summary
from dsim_verify.netcode.timing import InputDelay, SnapshotRate, TickRate
from dsim_verify.suite import Suite
from dsim_verify.vocabulary import Shape, Vocabulary

EVENTS = {
    "frame": Shape(("frame",)),
    "session": Shape(
        optional_counts=("frame", "window", "seat", "input_delay", "tick_rate", "snapshot_rate"),
        optional_values=("mode", "player", "resync", "extrapolation", "sync_test", "spectator"),
        others=("peer",),
    ),
    "refused": Shape(node_names=("peer",), values=("setting",)),
    "desync": Shape(("frame",)),
    "state": Shape(("frame",), values=("state",)),
    "resync": Shape(("frame",), node_names=("source",)),
    "leave": Shape(("frame",), node_names=("player",), others=("seat",)),
    "join": Shape(("frame",), node_names=("source",)),
    "input": Shape(("frame",), values=("input",)),
    "pace": Shape(("rate", "elapsed", "steps"), optional_counts=("owed",)),
    "snapshot": Shape(("frame",)),
    "advance": Shape(("frame", "confirmed")),
    "sync-test": Shape(("frame",)),
    "sync": Shape(("frame",)),
    "moved": Shape(("input", "free"), node_names=("player",), values=("body",)),
    "predicted": Shape(("input", "since"), node_names=("player",), values=("body", "free")),
    "extrapolate": Shape(),
    # No property rests on these.
    **dict.fromkeys(("rollback", "stall", "reject", "scene", "poses"), Shape(needs_node=False)),
}

_CHECKSUM = ((str, int, float), "a number or a string")
_DURATION = ((int, float), "a number of microseconds")


class _Fields:
    """Refuses the bad fields that a `Shape` cannot describe."""

    def handlers(self) -> Mapping[str, Handler]:
        return {
            "frame": self._frame,
            "resync": lambda event: _require(event, _CHECKSUM, "checksum"),
            "join": lambda event: _require(event, _CHECKSUM, "checksum"),
            "leave": self._leave,
            "sync": lambda event: _require(event, _CHECKSUM, "checksum"),
            "sync-test": lambda event: _require(event, _CHECKSUM, "checksum", "again"),
            "extrapolate": lambda event: _require(event, _DURATION, "beyond"),
            "session": self._session,
        }

    def finish(self) -> Findings:
        return Findings()

    def _frame(self, event: Event) -> None:
        get = event.fields.get
        if type(get("checksum")) not in _CHECKSUM[0] and (
            get("checksum") is not None or (get("state") is None and get("inputs") is None)
        ):
            _require(event, _CHECKSUM, "checksum")

    def _leave(self, event: Event) -> None:
        if event.fields.get("seat") is not None:
            _require(event, ((int,), "a whole number"), "seat")

    def _session(self, event: Event) -> None:
        if event.fields.get("extrapolation") is not None:
            _require(event, _DURATION, "extrapolation")


def _require(event: Event, kind: tuple[tuple[type, ...], str], *names: str) -> None:
    for name in names:
        if type(event.fields.get(name)) not in kind[0]:
            raise EventError(event.position, f'the "{event.name}" event needs "{name}", {kind[1]}')


def checkers(
    _: Check, report: Report, one_timeline: bool, comparison: Comparison | None = None
) -> list[Checker]:
    report = causes = Causes(report)
    roster = Roster(report, one_timeline)
    confirmed_frames = ConfirmedFrames(roster)
    repairs = Repairs(report, confirmed_frames, one_timeline)
    parts = report, roster, confirmed_frames, repairs
    agreement = (
        LiveAgreement(*parts)
        if one_timeline
        else JoinedAgreement(*parts, comparison or Comparison())
    )
    every: list[Checker] = [
        Vocabulary(EVENTS),
        _Fields(),
        causes,
        LeftOut(one_timeline),
        roster,
        Joins(report, roster, confirmed_frames, one_timeline),
        agreement,
        Continuity(report),
        SyncTests(report),
        repairs,
        Convergence(report, confirmed_frames, one_timeline),
        Prediction(report, one_timeline),
        Bounds(report, roster),
        TickRate(report),
        SnapshotRate(report),
        InputDelay(report),
    ]
    return [Summary(every, roster, confirmed_frames, one_timeline)]


SUITE = Suite("netcode", "A game's players stay in sync, from a trace or a log", EVENTS, checkers)
