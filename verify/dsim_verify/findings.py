"""What checking found."""

from dataclasses import dataclass

from dsim_traces.records import Verdict, Violation


@dataclass(frozen=True, slots=True)
class Findings:
    violations: tuple[Violation, ...] = ()
    # The properties that had the events they need.
    checked: tuple[str, ...] = ()
    # Why the verdict cannot be `ok`, although nothing was found broken.
    undecided: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    # The other properties, each with the events that it needs.
    unchecked: tuple[tuple[str, str], ...] = ()
    # The checks that were asked for and had nothing to judge, each with the reason and what to
    # do. Unlike `undecided`, this does not spoil a search in which another seed exercised them.
    unexercised: tuple[tuple[str, str], ...] = ()

    @property
    def verdict(self) -> Verdict:
        """The one rule for every command: `ok` means that all that was asked for was checked."""
        if self.violations:
            return "violated"
        return "unknown" if self.undecided or self.unexercised else "ok"

    @property
    def reasons(self) -> tuple[str, ...]:
        """What was left open. A violation ends a run, so then an idle check is no news."""
        idle = () if self.violations else dict(self.unexercised).values()
        return (*idle, *self.undecided)

    def __add__(self, other: "Findings") -> "Findings":
        return Findings(
            tuple(sorted(self.violations + other.violations, key=lambda found: found.step)),
            tuple(dict.fromkeys(self.checked + other.checked)),
            self.undecided + other.undecided,
            self.warnings + other.warnings,
            self.unchecked + other.unchecked,
            self.unexercised + other.unexercised,
        )


def coverage(name: str, checked: bool, needs: str) -> Findings:
    """Says whether a property had its events."""
    return Findings(checked=(name,)) if checked else Findings(unchecked=((name, needs),))
