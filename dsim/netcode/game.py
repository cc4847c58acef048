"""What netcode needs of a game, and the adapter that supplies all that a game leaves out."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from dsim.kernel.payloads import capture
from dsim.kernel.streams import Stream
from dsim.netcode.checksum import state_checksum
from dsim.netcode.isolation.isolated_game import IsolatedGame
from dsim.netcode.named_state import NamedState
from dsim_traces.errors import UsageError

FRAMES_PER_SECOND = 60

Input = Any  # A JSON-like value, or None for no input.
State = dict[str, dict[str, Any]]  # By body, then by field.

# Without `play`, a player holds one of this many inputs, counted from 0.
DEFAULT_INPUTS = 16
_MEAN_HOLD_FRAMES = 12
_REQUIRED = {"step": "inputs", "save": "", "restore": "saved", "state": ""}


class Game(Protocol):
    """docs/games.md describes these methods, and those that a game may add."""

    def step(self, inputs: Sequence[Input]) -> None: ...
    def save(self) -> Any: ...
    def restore(self, saved: Any) -> None: ...
    def state(self) -> Any: ...


Factory = Callable[..., Game]  # Takes the number of players, the shared seed and its own options.


class Adapter:
    """A game with every optional method, whose states and inputs are sure to be recordable.

    `save` and `restore` copy nothing: a save that shares objects with the running game is a bug
    in that game, which the sync test has to see.
    """

    def __init__(self, game: Any) -> None:
        self.game = game
        self.name = game.class_name if isinstance(game, IsolatedGame) else type(game).__name__
        for method, argument in _REQUIRED.items():
            if not self.has(method):
                raise UsageError(
                    f"{self.name} has no method {method}({argument}). "
                    "A game needs step(inputs), save(), restore(saved) and state()"
                )
        self._keeps_raw = all(map(self.has, ("keep", "named", "checksum_of")))
        self._held: dict[int, Input] = {}

    def has(self, method: str) -> bool:
        return callable(getattr(self.game, method, None))

    def step(self, inputs: Sequence[Input]) -> None:
        self.game.step(list(inputs))

    def save(self) -> Any:
        return self.game.save()

    def restore(self, saved: Any) -> None:
        self.game.restore(saved)

    def keep(self) -> Any:
        """The present state in its cheapest form. No later step changes it."""
        return self.game.keep() if self._keeps_raw else self._copied_state()

    def named(self, kept: Any) -> State:
        state: State = self.game.named(kept) if self._keeps_raw else dict(kept)
        return state

    def correction(self, kept: Any, pack: Callable[[State], Any]) -> Any:
        """What a server sends of its present state, for a client's `set_state`."""
        if not self.has("set_state"):
            return self.save()
        return kept.given if isinstance(kept, _Converted) else pack(self.named(kept))

    def clues(self) -> dict[str, Any]:
        """Fields for an event that shows a desync: what was seen that could have caused it."""
        if not isinstance(self.game, IsolatedGame):
            return {}
        clues = {"unrestored": self.game.unrestored, "sets": self.game.unordered_sets}
        fields: dict[str, Any] = {name: list(found) for name, found in clues.items() if found}
        if self.game.has_changed_a_save:
            fields["save_changed"] = True
        return fields

    def checksum_of(self, kept: Any) -> str:
        if self._keeps_raw:
            return str(self.game.checksum_of(kept))
        return state_checksum(self.named(kept))

    def state(self) -> State:
        return self.named(self.keep())

    def checksum(self) -> str:
        return self.checksum_of(self.keep())

    def set_state(self, correction: Any) -> None:
        """Takes the named state if the game can take one, or else its save.

        The game gets a copy, so it can be taken again.
        """
        take = self.game.set_state if self.has("set_state") else self.game.restore
        take(correction if self._keeps_raw else self._recordable(correction, "save"))

    def play(self, player: int, frame: int, rng: Stream) -> Input:
        """Call it once a frame for a player. It is no part of the game's state."""
        if self.has("play"):
            return self._recordable(self.game.play(player, frame, rng), "play")
        if player not in self._held or rng.chance(1 / _MEAN_HOLD_FRAMES):
            self._held[player] = rng.randrange(DEFAULT_INPUTS)
        return self._held[player]

    def settings(self) -> dict[str, Any]:
        settings = self.game.settings() if self.has("settings") else {}
        if not isinstance(settings, dict) or not all(type(name) is str for name in settings):
            raise UsageError(f"{self.name}.settings() must return a dict with text keys")
        return dict(self._recordable(dict(settings), "settings"))

    def versions(self) -> dict[str, str]:
        """For the trace's header: what a replay needs to be the same, outside dsim."""
        return dict(self.game.versions()) if self.has("versions") else {}

    def is_legal(self, given: Input) -> bool:
        return given is None or not self.has("is_legal") or bool(self.game.is_legal(given))

    def cheat(self, rng: Stream) -> Input:
        """An illegal input, or None if the game knows of none."""
        return self._recordable(self.game.cheat(rng), "cheat") if self.has("cheat") else None

    def body_of(self, player: int) -> str | None:
        return self.game.body_of(player) if self.has("body_of") else None

    def is_free(self, player: int) -> bool:
        return self.has("is_free") and bool(self.game.is_free(player))

    def shapes(self) -> dict[str, dict[str, Any]]:
        return dict(self.game.shapes()) if self.has("shapes") else {}

    def poses(self) -> dict[str, Sequence[float]]:
        """By body: x, y, z, and a quaternion as x, y, z, w."""
        return dict(self.game.poses()) if self.has("poses") else {}

    def _recordable(self, value: Any, method: str) -> Any:
        try:
            return value if type(value) is int else capture(value)[1]
        except (TypeError, ValueError) as error:
            raise UsageError(f"in what {self.name}.{method}() returned, {error}") from None

    def _copied_state(self) -> State:
        given = self.game.state()
        named = NamedState(given, self.name)
        if named.is_converted and self.has("set_state"):
            return _Converted(named.state, self._recordable(given, "state"))
        return named.state


class _Converted(State):
    """A named state, with the form in which the game gave it and will want it back."""

    def __init__(self, named: State, given: Any) -> None:
        super().__init__(named)
        self.given = given
