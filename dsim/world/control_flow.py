"""Where a suspended function can go from the point at which it waits, read from its bytecode."""

import dis
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType

_RETURNS = ("RETURN_VALUE", "RETURN_CONST")
_NO_NEXT = (*_RETURNS, "RAISE_VARARGS", "RERAISE", "JUMP_FORWARD", "JUMP_BACKWARD")
# An `await` or a `yield from` is a small loop of its own, which this closes.
_RESEND = "JUMP_BACKWARD_NO_INTERRUPT"


@dataclass(frozen=True)
class Position:
    # Without an exception, that is.
    can_return: bool
    is_in_loop: bool
    is_in_for_loop: bool
    # The attributes that the code names on its way here: from its start, and within its loop.
    names_before: frozenset[str]
    names_before_in_loop: frozenset[str]


@lru_cache(maxsize=256)
def position_in(code: CodeType, offset: int) -> Position:
    instructions = list(dis.get_instructions(code))
    forward: dict[int, list[int]] = defaultdict(list)
    backward: dict[int, list[int]] = defaultdict(list)
    for each, following in zip(instructions, [*instructions[1:], None], strict=True):
        targets = [each.argval] if each.opcode in dis.hasjrel and each.opname != _RESEND else []
        if following and each.opname not in _NO_NEXT:
            targets.append(following.offset)
        for target in targets:
            forward[each.offset].append(target)
            backward[target].append(each.offset)
    here = max(each.offset for each in instructions if each.offset <= offset)
    ahead, behind = _reached(forward, here), _reached(backward, here)
    before = [each for each in instructions if each.offset < here and each.offset in behind]
    in_loop = [each for each in before if each.offset in ahead]
    return Position(
        can_return=any(each.opname in _RETURNS and each.offset in ahead for each in instructions),
        is_in_loop=here in ahead,
        is_in_for_loop=any(each.opname == "FOR_ITER" and each.argval > here for each in in_loop),
        names_before=_attributes(before),
        names_before_in_loop=_attributes(in_loop),
    )


@lru_cache(maxsize=256)
def names_in_endless_loop(code: CodeType, offset: int) -> frozenset[str] | None:
    """All that the loop names, or None if it has a branch, and so perhaps a way out."""
    instructions = list(dis.get_instructions(code))
    end = next((i for i in instructions if i.offset >= offset and _branches(i)), None)
    if end is None or end.opname != "JUMP_BACKWARD" or end.argval > offset:
        return None
    body = [each for each in instructions if end.argval <= each.offset < end.offset]
    if any(map(_branches, body)):
        return None
    loads = [i.argval for i in body if "LOAD_" in i.opname and i.opcode not in dis.hasconst]
    names = (name for each in loads for name in (each if isinstance(each, tuple) else [each]))
    return frozenset(name for name in names if isinstance(name, str))


def _branches(instruction: dis.Instruction) -> bool:
    return instruction.opcode in dis.hasjrel or instruction.opname in _NO_NEXT


def _reached(edges: Mapping[int, list[int]], start: int) -> set[int]:
    found, stack = set(), list(edges[start])
    while stack:
        if (offset := stack.pop()) not in found:
            found.add(offset)
            stack += edges[offset]
    return found


def _attributes(instructions: list[dis.Instruction]) -> frozenset[str]:
    return frozenset(i.argval for i in instructions if i.opname in ("LOAD_ATTR", "LOAD_METHOD"))
