"""The events of the `netcode` model, and its checkers."""

from collections.abc import Mapping
from dataclasses import replace

from dsim_traces.records import Check
from dsim_traces.steps import Event
from dsim_verify.checker import Checker, EventError, Handler, Report
from dsim_verify.findings import Findings
from dsim_verify.netcode.agreement import LiveAgreement
from dsim_verify.netcode.convergence import CONVERGENCE, Convergence
from dsim_verify.netcode.desync import FRAMES, INPUTS
from dsim_verify.netcode.joined import JoinedAgreement
from dsim_verify.netcode.ledger import Ledger
from dsim_verify.netcode.prediction import PREDICTION, Prediction
from dsim_verify.netcode.repairs import Repairs
from dsim_verify.netcode.roster import Roster
from dsim_verify.netcode.stepping import NO_SKIP, WINDOW, Bounds, Continuity, SyncTests
from dsim_verify.vocabulary import Shape, Vocabulary

EVENTS = {
    "frame": Shape(("frame",)),
    "session": Shape(optional_counts=("frame", "window")),
    "refused": Shape(node_names=("peer",), values=("setting",)),
    "desync": Shape(("frame",)),
    "state": Shape(("frame",), values=("state",)),
    "resync": Shape(("frame",), node_names=("source",)),
    "leave": Shape(("frame",), node_names=("player",)),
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


# What a session of each mode can be expected to show.
_EXPECTED = {
    "lockstep": (FRAMES, INPUTS, NO_SKIP),
    "rollback": (FRAMES, INPUTS, NO_SKIP, WINDOW),
    "authoritative": (NO_SKIP, CONVERGENCE),
    "prediction": (NO_SKIP, CONVERGENCE, PREDICTION, WINDOW),
}


class _Relevant:
    """Does not list as unchecked what the sessions' modes have no use for."""

    def __init__(self, checker: Checker, roster: Roster) -> None:
        self._checker = checker
        self._roster = roster

    def handlers(self) -> Mapping[str, Handler]:
        return self._checker.handlers()

    def finish(self) -> Findings:
        findings = self._checker.finish()
        modes = {str(session.fields.get("mode")) for session in self._roster.sessions.values()}
        if not modes or not modes <= _EXPECTED.keys():
            return findings
        expected = {name for mode in modes for name in _EXPECTED[mode]}
        return replace(findings, unchecked=tuple(u for u in findings.unchecked if u[0] in expected))


class _Fields:
    """Refuses the bad fields that a `Shape` cannot describe."""

    def handlers(self) -> Mapping[str, Handler]:
        return {
            "frame": self._frame,
            "resync": lambda event: _require(event, _CHECKSUM, "checksum"),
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

    def _session(self, event: Event) -> None:
        if event.fields.get("extrapolation") is not None:
            _require(event, _DURATION, "extrapolation")


def _require(event: Event, kind: tuple[tuple[type, ...], str], *names: str) -> None:
    for name in names:
        if type(event.fields.get(name)) not in kind[0]:
            raise EventError(event.position, f'the "{event.name}" event needs "{name}", {kind[1]}')


def checkers(_: Check, report: Report, one_timeline: bool) -> list[Checker]:
    roster = Roster(report, one_timeline)
    ledger = Ledger(roster)
    repairs = Repairs(report, ledger, one_timeline)
    agreement = LiveAgreement if one_timeline else JoinedAgreement
    every: list[Checker] = [
        Vocabulary(EVENTS),
        _Fields(),
        roster,
        agreement(report, roster, ledger, repairs),
        Continuity(report),
        SyncTests(report),
        repairs,
        Convergence(report, ledger, one_timeline),
        Prediction(report, one_timeline),
        Bounds(report, roster),
    ]
    return [_Relevant(checker, roster) for checker in every]
