"""Picks the few steps of a failed run that a reader should see.

The evidence comes first, with the steps that brought it about. Then come the last steps, the latest
faults, and events that are rare in the run, since an election or a change of configuration says
more than one more heartbeat.
"""

import re
from collections import Counter, deque
from collections.abc import Iterator
from itertools import islice, zip_longest

from dsim_traces.records import Violation
from dsim_traces.steps import Step

_RECENT = 2_000
_RARE_SHOWN = 6
_FAULTS = 4
# An event is rare if the run has it at most this often.
_RARE = 3
_MAX_EVENT_NAMES = 200
_MAX_CAUSES = 8
_MENTION = re.compile(r"\bstep (\d[\d,]{0,15})")


def cited_steps(violation: Violation) -> list[int]:
    """The violation's own, and then those that its evidence names, the latest first."""
    texts = [violation.message, *(item.text for item in violation.evidence)]
    numbers = {int(it.replace(",", "")) for text in texts for it in _MENTION.findall(text)}
    numbers |= {item.step for item in violation.evidence}
    return [violation.step, *sorted(numbers - {violation.step}, reverse=True)]


class KeySteps:
    """Keeps a bounded number of a run's steps. Without `violation`, old evidence is lost."""

    def __init__(self, violation: Violation | None = None) -> None:
        self._cited = frozenset(cited_steps(violation) if violation else ())
        self._recent: dict[int, Step] = {}
        self._order: deque[int] = deque()
        self._kept: dict[int, Step] = {}
        self._faults: deque[Step] = deque(maxlen=_FAULTS)
        self._counts: Counter[str] = Counter()
        self._rare: dict[str, list[Step]] = {}

    def add(self, step: Step) -> None:
        self._recent[step["step"]] = step
        self._order.append(step["step"])
        if len(self._order) > _RECENT:
            del self._recent[self._order.popleft()]
        if step["step"] in self._cited:
            self._kept |= {each["step"]: each for each in (step, *self._causes(step))}
        if step["kind"] in ("fault", "fault-end"):
            self._faults.append(step)
            return
        for name in dict.fromkeys(str(it["event"]) for it in step["effects"] if "event" in it):
            if name in self._counts or len(self._counts) < _MAX_EVENT_NAMES:
                self._counts[name] += 1
                self._rare.setdefault(name, []).append(step)
                if self._counts[name] > _RARE:
                    del self._rare[name]

    def lacks(self, violation: Violation) -> bool:
        """Whether a step of the evidence went by unkept."""
        first = self._order[0] if self._order else 0
        return any(0 < it < first and it not in self._kept for it in cited_steps(violation))

    def chosen(self, violation: Violation | None, most: int) -> list[Step]:
        """In the run's order."""
        last = [self._recent[number] for number in islice(reversed(self._order), most)]
        if violation is None:
            return last[::-1]
        cited = [step for number in cited_steps(violation) if (step := self._find(number))]
        # The first piece of evidence is often the cause, so it must not be crowded out.
        cited = [*cited[:1], *cited[-1:], *cited]
        rare = [step for steps in self._rare.values() for step in steps]
        rare.sort(key=lambda step: -step["step"])
        chains = zip_longest(*(self._causes(step) for step in cited))
        causes = [step for links in chains for step in links if step]
        ranked = [*cited, *last[:2], *reversed(self._faults), *rare[:_RARE_SHOWN], *causes]
        numbers = dict.fromkeys(step["step"] for step in [*ranked, *last])
        by_number = {step["step"]: step for step in [*ranked, *last]}
        return [by_number[number] for number in sorted(islice(numbers, most))]

    def _find(self, number: int) -> Step | None:
        return self._recent.get(number) or self._kept.get(number)

    def _causes(self, step: Step) -> Iterator[Step]:
        for _ in range(_MAX_CAUSES):
            if (cause := self._find(step["cause"])) is None or cause["step"] <= 1:
                return
            yield (step := cause)
