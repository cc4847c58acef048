"""The mistakes that can be made in one function, each as a rewrite of its syntax tree."""

import ast
from collections.abc import Iterator
from copy import deepcopy
from typing import NamedTuple

_NEAR_MISS = {ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.GtE, ast.GtE: ast.Gt}
_OPPOSITE = {"min": "max", "max": "min"}
_SAVES = ("save", "compact", "_save_vote", "_save_entries", "_save_snapshot", "_save_promise")
# The calls that bring a server's state up to date.
_UPDATES = (
    *("_become_follower", "_reset_election_timer", "cancel_timer", "set_timer", "restore"),
    *("_raise_promise", "_remember", "_adopt", "_compact", "_on_progress", "_advance_commit"),
)


class Rewrite(NamedTuple):
    kind: str
    old: ast.AST
    new: ast.AST


def rewrites(node: ast.AST) -> Iterator[Rewrite]:
    """What a server reports is left alone, since a wrong report is no mistake in the algorithm."""
    if _called(node) == "emit":
        return
    for kind, mistakes in _KINDS.items():
        for old, new in mistakes(node):
            yield Rewrite(kind, old, new)
    for child in ast.iter_child_nodes(node):
        yield from rewrites(child)


_Changes = Iterator[tuple[ast.AST, ast.AST]]


def _dropped_conditions(node: ast.AST) -> _Changes:
    match node:
        case ast.BoolOp(op, values):
            for dropped in values:
                rest = [value for value in values if value is not dropped]
                yield node, ast.BoolOp(op, rest) if len(rest) > 1 else rest[0]
        case ast.If(test, body, []) if not isinstance(test, ast.BoolOp):
            if (
                len(body) == 1
                and isinstance(body[0], ast.Expr)
                and _called(body[0].value) == "emit"
            ):
                return
            # Without its condition, an early exit never happens, and anything else always does.
            leaves = isinstance(body[-1], ast.Return | ast.Raise | ast.Break)
            if not any(isinstance(part, ast.NamedExpr) for part in ast.walk(test)):
                yield test, ast.Constant(not leaves)
        case ast.match_case(guard=ast.Compare() as guard):
            yield guard, ast.Constant(True)


def _wrong_comparisons(node: ast.AST) -> _Changes:
    match node:
        case ast.Compare(left, [op], [right]):
            if type(op) in _NEAR_MISS:
                yield node, ast.Compare(left, [_NEAR_MISS[type(op)]()], [right])
            elif isinstance(op, ast.Eq) and ast.unparse(right).endswith(("term", "ballot")):
                yield node, ast.Compare(left, [ast.LtE()], [right])
            if isinstance(left, ast.Tuple) and isinstance(right, ast.Tuple):
                for one, other in zip(left.elts, right.elts, strict=True):
                    yield node, ast.Compare(one, [op], [other])
        case ast.Call(ast.Name(name), [_, _] as both) if name in _OPPOSITE:
            for kept in both:
                yield node, kept
        case ast.Attribute(attr="quorum"):
            yield node, ast.BinOp(node, ast.Sub(), ast.Constant(1))


def _lost_saves(node: ast.AST) -> _Changes:
    match node:
        case ast.Expr(ast.Call() as call) if _called(call) in _SAVES:
            yield node, ast.Pass()
            if _called(call) == "save" and not call.keywords:
                no_wait = ast.keyword("wait", ast.Constant(False))
                yield call, ast.Call(call.func, call.args, [no_wait])
        case ast.Call(args=[ast.List(records) as written]) if _called(node) == "compact":
            for lost in records:
                yield written, ast.List([each for each in records if each is not lost], ast.Load())


def _stale_state(node: ast.AST) -> _Changes:
    match node:
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
            for place, target in enumerate(targets):
                if isinstance(target, ast.Attribute):
                    new = deepcopy(node)
                    new.targets = [ast.Tuple(targets[:place] + targets[place + 1 :], ast.Store())]
                    new.value = ast.Tuple(values[:place] + values[place + 1 :], ast.Load())
                    yield node, new
        case ast.Assign([ast.Attribute(), *_]) | ast.AugAssign(ast.Attribute()):
            yield node, ast.Pass()
        case ast.Expr(call) if _called(call) in _UPDATES:
            yield node, ast.Pass()


def _called(node: ast.AST) -> str | None:
    is_method_call = isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)
    return node.func.attr if is_method_call else None


_KINDS = {
    "dropped-condition": _dropped_conditions,
    "wrong-comparison": _wrong_comparisons,
    "lost-save": _lost_saves,
    "stale-state": _stale_state,
}
