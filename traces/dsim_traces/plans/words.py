"""Splits a line of a plan into words, and reads its names, times and shares."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple

from dsim_traces.durations import parse_duration
from dsim_traces.errors import UsageError
from dsim_traces.plans.schema import shown
from dsim_traces.plans.stored import value_at
from dsim_traces.steps import Json

# Each verb, with the sentence that its errors show.
VERBS = {
    "crash": "crash n2 and n3 for 500ms",
    "kill": "kill n2 for 500ms",
    "restart": "restart n2",
    "pause": "pause the leader for 1s",
    "resume": "resume n2",
    "send": "send SIGTERM to n2",
    "skew": "skew the clock of n1 by -50ms and +1%",
    "advance": "advance the clock of n1 by 100ms",
    "reset": "reset the clock of n1",
    "slow": "slow the disk of n1 by 20ms",
    "fill": "fill the disk of n1 for 1s",
    "fail": "fail the syncs of n1 for 1s",
    "isolate": "isolate the leader",
    "partition": "partition n1 n2 | n3 n4 n5",
    "cut": "cut n1 -> n2",
    "lose": "lose 20% of messages from n1 to n2",
    "drop": "drop 20% of messages from n1 to n2",
    "duplicate": "duplicate 10% of messages",
    "reorder": "reorder 30% of messages by up to 50ms",
    "delay": "delay messages to n1 by 100ms",
    "clog": "clog messages from n1 to n2",
    "hold": "hold the next message from n1 to n2 for 300ms",
    "heal": "heal",
    "recover": "recover",
    "switch": "switch to wan with 1% loss",
    "do": 'do submit with {"key": "x"}',
}
# A name that is one of these needs quotes. Adding one would break plans that people have written.
KEYWORDS = frozenset(VERBS.keys() - {"kill", "fill", "fail", "send", "advance", "hold"}).union(
    ("at", "for", "when", "wait", "then", "after", "until", "and", "or", "the", "of", "with"),
    ("from", "to", "between", "by", "both", "one", "one-way", "emits", "emit", "writes", "write"),
    ("losing", "keeping", "tearing", "all", "any", "every", "everyone", "except", "not"),
    ("leader", "follower", "followers", "it", "rest", "others"),
)

_TOKEN = re.compile(
    r"""(?:\s|[\u200b\ufeff])*+(?:
        (?P<end>\#.*|\Z)
      | (?P<mark><->|->|<-|[,;|→↔←]|[.:](?=\s|\#|\Z))
      | (?P<escaped>"(?:[^"\\]|\\.)*+")
      | (?P<quoted>'[^']*'|[\u201c\u201e][^\u201c\u201d]*[\u201c\u201d]|\u2018[^\u2019]*\u2019)
      | (?P<word>(?:(?!->|<-|[.:](?:\s|\#|\Z))[^\s,;|→↔←\#"'\u2018\u201c-\u201e\u200b\ufeff])++)
      | (?P<stray>.)
    )""",
    re.VERBOSE | re.DOTALL,
)
_BULLET = re.compile(r"\s*(?:[•◦▪·]|(?:[-*+\u2013\u2014]|[0-9]{1,6}[.)])(?=\s))")
_SAME_MARKS = {"→": "->", "↔": "<->", "←": "<-", ".": ";"}
_AMOUNT = re.compile(r"([-+\u2212]?)([0-9]++(?:\.[0-9]++)?|\.[0-9]++)(.*)")
_UNITS = {
    spelling: spellings[0]
    for spellings in (
        ("us", "µs", "μs", "microsecond", "microseconds"),
        ("ms", "msec", "millisecond", "milliseconds"),
        ("s", "sec", "secs", "second", "seconds"),
        ("m", "min", "mins", "minute", "minutes"),
        ("h", "hr", "hour", "hours"),
        ("%", "percent"),
    )
    for spelling in spellings
}


class _Token(NamedTuple):
    kind: str
    text: str
    # What the grammar compares. A quoted name has none, so it is never a keyword.
    key: str | None
    end: int


def needs_quotes(name: str) -> bool:
    word = name.lower()
    is_simple = re.fullmatch(r"\w(?:[\w./:-]*\w)?", name)
    return not is_simple or word in KEYWORDS or word in _UNITS or _is_amount(word)


def _is_amount(word: str) -> bool:
    amount = _AMOUNT.fullmatch(word)
    return amount is not None and amount[3] in _UNITS


class Words:
    """A place in one line. Words are split off on demand, since JSON may stand among them."""

    def __init__(self, line: str) -> None:
        self._line = line
        bullet = _BULLET.match(line)
        self.position = bullet.end() if bullet else 0
        self.example = "isolate the leader"
        self._peeked: tuple[int, _Token] | None = None

    @property
    def ended(self) -> bool:
        return self._next().kind == "end"

    @property
    def at_name(self) -> bool:
        kind, _, key, _ = self._next()
        return key is None or (kind == "word" and key not in KEYWORDS and not _is_amount(key))

    def sees(self, *phrases: str) -> bool:
        start = self.position
        found = self.take(*phrases)
        self.position = start
        return found is not None

    def sees_amount(self) -> bool:
        """Whether a number and its unit come next, which could pass for two hosts."""
        token = self._next()
        amount = _AMOUNT.fullmatch(token.key or "")
        return bool(amount and (amount[3] or self._token_at(token.end).key) in _UNITS)

    def take(self, *phrases: str) -> str | None:
        """Moves past the first of the phrases that comes next, and returns it."""
        start = self.position
        for phrase in phrases:
            for key in phrase.split():
                if (token := self._next()).key != key:
                    break
                self.position = token.end
            else:
                return phrase
            self.position = start
        return None

    def need(self, *phrases: str) -> str:
        if found := self.take(*phrases):
            return found
        raise self.expected(" or ".join(f'"{phrase}"' for phrase in phrases), phrases)

    def name(self, wanted: str, *, even_keyword: bool = False) -> str:
        token = self._next()
        if not (self.at_name or (even_keyword and token.kind == "word")):
            quote = " (in quotes, if it is also a word of plans)" if token.kind == "word" else ""
            raise self.expected(wanted + quote)
        self.position = token.end
        return token.text

    def amount(self, wanted: str, *, signed: bool = False) -> tuple[str, int | float]:
        """("time", microseconds) or ("share", a fraction)."""
        token = self._next()
        amount = _AMOUNT.fullmatch(token.key or "")
        if not amount or (amount[1] and not signed) or (amount[3] and amount[3] not in _UNITS):
            raise self.expected(wanted)
        self.position = token.end
        sign = -1 if amount[1] in ("-", "\u2212") else 1
        unit = _UNITS.get(amount[3] or self.take(*_UNITS) or "")
        if unit == "%":
            # Moving the point in the text is exact, and dividing by 100 is not.
            return "share", sign * float(f"{amount[2]}e-2")
        if unit is None and float(amount[2]):
            raise UsageError(f"{shown(token.text)} has no unit. Write {wanted}")
        if len(amount[2]) > 30:
            raise UsageError(f"{shown(token.text)} has too many digits")
        return "time", sign * parse_duration(amount[2] + (unit or ""))

    def time(self) -> int:
        wanted = "a time such as 500ms, 1.5s or 2m"
        kind, value = self.amount(wanted)
        if kind != "time":
            raise UsageError(f"expected {wanted}, not a percentage")
        return int(value)

    def share(self) -> float:
        wanted = "a percentage such as 20%"
        kind, value = self.amount(wanted)
        if (kind != "share" and value) or value > 1:
            raise UsageError(f"expected {wanted}, from 0% to 100%")
        return float(value)

    def json(self) -> Json:
        start = len(self._line) - len(self._line[self.position :].lstrip())
        value, self.position = value_at(self._line, start)
        return value

    def expected(self, wanted: str, choices: Iterable[str] = ()) -> UsageError:
        token = self._next()
        found = "the line ends" if token.kind == "end" else f"found {shown(token.text)}"
        close = get_close_matches((token.key or "")[:100], list(choices), 1, 0.7)
        hint = f"Did you mean {close[0]}?" if close else f"Example: at 2s {self.example}"
        return UsageError(f"expected {wanted}, but {found}. {hint}")

    def _next(self) -> _Token:
        if self._peeked is None or self._peeked[0] != self.position:
            token = self._token_at(self.position)
            while token.key == "the":
                token = self._token_at(token.end)
            self._peeked = (self.position, token)
        return self._peeked[1]

    def _token_at(self, position: int) -> _Token:
        match = _TOKEN.match(self._line, position)
        assert match, "every character starts some token"
        kind = str(match.lastgroup)
        text = match[kind]
        if kind == "stray":
            raise UsageError(f"the quote at column {match.end()} has no partner")
        if kind == "escaped":
            return _Token(kind, value_at(self._line, match.start(kind))[0], None, match.end())
        if kind == "quoted":
            return _Token(kind, text[1:-1], None, match.end())
        key = "" if kind == "end" else _SAME_MARKS.get(text, text.lower())
        return _Token(kind, text, key, match.end())
