"""Reads a game's log that is a table, with a row for each frame or for each entity of a frame."""

import csv
import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress

from dsim_traces.frame_lines import BLANK, loads, not_finite
from dsim_traces.frame_names import Naming, layout_of
from dsim_traces.log_layouts import PEEK_BYTES
from dsim_traces.source import Source
from dsim_traces.steps import Json

_MAX_TITLE_LINES = 50
_INTEGER = re.compile(r"[+-]?[0-9]{1,100}")
_FLOAT = re.compile(r"[+-]?(?:[0-9]+[.,][0-9]*|[.,][0-9]+|[0-9]+(?=e))(?:e[+-]?[0-9]{1,3})?", re.I)
# With its fraction after another mark than its thousands, a number can be read only one way.
_GROUPED = re.compile(r"-?[0-9]{1,3}([,. '])[0-9]{3}(?:\1[0-9]{3})*(?!\1)[.,][0-9]+")
_NEGATIVE = re.compile(r"\(([0-9., ]+)\)|([0-9., ]+)-")
_WORDS = {"true": True, "false": False, "null": None}


def find_header(start: bytes, naming: Naming) -> tuple[int, str] | None:
    """The line and the delimiter of a table's header."""
    lines = start[: 1 << 16].decode(errors="replace").split("\n")[:_MAX_TITLE_LINES]
    for number, line in enumerate(lines, 1):
        if line.lstrip(BLANK).startswith("{") or '{"' in line:
            break
        for delimiter in ",;\t|":
            with suppress(csv.Error):
                rows = csv.reader(lines[number - 1 :], delimiter=delimiter, skipinitialspace=True)
                names = _column_names(next(rows, []))
                if not _is_header(names, naming):
                    continue
                # A sentence with a comma after the word "frame" has no numbers below it.
                roles = layout_of(names, naming, True).roles
                at = names.index(roles["frame"])
                below = [row[at].strip()[:1] for row in rows if len(row) > at]
                is_sure = roles.keys() & {"peer", "node", "checksum"}
                if is_sure or not below or any(map(str.isdigit, below)):
                    return number, delimiter
    return None


def _is_header(names: list[str], naming: Naming) -> bool:
    layout = layout_of(names[:10_000], naming, True)
    return layout.is_frame or layout.roles.keys() >= {"frame", "event"}


def _column_names(cells: list[str]) -> list[str]:
    return [cell.strip().strip(f'{BLANK}"') for cell in cells]


class Table:
    def __init__(self, source: Source, first: int, delimiter: str, naming: Naming) -> None:
        self._source = source
        self._first = first
        self._delimiter = delimiter
        self._naming = naming
        self._line = 0
        self._is_unended = False
        # The last cell of a last row that has no line end, which a crash may have shortened.
        self.last_cell: str | None = None

    def rows(
        self, on_cut: Callable[[int, str | None], None]
    ) -> Iterator[tuple[int, dict[str, Json]]]:
        """Cells are text. `on_cut` gets the line of a row that lacks its end, and its frame."""
        names: list[str] = []
        frame_at = fewest = 0
        try:
            for row in csv.reader(self._lines(), delimiter=self._delimiter, skipinitialspace=True):
                cells = [cell.strip() for cell in row]
                if not any(cells) or (names and cells[0].startswith("#") and len(row) < len(names)):
                    continue
                # Each joined file brings its header again.
                is_numbered = names and len(cells) > frame_at and cells[frame_at].isdigit()
                if not is_numbered and _is_header(header := _column_names(row), self._naming):
                    names, fewest = self._distinct(header), len(header)
                    frame_at = names.index(layout_of(names, self._naming, True).roles["frame"])
                    continue
                if self._line == self._first + 1 and not re.search(r"[0-9]", "".join(cells)):
                    continue  # A row of units.
                if any(cells[len(names) :]):
                    raise self._source.error(self._line, "the row has more cells than the header")
                filled = len(cells) - (not cells[-1])
                if self._is_unended:
                    if filled < fewest and self._line > self._first + 1:
                        on_cut(self._line, cells[frame_at] if len(cells) > frame_at + 1 else None)
                        return
                    self.last_cell = cells[-1]
                fewest = min(fewest, filled)
                cells += [""] * (len(names) - len(cells))
                yield self._line, dict(zip(names, cells, strict=False))
        except csv.Error as error:
            raise self._source.error(self._line, f"not CSV ({error})") from None

    def _distinct(self, names: list[str]) -> list[str]:
        """A second column of one name must not hide the first."""
        seen: dict[str, int] = {}
        for at, name in enumerate(names):
            seen[name] = seen.get(name, 0) + 1
            if name and seen[name] > 1:
                names[at] = f"{name} ({seen[name]})"
        return names

    def _lines(self) -> Iterator[str]:
        # Not `source.lines()`, which would strip the tabs of empty cells.
        rest = b""
        for chunk in self._source.chunks():
            *whole, rest = (rest + chunk).split(b"\n")
            if len(rest) > PEEK_BYTES:
                raise self._source.error(self._line + 1, "the row is over 1 MiB long")
            for line in whole:
                self._line += 1
                if self._line >= self._first:
                    yield line.decode(errors="backslashreplace") + "\n"
        self._line += 1
        self._is_unended = True
        yield rest.rstrip(b"\0").decode(errors="backslashreplace") + "\n"


def cell_value(text: str) -> Json:
    if _FLOAT.fullmatch(text):
        number = float(text.replace(",", "."))
        return number if number - number == 0 else text
    if _INTEGER.fullmatch(text):
        return int(text)
    if text.startswith(("{", "[", '"')):
        with suppress(ValueError, RecursionError):
            return loads(text)
    if (usual := _without_locale(text)) != text and _FLOAT.fullmatch(f"{usual}e0"):
        return cell_value(usual)
    return not_finite(text) or _WORDS.get(text.lower(), text)


def _without_locale(text: str) -> str:
    """A runtime such as .NET prints numbers in the way of the player's country."""
    text = unicodedata.normalize("NFKC", text).replace("\u2212", "-")
    if found := _NEGATIVE.fullmatch(text):
        text = f"-{found[1] or found[2]}"
    return text.replace(found[1], "") if (found := _GROUPED.fullmatch(text)) else text
