"""The scenario that a script is: one host, which runs it as a program."""

import ast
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
    _refuse_if_only_definitions(path)
    return Scenario(Path(path).name, function, 1, parameters_of(function.__call__))


def _refuse_if_only_definitions(path: str) -> None:
    """A file of scenarios or of tests would pass as a script, with none of them run."""
    body = ast.parse(Path(path).read_bytes()).body if Path(path).is_file() else []
    used = {node.id for each in body for node in ast.walk(each) if isinstance(node, ast.Name)}
    unused = [
        each
        for each in body
        if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
        and each.name not in used
    ]
    made_by_dsim = any(
        isinstance(each, ast.Assign) and ast.unparse(each.value).startswith("dsim.")
        for each in body
    )
    if made_by_dsim or any(map(_is_scenario, unused)):
        raise UsageError(f"{path} defines a scenario. Name the function too: {path}:FUNCTION")
    has_tests = any(each.name.startswith(("test_", "Test")) for each in unused)
    if has_tests and not any(map(_does_something, body)):
        raise UsageError(f"{path} defines tests and runs none. Try: pytest --dsim {path}")


def _is_scenario(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> bool:
    if any(ast.unparse(each).startswith("dsim.scenario") for each in node.decorator_list):
        return True
    return isinstance(node, ast.FunctionDef) and [it.arg for it in node.args.args[:1]] == ["sim"]


def _does_something(node: ast.stmt) -> bool:
    if isinstance(node, ast.Expr):
        return not isinstance(node.value, ast.Constant)
    return isinstance(node, ast.If | ast.For | ast.While | ast.With | ast.Try | ast.Raise)
