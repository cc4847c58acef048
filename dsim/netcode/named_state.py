"""Turns what a game's `state()` returns into bodies with fields, all of JSON's types."""

import dataclasses
from enum import Enum
from typing import Any

from dsim_traces.errors import UsageError

State = dict[str, dict[str, Any]]  # By body, then by field.

_MAX_DEPTH = 16
_SCALARS = frozenset({int, float, str, bool, type(None)})


class NamedState:
    """`state` is a copy. `is_converted` says that the game would not know it for its own."""

    def __init__(self, given: object, game: str) -> None:
        self._game = game
        self.is_converted = False
        if given is None:
            raise self._error((), "is of type NoneType")
        copied = self._copied(given, ())
        bodies = copied if type(copied) is dict else {"state": self._fields(copied)}
        self.state: State = {body: self._fields(fields) for body, fields in bodies.items()}

    def _fields(self, value: Any) -> dict[str, Any]:
        if type(value) is dict:
            return value
        self.is_converted = True
        return {"value": value}

    def _copied(self, value: Any, path: tuple[object, ...]) -> Any:
        if len(path) > _MAX_DEPTH:
            raise self._error(path[:2], f"holds itself or is over {_MAX_DEPTH} deep")
        if isinstance(value, dict):
            copied = {
                name if type(name) is str else self._name(name, path): (
                    item if type(item) in _SCALARS else self._copied(item, (*path, name))
                )
                for name, item in value.items()
            }
            if len(copied) < len(value):
                raise self._error(path, "has two keys that read the same as text")
            return copied
        if isinstance(value, list | tuple):
            return [
                item if type(item) in _SCALARS else self._copied(item, (*path, index))
                for index, item in enumerate(value)
            ]
        return value if type(value) in _SCALARS else self._converted(value, path)

    def _converted(self, value: Any, path: tuple[object, ...]) -> Any:
        self.is_converted = True
        kind = type(value)
        if isinstance(value, Enum):
            return f"{kind.__name__}.{value.name or value.value}"
        if kind is bytes:
            return f"0x{value.hex()}"
        if dataclasses.is_dataclass(kind):
            fields = {each.name: getattr(value, each.name) for each in dataclasses.fields(kind)}
            return self._copied({**fields, "__class__": kind.__name__}, path)
        advice = ", which has no fixed order: use sorted(...)" * isinstance(value, set | frozenset)
        raise self._error(path, f"is of type {kind.__name__}{advice}")

    def _name(self, key: object, path: tuple[object, ...]) -> str:
        self.is_converted = True
        return str(self._copied(key, (*path, key)))

    def _error(self, path: tuple[object, ...], fault: str) -> UsageError:
        place = "".join(f"[{part!r}]" for part in path)
        return UsageError(
            f"{self._game}.state(){place} {fault}. A state is usually {{body: {{field: value}}}}, "
            "and holds JSON values, tuples, bytes, enums or dataclasses"
        )
