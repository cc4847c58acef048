"""The process in which a user's scenario runs for the playground. See scenario_run.py.

It reads its job and then its orders from standard input, a line of JSON each. It writes each step,
and a line that begins with STATUS whenever it waits for an order or has ended.
"""

import math
import os
import signal
import sys
from dataclasses import replace
from typing import NoReturn

import orjson

from dsim.consensus.sender import ACTION, Sender
from dsim.patching.current import suspended
from dsim.runs.loading import load_scenario
from dsim.runs.runner import Recipe, Result, Run, run_settled
from dsim.runtimes.programs.echo import Echo
from dsim.viewer.page import findings_data, header_data
from dsim.world.faults.injector import Injector
from dsim_traces.durations import SECOND
from dsim_traces.errors import UsageError
from dsim_traces.steps import Json
from dsim_verify.findings import Findings

STATUS = b"!"


class _Pipes:
    """They are opened before the run patches `open`, and the scenario prints to standard error."""

    def __init__(self) -> None:
        self._orders = os.fdopen(os.dup(0), "rb")
        self._news = os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)

    def read(self) -> Json:
        line = self._orders.readline()
        return orjson.loads(line) if line else self._leave()

    def write(self, line: bytes) -> None:
        try:
            self._news.write(line + b"\n")
            self._news.flush()
        except OSError:
            self._leave()

    def tell(self, **status: object) -> None:
        self.write(STATUS + orjson.dumps(status))

    def _leave(self) -> NoReturn:
        """The server has gone."""
        with suspended():
            os._exit(0)


class _Paced:
    """A run as `dsim run` makes it, which waits whenever it has got as far as it was told."""

    def __init__(self, recipe: Recipe, pipes: _Pipes) -> None:
        self._run, self._pipes = Run(recipe), pipes
        self._engine = engine = self._run.sim.engine
        self._until = 0.0
        self._info: dict[str, object] = {}
        self._down: list[str] = []
        engine.pace = self._wait
        engine.slots.put(Echo, Echo())
        engine.log.observers.append(lambda _, body, __: self._pass_on(body))

    def execute(self) -> None:
        result = self._run.execute()
        self._tell(findings=_findings(result), time=self._engine.now)

    def _pass_on(self, body: bytes) -> None:
        self._info = self._info or header_data(self._run.header())
        # It is noted at each step, since the end of a run takes every host down.
        injector = self._engine.slots.find(Injector)
        self._down = injector.down() if injector else []
        self._pipes.write(body)

    def _wait(self) -> None:
        injector = self._engine.slots.find(Injector)
        while (due := self._engine.next_time()) >= self._until:
            # With nothing left to happen, only a restart could make the run go on.
            if due == math.inf and not (injector and injector.is_open and injector.down()):
                return
            self._tell(time=self._until)
            order = self._pipes.read()
            self._until = order["until"] / SECOND if self._info["ownUnits"] else order["until"]
            for fault in order["faults"]:
                assert injector is not None
                injector.add(fault)
                # A property may ask for a second run, which must meet the same faults.
                self._run.recipe = replace(self._run.recipe, faults=self._run.plan)

    def _tell(self, **status: object) -> None:
        hosts: dict[str, object] = {}
        if injector := self._engine.slots.find(Injector):
            sender = getattr(injector.actions.get(ACTION), "__self__", None)
            hosts = {
                "servers": injector.servers,
                "down": self._down,
                "takes_faults": injector.is_open,
                "takes_commands": isinstance(sender, Sender),
            }
        self._pipes.tell(info=self._info, hosts=hosts, **status)


def _findings(result: Result) -> dict[str, object]:
    return {
        **findings_data(Findings(violations=result.violations)),
        "verdict": result.verdict,
        "checked": result.checked,
        "warnings": result.warnings,
    }


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C is the server's to answer.
    pipes = _Pipes()
    sys.stdout = sys.stderr
    job = pipes.read()
    try:
        scenario = load_scenario(job["source"], job["options"])
        recipe = Recipe(scenario, job["seed"], scenario.read_files(job["options"]))
        if "trace" in job:
            recipe = replace(recipe, faults=tuple(job["faults"]), max_steps=job["max_steps"])
            result = run_settled(recipe, job["trace"], wanted_hash=job["hash"])
            pipes.tell(footer=[result.steps, result.hash, result.ending, result.verdict])
        else:
            _Paced(recipe, pipes).execute()
    except UsageError as error:
        pipes.tell(error=str(error))
