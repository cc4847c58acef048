"""A run that goes only as far as it is told, takes faults on the way, and can be saved any time."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from dsim.kernel.engine import DEFAULT_MAX_STEPS
from dsim.kernel.payloads import capture
from dsim.kernel.simulation import RunEndedError
from dsim.playground.requests import Setup, Side
from dsim.playground.spool import Spool, Trace
from dsim.runs.loading import load_scenario
from dsim.runs.runner import Recipe, Run
from dsim.viewer.page import findings_data, header_data
from dsim.world.faults.injector import Injector
from dsim_traces.chain import canonical, link
from dsim_traces.durations import MS, SECOND
from dsim_traces.errors import UsageError
from dsim_traces.records import Footer, Header
from dsim_traces.steps import Effect, Json, Step
from dsim_verify.findings import Findings

# Neither is ever reached: this is 285 years of virtual time.
_ENDLESS = 2**53


Observer = Callable[[Step, bytes], None]


class Hosts(NamedTuple):
    """What the controls can act on. A scenario with no network has nothing."""

    servers: Sequence[str] = ()
    down: Sequence[str] = ()
    takes_faults: bool = False
    takes_commands: bool = False


class End(NamedTuple):
    steps: int
    digest: bytes
    # Of a last step that the live run does not take.
    body: bytes | None


class LiveRun:
    """Of a built-in algorithm. It needs no patches, and so shares the server's process."""

    replay_flags: Sequence[str] = ()

    def __init__(self, setup: Setup, side: Side, observe: Observer) -> None:
        options = {
            "nodes": setup.nodes,
            "clients": setup.clients,
            "interval": setup.interval_ms * MS,
            "profile": setup.profile,
            "duration": _ENDLESS,
            "bug": side.bug,
        }
        scenario = load_scenario(side.algorithm)
        self._run = Run(Recipe(scenario, setup.seed, options, max_steps=_ENDLESS))
        self._sim = self._run.sim
        self._round_us = setup.clients * setup.interval_ms * MS
        self._spool = spool = Spool()
        self._open: dict[str, Effect] = {}
        self._outcome: dict[str, object] | None = None
        self.name = f"{side.algorithm}-{side.bug}" if side.bug else side.algorithm
        self.engine = self._sim.engine
        self.engine.log.observers.append(lambda _, body, digest: spool.add(body, digest))
        self.engine.log.observers.append(lambda step, body, _: observe(step, body))
        self.engine.log.watchers.append(self._follow_operations)
        self._run.recipe.scenario.function(self._sim, **self._run.options)
        injector = self.engine.slots.find(Injector)
        assert injector is not None
        self._injector = injector
        self.engine.take_over()

    @property
    def count(self) -> int:
        return self.engine.log.count

    @property
    def time(self) -> float:
        return self.engine.now

    @property
    def has_ended(self) -> bool:
        return self.engine.ending is not None

    @property
    def hosts(self) -> Hosts:
        injector = self._injector
        return Hosts(injector.servers, injector.down(), takes_faults=True, takes_commands=True)

    @property
    def outcome(self) -> dict[str, object] | None:
        """The findings as a page takes them, once the run has ended."""
        if self.has_ended and self._outcome is None:
            self._outcome = findings_data(self.findings())
        return self._outcome

    def info(self) -> dict[str, object]:
        return header_data(self.header())

    def advance(self, until: int) -> None:
        """Runs all that falls due before `until`. SimPy's own stop makes no step."""
        if self.engine.ending is None and until > self.engine.now:
            try:
                self._sim.run(until)
            except Exception as error:
                if not isinstance(error, RunEndedError) and error is not self.engine.error:
                    raise
        try:
            self._spool.flush()
        except OSError as error:
            cause = error.strerror or error
            raise UsageError(f"the steps cannot be kept on disk: {cause}") from None

    def add(self, fault: Json) -> None:
        self._injector.add(fault)

    def findings(self) -> Findings:
        """What `dsim verify` would find now. The consensus checkers can go on after `finish`."""
        return self.engine.properties.finish()

    def header(self) -> Header:
        """That of a run which ends now, as `dsim run --duration` would have it.

        The duration decides only which commands fall due, so the steps so far are the same. A run
        that has ended by itself needs room for each client's next one, which is within a round.
        """
        header = self._run.header()
        room = 0 if self.engine.ending is None else self._round_us + SECOND
        return replace(
            header,
            options={**header.options, "duration": int(self.engine.now) + room},
            max_steps=max(DEFAULT_MAX_STEPS, 2 * self.engine.log.count),
        )

    def end(self) -> End:
        """How the trace would end if it were saved now.

        Only a run that came to its end can be `ok`. So the trace gets the step in which the
        scenario's timer gives up the open operations. That timer was set first, and nothing of
        this instant has run, so it is the very next step.
        """
        log = self.engine.log
        if self.engine.ending is not None:
            return End(log.count, log.digest, None)
        body = canonical(
            {
                "step": log.count + 1,
                "time": self.engine.now,
                "cause": 1,
                "kind": "timer",
                "name": "end",
                "effects": [{**self._open[name], "event": "info"} for name in sorted(self._open)],
            }
        )
        return End(log.count + 1, link(log.digest, body), body)

    def trace(self) -> Trace:
        end, findings = self.end(), self.findings()
        stats = self._run.stats()
        if end.body is not None:
            stats["unanswered"] += len(self._open)
        footer = Footer(
            end.steps,
            end.digest.hex(),
            self.engine.ending or "stopped",
            findings.verdict,
            findings.violations,
            capture(stats)[0],
        )
        return self._spool.trace(self.header(), end.body, footer)

    def close(self) -> None:
        self.engine.log.observers.clear()
        self.engine.dismantle()

    def _follow_operations(self, step: Step) -> None:
        for effect in step["effects"]:
            if effect.get("event") == "invoke":
                self._open[effect["process"]] = effect
            elif effect.get("event") in ("ok", "fail", "info"):
                del self._open[effect["process"]]
