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

    @property
    def verdict(self) -> Verdict:
        return "violated" if self.violations else "unknown" if self.undecided else "ok"

    def __add__(self, other: "Findings") -> "Findings":
        return Findings(
            tuple(sorted(self.violations + other.violations, key=lambda found: found.step)),
            tuple(dict.fromkeys(self.checked + other.checked)),
            self.undecided + other.undecided,
            self.warnings + other.warnings,
            self.unchecked + other.unchecked,
        )


def coverage(name: str, checked: bool, needs: str) -> Findings:
    """Says whether a property had its events."""
    return Findings(checked=(name,)) if checked else Findings(unchecked=((name, needs),))
