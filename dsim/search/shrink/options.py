"""Edits of the options, to values that the scenario declares. Any other may fail for no bug."""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from math import ceil

from dsim.kernel.parameters import Parameter
from dsim.kernel.streams import Stream
from dsim.runs.runner import Recipe
from dsim_traces.durations import SECOND

Options = Mapping[str, object]

DURATION = "duration"
_SAMPLES = 24
# Fixed code needs time to do something that can be checked, and more if the failing run had not.
_LEAST_LENGTH = 2 * SECOND
_LEAST_IF_EARLY = 30 * SECOND
_HARNESSES = ("dsim.consensus.", "dsim.netcode.")


class OptionSpace:
    def __init__(self, original: Recipe, *, is_dense: bool = False) -> None:
        """`is_dense` says that the adversary drew the run."""
        declared = original.scenario.parameters.values()
        parameters = [_for_adversary(each) if is_dense else each for each in declared]
        self._computed = [each for each in parameters if callable(each.option.draw)]
        self._listed = {
            each.name: _listed(each, original.options[each.name])
            for each in parameters
            if not callable(each.option.draw) and each.option.draw
        }
        self._drawn = {each.name: each for each in parameters if each.option.draw}
        home = getattr(inspect.unwrap(original.scenario.function), "__globals__", {})
        # dsim's own harnesses ask nothing of a run that is too short for it.
        self.takes_any_length = home.get("__name__", "").startswith(_HARNESSES)
        self._samples: dict[str, list[object]] = {}
        self.names = [name for name in self._drawn if not self._is_length(name)]

    def rank(self, options: Options) -> int:
        """Lower is simpler."""
        return sum(values.index(options[name]) for name, values in self._listed.items())

    def simpler(self, name: str, options: Options) -> list[object]:
        values = self._listed.get(name, [options[name]])
        return values[: values.index(options[name])]

    def others(self, name: str, options: Options) -> list[object]:
        """Nothing less simple than the original. A function's values have no order."""
        values = self._listed.get(name) or self._sampled(self._drawn[name], options)
        return [value for value in values if value != options[name] and value is not _FAILED]

    def changed(self, options: Options, name: str, value: object) -> tuple[Options, float]:
        """Options that a function draws follow the change. Also says how much times stretch."""
        new = {**options, name: value}
        stretch = None
        for parameter in self._computed:
            old = options[parameter.name]
            before = self._sampled(parameter, options)
            if parameter.name == name or old not in before:
                continue
            after = self._sampled(parameter, new)
            if old not in after and (follower := after[before.index(old)]) is not _FAILED:
                new[parameter.name] = follower
                if parameter.kind == "duration" and isinstance(old, int) and old:
                    stretch = stretch or (follower / old if isinstance(follower, int) else None)
        return new, stretch or 1.0

    def cut_to(self, options: Options, time: float, *, is_early: bool) -> Options | None:
        """With a duration just past `time`, and some room for a rerun that takes longer."""
        length = options.get(DURATION)
        if not self._is_length(DURATION) or not isinstance(length, int):
            return None
        least = ceil(1.25 * time) + 1
        if self.takes_any_length:
            least = max(least, min(length // 2, _LEAST_IF_EARLY if is_early else _LEAST_LENGTH))
        unit = 10 ** max(0, len(str(least)) - 2)
        cut = -(-least // unit) * unit
        if not self.takes_any_length:
            declared = self.others(DURATION, options)
            cut = min((it for it in declared if isinstance(it, int) and it >= cut), default=length)
        return {**options, DURATION: cut} if cut < length else None

    def _is_length(self, name: str) -> bool:
        return name == DURATION and name in self._drawn and self._drawn[name].kind == "duration"

    def _sampled(self, parameter: Parameter, options: Options) -> list[object]:
        key = repr((parameter.name, options))
        if key not in self._samples:
            self._samples[key] = [_sample(parameter, seed, options) for seed in range(_SAMPLES)]
        return self._samples[key]


_FAILED = object()
_MAX_LISTED = 64


def _for_adversary(parameter: Parameter) -> Parameter:
    """A list of values stays, since its order says which are simpler."""
    if parameter.for_adversary is None or not callable(draw := parameter.for_adversary.draw):
        return parameter
    return replace(parameter, option=replace(parameter.option, draw=draw))


def _sample(parameter: Parameter, seed: int, options: Options) -> object:
    assert callable(parameter.option.draw)
    try:
        return parameter.accept(parameter.option.draw(Stream(seed, parameter.name), options))
    except Exception:  # The user's function, given options that no seed may ever draw.
        return _FAILED


def _listed(parameter: Parameter, original: object) -> list[object]:
    """The declared values that are simpler than `original`, and then that."""
    declared = parameter.option.draw
    assert not callable(declared)
    end = declared.index(original) if original in declared else len(declared)
    positions = list(range(min(end, _MAX_LISTED // 2)))
    if end > len(positions):  # Of a long range, its start and an even spread.
        positions += range(len(positions), end, ceil(2 * end / _MAX_LISTED))
    values: list[object] = []
    for position in positions:
        value = parameter.accept(declared[position])
        if value == original:
            break
        if value not in values:
            values.append(value)
    return [*values, original]
