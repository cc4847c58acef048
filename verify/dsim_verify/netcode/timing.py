"""A host keeps the rates and the input delay that it has stated."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field

from dsim_traces.durations import SECOND
from dsim_traces.steps import Event
from dsim_verify.checker import Handler, Report
from dsim_verify.findings import Findings, coverage
from dsim_verify.netcode.states import packed, shown, values_differ

TICK_RATE = "steps keep to the tick rate"
SNAPSHOT_RATE = "snapshots keep to their rate"
INPUT_DELAY = "inputs take effect after their delay"


class TickRate:
    """It goes by the host's own clock, so a clock that runs fast raises no alarm."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._checked = False

    def handlers(self) -> Mapping[str, Handler]:
        return {"pace": self._pace}

    def finish(self) -> Findings:
        return coverage(TICK_RATE, self._checked, "pace")

    def _pace(self, event: Event) -> None:
        self._checked = True
        rate, elapsed, steps = (event.fields[name] for name in ("rate", "elapsed", "steps"))
        counted, due = steps + (event.fields.get("owed") or 0), elapsed * rate // SECOND
        if abs(counted - due) > 1:
            message = (
                f"{event.node} counted {counted:,} steps in {elapsed:,} µs, "
                f"where {rate:,} a second make {due:,}."
            )
            self._report(TICK_RATE, event, message, (), {"peer": event.node})


@dataclass(slots=True)
class _Server:
    session: Event
    frames: int = 0
    snapshots: int = 0


class SnapshotRate:
    def __init__(self, report: Report) -> None:
        self._report = report
        self._servers: dict[str | None, _Server] = {}
        self._checked = False

    def handlers(self) -> Mapping[str, Handler]:
        return {"session": self._session, "frame": self._count, "snapshot": self._count}

    def finish(self) -> Findings:
        return coverage(SNAPSHOT_RATE, self._checked, "frame, and a session's two rates")

    def _session(self, event: Event) -> None:
        self._servers.pop(event.node, None)
        if event.fields.get("tick_rate") and event.fields.get("snapshot_rate"):
            self._servers[event.node] = _Server(event)

    def _count(self, event: Event) -> None:
        if (server := self._servers.get(event.node)) is None:
            return
        self._checked = True
        server.frames += event.name == "frame"
        server.snapshots += event.name == "snapshot"
        session = server.session
        ticks, rate = session.fields["tick_rate"], session.fields["snapshot_rate"]
        due = server.frames * rate // ticks
        if abs(server.snapshots - due) > 1:
            self._report(
                SNAPSHOT_RATE,
                event,
                f"{event.node} sent {server.snapshots:,} snapshots in {server.frames:,} frames, "
                f"where {due:,} were due.",
                [(session.position, f"it makes {ticks:,} steps and {rate:,} snapshots a second")],
                {"frame": event.fields["frame"], "peer": event.node},
            )


@dataclass(slots=True)
class _Player:
    number: int
    delay: int
    unused: deque[Event] = field(default_factory=deque)


class InputDelay:
    def __init__(self, report: Report) -> None:
        self._report = report
        self._players: dict[str | None, _Player] = {}
        self._checked = False

    def handlers(self) -> Mapping[str, Handler]:
        return {"session": self._session, "input": self._input, "frame": self._frame}

    def finish(self) -> Findings:
        return coverage(INPUT_DELAY, self._checked, "input, inputs and a session's input_delay")

    def _session(self, event: Event) -> None:
        self._players.pop(event.node, None)
        number, delay = event.fields.get("player"), event.fields.get("input_delay")
        if type(number) is int and number >= 0 and delay is not None:
            self._players[event.node] = _Player(number, delay)

    def _input(self, event: Event) -> None:
        if player := self._players.get(event.node):
            player.unused.append(event)

    def _frame(self, event: Event) -> None:
        player = self._players.get(event.node)
        if player is None or event.fields.get("confirmed") is False:
            return
        frame, inputs = event.fields["frame"], event.fields.get("inputs")
        while player.unused and (due := player.unused[0].fields["frame"] + player.delay) <= frame:
            read = player.unused.popleft()
            if due == frame and isinstance(inputs, list) and player.number < len(inputs):
                self._compare(read, event, inputs[player.number], player.delay)

    def _compare(self, read: Event, event: Event, used: object, delay: int) -> None:
        self._checked = True
        given, frame = read.fields["input"], event.fields["frame"]
        as_read = Event("input", event.node, event.position, event.time, {"input": used})
        if values_differ(packed(read, "input"), packed(as_read, "input")) or (
            (given is None) != (used is None)
        ):
            self._report(
                INPUT_DELAY,
                event,
                f"{event.node} has an input delay of {delay:,} frames, but its input in frame "
                f"{frame:,} is {shown(used)}.",
                [(read.position, f"it read {shown(given)} at frame {frame - delay:,}")],
                {"frame": frame, "peer": event.node},
            )
