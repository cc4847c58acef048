"""Turns the picks that a scheduler made into a script, and removes as many as it can."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from dsim.kernel.choices import Pick
from dsim.runs.runner import Recipe
from dsim.search.shrink.trials import Failure

# Runs a recipe, and returns it if it fails in the same way.
Attempt = Callable[[Recipe], Failure | None]


def fewer(failure: Failure, attempt: Attempt) -> Iterator[Failure]:
    """Yields the failure with a script, and then with fewer picks each time.

    A script ends at a branch, so the run is first tried without its branches.
    """
    picks = failure.choices.picks
    found = attempt(replace(_scripted(failure, picks), branches=()))
    if found is None and failure.recipe.branches:
        found = attempt(_scripted(failure, _editable(failure)))
    if found is None:
        return
    yield found
    size = max(1, len(_editable(found)) // 2)
    while size > 1:
        for found in _without_blocks(found, size, size, attempt):  # noqa: B020
            yield found
        size //= 2
    before = None
    while before is not found:
        before = found
        # A switch away and the switch back may be removable only together.
        for size in 1, 2:
            for found in _without_blocks(found, size, 1, attempt):  # noqa: B020
                yield found


def trimmed(failure: Failure) -> Recipe:
    """With a script that has just the picks that the run made."""
    return _scripted(failure, _editable(failure))


def _without_blocks(
    failure: Failure, size: int, stride: int, attempt: Attempt
) -> Iterator[Failure]:
    start = 0
    while start + min(size, 2) <= len(picks := _editable(failure)):
        found = attempt(_scripted(failure, [*picks[:start], *picks[start + size :]]))
        if found and len(found.choices.picks) < len(failure.choices.picks):
            yield (failure := found)
        else:
            start += stride


def _editable(failure: Failure) -> list[Pick]:
    picks, branches = failure.choices.picks, failure.recipe.branches
    return [pick for pick in picks if pick.step <= branches[0].after] if branches else picks


def _scripted(failure: Failure, picks: Sequence[Pick]) -> Recipe:
    return replace(failure.recipe, picks=failure.choices.scripts(picks))
