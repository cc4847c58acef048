"""Deterministic simulation, replay and trace verification. docs/api.md lists what is public.

PYTEST_DONT_REWRITE, or pytest warns when a program that has imported dsim starts it.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from dsim.version import VERSION as __version__

if TYPE_CHECKING:
    from dsim.adapters.regressions import regression_tests
    from dsim.kernel.parameters import Duration, Option
    from dsim.kernel.scenario import scenario
    from dsim.kernel.simulation import Simulation
    from dsim.maelstrom_harness.factory import maelstrom
    from dsim.network import Network
    from dsim.notebook.verification import Verification, verify
    from dsim.runs.replay import Replay, replay
    from dsim.runs.runner import Result, run
    from dsim.runtimes.programs.program import program
    from dsim.search.fuzz.api import fuzz
    from dsim.search.fuzz.search import FuzzResult
    from dsim.search.shrink.api import ShrinkResult, shrink
    from dsim.world.disk import TORN
    from dsim.world.host import Host
    from dsim_traces.durations import MS, SECOND
    from dsim_traces.errors import UsageError
    from dsim_traces.histories.formats import HistoryFormat
    from dsim_traces.histories.recorder import Recorder
    from dsim_traces.reader import read_trace
    from dsim_traces.records import Violation
    from dsim_verify import HistoryResult, Model, Refuse, check_history
    from dsim_verify.user_checkers import EventChecker, HistoryChecker

__all__ = [
    "MS",
    "SECOND",
    "TORN",
    "Duration",
    "EventChecker",
    "FuzzResult",
    "HistoryChecker",
    "HistoryFormat",
    "HistoryResult",
    "Host",
    "Model",
    "Network",
    "Option",
    "Recorder",
    "Refuse",
    "Replay",
    "Result",
    "ShrinkResult",
    "Simulation",
    "UsageError",
    "Verification",
    "Violation",
    "__version__",
    "check_history",
    "fuzz",
    "maelstrom",
    "program",
    "read_trace",
    "regression_tests",
    "replay",
    "run",
    "scenario",
    "shrink",
    "verify",
]

# Names are imported on first use, so that `dsim --help` and pytest start without SimPy.
_HOMES = {
    "dsim.adapters.regressions": ("regression_tests",),
    "dsim.search.fuzz.api": ("fuzz",),
    "dsim.runs.replay": ("Replay", "replay"),
    "dsim.runs.runner": ("Result", "run"),
    "dsim.kernel.parameters": ("Duration", "Option"),
    "dsim.kernel.scenario": ("scenario",),
    "dsim.kernel.simulation": ("Simulation",),
    "dsim.world.disk": ("TORN",),
    "dsim.world.host": ("Host",),
    "dsim.runtimes.programs.program": ("program",),
    "dsim.maelstrom_harness.factory": ("maelstrom",),
    "dsim.network": ("Network",),
    "dsim_traces.durations": ("MS", "SECOND"),
    "dsim_traces.errors": ("UsageError",),
    "dsim_traces.histories.recorder": ("Recorder",),
    "dsim.search.shrink.api": ("ShrinkResult", "shrink"),
    "dsim.search.fuzz.search": ("FuzzResult",),
    "dsim_traces.reader": ("read_trace",),
    "dsim_traces.records": ("Violation",),
    "dsim_traces.histories.formats": ("HistoryFormat",),
    "dsim.notebook.verification": ("Verification", "verify"),
    "dsim_verify.user_checkers": ("EventChecker", "HistoryChecker"),
    "dsim_verify": ("HistoryResult", "Model", "Refuse", "check_history"),
}

if not TYPE_CHECKING:

    def __getattr__(name):
        for module, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(import_module(module), name)
                return globals()[name]
        if name in ("consensus", "netcode"):
            return import_module(f"dsim.{name}")
        raise AttributeError(f"module 'dsim' has no attribute {name!r}")

    def __dir__():
        return __all__
