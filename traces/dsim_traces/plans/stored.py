"""Reads the JSON in a plan, keeping track of where each value starts."""

import json
import re
from collections.abc import Iterator

from dsim_traces.errors import UsageError
from dsim_traces.plans.schema import shown
from dsim_traces.steps import Json

_GAP = re.compile(r"(?:\s++|(?:#|//)[^\n]*+)*+")


class JsonError(UsageError):
    def __init__(self, position: int, cause: str) -> None:
        super().__init__(cause)
        self.position = position


def is_json(text: str) -> bool:
    return text.startswith(("[", "{"), _after_gap(text, 0))


def value_at(text: str, start: int) -> tuple[Json, int]:
    """The value that begins at `start`, and where it ends."""
    try:
        return _DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        cause = f"the JSON breaks at column {error.colno}: {error.msg.removesuffix(' at')}"
        raise JsonError(error.pos, cause) from None
    except RecursionError:
        raise JsonError(start, "the JSON is nested too deeply") from None
    except ValueError:
        raise JsonError(start, "a number in the JSON is too long") from None
    except UsageError as error:
        raise JsonError(start, str(error)) from None


def items_in(text: str) -> Iterator[tuple[int, Json]]:
    """Each item of a list, or each of a run of values, with its position."""
    position = opening = _after_gap(text, 0)
    if in_list := text.startswith("[", position):
        position = _after_gap(text, position + 1)
    while position < len(text) and not (in_list and text[position] == "]"):
        value, end = value_at(text, position)
        yield position, value
        position = _after_gap(text, end)
        if text.startswith(",", position):
            position = _after_gap(text, position + 1)
    if in_list and position == len(text):
        raise JsonError(opening, "this list is never closed. Is the file cut short?")
    if in_list and (extra := _after_gap(text, position + 1)) < len(text):
        raise JsonError(extra, "the file goes on after its list. Put every fault in one list")


def _after_gap(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _object(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
    members: dict[str, Json] = {}
    for name, value in pairs:
        if name in members:
            raise UsageError(f"the member {shown(name)} is given twice")
        members[name] = value
    return members


_DECODER = json.JSONDecoder(object_pairs_hook=_object)
