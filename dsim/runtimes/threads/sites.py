"""Finds the instructions at which a thread can lose its turn, and says what each one does.

They are those that touch what another thread can reach: attributes, items, globals, closure
variables and calls. The names come from the bytecode alone. They steer the search and word the
report, and a wrong one can hide no interleaving.
"""

import builtins
import dis
from collections import defaultdict
from dataclasses import dataclass
from pathlib import PurePath
from types import CodeType
from typing import Literal
from zlib import crc32

# An "idle loop" is a `while` that sets no local variable, and a "loop" is any other `while`.
Action = Literal["read", "write", "call", "sync", "for", "loop", "idle loop"]

_VARIABLES = ("GLOBAL", "NAME", "DEREF")
_CALLS = ("CALL", "CALL_KW", "CALL_FUNCTION_EX")
_ITEM_READS = ("BINARY_SUBSCR", "BINARY_SLICE")
_ITEM_WRITES = {"STORE_SUBSCR": 2, "DELETE_SUBSCR": 2, "STORE_SLICE": 3}
_MAKES_A_VALUE = ("BUILD_", "BINARY_", "UNARY_", "LOAD_", "COMPARE_", "FORMAT_", "PUSH_NULL")
# Calls that change nothing, so that a loop with no others is only waiting.
_QUERIES = frozenset(
    {"is_set", "locked", "empty", "full", "qsize", "is_alive", "done", "running", "len", "sleep"}
    | {"time", "monotonic", "perf_counter", "now", "all", "any", "bool", "isinstance"}
)


@dataclass(frozen=True, slots=True, eq=False)
class Site:
    action: Action
    # What is touched, such as `self.balance` or `items.pop()`.
    text: str
    # The last name in it. Two accesses with one key are likely to touch the same data.
    key: str
    # Whether it can change anything.
    acts: bool
    # The same in every process, and after an edit to another function or to a comment.
    number: int
    in_library: bool
    function: str
    file: str
    line: int
    is_loop: bool

    @property
    def place(self) -> str:
        return f"{self.file} line {self.line}"

    def conflicts_with(self, other: "Site") -> bool:
        return self.key == other.key and (self.acts or other.acts)


def site_at(
    code: CodeType, line: int, action: Action, text: str, key: str, tag: object, in_library: bool
) -> Site:
    """`tag` tells the sites of one function apart."""
    file = PurePath(code.co_filename).name
    number = crc32(f"{code.co_qualname} {action} {text} {tag}".encode(errors="replace"))
    is_query = action == "call" and _last_name(text) in _QUERIES
    is_loop = action in ("for", "loop", "idle loop")
    acts = action not in ("read", "idle loop") and not is_query
    return Site(action, text, key, acts, number, in_library, code.co_name, file, line, is_loop)


def sites_of(code: CodeType, *, in_library: bool) -> dict[int, Site]:
    """By the offset of the instruction, which has not yet run when the site is reached."""
    instructions = list(dis.get_instructions(code))
    by_offset = {each.offset: each for each in instructions}
    stack = _Stack()
    sites: dict[int, Site] = {}
    repeats: dict[tuple[str, str], int] = defaultdict(int)
    prefixes: list[int] = []
    for instruction in instructions:
        if instruction.opname == "EXTENDED_ARG":
            prefixes.append(instruction.offset)
            continue
        access = stack.run(instruction) or _loop(instruction, instructions, by_offset, sites)
        if access is not None:
            action, text, key = access
            repeats[action, text] += 1
            line = (instruction.positions and instruction.positions.lineno) or code.co_firstlineno
            # Python 3.11 reports a long instruction at its first prefix, and only there.
            offset = prefixes[0] if prefixes else instruction.offset
            sites[offset] = site_at(
                code, line, action, text, key, repeats[action, text], in_library
            )
        prefixes = []
    return sites


Access = tuple[Action, str, str]


def _loop(
    jump: dis.Instruction,
    instructions: list[dis.Instruction],
    by_offset: dict[int, dis.Instruction],
    sites: dict[int, Site],
) -> Access | None:
    """The jump that closes a loop. One that touches nothing shared cannot be waiting."""
    if "JUMP_BACKWARD" not in jump.opname or jump.opname.endswith("NO_INTERRUPT"):
        return None
    start = jump.argval
    if start < jump.offset and not any(start <= offset for offset in sites):
        return None
    while by_offset[start].opname == "EXTENDED_ARG":
        start += 2
    if by_offset[start].opname == "FOR_ITER":
        return "for", "", ""
    body = (each for each in instructions if start <= each.offset < jump.offset)
    return "loop" if any("STORE_FAST" in each.opname for each in body) else "idle loop", "", ""


class _Stack:
    """Follows the interpreter's stack through straight code, with expressions for values."""

    def __init__(self) -> None:
        self._slots: dict[int, str] = defaultdict(str)
        self._depth = 0

    def run(self, instruction: dis.Instruction) -> Access | None:
        slots, name, top = self._slots, instruction.opname, self._depth - 1
        self._depth += dis.stack_effect(instruction.opcode, instruction.arg, jump=False)
        new_top, value = self._depth - 1, instruction.argval
        verb, _, noun = name.partition("_")
        if noun in _VARIABLES and verb == "LOAD":
            self._fill(top + 1, value)
            return None if hasattr(builtins, value) and noun != "DEREF" else ("read", value, value)
        if noun in _VARIABLES and verb in ("STORE", "DELETE"):
            return "write", value, value
        if name in ("LOAD_ATTR", "LOAD_METHOD"):
            self._fill(top, text := _member(slots[top], value))
            return "read", text, value
        if noun == "ATTR":
            return "write", _member(slots[top], value), value
        if name in _ITEM_READS or (name == "BINARY_OP" and instruction.argrepr == "[]"):
            container = slots[new_top]
            slots[new_top] = f"{container}[...]"
            return "read", slots[new_top], _last_name(container)
        if name in _ITEM_WRITES:
            container = slots[top + 1 - _ITEM_WRITES[name]]
            return "write", f"{container}[...]", _last_name(container)
        if name in _CALLS:
            return self._call(new_top)
        if name == "CONTAINS_OP":
            slots[new_top] = ""
            return "read", slots[top], _last_name(slots[top])
        if name == "FOR_ITER":
            return self._iteration(top)
        self._move(instruction, top, new_top)
        return None

    def _call(self, bottom: int) -> Access | None:
        slots = self._slots
        function = slots[bottom] or slots[bottom + 1]
        slots[bottom] = f"{function}()"
        receiver = function.rpartition(".")[0]
        if not function or function == "range":
            return None
        return "call", slots[bottom], _last_name(receiver or slots[bottom + 2])

    def _iteration(self, top: int) -> Access | None:
        # From Python 3.15, an index lies on top of what is iterated over.
        source = self._slots[top] or self._slots[top - 1]
        self._slots[top + 1] = ""
        if source == "range()":
            return None
        container = source.rpartition(".")[0] if source.endswith("()") else source
        return "read", f"the next of {source or 'a loop'}", _last_name(container)

    def _move(self, instruction: dis.Instruction, top: int, new_top: int) -> None:
        slots, name, value = self._slots, instruction.opname, instruction.argval
        if "LOAD_FAST" in name:
            names = value if isinstance(value, tuple) else (value,)
            loaded = names[-name.count("LOAD_FAST") :]
            slots.update(enumerate(loaded, start=new_top + 1 - len(loaded)))
        elif name == "COPY":
            slots[new_top] = slots[new_top - value]
        elif name == "SWAP":
            slots[top], slots[top + 1 - value] = slots[top + 1 - value], slots[top]
        elif name in ("BEFORE_WITH", "LOAD_SPECIAL"):
            self._fill(top, "")
        elif name.startswith(_MAKES_A_VALUE) or new_top > top:
            self._fill(min(top + 1, new_top), "")

    def _fill(self, first: int, text: str) -> None:
        """An instruction that readies a call takes two slots, in an order that varies."""
        self._slots.update(dict.fromkeys(range(first, self._depth), text))


def _member(owner: str, name: str) -> str:
    return f"{owner}.{name}" if owner else name


def _last_name(expression: str) -> str:
    return expression.replace("[...]", "").removesuffix("()").rpartition(".")[2]
