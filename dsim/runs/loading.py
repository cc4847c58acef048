"""Finds a scenario by the name that the user gave."""

import os
from collections.abc import Callable, Container
from importlib import import_module

from dsim.kernel.scenario import Scenario, suggestion
from dsim.runs.hash_seed import is_script
from dsim_traces.errors import UsageError
from dsim_traces.registry import Registry
from dsim_verify.user_code import load_code

_HOMES = {
    "raft": "dsim.consensus.scenarios",
    "paxos": "dsim.consensus.paxos.scenarios",
    "multipaxos": "dsim.consensus.paxos.scenarios",
    "lockstep": "dsim.netcode.scenarios",
    "authoritative": "dsim.netcode.server.scenarios",
    "prediction": "dsim.netcode.server.scenarios",
    "rollback": "dsim.netcode.scenarios",
}
# The only scenarios that a trace can have run by naming them.
BUILT_IN = {name: f"{module}:{name}" for name, module in _HOMES.items()}
# Named like a scenario's home, since it is a layer above this one.
_PYTEST_ADAPTER = "dsim.adapters.paused_session"
# The option that makes a script a Maelstrom node.
MAELSTROM = "maelstrom"


def _as_scenario(name: str, function: object) -> Scenario:
    """A plug-in's goes by its CODE, so that every command that dsim suggests names the code."""
    if not callable(function):
        raise UsageError("it is not a function")
    return Scenario.of(function, name if name in BUILT_IN else SCENARIOS.target(name))


SCENARIOS: Registry[Scenario] = Registry("dsim.scenarios", BUILT_IN, _as_scenario)


Source = str | os.PathLike[str] | Callable[..., object]


def is_own_code(source: str) -> bool:
    """Whether a command that takes a trace of it needs `--scenario`."""
    return ":" in source or is_script(source)


def drawn_faults(source: Source, options: Container[str] = ()) -> str:
    """The faults of a seed that is drawn, unless the user names others."""
    if isinstance(source, str) and ".py::" in source:  # As under pytest.
        return "none"
    return "none" if is_script(source) and MAELSTROM not in options else "swarm"


def load_scenario(source: Source, options: Container[str] = ()) -> Scenario:
    """`source` is a built-in or installed name, CODE, a script's path, or the function itself.

    The names of the `options` tell whether a script is a Maelstrom node.
    """
    if callable(source):
        return Scenario.of(source)
    source = os.fspath(source)
    if MAELSTROM in options and (is_script(source) or not (":" in source or source in SCENARIOS)):
        nodes: Scenario = import_module("dsim.maelstrom_harness.factory").node_scenario(source)
        return nodes
    if is_script(source):
        # Like a built-in scenario, it is known here only by name.
        scenario: Scenario = import_module("dsim.script").script_scenario(source)
        return scenario
    if ".py::" in source:
        return Scenario.of(import_module(_PYTEST_ADAPTER).scenario_of(source))
    if ":" not in source and source in SCENARIOS:
        return SCENARIOS.load(source)
    if ":" not in source:
        raise UsageError(
            f"there is no scenario {source!r}. {suggestion(source, SCENARIOS.names())} "
            "For your own, write path/to/file.py:function, or path/to/script.py"
        )
    function = load_code(source)
    if not callable(function):
        raise UsageError(f"{source} is not a function")
    return Scenario.of(function, None if ".py:" in source else source)
