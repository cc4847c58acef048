"""A user's game, each of whose methods runs in the game's own process."""

import random  # noqa: TID251  It looks after the game's generators, and draws for no step.
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from dsim.netcode.isolation.pictures import changed, picture
from dsim.netcode.isolation.processes import GameProcess

# More than a peer holds, with the widest window and a sync test that saves each frame again.
_SAVES_WATCHED = 256
_MAX_NAMES = 8


class IsolatedGame:
    """With `watches_saves`, it notes what each restore leaves other than it was at the save."""

    def __init__(self, process: GameProcess, make: Callable[[], Any], watches_saves: bool) -> None:
        self._process = process
        self._game = process.call(make)
        self.class_name = type(self._game).__name__
        self.unrestored: list[str] = []
        self.has_changed_a_save = False
        # Each save, with pictures of it and of the game as they were then.
        self._saves: deque[tuple[object, object, dict[str, object]]] = deque(maxlen=_SAVES_WATCHED)
        # What a simulated player remembers is no part of a save.
        self._of_player: set[str] = set()
        watchers: dict[str, Callable[..., Any]] = {
            "save": self._save,
            "restore": self._restore,
            "play": self._play,
        }
        for name, watcher in watchers.items() if watches_saves else ():
            if callable(getattr(self._game, name, None)):
                setattr(self, name, partial(process.call, watcher))

    def __getattr__(self, name: str) -> Any:
        if not callable(getattr(self._game, name)):
            raise AttributeError(name)
        # The method is looked up at each call, since a game may replace it.
        method = partial(self._process.call, lambda *given: getattr(self._game, name)(*given))
        setattr(self, name, method)
        return method

    @property
    def unordered_sets(self) -> list[str]:
        return list(self._process.set_order.places)

    def _save(self) -> Any:
        saved = self._game.save()
        self._saves.append((saved, picture(saved), self._picture()))
        return saved

    def _restore(self, saved: object) -> None:
        watched = next((each for each in reversed(self._saves) if each[0] is saved), None)
        if watched and any(changed("save", watched[1], picture(saved))):
            self.has_changed_a_save = True
        self._game.restore(saved)
        if watched:
            before = watched[2]
            lost = [name for name in self._changed_since(before) if name not in self._of_player]
            # A loss may show in the state only some frames later.
            self.unrestored = lost[:_MAX_NAMES] or self.unrestored

    def _play(self, *arguments: object) -> Any:
        before = self._picture()
        played = self._game.play(*arguments)
        self._of_player.update(self._changed_since(before))
        return played

    def _picture(self) -> dict[str, object]:
        variables = {name: picture(value) for name, value in self._process.variables.in_force()}
        return {"self": picture(self._game), **variables, "random.getstate()": random.getstate()}

    def _changed_since(self, before: dict[str, object]) -> list[str]:
        now = self._picture()
        return [each for name in now for each in changed(name, before.get(name), now[name])]
