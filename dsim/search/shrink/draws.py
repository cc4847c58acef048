"""Simplifies a run's random draws. Every method of a stream makes less of a smaller draw."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from dsim.runs.runner import Recipe
from dsim.search.shrink.trials import Failure

_HALVINGS = 10
# Correct code may count on chance, as when it picks a peer or a back-off until one works. A long
# series of chosen draws would take that away.
_MOST_CHOSEN = 8
# Smaller draws in these only make the network and the disks quicker and more reliable.
_HARMLESS = ("link ", "disk ")


def weight(draws: Mapping[str, list[float]]) -> tuple[int, float]:
    values = [value for stream in draws.values() for value in stream]
    return sum(map(bool, values)), sum(values)


class DrawShrinker:
    """`offer` tries a recipe, and says whether it has become what `best` returns."""

    def __init__(self, best: Callable[[], Failure], offer: Callable[[Recipe], bool]) -> None:
        self._best = best
        self._offer = offer
        self._natural = {name: frozenset(draws) for name, draws in best().draws.items()}

    def improve(self) -> None:
        """Coarse edits go first, for all streams, since the budget may end at any time."""
        names = list(self._best().draws)
        self._try({name: [0.0] * len(self._made(name)) for name in names})
        for name in names:
            self._try({name: [0.0] * len(self._made(name))})
        for _ in range(_HALVINGS):  # Draws that race with each other can only fall together.
            if not self._try({name: [x / 2 for x in self._made(name)] for name in names}):
                break
        size = max((len(self._made(name)) for name in names), default=0)
        while size > 0:
            for name in names:
                self._edit_blocks(name, size)
            size = size // 2 if size > 4 else size - 1
        for name in names:
            for position in range(len(self._made(name))):
                self._lower(name, position)

    def _edit_blocks(self, name: str, size: int) -> None:
        start = 0
        while start + size <= len(made := self._made(name)):
            before, after, zeros = made[:start], made[start + size :], [0.0] * size
            # What is deleted comes back at the end, which a shorter run does not reach.
            filling = zeros if size == 1 else made[start : start + size]
            if not (any(after) and self._try({name: before + after + filling})):
                self._try({name: before + zeros + after})
                start += size

    def _lower(self, name: str, position: int) -> None:
        low = 0.0
        for _ in range(_HALVINGS):
            made = self._made(name)
            if position >= len(made) or not made[position]:
                return
            middle = round((low + made[position]) / 2, 4)
            if not low < middle < made[position]:
                return
            if not self._try({name: [*made[:position], middle, *made[position + 1 :]]}):
                low = middle

    def _made(self, name: str) -> list[float]:
        return self._best().draws.get(name, [])

    def _try(self, streams: Mapping[str, list[float]]) -> bool:
        recipe = self._best().recipe
        new = {name: tuple(draws) for name, draws in streams.items() if draws != self._made(name)}
        if not new or not all(self._is_likely(name, draws) for name, draws in new.items()):
            return False
        return self._offer(replace(recipe, draws={**recipe.draws, **new}))

    def _is_likely(self, name: str, draws: tuple[float, ...]) -> bool:
        natural = self._natural.get(name, frozenset())
        chosen = sum(not draw or draw not in natural for draw in draws)
        return chosen <= _MOST_CHOSEN or name.startswith(_HARMLESS)


def trimmed(failure: Failure) -> Recipe:
    """Without the draws that the run never came to."""
    kept = {
        name: draws[: len(failure.draws[name])]
        for name, draws in failure.recipe.draws.items()
        if failure.draws.get(name)
    }
    return replace(failure.recipe, draws=kept)
