"""Seeded changes to JSON values, text, bytes, and the packing of a file."""

import gzip
import json
import marshal
import re
from collections.abc import Iterator
from random import Random
from typing import Any

# A reader that opens or imports what a file names touches one of these, and is caught.
BAIT = "bait"
TERMINAL_CODES = "\x1b]0;x\x07\x1b[2J\x9b1m\r\u202e"

_TEXTS = (
    *("", " ", "none", "nil", "0", "-1", "1e999", "nan", "1s", "99999h", "٣", "²", "x" * 5000),
    *("n1", "n9", "p1", "@leader", "@rest", "@trigger", "@", "$", "{0}%s", "</script>", "\0"),
    *("invoke", "ok", "info", "fail", "read", "write", "cas", "txn", "own", "kv", "netcode"),
    *(BAIT, f"{BAIT}.json", f"{BAIT}.py:run", f"{BAIT}:run", f"../{BAIT}", TERMINAL_CODES, "😀"),
)
_NUMBERS = (
    *(0, 1, -1, 2, 7, 255, 10**6, 2**31, 2**53, 2**63 - 1, 2**64 - 1, -(2**63), 10**30, 10**400),
    *(0.0, -0.0, 0.5, 1.0, -1.5, 1e-320, 1e308, -1e308, float("inf"), float("nan")),
)
_TAGS = ("$", "$tuple", "$bytes", "$int", "$float", "$dict", "$enum")
_TOKEN = re.compile(r'"(?:[^"\\\n]|\\.)*"|[\w.:@%+-]+|\s+|.', re.DOTALL)
_TOKENS = (
    *"{}[]()\"',;:=|#^\\\t\n",
    *("#_", "#{", "##NaN", "##Inf", "#inst", "#:a{", "1/0", "1/3", "1N", "1.5M", "0x1F", "\\u12"),
    *('"\\ud800"', '"\\u001b[2J"', "9" * 5000, "1e400", "-0", "NaN", "null", "true", "\ufeff"),
    *("[" * 120 + "]" * 120, "[" * 3000, "a." * 3000, "2024-01-01T00:00:00Z", "0001-01-01", "/*"),
    *("1e99999999", "1e-99999999M", "for", "at", "when", "and", "->", "100%", "-5s", "0.0001us"),
)


def odd_value(rng: Random) -> Any:
    match rng.randrange(10):
        case 0 | 1 | 2:
            return rng.choice(_NUMBERS)
        case 3 | 4 | 5:
            return rng.choice(_TEXTS)
        case 6:
            return rng.choice((None, True, False, [], {}, [[]], [None], [[1, 2], [1, 2]]))
        case 7:
            return [odd_value(rng) for _ in range(rng.randint(1, 3))]
        case 8:
            return {rng.choice((*_TAGS, TERMINAL_CODES, "a")): odd_value(rng)}
    nested: Any = 1
    name = rng.choice((None, "a", "$tuple"))
    for _ in range(rng.choice((9, 60, 98, 120, 245, 260))):
        nested = [nested] if name is None else {name: nested}
    return nested


def mutate_value(rng: Random, value: Any) -> Any:
    """A copy with one place changed. Each name is as likely as any other, however rare it is."""
    root = [_copy(value)]
    by_name: dict[str, list[tuple[Any, Any]]] = {}
    for name, holder, key in _places(root, "", 0):
        by_name.setdefault(name, []).append((holder, key))
    holder, key = rng.choice(namesakes := rng.choice(list(by_name.values())))
    old = holder[key]
    if rng.random() < 0.55 and not isinstance(old, dict | list):
        holder[key] = _lookalike(rng, old, [other[at] for other, at in namesakes])
        return root[0]
    match rng.randrange(10):
        case 0 if holder is not root:
            del holder[key]
        case 1 if isinstance(old, dict):
            old[rng.choice((*by_name, *_TEXTS))] = odd_value(rng)
        case 1 | 2 if isinstance(old, list) and old:
            old.insert(rng.randrange(len(old)), rng.choice(old))
        case 3 | 4:
            other, at = rng.choice(rng.choice(list(by_name.values())))
            holder[key] = _copy(other[at])
        case _:
            holder[key] = odd_value(rng)
    return root[0]


def renamed(rng: Random, values: list[Any]) -> list[Any]:
    """A copy in which one number or string has become an odd value, wherever it stands."""
    copy = _copy(values)
    places = [(holder, key) for _, holder, key in _places(copy, "", 0)]
    leaves = [holder[key] for holder, key in places if type(holder[key]) in (int, float, str)]
    if leaves:
        old, new = rng.choice(leaves), odd_value(rng)
        for holder, key in places:
            if holder[key] == old:
                holder[key] = _copy(new)
    return copy


def _lookalike(rng: Random, old: Any, others: list[Any]) -> Any:
    """A value that passes a check of its type, and so reaches the code behind that check."""
    if type(old) is bool:
        return not old
    if type(old) is str:
        return rng.choice((old + TERMINAL_CODES, rng.choice(_TEXTS), _copy(rng.choice(others))))
    if type(old) is int and rng.random() < 0.4:
        return old + rng.choice((-2, -1, 1, 2, 1000))
    return rng.choice([each for each in _NUMBERS if type(old) is not int or type(each) is int])


def _copy(value: Any) -> Any:
    """`deepcopy` cannot go as deep, and version 2 shares no parts."""
    return marshal.loads(marshal.dumps(value, 2))


def _places(holder: Any, name: str, depth: int) -> Iterator[tuple[str, Any, Any]]:
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        inner = key if isinstance(key, str) else f"{name}[]"
        yield inner, holder, key
        if isinstance(holder[key], dict | list) and depth < 8:
            yield from _places(holder[key], inner, depth + 1)


def mutate_text(rng: Random, text: str) -> str:
    """Changes a line or a token."""
    parts = text.splitlines(keepends=True) if rng.random() < 0.2 else _TOKEN.findall(text)
    if not parts:
        return rng.choice(_TOKENS)
    at = rng.choice([at for at, part in enumerate(parts) if part.strip()] or [0])
    match rng.randrange(8):
        case 0:
            del parts[at]
        case 1:
            parts.insert(at, rng.choice(parts))
        case 2:
            parts[at] = rng.choice(parts)
        case 3:
            parts.insert(at, rng.choice(_TOKENS))
        case 4:
            parts[at] = rng.choice(_TOKENS)
        case 5:
            parts[at] = rng.choice(_TEXTS)
        case _:
            parts[at] = json.dumps(odd_value(rng))
    return "".join(parts)


def mutate_bytes(rng: Random, data: bytes) -> bytes:
    at = rng.randrange(len(data) + 1)
    match rng.randrange(5):
        case 0:
            return data[:at]
        case 1:
            return data[:at] + data[at + rng.randint(1, 40) :]
        case 2:
            return data[:at] + rng.randbytes(rng.randint(1, 4)) + data[at:]
        case 3:
            return data[:at] + rng.choice((b"\xff" * 4, bytes(4))) + data[at + 4 :]
    return data[:at] + rng.randbytes(1) + data[at + 1 :]


def saved(rng: Random, text: str) -> bytes:
    """The same text, as some program might have stored it."""
    match rng.randrange(12):
        case 0:
            return gzip.compress(text.encode(), mtime=0)
        case 1:
            return text.encode(rng.choice(("utf-16", "utf-8-sig")))
        case 2:
            return text.replace("\n", "\r\n").encode()
    return text.encode()
