"""A scenario's keyword parameters, which are its options and its flags."""

import inspect
import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import NoneType, SimpleNamespace, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import orjson

from dsim.kernel.streams import Stream
from dsim_traces.durations import format_duration, parse_duration
from dsim_traces.errors import UsageError

# Whole microseconds, written with a unit on the command line.
Duration = Annotated[int, "duration"]

REQUIRED: Any = inspect.Parameter.empty
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_KINDS: dict[object, str] = {int: "integer", float: "number", bool: "switch", str: "text"}


Draw = Sequence[object] | Callable[[Stream, Mapping[str, Any]], object]


@dataclass(frozen=True)
class ForAdversary:
    """Beside an Option: what to draw from under the adversary, whose runs can be much shorter."""

    draw: Draw


@dataclass(frozen=True)
class Option:
    """Describes a parameter: `nodes: Annotated[int, dsim.Option("Servers.", min=1)] = 5`.

    `draw` has the values that `fuzz` chooses from and `shrink` may try, simplest first. A value
    listed twice is twice as likely. It can also be a function of a stream and the other options.

    With `load`, the user names a file, and the scenario and its trace get what the file holds.
    It is called with a `Path` and returns JSON data other than text. It is also called with such
    data, from a program or a trace, to check it.
    """

    help: str = ""
    min: float | None = None
    max: float | None = None
    choices: Sequence[object] = ()
    draw: Sequence[object] | Callable[[Stream, Mapping[str, Any]], object] = ()
    load: Callable[[Any], object] | None = None

    def __post_init__(self) -> None:
        if not callable(self.draw) and not isinstance(self.draw, list | tuple | range):
            raise UsageError("Option(draw=...) takes a list, a tuple, a range or a function")


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: str  # One of _KINDS, "duration", "file" or "json".
    default: Any
    optional: bool
    option: Option
    for_adversary: ForAdversary | None = None

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    def read(self, value: object) -> object:
        """Turns a file that the user named into its content. Never pass it a trace's options."""
        if self.option.load is None or not isinstance(value, str | os.PathLike):
            return value
        if self.optional and isinstance(value, str) and value.lower() == "none":
            return None
        return self.option.load(Path(value))

    def accept(self, value: object) -> object:
        """Checks a value, which may also be given as the text of the command line."""
        if value is None and self.optional:
            return None
        if self.option.load is not None:
            if isinstance(value, str | os.PathLike):
                raise UsageError(
                    f"{self.flag} must hold a file's content here, not its name: "
                    "dsim opens no file that a trace names"
                )
            return self.option.load(value)
        if isinstance(value, str) and not (self.kind == "json" and value == self.default):
            if self.optional and self.kind != "text" and value.lower() == "none":
                return None
            value = self._parse(value)
        if self.option.choices:
            if value in self.option.choices:
                return value
            if self.optional and value == "none":
                return None
            raise self._error(value, f"one of {', '.join(map(str, self.option.choices))}")
        return self._in_range(self._of_its_kind(value))

    def text(self, value: Any) -> str:
        """`value` as it is written on the command line."""
        if self.kind == "duration" and type(value) is int:
            return format_duration(value)
        if value is None:
            return "none"
        return value if isinstance(value, str) else orjson.dumps(value, default=str).decode()

    def _parse(self, text: str) -> object:
        try:
            match self.kind:
                case "integer":
                    return int(text)
                case "number":
                    return float(text)
                case "switch":
                    return _BOOLEANS[text.lower()]
                case "duration":
                    return parse_duration(text)
                case "json":
                    return orjson.loads(text)
        except UsageError as error:
            raise UsageError(f"{self.flag}: {error}") from None
        except (ValueError, KeyError):
            pass  # It stays text, which _of_its_kind judges.
        return text

    def _of_its_kind(self, value: object) -> object:
        match self.kind:
            case "integer" | "duration" if type(value) is not int:
                raise self._error(value, "a whole number")
            case "number" if not isinstance(value, int | float) or math.isnan(value):
                raise self._error(value, "a number")
            case "switch" if type(value) is not bool:
                raise self._error(value, "true or false")
            case "text" if not isinstance(value, str):
                raise self._error(value, "text")
            case "json" if isinstance(value, list) and isinstance(self.default, tuple):
                return tuple(value)
        return value

    def _in_range(self, value: Any) -> object:
        if self.option.min is not None and value < self.option.min:
            raise self._error(self.text(value), f"at least {self.text(self.option.min)}")
        if self.option.max is not None and value > self.option.max:
            raise self._error(self.text(value), f"at most {self.text(self.option.max)}")
        return value

    def _error(self, value: object, wanted: str) -> UsageError:
        return UsageError(f"{self.flag} must be {wanted}, not {value}")


def parameters_of(function: Callable[..., object]) -> dict[str, Parameter]:
    """All but the first parameter, which takes the simulation."""
    return {
        name: _parameter(declared, resolved_annotation(declared.annotation, function))
        for name, declared in list(inspect.signature(function).parameters.items())[1:]
        if declared.kind in (declared.POSITIONAL_OR_KEYWORD, declared.KEYWORD_ONLY)
    }


def resolved_annotation(annotation: object, function: Callable[..., object]) -> object:
    holder = SimpleNamespace(__annotations__={"hint": annotation})
    try:
        namespace = getattr(inspect.unwrap(function), "__globals__", {})
        return get_type_hints(holder, namespace, include_extras=True)["hint"]
    except Exception:  # It names something that only a type checker can see.
        return REQUIRED


def _parameter(declared: inspect.Parameter, hint: Any) -> Parameter:
    notes: list[object] = []
    optional = declared.default is None
    while True:
        origin, arguments = get_origin(hint), get_args(hint)
        if origin is Annotated:
            hint, *more = arguments
            notes += more
        elif origin in (Union, UnionType) and len(arguments) == 2 and NoneType in arguments:
            hint, optional = arguments[arguments[0] is NoneType], True
        else:
            break
    option = next((note for note in notes if isinstance(note, Option)), Option())
    if origin is Literal:
        hint = type(arguments[0])
        option = Option(**{**vars(option), "choices": arguments})
    elif hint is REQUIRED:
        hint = type(declared.default)
    kind = "duration" if "duration" in notes else _KINDS.get(hint, "json")
    for_adversary = next((note for note in notes if isinstance(note, ForAdversary)), None)
    kind = "file" if option.load else kind
    return Parameter(declared.name, kind, declared.default, optional, option, for_adversary)
