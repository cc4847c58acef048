"""Runs a scenario in fresh processes, under conditions that should make no difference to it."""

import os
import pickle
import re
import subprocess
import sys
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Literal

from dsim.kernel.simulation import FaultPlan
from dsim.runs.exercise import Exercise
from dsim.runs.hash_seed import HASH_SEED, has_fixed_hash_seed
from dsim_traces.errors import UsageError

Cause = Literal["set order", "wall clock", "unseeded random", "address", "thread", "leftover state"]

_POLL_S = 0.5
_LINES_SHOWN = 12
_CHILD = "from dsim.search.audit.child import main; main()"


@dataclass(frozen=True)
class Subject:
    """What is audited: all that decides a run, but for the seed."""

    source: str
    options: dict[str, str]
    faults: FaultPlan
    drawn: bool
    generator: str
    max_steps: int


@dataclass(frozen=True)
class Trial:
    """One process, which runs `seeds` in order. `layout` decides where its objects lie."""

    hash_seed: int
    layout: int
    seeds: tuple[int, ...]
    # If not 0, each run is watched for causes, and cut off after this step.
    watch_until: int = 0


@dataclass(frozen=True)
class Sighting:
    """Something that can make runs differ, with the last step that did it. 0 is the import."""

    cause: Cause
    what: str
    step: int
    file: str | None = None
    line: int | None = None
    source: str | None = None


@dataclass(frozen=True)
class Outcome:
    trial: Trial
    # Its position among the trial's runs.
    position: int
    # The canonical JSON of each step, one a line.
    file: Path
    hash: str
    steps: int
    verdict: str
    # The properties that broke, or why the run was refused.
    details: tuple[str, ...]
    own_units: bool
    sightings: tuple[Sighting, ...]
    exercise: Exercise

    @property
    def seed(self) -> int:
        return self.trial.seeds[self.position]

    def agrees_with(self, other: "Outcome") -> bool:
        return (self.hash, self.verdict) == (other.hash, other.verdict)


class HangError(Exception):
    """A run took longer than it was given. The message says where it was."""


class TrialRunner:
    def __init__(self, subject: Subject, folder: Path, timeout_s: float) -> None:
        self._subject = subject
        self._folder = folder
        self._timeout_s = timeout_s
        self._numbers = count()
        self._is_closed = False

    def close(self) -> None:
        """Has the trials that other threads wait for end soon."""
        self._is_closed = True

    def run(self, trial: Trial) -> list[Outcome]:
        if self._is_closed:
            return []
        if has_fixed_hash_seed(self._subject.source):  # Every command runs it under this one.
            trial = replace(trial, hash_seed=int(HASH_SEED))
        folder = self._folder / str(next(self._numbers))
        folder.mkdir(parents=True)
        (folder / "request").write_bytes(pickle.dumps((self._subject, trial, self._timeout_s)))
        search_path = os.pathsep.join(filter(None, sys.path))
        with (folder / "errors").open("wb") as errors:
            child = subprocess.Popen(
                [sys.executable, "-P", "-c", _CHILD, str(folder)],
                env={
                    **os.environ,
                    "PYTHONHASHSEED": str(trial.hash_seed),
                    "PYTHONPATH": search_path,
                },
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=errors,
            )
        try:
            self._wait(child, len(trial.seeds))
        finally:
            child.kill()
            child.wait()
        if self._is_closed:
            return []
        if not (folder / "outcomes").exists():
            raise self._failure(trial, folder, child.returncode)
        # Our own child wrote this, in a folder that only this user can reach.
        outcomes: list[Outcome] = pickle.loads((folder / "outcomes").read_bytes())
        return outcomes

    def _wait(self, child: subprocess.Popen[bytes], runs: int) -> None:
        """The child ends itself when a run is too slow. This limit is for one that cannot."""
        for _ in range(int((self._timeout_s * (runs + 1) + 60) / _POLL_S)):
            try:
                child.wait(_POLL_S)
            except subprocess.TimeoutExpired:
                if not self._is_closed:
                    continue
            return

    def _failure(self, trial: Trial, folder: Path, status: int) -> Exception:
        begun = len(list(folder.glob("steps-*")))
        doing = f"running seed {trial.seeds[begun - 1]}" if begun else "loading the scenario"
        who = f"the process with PYTHONHASHSEED={trial.hash_seed}"
        with (folder / "errors").open("rb") as errors:
            errors.seek(max(0, errors.seek(0, os.SEEK_END) - (1 << 16)))
            text = errors.read().decode(errors="replace")
        # What faulthandler prints: a title, then the innermost frames first.
        dump = re.split(r"(?m)^(Timeout \(|Fatal Python error).*\n", text)
        lines = dump[-1].strip().splitlines()
        shown = lines[:_LINES_SHOWN] if len(dump) > 1 else lines[-_LINES_SHOWN:]
        if len(dump) > 1 and dump[-2].startswith("Timeout"):
            title = f"{who} was still {doing} after {self._timeout_s:g} s. If that is not a hang, "
            return HangError("\n".join([f"{title}raise --seed-timeout.", *shown]))
        how = f"signal {-status}" if status < 0 else f"status {status}"
        return UsageError("\n".join([f"{who} crashed with {how} while {doing}", *shown]))
