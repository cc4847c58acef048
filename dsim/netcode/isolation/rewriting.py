"""Recompiles a game's functions so that they ask dsim for the order of a set.

No hook fires when Python goes through a set, and the hash of a string is fixed for a whole process.
So each expression that may be gone through is wrapped in a call. The sets stay real sets.
"""

import ast
import linecache
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from types import CodeType
from typing import Any

# The globals that rewritten code calls, with a value and with a function.
ORDERED, CONSUMER = "__dsim_ordered__", "__dsim_consumer__"
# Functions that may go through an argument. `pop`, `hash` and `update` are special cases.
CONSUMERS = frozenset(
    {
        *("list", "tuple", "iter", "enumerate", "zip", "map", "filter", "dict", "deque", "join"),
        *("sorted", "min", "max", "sum", "any", "all", "extend", "extendleft", "fromkeys", "chain"),
        *("from_iterable", "islice", "cycle", "product", "combinations", "permutations", "reduce"),
        *("accumulate", "groupby", "pairwise", "starmap", "zip_longest", "takewhile", "dropwhile"),
        *("nsmallest", "nlargest", "Counter", "OrderedDict", "prod", "pop", "hash"),
        "update",
    }
)
_NEVER_SETS = (ast.List, ast.Tuple, ast.ListComp, ast.GeneratorExp, ast.Constant, ast.Dict)


@dataclass(frozen=True)
class Rewritten:
    # By the code as Python compiled it. Code whose file has changed since is not found here.
    codes: dict[CodeType, CodeType] = field(default_factory=dict)
    seeds_on_import: bool = False
    # Variables that get a generator without a seed on import.
    unseeded: frozenset[str] = frozenset()


def rewritten(file: str) -> Rewritten:
    linecache.checkcache(file)
    return _rewritten("".join(linecache.getlines(file)), file)


@lru_cache(maxsize=1_024)
def _rewritten(source: str, file: str) -> Rewritten:
    try:
        with warnings.catch_warnings(action="ignore"):  # The import has shown them.
            tree = ast.parse(source)
            plain = compile(source, file, "exec", dont_inherit=True)
            wrapped = ast.fix_missing_locations(_Wrapper().visit(ast.parse(source)))
            changed = compile(wrapped, file, "exec", dont_inherit=True)
    except (SyntaxError, ValueError):
        return Rewritten()
    by_place = {_place(code): code for code in _codes_in(changed)}
    places = [_place(code) for code in _codes_in(plain)]
    codes = {
        code: by_place[place]
        for code, place in zip(_codes_in(plain), places, strict=True)
        # Two lambdas on one line cannot be told apart.
        if place in by_place and (code.co_name != "<lambda>" or places.count(place) == 1)
    }
    classes = [each.body for each in tree.body if isinstance(each, ast.ClassDef)]
    seeds, unseeded = False, set()
    for statement in (each for body in (tree.body, *classes) for each in body):
        match statement:
            case ast.Expr(ast.Call(function, [_, *_])):
                seeds |= ast.unparse(function) in ("random.seed", "seed")
            case ast.Assign([ast.Name(name)], ast.Call(function, [], [])) | ast.AnnAssign(
                ast.Name(name), _, ast.Call(function, [], [])
            ) if _name_of(function) in ("Random", "default_rng"):
                unseeded.add(name)
    return Rewritten(codes, seeds, frozenset(unseeded))


def _place(code: CodeType) -> tuple[str, int]:
    return code.co_qualname, code.co_firstlineno


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _codes_in(constant)


def _name_of(function: ast.expr) -> str | None:
    return getattr(function, "id", None) or getattr(function, "attr", None)


def _wrapped(helper: str, value: ast.expr) -> ast.expr:
    if isinstance(value, _NEVER_SETS):
        return value
    return ast.copy_location(ast.Call(ast.Name(helper, ast.Load()), [value], []), value)


class _Wrapper(ast.NodeTransformer):
    def visit(self, node: Any) -> Any:
        self.generic_visit(node)
        match node:
            case ast.For() | ast.comprehension():
                node.iter = _wrapped(ORDERED, node.iter)
            case (
                ast.Starred(ctx=ast.Load())
                | ast.YieldFrom()
                | ast.Assign(targets=[ast.Tuple() | ast.List() | ast.Subscript(slice=ast.Slice())])
                | ast.AugAssign(op=ast.Add(), value=ast.Name() | ast.Attribute() | ast.Call())
                | ast.AugAssign(op=ast.Add(), value=ast.Set() | ast.SetComp())
            ):
                node.value = _wrapped(ORDERED, node.value)
            case ast.Call(func=function) if _name_of(function) in CONSUMERS:
                node.func = _wrapped(CONSUMER, function)
        return node
