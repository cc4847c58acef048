"""Something that is wrong with some links for a while."""

from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from dsim_traces.errors import UsageError

Covers = Callable[[str, str], bool]
Predicate = Callable[[str, str, Any], object]
Kind = Literal["partition", "clog", "hold", "loss", "duplicate", "reorder", "delay", "filter"]


@dataclass(eq=False)
class Condition:
    kind: Kind
    # Whether it holds from one host to another.
    covers: Covers
    rate: float = 1.0
    by: int = 0
    # The user's, given the sender, the receiver and the payload.
    predicate: Predicate | None = None
    has_hit: bool = False
    # For a hold: whether the message itself goes on, and the link on which it was caught.
    copies: bool = False
    caught_on: object = None


def everywhere(sender: str, receiver: str) -> bool:
    return True


def between(
    senders: Container[str] | None, receivers: Container[str] | None, both_ways: bool
) -> Covers:
    """None is every host. What a host sends itself crosses no network."""

    def covers(sender: str, receiver: str) -> bool:
        return (
            sender != receiver
            and (senders is None or sender in senders)
            and (receivers is None or receiver in receivers)
        )

    return (lambda one, other: covers(one, other) or covers(other, one)) if both_ways else covers


def across(groups: Sequence[Iterable[str]], one_way: bool) -> Covers:
    """A host in no group reaches all. One way, only later groups still reach earlier ones."""
    group_of: dict[str, int] = {}
    for number, group in enumerate(groups):
        for name in group:
            if group_of.setdefault(name, number) != number:
                raise UsageError(f"{name} is in two groups. A host in none reaches them all")

    def covers(sender: str, receiver: str) -> bool:
        if sender not in group_of or receiver not in group_of:
            return False
        one, other = group_of[sender], group_of[receiver]
        return one < other if one_way else one != other

    return covers
