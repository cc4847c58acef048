"""Gives EDN's strings, numbers, characters and names their JSON-like values."""

import re
from decimal import Decimal
from fractions import Fraction

from dsim_traces.histories.limits import MAX_DIGITS, TOO_MANY_DIGITS
from dsim_traces.histories.pairing import shown
from dsim_traces.steps import Json

_CONSTANTS: dict[str, Json] = {
    "nil": None,
    "true": True,
    "false": False,
    "##Inf": float("inf"),
    "##-Inf": float("-inf"),
    "##NaN": float("nan"),
}
_CHARACTERS = {
    "newline": "\n",
    "return": "\r",
    "space": " ",
    "tab": "\t",
    "formfeed": "\f",
    "backspace": "\b",
}
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "f": "\f", "b": "\b", '"': '"', "\\": "\\", "/": "/"}
_ESCAPE = re.compile(r"\\(u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|u[0-9a-fA-F]{4}|.)", re.S)
_NUMERIC = re.compile(r"[+-]?[0-9]")
_NUMBER = re.compile(
    r"""[+-]?(?: (?P<integer>\d+)N? | (?P<hex>0[xX][0-9a-fA-F]+)N? | (?P<ratio>\d+/0*[1-9]\d*)
               | \d+(?:\.\d*)?(?:[eE][+-]?\d{1,3})?M? )""",
    re.VERBOSE | re.ASCII,
)


def atom(token: str) -> Json:
    """Raises ValueError with the cause."""
    first = token[0]
    if first == ":" and len(token) > 1:
        return token[1:]
    if first == '"':
        return _ESCAPE.sub(_unescaped, token[1:-1]) if "\\" in token else token[1:-1]
    if token in _CONSTANTS:
        return _CONSTANTS[token]
    if _NUMERIC.match(token):
        return _number(token)
    if first == "\\":
        return _character(token[1:])
    if first in ":#":
        raise ValueError(f"not EDN: {shown(token)}")
    return token


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    if code in _ESCAPES:
        return _ESCAPES[code]
    if len(code) == 1:
        raise ValueError(f"a string has the unknown escape {shown(escape[0])}")
    return bytes.fromhex(code.replace("\\", "").replace("u", "")).decode(
        "utf-16-be", "surrogatepass"
    )


def _character(name: str) -> str:
    if len(name) == 1:
        return name
    if name in _CHARACTERS:
        return _CHARACTERS[name]
    if re.fullmatch(r"u[0-9a-fA-F]{4}", name):
        return chr(int(name[1:], 16))
    raise ValueError(f"{shown(name)} is not the name of a character")


def _number(token: str) -> Json:
    if len(token) > MAX_DIGITS:
        raise ValueError(TOO_MANY_DIGITS)
    number = _NUMBER.fullmatch(token)
    if not number or (number["hex"] and len(token) > MAX_DIGITS // 2):
        raise ValueError(f"{shown(token)} is not a number")
    if number.lastgroup in ("integer", "hex"):
        return int(token.removesuffix("N"), 16 if number["hex"] else 10)
    if not number["ratio"] and not token.endswith("M"):
        return float(token)
    # An exact number that no float spells becomes its text, so that no two become one.
    exact = Fraction(token) if number["ratio"] else Fraction(Decimal(token[:-1]))
    if exact.denominator == 1 and exact.numerator.bit_length() < 3 * MAX_DIGITS:
        return exact.numerator
    if abs(exact) < 1 << 53 and Fraction(repr(float(exact))) == exact:
        return float(exact)
    return str(exact) if number["ratio"] else token
