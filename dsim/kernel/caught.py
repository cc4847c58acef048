"""Judges the exceptions that simulated code catches and reports, as servers do with handlers'."""

import logging
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from dsim.kernel.exceptions import as_violation, summary
from dsim_traces.errors import UsageError

if TYPE_CHECKING:
    from dsim.kernel.simulation import Simulation

# Set on a refusal that has already made its run `unknown`.
JUDGED = "_dsim_is_judged"
# As `repr` writes one, or the last line of a traceback.
_QUOTED_ASSERTION = re.compile(r"\bAssertionError(?:\(|: )")


def within(error: BaseException | None) -> Iterator[BaseException]:
    """It, and all that its traceback would show: causes, contexts and the members of groups."""
    seen, stack = set(), [error]
    while stack:
        if (each := stack.pop()) is None or id(each) in seen:
            continue
        seen.add(id(each))
        yield each
        stack.append(each.__cause__ if each.__suppress_context__ else each.__context__)
        if isinstance(each, BaseExceptionGroup):
            stack += reversed(each.exceptions)


class Caught:
    """Lasts for one run. `outer` is what the caller was handling when it began the run."""

    def __init__(self, sim: "Simulation", outer: BaseException | None) -> None:
        self.sim = sim
        # Python makes it the context of whatever the run raises.
        self._foreign = {id(each): each for each in within(outer)}
        self._pending: tuple[BaseException, str] | None = None
        self._has_found = False

    def assertion_in(self, error: BaseException | None) -> BaseException | None:
        return next((each for each in self._own(error) if isinstance(each, AssertionError)), None)

    def reported(self, error: BaseException, how: str) -> bool:
        """Says whether `error` decides the verdict. `how` is, for example, "logged by web"."""
        engine = self.sim.engine
        if not engine.boot.alive:
            return False
        if (assertion := self.assertion_in(error)) is not None:
            if not self._has_found:  # A replay goes on past a violation, and should report it once.
                self._has_found = True
                where = f" on {engine.boot.node}" if engine.boot.node else ""
                self._pending = assertion, f"caught{where}, and {how}"
                if engine.log.current is None:
                    self.settle()
                else:
                    engine.log.observers.append(self.settle)
            return True
        misuses = [each for each in self._own(error) if isinstance(each, UsageError)]
        for misuse in misuses:
            if not hasattr(misuse, JUDGED):
                engine.properties.doubt(
                    f"The code caught dsim's error, so a part of it never ran: {misuse}"
                )
        return bool(misuses)

    def logged(
        self, logger: str, level: int, parts: tuple[object, ...], shown: BaseException | None
    ) -> None:
        """`parts` are the message and its arguments, and `shown` is the record's `exc_info`."""
        how = f"logged by {logger}"
        if shown is not None and not self.reported(shown, how):
            # A lost connection is an everyday event.
            is_failure = level >= logging.ERROR and not isinstance(shown, OSError | EOFError)
            if is_failure and self.sim.engine.boot.alive:
                text = summary(shown)[:200]
                self.sim.warn(
                    f"{logger} logged an exception, which is no violation once caught: {text}"
                )
        # With no traceback, a mention at a lower level is of something that the code expected.
        if level >= logging.WARNING:
            for part in parts:
                if issubclass(type(part), BaseException):
                    self.reported(part, how)  # type: ignore[arg-type]

    def logged_while_handling(
        self, logger: str, level: int, parts: tuple[object, ...], error: BaseException
    ) -> None:
        """For a message that has the exception only as text, or only says that something failed."""
        if level < logging.WARNING or (assertion := self.assertion_in(error)) is None:
            return
        words = summary(assertion).split(": ", 1)
        is_quoted = any(word in part for part in parts if type(part) is str for word in words)
        if level >= logging.ERROR or is_quoted:
            self.reported(error, f"logged by {logger}")

    def logged_as_text(self, logger: str, level: int, parts: tuple[object, ...]) -> None:
        """For one that is no longer being handled, such as a result of `gather`."""
        if level < logging.WARNING:
            return
        for part in parts:
            if type(part) is str and _QUOTED_ASSERTION.search(part):
                self.reported(AssertionError(part[:500]), f"logged by {logger}")
            elif type(part) in (list, tuple):
                self.logged(logger, level, tuple(part), None)  # type: ignore[arg-type]

    def settle(self, *_: object) -> None:
        """Waits for the end of the step, since the code may yet raise again what it logged."""
        if self._pending is None:
            return
        (assertion, how), self._pending = self._pending, None
        engine = self.sim.engine
        if not any(each is assertion for each in within(engine.error)):
            violation = as_violation(assertion, engine.log.count, engine.now)
            engine.properties.report(replace(violation, message=f"{violation.message} ({how})"))

    def _own(self, error: BaseException | None) -> Iterator[BaseException]:
        return (each for each in within(error) if id(each) not in self._foreign)
