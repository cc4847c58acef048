"""Finds a scenario by the name that the user gave."""

import importlib
from collections.abc import Callable

from dsim.kernel.scenario import Scenario, suggestion
from dsim_traces.errors import UsageError
from dsim_verify.user_code import load_code

# By name, so that using one world does not import the others.
BUILT_IN = {
    "raft": "dsim.consensus.scenarios",
    "paxos": "dsim.consensus.paxos.scenarios",
    "multipaxos": "dsim.consensus.paxos.scenarios",
    "lockstep": "dsim.netcode.scenarios",
    "authoritative": "dsim.netcode.server.scenarios",
    "prediction": "dsim.netcode.server.scenarios",
    "rollback": "dsim.netcode.scenarios",
}


def load_scenario(source: str | Callable[..., object]) -> Scenario:
    """`source` is a built-in name, CODE, or the function itself."""
    if callable(source):
        return Scenario.of(source)
    if source in BUILT_IN:
        return Scenario.of(getattr(importlib.import_module(BUILT_IN[source]), source), source)
    if ":" not in source:
        hint = (
            f"Name the function too: {source}:FUNCTION"
            if source.endswith(".py")
            else f"{suggestion(source, BUILT_IN)} For your own, write path/to/file.py:function"
        )
        raise UsageError(f"there is no scenario {source!r}. {hint}")
    function = load_code(source)
    if not callable(function):
        raise UsageError(f"{source} is not a function")
    return Scenario.of(function, None if ".py:" in source else source)
