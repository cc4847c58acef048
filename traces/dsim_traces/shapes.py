"""Builds a dataclass from parsed JSON, checking each field against its annotation."""

import dataclasses
from collections.abc import Mapping
from functools import cache
from types import UnionType
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin, get_type_hints

from dsim_traces.steps import Json

T = TypeVar("T")


class ShapeError(ValueError):
    """The JSON does not have the shape asked for. The message names the field."""


def build(kind: type[T], data: Json, name: str) -> T:
    """Members of `data` that `kind` does not have are ignored."""
    return cast(T, _convert(kind, data, name))


def _convert(hint: Any, data: Json, name: str) -> Any:
    origin, arguments = get_origin(hint), get_args(hint)
    if hint is Any or type(data) is hint or (hint is float and type(data) is int):
        return data
    if origin in (Union, UnionType):  # Always `X | None`.
        return None if data is None else _convert(arguments[0], data, name)
    if origin is Literal and isinstance(data, str) and data in arguments:
        return data
    if origin is tuple and isinstance(data, list):
        return tuple(_convert(arguments[0], item, name) for item in data)
    if origin is Mapping and isinstance(data, dict):
        return {key: _convert(arguments[1], item, key) for key, item in data.items()}
    if isinstance(hint, type) and dataclasses.is_dataclass(hint) and isinstance(data, dict):
        fields = {}
        for field, field_hint, required in _fields_of(hint):
            if field in data:
                fields[field] = _convert(field_hint, data[field], field)
            elif required:
                raise ShapeError(f'"{field}" is missing')
        return hint(**fields)
    raise ShapeError(f'"{name}" has the wrong type or value')


@cache
def _fields_of(kind: Any) -> list[tuple[str, Any, bool]]:
    hints = get_type_hints(kind)
    return [
        (field.name, hints[field.name], field.default is field.default_factory)
        for field in dataclasses.fields(kind)
    ]
