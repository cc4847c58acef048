"""Makes the mutants of Raft and Multi-Paxos: copies with one mistake each."""

import ast
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from types import ModuleType
from unittest.mock import patch

from rewrites import Rewrite, rewrites

from dsim.consensus import cluster

HALVES = ("tuning", "held-out")


@dataclass(frozen=True)
class Original:
    # Each imports only earlier ones, and the last has the class.
    modules: tuple[str, ...]
    class_name: str
    check: str


ORIGINALS = {
    "raft": Original(("dsim.consensus.raft.log", "dsim.consensus.raft.server"), "Raft", "raft"),
    "multipaxos": Original(
        tuple(f"dsim.consensus.paxos.{name}" for name in ("acceptor", "replica", "multi")),
        "MultiPaxos",
        "paxos",
    ),
}
# Multi-Paxos overrides these, so a mistake in them would never run.
_UNUSED = ("Acceptor._scope", "Acceptor._accepted_for", "Acceptor._announce_promise")


@dataclass(frozen=True)
class Mutant:
    """Its name has no line number, so edits to other functions leave it in the same half."""

    name: str
    algorithm: str
    module: str
    function: str
    # Its place among the function's rewrites.
    place: int
    change: str

    @property
    def half(self) -> str:
        return HALVES[sha256(self.name.encode()).digest()[0] % 2]

    def build(self) -> type:
        """The algorithm's class with the mistake in it. The real modules stay as they are."""
        original = ORIGINALS[self.algorithm]
        trees = {name: _tree(name) for name in original.modules}
        function = dict(_functions(trees[self.module]))[self.function]
        _Replace(list(rewrites(function))[self.place]).visit(function)
        with patch.dict(sys.modules):
            for name, tree in trees.items():
                module = sys.modules[name] = ModuleType(name)
                code = compile(ast.fix_missing_locations(tree), f"<mutant of {name}>", "exec")
                exec(code, vars(module))
        return getattr(module, original.class_name)

    def scenario(self) -> Callable[..., None]:
        return cluster(self.build(), checks=[ORIGINALS[self.algorithm].check])


def mutants() -> list[Mutant]:
    """In the order of their hashes, so that the first few are a fair sample."""
    found = []
    for algorithm, original in ORIGINALS.items():
        for module in original.modules:
            for function, tree in _functions(_tree(module)):
                counts: Counter[str] = Counter()
                for place, (kind, old, new) in enumerate(rewrites(tree)):
                    counts[kind] += 1
                    name = f"{algorithm}/{function}/{kind}-{counts[kind]}"
                    change = f"{ast.unparse(old)}  ->  {ast.unparse(new)}"
                    found.append(Mutant(name, algorithm, module, function, place, change))
    return sorted(found, key=lambda mutant: sha256(mutant.name.encode()).digest()[1:])


def _tree(module: str) -> ast.Module:
    return ast.parse(Path(import_module(module).__file__).read_text(encoding="utf-8"))


def _functions(tree: ast.Module) -> Iterator[tuple[str, ast.FunctionDef]]:
    for owner in (node for node in tree.body if isinstance(node, ast.ClassDef)):
        for node in owner.body:
            if isinstance(node, ast.FunctionDef) and node.name != "__init__":
                name = f"{owner.name}.{node.name}"
                if name not in _UNUSED:
                    yield name, node


class _Replace(ast.NodeTransformer):
    def __init__(self, rewrite: Rewrite) -> None:
        self._rewrite = rewrite

    def visit(self, node: ast.AST) -> ast.AST:
        return self._rewrite.new if node is self._rewrite.old else self.generic_visit(node)
