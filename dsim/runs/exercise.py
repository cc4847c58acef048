"""The verdict of several runs together, for every tool that makes more than one.

A run in which a check had nothing to judge is `unknown`. But faults often let nothing succeed, so
such a run spoils a search only if no other run exercised that check.
"""

from collections import Counter
from dataclasses import dataclass, field

from dsim.kernel.properties import without_numbers
from dsim.runs.runner import Result
from dsim_traces.records import Verdict
from dsim_verify.catalogue import SUITES


def is_undecided(result: Result) -> bool:
    """Whether the run is `unknown` for a reason that no other run can make up for."""
    return result.verdict == "unknown" and bool(result.undecided or not result.unexercised)


def spoils_a_search(result: Result) -> bool:
    return result.verdict == "violated" or is_undecided(result)


@dataclass
class Exercise:
    """How many runs exercised each check."""

    runs: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    # The checks that some run left with nothing to judge, each with the first reason.
    reasons: dict[str, str] = field(default_factory=dict)
    # How many runs did so.
    misses: Counter[str] = field(default_factory=Counter)
    # A whole model, such as raft, shows as exercised by the properties that those runs lacked.
    lacked: set[str] = field(default_factory=set)

    def note(self, result: Result) -> None:
        self.runs += 1
        self.counts.update(name for name in result.checked if name not in result.unexercised)
        self.misses.update(result.unexercised.keys())
        if not SUITES.built_in.keys().isdisjoint(result.unexercised):
            self.lacked.update(result.unchecked)
        for name, reason in result.unexercised.items():
            self.reasons.setdefault(name, reason)

    def absorb(self, later: "Exercise") -> None:
        self.runs += later.runs
        self.counts.update(later.counts)
        self.misses.update(later.misses)
        self.lacked |= later.lacked
        for name, reason in later.reasons.items():
            self.reasons.setdefault(name, reason)

    def expect(self, name: str, reason: str) -> bool:
        """After the runs, asks for a property that they may not even have declared."""
        family = without_numbers(name)
        if any(without_numbers(each) == family for each in self.counts):
            return True
        self.reasons.setdefault(name, reason)
        return False

    def count(self, name: str) -> int:
        signs = {name, *self.lacked} if name in SUITES.built_in else {name}
        return min(max(self.counts[sign] for sign in signs), self.runs - self.misses[name])

    @property
    def never(self) -> dict[str, str]:
        return {name: reason for name, reason in self.reasons.items() if not self.count(name)}

    def verdict(self, *, violated: bool = False, undecided: bool = False) -> Verdict:
        return "violated" if violated else "unknown" if undecided or self.never else "ok"

    def remarks(self, noun: str = "seed") -> list[str]:
        """A line for each check that not every run exercised."""
        runs = f"{self.runs:,} {noun}{'s' * (self.runs != 1)}"
        return [
            f'{self.count(name):,} of {runs} exercised "{name}".'
            + ("" if self.count(name) else f" {reason[:1].upper()}{reason[1:]}")
            for name, reason in self.reasons.items()
        ]
