"""Finds a small trace's turning step for its page, or names the command that would."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from dsim.runs.hash_seed import is_script
from dsim.runs.loading import BUILT_IN
from dsim_traces.errors import UsageError
from dsim_traces.records import Header
from dsim_traces.source import Source

# Together they keep `dsim view` to a few CPU seconds. That is enough for most shrunk traces.
MAX_STEPS = 400
STEP_BUDGET = 30_000


@dataclass(frozen=True, slots=True)
class Rerunning:
    """Leave to run a trace again: a built-in scenario, or the code that the user has named."""

    scenario: str | None = None

    def curve(
        self, reopen: Callable[[], Source], header: Header, steps: int, broken: str
    ) -> Mapping[str, object] | None:
        """For the violation of the property `broken`. Raises UsageError if it does not replay."""
        if self.scenario is None and (header.scenario not in BUILT_IN or steps > MAX_STEPS):
            return None
        if steps > MAX_STEPS:
            raise UsageError(f"view runs at most {MAX_STEPS} steps again. Use dsim explain")
        from dsim.search.explain.explanation import explain

        with reopen() as source:
            found = explain(source, self.scenario, STEP_BUDGET)
        return found.curve() if found.violation.property == broken else None


def advice(header: Header) -> str:
    """A page is passed on, so this names neither the trace's path nor the scenario's."""
    form = "SCRIPT.py" if is_script(header.scenario) else "FILE.py:FUNCTION"
    code = "" if header.scenario in BUILT_IN else f" --scenario {form}"
    return f"To add the turning step, run dsim explain TRACE{code} -o PAGE."
