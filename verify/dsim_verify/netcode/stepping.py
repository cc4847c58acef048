"""What one peer's own events show: skipped frames, unsaved state, and guessing too far ahead."""

from collections.abc import Mapping

from dsim_traces.steps import Event, Json
from dsim_verify.checker import Handler, Report
from dsim_verify.findings import Findings, coverage
from dsim_verify.netcode.checksums import checksums_differ
from dsim_verify.netcode.roster import Roster
from dsim_verify.netcode.states import difference, packed, shown

NO_SKIP = "no frame is skipped"
REPEATABLE = "stepping again gives the same state"
WINDOW = "prediction stays within its window"
EXTRAPOLATION = "extrapolation stays within its limit"


class Continuity:
    """Only a `session` promises every frame. Other logs may have every Nth."""

    def __init__(self, report: Report) -> None:
        self._report = report
        # Each node's last frame, if it is known, and the position that said so.
        self._last: dict[str | None, tuple[int | None, int]] = {}
        self._checked = False

    def handlers(self) -> Mapping[str, Handler]:
        return {"session": self._start, "resync": self._resync, "frame": self._frame}

    def finish(self) -> Findings:
        return coverage(NO_SKIP, self._checked, "session and frame")

    def _start(self, event: Event) -> None:
        self._last[event.node] = event.fields.get("frame"), event.position

    def _resync(self, event: Event) -> None:
        if event.node in self._last:
            self._start(event)

    def _frame(self, event: Event) -> None:
        node = event.node
        if node not in self._last or event.fields.get("confirmed") is False:
            return
        (last, position), frame = self._last[node], event.fields["frame"]
        self._last[node] = frame, event.position
        self._checked = True
        # Frame 0 is the start, which a peer may log as well.
        if last is not None and frame != last + 1 and (frame or last):
            how = f"skipped frame {last + 1:,}" if frame > last else "confirmed a frame again"
            self._report(
                NO_SKIP,
                event,
                f"{node} {how}: after frame {last:,} it confirmed frame {frame:,}.",
                [(position, f"{node} was at frame {last:,}")],
                {"frame": min(last + 1, frame), "peer": node},
            )


class SyncTests:
    def __init__(self, report: Report) -> None:
        self._report = report
        # These test every frame that they step, and log only the tests that fail.
        self._testers: set[str | None] = set()
        self._checked = False

    def handlers(self) -> Mapping[str, Handler]:
        steps = dict.fromkeys(("advance", "frame"), self._step)
        return {"session": self._session, "sync-test": self._test, **steps}

    def finish(self) -> Findings:
        return coverage(REPEATABLE, self._checked, "sync-test")

    def _session(self, event: Event) -> None:
        if event.fields.get("sync_test"):
            self._testers.add(event.node)

    def _step(self, event: Event) -> None:
        self._checked |= event.node in self._testers

    def _test(self, event: Event) -> None:
        self._checked = True
        frame, first, again = (event.fields[name] for name in ("frame", "checksum", "again"))
        differ = checksums_differ(first, again)
        found = difference(packed(event, "state"), packed(event, "state_again"), bits=differ)
        if not (differ or found):
            return
        lines = [
            f"{event.node} restored a saved state and stepped frame {frame:,} again, with another "
            "result. Something that the step depends on is not saved or not restored."
        ]
        details: dict[str, Json] = {"frame": frame, "peer": event.node}
        if found:
            lines += found.lines("first", "again", "state")
            details |= found.details("first", "again")
        evidence = [(event.position, f"the checksum was {shown(first)}, then {shown(again)}")]
        self._report(REPEATABLE, event, "\n".join(lines), evidence, details)


class Bounds:
    def __init__(self, report: Report, roster: Roster) -> None:
        self._report = report
        self._sessions = roster.sessions
        self._checked: set[str] = set()

    def handlers(self) -> Mapping[str, Handler]:
        return {"advance": self._advance, "extrapolate": self._extrapolate}

    def finish(self) -> Findings:
        window = coverage(WINDOW, "window" in self._checked, "advance, and a session's window")
        needs = "extrapolate, and a session's extrapolation"
        return window + coverage(EXTRAPOLATION, "extrapolation" in self._checked, needs)

    def _passed(self, event: Event, name: str, amount: float) -> Event | None:
        """The node's session, if it sets this limit and `amount` is past it."""
        session = self._sessions.get(str(event.node))
        if session is None or session.fields.get(name) is None:
            return None
        self._checked.add(name)
        return session if amount > session.fields[name] else None

    def _advance(self, event: Event) -> None:
        frame, confirmed = event.fields["frame"], event.fields["confirmed"]
        if session := self._passed(event, "window", frame - confirmed):
            self._report(
                WINDOW,
                event,
                f"{event.node} simulated frame {frame:,}, which is {frame - confirmed:,} frames "
                f"past its last confirmed one.",
                [(session.position, f"its window is {session.fields['window']:,} frames")],
                {"frame": frame, "peer": event.node},
            )

    def _extrapolate(self, event: Event) -> None:
        beyond = event.fields["beyond"]
        if session := self._passed(event, "extrapolation", beyond):
            self._report(
                EXTRAPOLATION,
                event,
                f"{event.node} drew the game {beyond:,} µs past its newest snapshot.",
                [(session.position, f"its limit is {session.fields['extrapolation']:,} µs")],
                {"peer": event.node},
            )
