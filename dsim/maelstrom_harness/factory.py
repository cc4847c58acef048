"""`dsim.maelstrom`, and the scenario that `--maelstrom` makes of a script."""

import inspect
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from dsim.kernel.parameters import Option
from dsim.kernel.scenario import Scenario
from dsim.kernel.simulation import Simulation
from dsim.maelstrom_harness.scenario import set_up
from dsim.runs.hash_seed import is_script
from dsim.runtimes.programs.launch import Launch
from dsim_traces.errors import InputError


def maelstrom(
    script: str | os.PathLike[str], workload: str, **options: object
) -> Callable[..., None]:
    """A scenario in which copies of `script` are Maelstrom nodes. `fuzz` keeps `options` fixed."""
    given = {**options, "maelstrom": workload}
    if type(given.get("concurrency")) is int:
        given["concurrency"] = str(given["concurrency"])
    path = os.fspath(script)
    checked = node_scenario(path).resolve(given)
    return _Nodes(path, {name: checked[name] for name in given})


def node_scenario(path: str) -> Scenario:
    _refuse_other_languages(path)
    return Scenario.of(_Nodes(f"./{path}" if path.startswith("-") else path, {}))


class _Nodes:
    """It can be pickled and goes by its script's name, so runs and traces treat it as a script."""

    dsim_is_script = True

    def __init__(self, path: str, fixed: Mapping[str, Any]) -> None:
        self.dsim_file, self._fixed = path, fixed
        Launch.of((path,))

    def dsim_name(self) -> str:
        return Path(self.dsim_file).name

    @property
    def __signature__(self) -> inspect.Signature:
        sim, *options = inspect.signature(partial(set_up, self.dsim_file)).parameters.values()
        return inspect.Signature([sim, *map(self._as_fixed, options)])

    def __call__(self, sim: Simulation, **options: Any) -> None:
        set_up(self.dsim_file, sim, **{**self._fixed, **options})

    def _as_fixed(self, parameter: inspect.Parameter) -> inspect.Parameter:
        if parameter.name not in self._fixed:
            return parameter
        hint = parameter.annotation
        notes = [replace(it, draw=()) if isinstance(it, Option) else it for it in hint.__metadata__]
        annotate: Any = Annotated
        undrawn = annotate[(hint.__origin__, *notes)]
        return parameter.replace(default=self._fixed[parameter.name], annotation=undrawn)


def _refuse_other_languages(path: str) -> None:
    try:
        with Path(path).open("rb") as file:
            first = file.readline(200)
    except OSError as error:
        raise InputError(path, None, f"cannot be read: {error.strerror}") from None
    if is_script(path):
        return
    if first.startswith(b"#!") and b"python" in first:
        raise InputError(path, None, "a node's name must end in .py. Rename it, or link to it")
    raise InputError(
        path,
        None,
        "is not a Python script, and dsim can only simulate Python. Run it under Maelstrom, and "
        "check the history that Maelstrom saves: dsim verify store/latest/history.edn",
    )
