"""The filters of `dsim show`."""

import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from dsim.cli.text.values import type_name
from dsim_traces.causality import causal_past, nodes_of, with_payloads
from dsim_traces.durations import format_time, parse_duration
from dsim_traces.errors import UsageError
from dsim_traces.steps import Json, Step

_MAX_NAMES_KEPT = 60
_STEPS = re.compile(r"([0-9]{0,18})(?:(\.\.)([0-9]{0,18}))?")
_BARE_NUMBER = re.compile(r"[0-9]{1,18}(\.[0-9]{1,18})?")


@dataclass(frozen=True, slots=True)
class Moment:
    """A time as it was typed. Only a model that keeps its own units takes one without a unit."""

    text: str
    time: float
    has_unit: bool

    @staticmethod
    def parse(text: str) -> "Moment":
        plain = text.replace(",", "") if re.match(r"[0-9]{1,3}(,[0-9]{3})+\b", text) else text
        if _BARE_NUMBER.fullmatch(plain):
            return Moment(text, float(plain), has_unit=False)
        return Moment(text, parse_duration(plain), has_unit=True)

    def on_clock_of(self, step: Step) -> float:
        if self.time and step["time"] and self.has_unit != isinstance(step["time"], int):
            if self.has_unit:
                raise UsageError(f"this trace keeps its own time units. Write {self.text!r} bare")
            raise UsageError(f"{self.text!r} needs a unit: 500ms, 10s, 2m or 1h")
        return self.time


def parse_times(text: str) -> tuple[Moment | None, Moment | None]:
    """One moment, or A..B with both ends included. One end may be left out."""
    first, dots, last = (part.strip() for part in text.partition(".."))
    if not first and not last:
        raise UsageError(f"{text!r} is not a time or a range of times. Write 1s.. or 500ms..2s")
    since, until = (Moment.parse(end) if end else None for end in (first, last if dots else first))
    if since and until and since.has_unit == until.has_unit and since.time > until.time:
        raise UsageError(f"{text!r} ends before it starts")
    return since, until


def parse_steps(text: str) -> range:
    """N, or A..B with both ends included. One end may be left out."""
    match = _STEPS.fullmatch(text.replace(",", "").strip())
    first, dots, last = match.groups("") if match else ("", "", "")
    if not first and not last:
        raise UsageError(f"{text!r} is not a step or a range of steps. Write 120 or 100..200")
    numbers = range(int(first or 1), int(last or sys.maxsize - 1 if dots else first) + 1)
    if not numbers or numbers == range(1):
        raise UsageError(f"{text!r} holds no step. Steps count up from 1")
    return numbers


def parse_step(text: str) -> int:
    if ".." in text:
        raise UsageError(f"{text!r} is a range. Name one step")
    return parse_steps(text).start


class StepFilter:
    """A step must pass every filter that is given, and one of the names in each."""

    def __init__(
        self,
        *,
        nodes: Iterable[str],
        kinds: Iterable[str],
        time: str | None,
        steps: str | None,
        past: str | None,
    ) -> None:
        self._nodes, self._kinds = set(nodes), set(kinds)
        self._since, self._until = (None, None) if time is None else parse_times(time)
        self._numbers = None if steps is None else parse_steps(steps)
        self._past = None if past is None else parse_step(past)
        self.matched = 0
        self._nodes_seen: set[str] = set()
        self._kinds_seen: set[str] = set()
        self._last: Step | None = None

    def select(self, steps: Iterable[Step]) -> Iterator[tuple[Step, Json]]:
        """The steps that pass, each with the payload of the message that it names."""
        pairs = self._surveyed(with_payloads(steps))
        for step, payload in causal_past(pairs, self._past) if self._past else pairs:
            if self._passes(step, payload):
                self.matched += 1
                yield step, payload

    def what_exists(self) -> list[str]:
        """For when nothing matched."""
        if self._last is None:
            return ["The trace has no steps."]
        return [
            "No step matches. The trace has:",
            f"  steps  1..{self._last['step']:,}",
            f"  time   up to {format_time(self._last['time'])}",
            f"  nodes  {_listed(self._nodes_seen)}",
            f"  kinds  {_listed(self._kinds_seen)}",
        ]

    def _surveyed(self, pairs: Iterable[tuple[Step, Json]]) -> Iterator[tuple[Step, Json]]:
        for step, payload in pairs:
            if not self.matched:
                self._last = step
                if len(self._nodes_seen) <= _MAX_NAMES_KEPT:
                    self._nodes_seen |= _places_of(step)
                if len(self._kinds_seen) <= _MAX_NAMES_KEPT:
                    self._kinds_seen |= _kinds_of(step, payload)
            yield step, payload

    def _passes(self, step: Step, payload: Json) -> bool:
        return not (
            (self._numbers and step["step"] not in self._numbers)
            or (self._since and step["time"] < self._since.on_clock_of(step))
            or (self._until and step["time"] > self._until.on_clock_of(step))
            or (self._nodes and self._nodes.isdisjoint(_places_of(step)))
            or (self._kinds and self._kinds.isdisjoint(_kinds_of(step, payload)))
        )


def _places_of(step: Step) -> set[str]:
    nodeless = "process" in step and "node" not in step
    return nodes_of(step) | {step["process"]} if nodeless else nodes_of(step)


def _kinds_of(step: Step, payload: Json) -> set[str]:
    names = (effect.get("event") or type_name(effect.get("payload")) for effect in step["effects"])
    return {name for name in (step["kind"], type_name(payload), *names) if name}


def _listed(names: set[str]) -> str:
    more = ", ..." if len(names) > _MAX_NAMES_KEPT else ""
    return ", ".join(sorted(names)[:_MAX_NAMES_KEPT]) + more or "none"
