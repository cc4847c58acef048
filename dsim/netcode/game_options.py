"""The options that a game declares: its parameters after `players` and `seed`."""

import copy
import inspect
from collections.abc import Container, Mapping
from typing import Any

from dsim.kernel.parameters import resolved_annotation
from dsim.netcode.game import Factory

_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
_NAMED = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


class GameOptions:
    """An option whose name the scenario has `taken` gets `game_` before it."""

    def __init__(self, game: Factory | None, taken: Container[str]) -> None:
        # By the names that the game knows them by.
        self.parameters: dict[str, inspect.Parameter] = {}
        if game is None:
            return
        try:
            declared = list(inspect.signature(game).parameters.values())
        except ValueError:  # A compiled class may have no signature.
            return
        given = [each.name for each in declared if each.kind in _POSITIONAL][:2]
        home: Any = getattr(game, "func", game)
        home = home.__init__ if isinstance(home, type) else home  # type: ignore[misc]
        for each in declared:
            if each.kind in _NAMED and each.name not in given:
                self.parameters[each.name] = each.replace(
                    name=f"game_{each.name}" if each.name in taken else each.name,
                    kind=each.KEYWORD_ONLY,
                    annotation=resolved_annotation(each.annotation, home),
                )

    def keywords(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """For one copy of the game, which shares nothing with another."""
        return {
            name: copy.deepcopy(options[each.name])
            for name, each in self.parameters.items()
            if options[each.name] is not each.default
        }
