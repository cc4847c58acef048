"""Tells from its source whether a scenario runs programs. Nothing is imported to find out."""

import ast
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from dsim.patching.ownership import Owner, owner_of

_RUNNERS = ("program", "maelstrom")


def uses_programs(code: str) -> bool:
    """`code` is CODE. The modules of the user's own that it imports are searched too."""
    place = code.rpartition(":")[0]
    folders = [Path.cwd(), *map(Path, sys.path)]
    if place.endswith(".py"):
        folders.insert(0, Path(place).parent)
        waiting = [Path(place)]
    else:
        waiting = list(_files_of(place, folders))
    seen: set[Path] = set()
    while waiting:
        if (path := waiting.pop()) in seen:
            continue
        seen.add(path)
        try:
            nodes = list(ast.walk(ast.parse(path.read_bytes())))
        except (OSError, SyntaxError, ValueError, RecursionError):
            continue  # Loading the scenario says what is wrong.
        if _names_program(nodes):
            return True
        for level, name in _imports_in(nodes):
            waiting += _files_of(
                name, path.absolute().parents[level - 1 :][:1] if level else folders
            )
    return False


def _names_program(nodes: list[ast.AST]) -> bool:
    aliases = [each for each in nodes if isinstance(each, ast.alias) and each.name == "dsim"]
    names = {"dsim", *(each.asname for each in aliases)}
    for node in nodes:
        match node:
            case ast.Attribute(value=ast.Name(id=name), attr=attr) if (
                name in names and attr in _RUNNERS
            ):
                return True
            case ast.ImportFrom(module="dsim") if any(it.name in _RUNNERS for it in node.names):
                return True
    return False


def _imports_in(nodes: list[ast.AST]) -> Iterator[tuple[int, str]]:
    """Each has its number of leading dots. What `from` takes may be a module or not."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from ((0, each.name) for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ((node.level, f"{node.module or ''}.{each.name}") for each in node.names)


def _files_of(module: str, folders: Sequence[Path]) -> Iterator[Path]:
    """The module's own file, and those of the packages around it."""
    parts = [part for part in module.split(".") if part.isidentifier()]
    for folder in folders:
        for depth in range(1, len(parts) + 1):
            stem = folder.joinpath(*parts[:depth]).absolute()
            for path in stem.with_suffix(".py"), stem / "__init__.py":
                if path.is_file() and owner_of(".".join(parts[:depth]), str(path)) is Owner.USER:
                    yield path
