"""Finds what a line is about to do with sets and addresses.

No hook fires when Python iterates over a set or formats an object. So the syntax says which
expressions a line iterates over, formats or hashes, and their live values say whether that matters.
"""

import ast
import inspect
import linecache
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import islice
from types import FrameType
from typing import Any, Literal

from dsim.patching.addresses import address_hash
from dsim.search.audit.trials import Cause

Use = Literal["iterate", "format", "hash", "pass"]

_ITERATORS = {
    *("list", "tuple", "iter", "enumerate", "zip", "map", "filter", "dict", "deque", "join"),
    *("extend", "fromkeys", "chain", "islice", "cycle", "product", "combinations", "permutations"),
}
_ORDERLESS = {"sorted", "min", "max", "set", "frozenset", "any", "all", "sum", "len"}
_SET_METHODS = {"union", "intersection", "difference", "symmetric_difference", "copy"}
_SAMPLE = 16
_UNKNOWN: Any = object()
_SETS = (set, frozenset)
_KEYS: Any = type({}.keys())


def hazards_at(frame: FrameType) -> Iterator[tuple[Cause, str]]:
    for use, expression in _uses(frame.f_code.co_filename).get(frame.f_lineno, ()):
        value = _peek(expression, frame)
        if value is _UNKNOWN:
            continue
        cause: Cause | None = None
        text = ""
        if use == "pass":
            cause, text = "address" if value is id else None, "`{}` gives addresses"
        elif use == "hash":
            cause, text = _hashed_by(value), "hash({}) differs between processes"
        elif type(value) in _SETS and len(value) > 1:
            cause, text = _hashed_by(tuple(islice(value, _SAMPLE))), "the set `{}` is gone through"
            text += ", in the order of its members' " + (
                "addresses" if cause == "address" else "hashes"
            )
        elif use == "format" and _prints_address(type(value)):
            cause, text = "address", "the default repr of `{}` holds its address"
        if cause:
            yield cause, text.format(_text(expression))


@cache
def _text(expression: ast.expr) -> str:
    return ast.unparse(expression)[:60]


def _prints_address(kind: Any) -> bool:
    return kind.__repr__ is object.__repr__ and kind.__str__ is object.__str__


def _hashed_by(value: Any, depth: int = 0) -> Cause | None:
    kind: Any = type(value)
    if kind.__hash__ is object.__hash__:
        # In a simulated process, most objects get their hash from the seed instead.
        return "address" if hash(value) == address_hash(value) else None
    if issubclass(kind, int | float) or depth > 4:
        return None
    if issubclass(kind, tuple | frozenset):
        parts = value
    elif hasattr(kind, "__dataclass_fields__"):
        parts = [inspect.getattr_static(value, name, 0) for name in kind.__dataclass_fields__]
    else:
        return "set order"
    return next(filter(None, (_hashed_by(each, depth + 1) for each in parts)), None)


@cache
def _uses(file: str) -> dict[int, list[tuple[Use, ast.expr]]]:
    try:
        tree = ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError):
        return {}
    uses = defaultdict(list)
    harmless: set[ast.AST] = set()
    for node in ast.walk(tree):  # Parents come first.
        if _called(node) in _ORDERLESS and isinstance(node, ast.Call) and not node.keywords:
            harmless.update(node.args)
        for use, expression in _uses_in(node):
            if use != "iterate" or node not in harmless:
                uses[expression.lineno].append((use, expression))
    return uses


def _called(node: ast.AST) -> str | None:
    function = getattr(node, "func", None)
    return getattr(function, "id", None) or getattr(function, "attr", None)


def _uses_in(node: ast.AST) -> Iterator[tuple[Use, ast.expr]]:
    name = _called(node)
    if isinstance(node, ast.Call):
        # No hook sees one built-in call another, as in `sorted(peers, key=id)`.
        passed = [*node.args[: name == "map"], *(k.value for k in node.keywords if k.arg == "key")]
        yield from (("pass", each) for each in passed)
    match node:
        case ast.For(iter=one) | ast.Starred(value=one) | ast.YieldFrom(value=one):
            yield "iterate", one
        case ast.Assign(targets=[ast.Tuple() | ast.List()], value=one):
            yield "iterate", one
        case ast.AugAssign(op=ast.Add(), value=one):
            yield "iterate", one
        case ast.ListComp() | ast.GeneratorExp() | ast.DictComp():
            yield from (("iterate", each.iter) for each in node.generators)
        case ast.FormattedValue(value=one) | ast.BinOp(ast.Constant(str()), ast.Mod(), one):
            yield "format", one
        case ast.Call(func=ast.Attribute(value=one, attr="pop"), args=[]):
            yield "iterate", one
        case ast.Call(args=given) if name in _ITERATORS or (name in _ORDERLESS and node.keywords):
            yield from (("iterate", each) for each in given)
        case ast.Call(args=given) if name in ("str", "repr", "format"):
            yield from (("format", each) for each in given)
        case ast.Call(args=[one]) if name == "hash":
            yield "hash", one


def _peek(node: ast.expr, frame: FrameType) -> Any:
    """The value, as far as it can be had without running the user's code.

    A set that the line has yet to build is stood in for by one with the same kinds of member.
    """
    match node:
        case ast.Constant(value):
            return value
        case ast.JoinedStr():
            return ""
        case ast.Name(name):
            scopes = frame.f_locals, frame.f_globals, frame.f_builtins
            return next((scope[name] for scope in scopes if name in scope), _UNKNOWN)
        case ast.Attribute(owner, name):
            holder = _peek(owner, frame)
            value = inspect.getattr_static(holder, name, _UNKNOWN)
            if inspect.ismemberdescriptor(value):
                return getattr(holder, name, _UNKNOWN)
            return _UNKNOWN if hasattr(type(value), "__get__") else value
        case ast.Subscript(owner, index) | ast.Call(ast.Attribute(owner, "get"), [index, *_]):
            return _item(_peek(owner, frame), _peek(index, frame))
        case ast.Tuple(parts) | ast.List(parts):
            return tuple(each for part in parts if (each := _peek(part, frame)) is not _UNKNOWN)
        case ast.Set(parts):
            return _set_of([_peek(part, frame) for part in parts])
        case ast.SetComp():
            return {"members", "not yet known"}
        case ast.Call(ast.Name("set" | "frozenset"), [source]):
            return _set_of(_peek(source, frame))
        case ast.Call(ast.Attribute(owner, "keys"), []):
            holder = _peek(owner, frame)
            return dict.keys(holder) if isinstance(holder, dict) else _UNKNOWN
        case ast.Call(ast.Attribute(owner, method)) if method in _SET_METHODS:
            return value if type(value := _peek(owner, frame)) in _SETS else _UNKNOWN
        case ast.BinOp(left, ast.Sub() | ast.BitOr() | ast.BitAnd() | ast.BitXor(), right):
            sides = [_peek(left, frame), _peek(right, frame)]
            sets = [side for side in sides if type(side) in (*_SETS, _KEYS)]
            if sets:
                return _set_of([each for side in sets for each in islice(side, _SAMPLE // 2)])
        case ast.Call(ast.Name(name)):
            kind: Any = _peek(ast.Name(name), frame)
            is_plain = issubclass(type(kind), type) and kind.__new__ is object.__new__
            if is_plain and kind.__hash__ is object.__hash__:
                return object() if _prints_address(kind) else _UNKNOWN
    return _UNKNOWN


def _item(container: Any, key: Any) -> Any:
    if isinstance(container, dict) and type(key) in (str, int):
        return dict.get(container, key, _UNKNOWN)
    if type(container) in (list, tuple) and type(key) is int and abs(key) < len(container):
        return container[key]
    return _UNKNOWN


def _set_of(members: Any) -> Any:
    if type(members) not in (list, tuple, dict, _KEYS, *_SETS):
        return {"members", "not yet known"} if members is _UNKNOWN else _UNKNOWN
    causes = ["set order" if m is _UNKNOWN else _hashed_by(m) for m in islice(members, _SAMPLE)]
    stand_ins = {"address": lambda _: object(), "set order": str, None: int}
    return {stand_ins[cause](number) for number, cause in enumerate(causes)}
