"""Finds what would give away the sender: their home path, user name and environment."""

import getpass
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import orjson

from dsim_traces.steps import Json, Step

HOME = "your home path"
USER = "your user name"

# Shorter values, such as "true" or "en_US.UTF-8", turn up in any text by chance.
_MIN_VALUE_CHARS = 12
_MIN_SECRET_CHARS = 6
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASS|CREDENTIAL", re.IGNORECASE)
_STAND_INS = {HOME: "~", USER: "USER"}
_VARIABLE_STAND_IN = "<env>"


class Privacy:
    def __init__(self, kinds: Mapping[str, str]) -> None:
        """`kinds` gives, for each private text, what to call it in a warning."""
        self._texts = sorted(kinds, key=lambda text: (-len(text), text))
        self._kinds = kinds
        groups = [f"({_pattern(text, kinds[text])})" for text in self._texts]
        self._pattern = re.compile("|".join(groups) or "(?!)", re.IGNORECASE)
        self._needles = [orjson.dumps(text).decode()[1:-1].lower() for text in self._texts]

    @classmethod
    def of_this_user(cls) -> "Privacy":
        homes: set[str] = set()
        names = {os.environ.get(name, "") for name in ("USER", "LOGNAME", "USERNAME")}
        with suppress(RuntimeError, OSError):
            if (home := Path.home()).name:
                homes = {str(home), home.as_posix(), str(home.resolve())}
        with suppress(KeyError, OSError, ImportError):
            names.add(getpass.getuser())
        kinds = {
            value: f"the value of ${name}"
            for name, value in sorted(os.environ.items())
            if len(value) >= (_MIN_SECRET_CHARS if _SECRET_NAME.search(name) else _MIN_VALUE_CHARS)
            and not value.startswith(tuple(homes))
        }
        kinds |= {name: USER for name in names if len(name) > 1}
        kinds |= dict.fromkeys(homes, HOME)
        # Messages often hold a value's repr, which doubles the backslashes of a Windows path.
        kinds |= {repr(text)[1:-1]: kind for text, kind in kinds.items()}
        return cls({text: kind for text, kind in kinds.items() if text.isprintable()})

    def without_user_name(self) -> "Privacy":
        """For text that dsim wrote, where "lan" or "node" is nobody's name."""
        return Privacy({text: kind for text, kind in self._kinds.items() if kind != USER})

    def redact(self, value: Json) -> Json:
        if isinstance(value, str):
            return self._pattern.sub(self._stand_in, value)
        if isinstance(value, Mapping):
            return {self.redact(key): self.redact(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return list(map(self.redact, value))
        return value

    def found_in(self, value: Json) -> set[str]:
        return {self._kind(hit) for text in _texts(value) for hit in self._pattern.finditer(text)}

    def found_in_step(self, step: Step, body: bytes) -> set[str]:
        """Passes over the format's own words. Most steps are cleared by their bytes alone."""
        text = body.decode().lower()
        if not any(needle in text for needle in self._needles):
            return set()
        fields = [value for name, value in step.items() if name not in ("kind", "effects")]
        for effect in step["effects"]:
            fields += [list(effect.values()), [name for name in effect if name != "node"]]
        return self.found_in(fields)

    def _kind(self, match: re.Match[str]) -> str:
        return self._kinds[self._texts[(match.lastindex or 1) - 1]]

    def _stand_in(self, match: re.Match[str]) -> str:
        return _STAND_INS.get(self._kind(match), _VARIABLE_STAND_IN)


def _pattern(text: str, kind: str) -> str:
    if kind == USER:  # A whole word, which may follow an escape such as \n in a repr.
        return rf"(?:(?<![^\W_])|(?<=\\[nrt])){re.escape(text)}(?![^\W_])"
    return re.escape(text) + (r"(?![^\W_])" if kind == HOME else "")


def _texts(value: Json) -> Iterator[str]:
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, str):
            yield item
        elif isinstance(item, Mapping):
            waiting += [*item, *item.values()]
        elif isinstance(item, list | tuple):
            waiting += item
