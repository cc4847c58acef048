"""Keeps text from a file or from the user's code from acting on a terminal."""

import re

# Control characters, line separators, the marks that reorder text, and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def printable_line(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def without_colours(text: str) -> str:
    return _COLOUR.sub("", text)
