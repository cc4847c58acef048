"""Reads a scene from JSON or TOML, and finds the line of any fault in it."""

import json
import os
import re
import tomllib
from collections.abc import Iterator
from hashlib import sha256

import orjson

from dsim.netcode.physics.schema import Place, Scene, SceneError, canonical
from dsim_traces.source import Source

MAX_SCENE_BYTES = 4 << 20
MAX_NESTING = 8

_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = r"(?://|#)[^\n]*+|/\*(?s:.*?)(?:\*/|\Z)"
_JSON_COMMENT = re.compile(f"{_STRING}|({_COMMENT})")
_TRAILING_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*+[]}}])")
_JSON_TOKEN = re.compile(rf"({_STRING})(\s*+:)?|[][{{}},]")
_TOML_LINE = re.compile(r"""\s*+(?:\[\[\s*+["']?(\w++)|["']?([\w-]++)["']?\s*+=)""")
_TOML_POSITION = re.compile(r" \(at line (\d+), column (\d+)\)")


def load_scene(path_or_data: object) -> Scene:
    """The scene in its canonical form, as plain JSON data. A scene never names another file."""
    if not isinstance(path_or_data, str | os.PathLike):
        return canonical(path_or_data)
    with Source(path_or_data) as source:
        text = _text_of(source)
    bare = _JSON_COMMENT.sub(_blanked, text)
    if not bare.strip():
        raise source.error(None, "the scene is empty")
    is_json = re.match(r"\s*+(\{|\[\s*+[]{])", bare) or source.name.lower().endswith(".json")
    data, lines = _json(bare, source) if is_json else _toml(text, source)
    try:
        return canonical(data)
    except SceneError as error:
        nearest = (error.place[:length] for length in range(len(error.place), 0, -1))
        line = next((lines[place] for place in nearest if place in lines), None)
        raise source.error(line, str(error)) from None


def scene_digest(scene: Scene) -> str:
    return sha256(orjson.dumps(scene, option=orjson.OPT_SORT_KEYS)).hexdigest()[:16]


def _text_of(source: Source) -> str:
    data = bytearray()
    for chunk in source.chunks():
        data += chunk
        if len(data) > MAX_SCENE_BYTES:
            raise source.error(None, f"a scene can have up to {MAX_SCENE_BYTES >> 20} MiB")
    if b"\0" in data:
        raise source.error(None, "this is not a text file. Save the scene as JSON or TOML")
    try:
        return data.decode()
    except UnicodeDecodeError:  # Windows editors save in this code page.
        return data.decode("cp1252", errors="replace")


def _blanked(match: re.Match[str]) -> str:
    """Keeps every position, so that errors name the right line and column."""
    return re.sub(r"[^\n]", " ", match[0]) if match[1] else match[0]


def _json(text: str, source: Source) -> tuple[object, dict[Place, int]]:
    text = _TRAILING_COMMA.sub(_blanked, text)
    try:
        data = json.loads(text)
    except json.JSONDecodeError as error:
        cause = f"the JSON breaks at column {error.colno}: {error.msg.removesuffix(' at')}"
        raise source.error(error.lineno, cause) from None
    except RecursionError:
        raise source.error(None, f"the JSON is nested over {MAX_NESTING} deep") from None
    except ValueError:
        raise source.error(None, "a number in the JSON is too long") from None
    lines: dict[Place, int] = {}
    for place, line in _json_places(text, source):
        if place in lines:
            raise source.error(line, f"the member {str(place[-1])[:64]!r} is given twice")
        lines[place] = line
    return data, lines


def _json_places(text: str, source: Source) -> Iterator[tuple[Place, int]]:
    """Where each member, and each object in a list, begins. The text is valid JSON."""
    place: list[str | int] = []
    line, counted = 1, 0
    for token in _JSON_TOKEN.finditer(text):
        line, counted = line + text.count("\n", counted, token.start()), token.start()
        if token[2]:
            place[-1] = json.loads(token[1])
            yield tuple(place), line
        elif token[0] in ("{", "["):
            if len(place) >= MAX_NESTING:
                raise source.error(line, f"the JSON is nested over {MAX_NESTING} deep")
            if token[0] == "{" and place and isinstance(place[-1], int):
                yield tuple(place), line
            place.append(0 if token[0] == "[" else "")
        elif token[0] in ("}", "]"):
            place.pop()
        elif token[0] == "," and isinstance(place[-1], int):
            place[-1] += 1


def _toml(text: str, source: Source) -> tuple[object, dict[Place, int]]:
    # tomllib takes time and memory that grow with the square of a dotted key's length.
    if deep := re.search(rf"""^[ \t[]*+(?:[\w"' \t-]++\.){{{MAX_NESTING}}}""", text, re.MULTILINE):
        line = text.count("\n", 0, deep.start()) + 1
        raise source.error(line, f"the TOML is nested over {MAX_NESTING} deep")
    try:
        data = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        if at := _TOML_POSITION.search(str(error)):
            cause = f"the TOML breaks at column {at[2]}: {str(error)[: at.start()]}"
            raise source.error(int(at[1]), cause) from None
        raise source.error(text.rstrip().count("\n") + 1, f"the TOML breaks: {error}") from None
    except RecursionError:
        raise source.error(None, f"the TOML is nested over {MAX_NESTING} deep") from None
    except ValueError:
        raise source.error(None, "a number in the TOML is too long") from None
    lines: dict[Place, int] = {}
    counts: dict[str, int] = {}
    table: Place = ()
    for number, written in enumerate(text.split("\n"), 1):
        if (start := _TOML_LINE.match(written)) and start[1]:
            counts[start[1]] = counts.get(start[1], -1) + 1
            table = (start[1], counts[start[1]])
            lines.setdefault(table[:1], number)
            lines[table] = number
        elif start:
            lines.setdefault((*table, start[2]), number)
    return data, lines
