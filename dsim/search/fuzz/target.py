"""What is fuzzed: all that decides a run, but for the seed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from dsim.kernel.engine import DEFAULT_MAX_STEPS
from dsim.kernel.exceptions import summary, user_traceback
from dsim.kernel.scenario import Scenario
from dsim.kernel.simulation import FaultPlan, Simulation
from dsim.kernel.streams import DEFAULT_GENERATOR
from dsim.runs.drawn import drawn_options
from dsim.runs.loading import load_scenario
from dsim.runs.runner import FilePath, Recipe, Result, Run, run_settled
from dsim_traces.errors import UsageError


@dataclass(frozen=True)
class Variant:
    """A recipe of the target's scenario, in a form that can go to another process."""

    members: Mapping[str, Any]

    @classmethod
    def of(cls, recipe: Recipe) -> "Variant":
        names = (each.name for each in fields(recipe) if each.name != "scenario")
        return cls({name: getattr(recipe, name) for name in names})


@dataclass
class Target:
    source: str | Callable[..., object]
    # The options that stay as they are. Each seed draws the others.
    fixed: Mapping[str, object] = field(default_factory=dict)
    faults: FaultPlan = "swarm"
    generator: str = DEFAULT_GENERATOR
    max_steps: int = DEFAULT_MAX_STEPS
    loaded: Scenario | None = None
    # Whether every other seed is the adversary's, in place of `faults`.
    is_shared: bool = False

    def __post_init__(self) -> None:
        # Files are read once and here, so that every worker gets the same content.
        self._read = self.scenario.read_files(self.fixed) if self.fixed else {}

    def __getstate__(self) -> dict[str, Any]:
        """Another process loads the scenario for itself, since few of its parts can be pickled."""
        return {**vars(self), "loaded": None}

    @property
    def scenario(self) -> Scenario:
        if self.loaded is None:
            self.loaded = load_scenario(self.source, self.fixed)
        return self.loaded

    def check(self, seed: int) -> None:
        """Refuses bad options, without running the scenario."""
        self.recipe(seed)
        Simulation(generator=self.generator)

    def faults_of(self, seed: int) -> FaultPlan:
        return "adversary" if self.is_shared and seed % 2 else self.faults

    def recipe(self, seed: int) -> Recipe:
        scenario, faults = self.scenario, self.faults_of(seed)
        try:
            options = drawn_options(scenario, seed, self._read, faults)
        except UsageError:
            raise
        except Exception as error:
            raise UsageError(
                f"{scenario.name} could not draw its options: "
                f"{summary(error)}\n{user_traceback(error)}"
            ) from error
        return Recipe(scenario, seed, options, faults, self.generator, self.max_steps)

    def run(
        self, seed: int, trace: FilePath | None = None, variant: Variant | None = None
    ) -> Result:
        return Run(self._recipe_of(seed, variant), drawn=True).execute(trace)

    def record(
        self, seed: int, trace: FilePath, variant: Variant | None, wanted_hash: str | None
    ) -> Result:
        """`wanted_hash` is that of the run to record, which another process may have made."""
        recipe = self._recipe_of(seed, variant)
        return run_settled(recipe, trace, drawn=True, wanted_hash=wanted_hash)

    def _recipe_of(self, seed: int, variant: Variant | None) -> Recipe:
        return Recipe(self.scenario, **variant.members) if variant else self.recipe(seed)
