"""Puts the netcode checkers' findings together, and says if no states were compared."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from dsim_traces.steps import Event
from dsim_verify.checker import Checker, Handler
from dsim_verify.findings import Findings
from dsim_verify.netcode.confirmed_frames import ConfirmedFrames
from dsim_verify.netcode.convergence import CONVERGENCE
from dsim_verify.netcode.desync import FRAMES, INPUTS
from dsim_verify.netcode.prediction import PREDICTION
from dsim_verify.netcode.repairs import REPAIRS
from dsim_verify.netcode.roster import SETTINGS, Roster
from dsim_verify.netcode.stepping import NO_SKIP, REPEATABLE, WINDOW

# What a session of each mode can be expected to show.
_EXPECTED = {
    "lockstep": (FRAMES, INPUTS, NO_SKIP),
    "rollback": (FRAMES, INPUTS, NO_SKIP, WINDOW),
    "authoritative": (NO_SKIP, CONVERGENCE),
    "prediction": (NO_SKIP, CONVERGENCE, PREDICTION, WINDOW),
}
# The properties that compare two records of the game.
_COMPARISONS = frozenset({FRAMES, INPUTS, REPAIRS, CONVERGENCE, PREDICTION, REPEATABLE})
# One name for every mode, so that a search can tell whether any of its seeds compared something.
IN_SYNC = "players stay in sync"


class Summary:
    def __init__(
        self,
        checkers: Sequence[Checker],
        roster: Roster,
        confirmed_frames: ConfirmedFrames,
        one_timeline: bool,
    ) -> None:
        self._checkers = checkers
        self._roster = roster
        self._confirmed_frames = confirmed_frames
        self._one_timeline = one_timeline

    def handlers(self) -> Mapping[str, Handler]:
        by_name: dict[str, list[Handler]] = {}
        for checker in self._checkers:
            for name, handler in checker.handlers().items():
                by_name.setdefault(name, []).append(handler)
        return {name: partial(_call_each, handlers) for name, handlers in by_name.items()}

    def finish(self) -> Findings:
        findings = sum([checker.finish() for checker in self._checkers], Findings())
        modes = {str(session.fields.get("mode")) for session in self._roster.sessions.values()}
        is_known = bool(modes) and modes <= _EXPECTED.keys()
        if is_known:
            expected = {name for mode in modes for name in _EXPECTED[mode]}
            unchecked = tuple(each for each in findings.unchecked if each[0] in expected)
            findings = replace(findings, unchecked=unchecked)
        if not _COMPARISONS.isdisjoint(findings.checked):
            return findings + Findings(checked=(IN_SYNC,) if self._one_timeline else ())
        is_due = is_known or self._confirmed_frames.frames or set(findings.checked) <= {SETTINGS}
        if is_due and not findings.undecided:
            advice = (
                "Run for longer, or with milder faults."
                if self._one_timeline
                else "Join the logs of all peers, and of the server if there is one."
            )
            reason = f"No two hosts gave the same frame, so no states were compared. {advice}"
            findings += Findings(unexercised=((IN_SYNC, reason),))
        return findings


def _call_each(handlers: Sequence[Handler], event: Event) -> None:
    for handler in handlers:
        handler(event)
