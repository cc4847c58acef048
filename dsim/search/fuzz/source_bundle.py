"""Packs a scenario's source for machines that cannot see this disk."""

import ast
import site
import sys
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from dsim.runs.hash_seed import is_script
from dsim.search.fuzz.target import Target
from dsim_traces.errors import InputError, UsageError

MAX_BYTES = 50_000_000
_OURS = ("dsim", "dsim_traces", "dsim_verify", "__main__")


@dataclass(frozen=True)
class SourceBundle:
    # It names the scenario from inside the folder that holds `files`.
    target: Target
    files: dict[str, bytes]
    seed_timeout_s: float


def pack(target: Target, seed_timeout_s: float) -> SourceBundle:
    """The scenario's file and all that it imports, but for what is installed."""
    assert isinstance(target.source, str)
    place, _, function = target.source.rpartition(":")
    if is_script(target.source):
        path = Path(target.source).resolve()
        files = _gather(path.parent, {path.name: path})
        target = replace(target, source=path.name)
    elif place.endswith(".py"):
        path = Path(place).resolve()
        files = _gather(path.parent, {path.name: path})
        target = replace(target, source=f"{path.name}:{function}")
    else:
        files = _gather(Path.cwd(), dict(_located(place, Path.cwd()))) if place else {}
    return SourceBundle(target, files, seed_timeout_s)


def _gather(root: Path, pending: dict[str, Path]) -> dict[str, bytes]:
    if not pending:
        return {}
    # Those that are loaded already cover importlib; reading the source covers late imports.
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and Path(file).is_relative_to(root):
            pending.update(_located(name, root))
    files: dict[str, bytes] = {}
    size = 0
    while pending:
        relative, path = pending.popitem()
        try:
            files[relative] = source = path.read_bytes()
        except OSError as error:
            raise InputError(str(path), None, f"cannot be read: {error.strerror}") from None
        if (size := size + len(source)) > MAX_BYTES:
            raise UsageError("the scenario imports over 50 MB of source. Install it on the workers")
        for name in _imports(source, relative.split("/")[:-1]):
            pending.update(each for each in _located(name, root) if each[0] not in files)
    return files


def _imports(source: bytes, package: list[str]) -> Iterator[str]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return  # A run that imports it says so.
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else []
            base = [*base, node.module] if node.module else base
            yield from (".".join([*base, alias.name]) for alias in node.names)


def _located(name: str, root: Path) -> Iterator[tuple[str, Path]]:
    """The files of a module and of the packages around it, each with its place in the bundle."""
    parts = name.split(".")
    if parts[0] in _OURS or parts[0] in sys.stdlib_module_names or not all(parts):
        return
    paths = sysconfig.get_paths()
    installed = [paths["stdlib"], *site.getsitepackages(), site.getusersitepackages()]
    folders = [root, *(Path(entry).absolute() for entry in sys.path)]
    folders = [each for each in folders if not any(map(each.is_relative_to, installed))]
    for depth in range(1, len(parts) + 1):
        stem = "/".join(parts[:depth])
        names = (f"{stem}/__init__.py", f"{stem}.py")
        found = [(it, folder / it) for folder in folders for it in names if (folder / it).is_file()]
        yield from found[:1]
