"""Reads CSV as spreadsheets save it, and gives each cell a type."""

import csv
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from itertools import islice
from typing import Any

from dsim_traces.histories.edn import EdnError, parse_edn
from dsim_traces.histories.json_maps import BadJsonError, parse_json
from dsim_traces.histories.limits import MAX_DIGITS, TOO_DEEP, TOO_MANY_DIGITS
from dsim_traces.histories.pairing import plain_name, shown
from dsim_traces.histories.rows import role_of
from dsim_traces.histories.text import blocks, decoded
from dsim_traces.source import Source

_MAX_TITLE_LINES = 50
_WORDS = {"": None, "nil": None, "null": None, "true": True, "false": False}
_NUMBER = re.compile(r"[+-]?(?:0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?", re.ASCII)
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+(?:[eE][+-]?\d+)?", re.ASCII)


def find_header(start: str) -> tuple[int, str] | None:
    """The header's line and its delimiter. Titles and comments may stand above it."""
    for number, line in enumerate(start.split("\n")[:_MAX_TITLE_LINES], 1):
        for delimiter in ",;\t|":
            with suppress(csv.Error):
                names = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
                roles = {role[0] for name in names[:1000] if (role := role_of(name))}
                if len(roles) >= 3 and ("call" in roles or {"process", "f"} <= roles):
                    return number, delimiter
    return None


def table_rows(source: Source, header_line: int, delimiter: str) -> Iterator[tuple[int, Any]]:
    lines = (line + "\n" for _, block in blocks(source) for line in decoded(block).split("\n"))
    reader = csv.reader(
        islice(lines, header_line - 1, None),
        delimiter=delimiter,
        skipinitialspace=True,
        strict=True,
    )
    number = header_line
    try:
        header = [name.strip() for name in next(reader)]
        columns = _columns(header, decimal_comma=delimiter != ",")
        unused = [(index, name) for index, name in enumerate(header) if name and not role_of(name)]
        needed = max(index for index, _, _ in columns) + 1
        number = header_line + reader.line_num
        for cells in reader:
            if cells != header and "".join(cells).strip() and not _is_comment(cells, needed):
                if len(cells) < needed or "".join(cells[len(header) :]).strip():
                    raise ValueError(
                        f"the row has {len(cells)} cells and the header {len(header)}. The file "
                        f"may be cut short, or a cell that holds {delimiter!r} lacks its quotes"
                    )
                row = {name: read(cells[index].strip()) for index, name, read in columns}
                for index, name in unused:  # One of them may hold the values.
                    text = cells[index].strip() if index < len(cells) else ""
                    row[name] = _WORDS.get(text.lower(), text)
                yield number, row
            number = header_line + reader.line_num
    except csv.Error as error:
        raise source.error(number, f"not CSV ({error}). A quote may be left open") from None
    except (ValueError, BadJsonError) as error:
        raise source.error(number, str(error)) from None


def _is_comment(cells: list[str], needed: int) -> bool:
    return cells[0].startswith("#") and len(cells) < needed


def _columns(header: list[str], decimal_comma: bool) -> list[tuple[int, str, Callable[[str], Any]]]:
    columns: list[tuple[int, str, Callable[[str], Any]]] = []
    seen = set()
    value = lru_cache(maxsize=1 << 14)(partial(_value, decimal_comma))
    for index, name in enumerate(header):
        if role := role_of(name):
            if plain_name(name) in seen:
                raise ValueError(f"the header has {shown(name)} twice")
            seen.add(plain_name(name))
            is_time = role[0] in ("call", "return")
            columns.append((index, name, partial(_time, decimal_comma) if is_time else value))
    return columns


def _time(decimal_comma: bool, cell: str) -> object:
    """Fractions stay text, because a float could make two times equal."""
    if len(cell) < 30 and cell.isdecimal():
        return int(cell)
    if cell.lower() in ("", "nil", "null", "none", "nan", "na", "n/a", "inf", "-"):
        return None
    return cell.replace(",", ".") if decimal_comma and _DECIMAL_COMMA.fullmatch(cell) else cell


def _value(decimal_comma: bool, cell: str) -> object:
    if cell.lower() in _WORDS:
        return _WORDS[cell.lower()]
    text = cell.replace(",", ".") if decimal_comma and _DECIMAL_COMMA.fullmatch(cell) else cell
    if number := _NUMBER.fullmatch(text):
        if len(text) > MAX_DIGITS:
            raise ValueError(TOO_MANY_DIGITS)
        return float(text) if number.lastindex else int(text)
    if cell[0] + cell[-1] in ("[]", "{}", '""'):
        for parse in (parse_json, parse_edn):
            try:
                value, end = parse(cell)
            except json.JSONDecodeError:
                continue
            except EdnError as error:
                if error.cause == TOO_DEEP:
                    raise ValueError(TOO_DEEP) from None
                continue
            if end == len(cell):
                return value
    return cell
