"""Shows a user's model the result of an operation that timed out.

The result could have been anything, so each question that the step asks about it is answered both
ways, in separate calls. A model that never thinks of time-outs is then still right.
"""

from collections.abc import Iterator
from typing import Any, NoReturn

_MAX_GUESSES = 10_000


class ResultNeededError(BaseException):
    """The step did more than compare the result. Not an Exception, so no model catches it."""


class UnknownResult:
    __slots__ = ("answers", "asked", "is_not", "must_be")

    def __init__(self, answers: list[bool]) -> None:
        self.answers = answers
        self.asked = 0
        self.must_be: list[Any] = []
        self.is_not: list[Any] = []

    def _answer(self) -> bool:
        if self.asked == len(self.answers):
            self.answers.append(True)
        self.asked += 1
        return self.answers[self.asked - 1]

    def __eq__(self, other: object) -> bool:
        if self.must_be:
            return bool(self.must_be[0] == other)
        if other in self.is_not:
            return False
        answer = self._answer()
        (self.must_be if answer else self.is_not).append(other)
        return answer

    def __bool__(self) -> bool:
        return bool(self.must_be[0]) if self.must_be else self._answer()

    def __repr__(self) -> str:
        return "an unknown result"

    def _needed(self, *_: object) -> NoReturn:
        raise ResultNeededError

    __hash__ = __iter__ = __len__ = __getitem__ = __contains__ = __getattr__ = _needed
    __lt__ = __le__ = __gt__ = __ge__ = __int__ = __float__ = __index__ = __neg__ = _needed
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __mod__ = _needed


def guesses() -> Iterator[UnknownResult]:
    """One for each way to answer. Use each before asking for the next."""
    answers: list[bool] = []
    for _ in range(_MAX_GUESSES):
        yield UnknownResult(answers)
        while answers and not answers[-1]:
            answers.pop()
        if not answers:
            return
        answers[-1] = False
    raise ResultNeededError
