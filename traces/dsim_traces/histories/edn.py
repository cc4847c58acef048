"""Reads EDN, and what else Clojure prints into Jepsen's histories, as JSON-like values."""

import json
import re
from collections.abc import Iterator
from typing import Any

from dsim_traces.histories.edn_atoms import atom
from dsim_traces.histories.limits import MAX_DEPTH, MAX_EDN_TOKENS, TOO_DEEP, TOO_MANY_TOKENS
from dsim_traces.histories.pairing import same, shown
from dsim_traces.histories.text import Window
from dsim_traces.source import Source

_SPACE = r"(?:[\s,\ufeff]++|;[^\n]*+)*+"
_WORD = r'[^\s,\ufeff;"\\()\[\]{}]'
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_TOKEN = re.compile(
    rf"""{_SPACE}(?: (?P<open>[(\[{{]|\#\{{|\#:{_WORD}++\s*+\{{) | (?P<close>[)\]}}])
                   | (?P<prefix>\#_|\^|\#[a-zA-Z]{_WORD}*+)
                   | (?P<verbatim>\#{_STRING}|\#<[^\n>]*+>|\#'{_WORD}++)
                   | (?P<cut>\#?"(?!(?:[^"\\]++|\\.)*+")|\#<[^\n]*+\Z|\#:{_WORD}*+\s*+\Z|\\?\Z)
                   | (?P<atom>{_STRING}|\\.{_WORD}*+|{_WORD}++) )""",
    re.VERBOSE | re.DOTALL,
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}

# Nearly every entry is a map from keywords to plain values or to short vectors of them. One
# pattern finds such a map, another cuts it into members, and members that repeat are looked up.
_PLAIN = rf'(?:(?![#^]){_WORD}++|"[^"\\]*+")'
_VECTOR = rf"\[(?:[\s,]*+(?:{_PLAIN}|\[(?:[\s,]*+{_PLAIN})*+\]))*+\]"
_MEMBER = re.compile(rf":{_WORD}++\s++(?:{_PLAIN}|{_VECTOR})")
_FLAT_MAP = re.compile(rf"{_SPACE}(?:#[\w.]+\.Op)?(\{{(?:[\s,]*+{_MEMBER.pattern})*+\}})")
_MAX_CACHED_MEMBERS = 1 << 16
_DISCARDED = object()


class EdnError(Exception):
    def __init__(self, position: int, cause: str) -> None:
        super().__init__(position, cause)
        self.position = position
        self.cause = cause


class UnfinishedError(EdnError):
    """The text ends inside a value."""

    def __init__(self, position: int) -> None:
        super().__init__(position, "the entry is never closed. The file may be cut short")


def parse_edn(text: str, start: int = 0, whole: bool = True) -> tuple[Any, int]:
    """One value and where it ends. Unless the text is `whole`, its last word may be unfinished."""
    value, end = _form(text, start, whole)
    while value is _DISCARDED:
        value, end = _form(text, end, whole)
    return value, end


def _form(text: str, start: int, whole: bool) -> tuple[Any, int]:
    # Open collections, and prefixes that wait for their value, each with the items so far.
    stack: list[tuple[str, list[Any]]] = []
    value: Any
    for count, token in enumerate(_TOKEN.finditer(text, start)):
        if count > MAX_EDN_TOKENS:
            raise EdnError(start, TOO_MANY_TOKENS)
        kind = token.lastgroup or "cut"
        word = token[kind]
        if kind == "cut" or (not whole and kind != "close" and token.end() == len(text)):
            break
        try:
            if kind in ("open", "prefix"):
                if len(stack) >= MAX_DEPTH:
                    raise ValueError(TOO_DEEP)
                stack.append((word, []))
                continue
            if kind != "close":
                value = atom(word) if kind == "atom" else word
            elif stack and _CLOSERS.get(stack[-1][0][-1]) == word:
                value = _collection(*stack.pop())
            else:
                raise ValueError(f"not EDN: this {word} closes nothing, or a value is missing")
        except ValueError as error:
            raise EdnError(token.start(kind), str(error)) from None
        # A tag is dropped and its value kept. Metadata and what follows #_ are dropped.
        while stack and stack[-1][0][-1] not in _CLOSERS and value is not _DISCARDED:
            if stack.pop()[0] in ("#_", "^"):
                value = _DISCARDED
        if not stack:
            return value, token.end()
        if value is not _DISCARDED:
            stack[-1][1].append(value)
    raise UnfinishedError(start)


def _collection(opener: str, items: list[Any]) -> Any:
    if opener in ("[", "("):
        return items
    if opener == "#{":
        return sorted(items, key=_order)
    if len(items) % 2:
        raise ValueError("the map that ends here has a key without a value")
    namespace = opener[2:-1].strip()
    members: dict[str, Any] = {}
    for key, value in zip(items[::2], items[1::2], strict=True):
        name = key if type(key) is str else _key_text(key)
        if namespace and type(key) is str:
            name = name.removeprefix("_/") if "/" in name else f"{namespace}/{name}"
        if name in members and not same(members[name], value):
            raise ValueError(f"a map has {shown(name)} twice, with different values")
        members[name] = value
    return members


def _key_text(key: object) -> str:
    text = json.dumps(key, sort_keys=True)
    # Maps as keys of maps as keys double their escapes at each level.
    if "\\" * 64 in text and not isinstance(key, str):
        raise ValueError("a map's key is nested too deeply")
    return text


def _order(item: object) -> tuple[int, Any]:
    if type(item) in (int, float):
        return 0, item
    return (1, item) if type(item) is str else (2, json.dumps(item, sort_keys=True))


class _Members(dict[str, tuple[str, Any]]):
    def __missing__(self, text: str) -> tuple[str, Any]:
        name, written = text[1:].split(None, 1)
        if len(written) < 20 and written.isdecimal() and written.isascii():
            member = name, int(written)
            if len(written) > 3:  # A time or an index, which will not come again.
                return member
        else:
            member = name, parse_edn(written)[0] if written[0] == "[" else atom(written)
        if len(self) < _MAX_CACHED_MEMBERS:
            self[text] = member
        return member


def edn_maps(source: Source) -> Iterator[tuple[int, Any]]:
    """Each value at the top, or in a vector or list at the top."""
    window = Window(source)
    member_of = _Members().__getitem__
    closer = None
    while True:
        text = window.text
        while flat := _FLAT_MAP.match(text, window.position):
            members = _MEMBER.findall(flat[1])
            try:
                entry = dict(map(member_of, members))
            except (ValueError, EdnError):
                break  # The full parser says what is wrong, and where.
            if len(entry) < len(members):
                break
            window.position = flat.end()
            yield window.line(flat.start(1)), entry
        token = next(_TOKEN.finditer(text, window.position))
        start = token.start(token.lastgroup or 0)
        if start == len(text):
            if window.extend():
                continue
            if closer:
                cause = f"the closing {closer} is missing. The file may be cut short"
                raise window.error(len(text.rstrip()), cause)
            return
        if text[start] == closer or (not closer and text[start] in "[("):
            closer = None if closer else _CLOSERS[text[start]]
            window.position = start + 1
            continue
        try:
            value, window.position = _form(text, start, window.ended)
        except EdnError as error:
            if isinstance(error, UnfinishedError) and window.extend():
                continue
            raise window.error(error.position, error.cause) from None
        if value is not _DISCARDED:
            yield window.line(start), value
