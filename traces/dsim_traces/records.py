"""The lines of a trace that are not steps: the header, notes and the footer."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from dsim_traces.steps import Json

FORMAT = "dsim-trace"
FORMAT_VERSION = 2
# The header's optional members, each with the version that brought it. A trace is written in the
# lowest version that holds its header, so that an older dsim opens all that it can replay.
OPTIONAL_MEMBERS = {"draws": 1, "own_units": 1, "picks": 2, "branches": 2}
# The values of a fault's members that came with version 2. An older dsim would call one a typo.
_FAULTS_OF_VERSION_2 = {
    "kind": ("kill", "signal", "jump", "slow-loop", "full-disk", "failed-sync", "hold"),
    "disk": ("scatter",),
    "when": ("@send",),
}
# Traces are JSON, and larger seeds would not survive a reader that uses doubles.
MAX_SEED = 2**53
MAX_NOTES_PER_STEP = 1_000

Verdict = Literal["ok", "violated", "unknown"]

# Why a run ended: nothing was left to happen, the scenario stopped it, a property broke, it took
# too many steps, it took too many at one instant, or a tool cut it short.
Ending = Literal["idle", "stopped", "violation", "step limit", "spin", "halted"]


@dataclass(frozen=True, slots=True)
class Evidence:
    step: int
    text: str


@dataclass(frozen=True, slots=True)
class Violation:
    """A broken property. In a file that has no steps, `step` is the line."""

    property: str
    step: int
    message: str
    time: float | None = None
    evidence: tuple[Evidence, ...] = ()
    # True if only the scenario's own code can work it out again.
    recorded: bool = False
    traceback: str | None = None
    # The facts of the message for programs, such as the frame, body and field of a desync.
    details: Mapping[str, Json] | None = None


@dataclass(frozen=True, slots=True)
class Check:
    """A checker that the scenario asked for, by the name that `--model` takes.

    The name "own" stands for the user's model. The setting "initial" is what `--initial` gives.
    """

    model: str
    settings: Mapping[str, Json] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Branch:
    """The run is as it was up to the step `after`, and then draws afresh with `seed`."""

    after: int
    seed: int


@dataclass(frozen=True, slots=True)
class Header:
    """All that a replay needs. Nothing in it depends on the wall clock or the machine's paths."""

    scenario: str
    revision: int
    seed: int
    generator: str
    options: Mapping[str, Json]
    faults: tuple[Json, ...]
    checks: tuple[Check, ...]
    max_steps: int
    versions: Mapping[str, str]
    # What stands in for the first draws of the random streams of these names.
    draws: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    # True if time is in a plain SimPy model's own unit, even where it is an integer.
    own_units: bool = False
    # For the schedulers with these labels, which task goes next at each place.
    picks: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    branches: tuple[Branch, ...] = ()

    @property
    def format_version(self) -> int:
        used = (since for name, since in OPTIONAL_MEMBERS.items() if getattr(self, name))
        return max((*used, *map(_version_of_fault, self.faults)), default=1)


def _version_of_fault(fault: Json) -> int:
    members = fault if isinstance(fault, Mapping) else {}
    return 2 if any(members.get(name) in new for name, new in _FAULTS_OF_VERSION_2.items()) else 1


@dataclass(frozen=True, slots=True)
class Note:
    """A line that simulated code logged. It stands before its step, outside the chain."""

    note: str
    level: str
    logger: str


@dataclass(frozen=True, slots=True)
class WholeRun:
    """How a run ended that went on past its trace, since a step was too large for a line."""

    steps: int
    hash: str
    ending: Ending


@dataclass(frozen=True, slots=True)
class Footer:
    steps: int
    hash: str
    ending: Ending
    verdict: Verdict
    violations: tuple[Violation, ...]
    stats: Mapping[str, Json]
    whole_run: WholeRun | None = None

    @property
    def run_steps(self) -> int:
        return (self.whole_run or self).steps

    @property
    def run_hash(self) -> str:
        return (self.whole_run or self).hash
