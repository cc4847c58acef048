"""Finds the instructions at which a thread can lose its turn, and says what each one does.

They are those that touch what another thread can reach: attributes, items, globals, closure
variables and calls. The names come from the bytecode alone. They steer the search and word the
report, and a wrong one can hide no interleaving.
"""

import builtins
import dis
import inspect
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import PurePath
from types import CodeType
from typing import Any, Literal
from zlib import crc32

# A "counted loop" is a `for`, or a `while` that changes what it tests. Of the other `while` loops,
# an "idle loop" sets no local variable, except to what a call returns.
Action = Literal["read", "write", "call", "sync", "counted loop", "loop", "idle loop"]

_VARIABLES = ("GLOBAL", "NAME", "DEREF")
_CALLS = ("CALL", "CALL_KW", "CALL_FUNCTION_EX")
_ITEM_READS = ("BINARY_SUBSCR", "BINARY_SLICE")
_ITEM_WRITES = {"STORE_SUBSCR": 2, "DELETE_SUBSCR": 2, "STORE_SLICE": 3}
# A comprehension is a function that is made and called at once, and has sites of its own.
_ANONYMOUS = "a function"
_TIDYING = ("POP_TOP", "LOAD_CONST", "STORE_FAST", "DELETE_FAST", "EXTENDED_ARG")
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
    # A read on the way to another access, as of `cart` and `cart.add` in `cart.add(item)`. A switch
    # here differs from one at that access only if another thread assigns the name itself.
    is_incidental: bool = False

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
    is_loop = action in ("counted loop", "loop", "idle loop")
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
            line = _line_of(instruction) or code.co_firstlineno
            # Python 3.11 reports a long instruction at its first prefix, and only there.
            offset = prefixes[0] if prefixes else instruction.offset
            sites[offset] = site_at(
                code, line, action, text, key, repeats[action, text], in_library
            )
        prefixes = []
    if code.co_flags & inspect.CO_GENERATOR and all(site.is_loop for site in sites.values()):
        # Threads may share a generator, and one that finds it running gets a ValueError.
        for number, each in enumerate(it for it in instructions if it.opname == "YIELD_VALUE"):
            text = f"the state of {code.co_name}()"
            sites[each.offset] = site_at(
                code, _line_of(each), "read", text, code.co_name, number, in_library
            )
    for offset, site in sites.items():
        # A function that also tests or assigns a name expects it to change.
        is_only_used = stack.gone_through[site.text] >= repeats["read", site.text]
        if site.action == "read" and is_only_used and not repeats["write", site.text]:
            sites[offset] = replace(site, is_incidental=_is_name(site.text))
    return sites


def _is_name(text: str) -> bool:
    return text.rpartition(".")[2].isidentifier()


def literals_of(code: CodeType) -> list[Any]:
    """From Python 3.14, a small integer is in its instruction and not among the constants."""
    small = dis.opmap.get("LOAD_SMALL_INT")
    pairs = zip(code.co_code[::2], code.co_code[1::2], strict=True)
    return [*code.co_consts, *(argument for opcode, argument in pairs if opcode == small)]


Access = tuple[Action, str, str]


def _loop(
    jump: dis.Instruction,
    instructions: list[dis.Instruction],
    by_offset: dict[int, dis.Instruction],
    sites: dict[int, Site],
) -> Access | None:
    """The jump that closes a loop. A counted one that touches nothing shared cannot be waiting."""
    if "JUMP_BACKWARD" not in jump.opname or jump.opname.endswith("NO_INTERRUPT"):
        return None
    start = jump.argval
    body = [each for each in instructions if start <= each.offset <= jump.offset]
    inner = [site for offset, site in sites.items() if start <= offset]
    while by_offset[start].opname == "EXTENDED_ARG":
        start += 2
    if last_line := _end_of_handler(body):
        # Python 3.12 puts handlers last, after code that follows them in the source.
        if _line_of(body[0]) > last_line:
            return None  # It jumps back only to reach the statement after the `try`.
        body = [each for each in body if _line_of(each) <= last_line]
        inner = [site for site in inner if site.line <= last_line]
    first_line = min(filter(None, map(_line_of, body)), default=0)
    if by_offset[start].opname == "FOR_ITER" or _counts(body, inner, first_line):
        return ("counted loop", "", "") if inner else None
    lines = {_line_of(each) for each in body if "_IF_" in each.opname}
    if any(_counts(body, inner, line) for line in lines):  # It may leave by a `break`.
        return "counted loop", "", ""
    sources = (before for before, each in pairwise(body) if "STORE_FAST" in each.opname)
    is_idle = all(each.opname in _CALLS and each.offset in sites for each in sources)
    return "idle loop" if is_idle else "loop", "", ""


def _line_of(instruction: dis.Instruction) -> int:
    return (instruction.positions and instruction.positions.lineno) or 0


def _end_of_handler(body: list[dis.Instruction]) -> int:
    """The last line of the exception handler that leads to the closing jump, if one does."""
    jump = body[-1]
    last = next((each.opname for each in reversed(body[:-1]) if each.opname not in _TIDYING), "")
    if last == "POP_EXCEPT":
        return _line_of(jump)
    # Python 3.12 and 3.13 leave a handler by a jump over the code that raises again.
    entry = body[-2] if len(body) > 1 and body[-2].opname == "EXTENDED_ARG" else jump
    sources = [each for each in body if each.opcode in dis.hasjrel and each.argval == entry.offset]
    is_behind_handlers = last == "RERAISE" and sys.version_info >= (3, 12)
    return max(map(_line_of, sources), default=0) if is_behind_handlers else 0


def _counts(body: list[dis.Instruction], inner: list[Site], line: int) -> bool:
    """Whether a `while` loop changes what this line tests, and so waits for no other thread."""
    test = [each.opname for each in body if _line_of(each) == line]
    if not any("_IF_" in name for name in test):
        return False
    tested = [site for site in inner if site.line == line]
    rest = [site for site in inner if site.line != line]
    # A flag that is only assigned, as in `self.is_running = False`, is no progress.
    read = {site.key for site in rest if site.action == "read"}
    changed = {
        site.key for site in rest if site.acts and (site.action == "call" or site.key in read)
    }
    owners = {site.text.rpartition(".")[0] for site in tested}
    values = {site.key for site in tested if site.action == "read" and site.text not in owners}
    loads = (each for each in body if _line_of(each) == line and "LOAD_FAST" in each.opname)
    values |= {name for each in loads for name in _names(each)} - owners
    for before, each in pairwise(body):
        if before.opname == "BINARY_OP" and before.argrepr != "[]" and "STORE_FAST" in each.opname:
            changed.add(_names(each)[0])
    return any(values & changed)


def _names(instruction: dis.Instruction) -> tuple[str, ...]:
    value = instruction.argval
    return value if isinstance(value, tuple) else (value,)


class _Stack:
    """Follows the interpreter's stack through straight code, with expressions for values."""

    def __init__(self) -> None:
        self._slots: dict[int, str] = defaultdict(str)
        self._depth = 0
        # How often each expression was called, or had an attribute or an item taken from it.
        self.gone_through: Counter[str] = Counter()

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
            self.gone_through[slots[top]] += 1
            self._fill(top, text := _member(slots[top], value))
            return "read", text, value
        if noun == "ATTR":
            self.gone_through[slots[top]] += 1
            return "write", _member(slots[top], value), value
        if name in _ITEM_READS or (name == "BINARY_OP" and instruction.argrepr == "[]"):
            container = slots[new_top]
            self.gone_through[container] += 1
            slots[new_top] = f"{container}[...]"
            return "read", slots[new_top], _last_name(container)
        if name in _ITEM_WRITES:
            container = slots[top + 1 - _ITEM_WRITES[name]]
            self.gone_through[container] += 1
            return "write", f"{container}[...]", _last_name(container)
        if name in _CALLS:
            return self._call(new_top)
        if name == "MAKE_FUNCTION":
            slots[new_top] = _ANONYMOUS
            return None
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
        self.gone_through[function] += 1
        receiver = function.rpartition(".")[0]
        if slots[bottom + 1].startswith(f"{function}."):  # The first slot has only its module.
            function = slots[bottom + 1]
        slots[bottom] = f"{function}()"
        if function == _ANONYMOUS:
            slots[bottom] = ""
        if function in ("", "range", _ANONYMOUS):
            return None
        return "call", slots[bottom], _last_name(receiver or slots[bottom + 2])

    def _iteration(self, top: int) -> Access | None:
        # From Python 3.15, an index lies on top of what is iterated over.
        source = self._slots[top] or self._slots[top - 1]
        self._slots[top + 1] = ""
        if source == "range()":
            return None
        container = source.rpartition(".")[0] if source.endswith("()") else source
        shown = "a loop" if source in ("", ".0") else source  # ".0" is a comprehension's argument.
        return "read", f"the next of {shown}", _last_name(container)

    def _move(self, instruction: dis.Instruction, top: int, new_top: int) -> None:
        slots, name, value = self._slots, instruction.opname, instruction.argval
        if "LOAD_FAST" in name:
            loaded = _names(instruction)[-name.count("LOAD_FAST") :]
            slots.update(enumerate(loaded, start=new_top + 1 - len(loaded)))
        elif name == "COPY":
            slots[new_top] = slots[new_top - value]
        elif name == "SWAP":
            slots[top], slots[top + 1 - value] = slots[top + 1 - value], slots[top]
        elif name in ("BEFORE_WITH", "LOAD_SPECIAL"):
            self.gone_through[slots[top]] += 1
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
