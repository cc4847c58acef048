"""The scenario that a script is: one host, which runs it as a program."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from dsim.kernel.parameters import Option, parameters_of
from dsim.kernel.scenario import Scenario
from dsim.kernel.simulation import Simulation
from dsim.network import Network
from dsim.runs.hash_seed import hash_seed_in_use
from dsim.runtimes.programs.endless import watch_for_no_end
from dsim.runtimes.programs.launch import Launch
from dsim.runtimes.programs.program import program
from dsim_traces.errors import UsageError

HOST = "main"


class _Script:
    def __init__(self, path: str) -> None:
        self._path = self.dsim_file = f"./{path}" if path.startswith("-") else path
        Launch.of((self._path,))

    def __call__(
        self,
        sim: Simulation,
        args: Annotated[
            Sequence[str], Option("The script's arguments. Write them last, after --.")
        ] = (),
        fresh: Annotated[
            Sequence[str], Option("An installed package to import afresh in each run. Repeatable.")
        ] = (),
        patience: Annotated[
            int, Option("Give up when daemons alone have woken this often.", min=1)
        ] = 5_000,
    ) -> None:
        if not isinstance(args, tuple | list):
            raise UsageError(f'args takes a list, such as ["--port", "80"], not {args!r}')
        if not isinstance(fresh, tuple | list | str):
            raise UsageError(f'fresh takes a list, such as ["requests"], not {fresh!r}')
        sim.versions["hash seed"] = hash_seed_in_use()
        host = Network(sim).host(HOST, program(self._path, *args, fresh=fresh))
        watch_for_no_end(host, Path(self._path).name, patience)


def script_scenario(path: str) -> Scenario:
    function = _Script(path)
    return Scenario(Path(path).name, function, 1, parameters_of(function.__call__))
