"""The models that `--model` and a scenario's checks can name."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from dsim_traces.errors import UsageError
from dsim_traces.records import Check
from dsim_verify.checker import Checker, Report
from dsim_verify.raft import model as raft


@dataclass(frozen=True, slots=True)
class Model:
    description: str
    events: Collection[str]
    # The flag is the `one_timeline` of a Monitor.
    build: Callable[[Check, Report, bool], Sequence[Checker]]


_CATALOGUE = {
    "raft": Model("Raft's safety properties, from a trace or a log", raft.EVENTS, raft.checkers),
}
MODELS: Mapping[str, str] = {name: model.description for name, model in _CATALOGUE.items()}


def model_named(name: str) -> Model:
    if name not in _CATALOGUE:
        raise UsageError(f"there is no model {name!r}. The models are: {', '.join(MODELS)}")
    return _CATALOGUE[name]


def checkers_for(check: Check, report: Report, one_timeline: bool) -> Sequence[Checker]:
    return model_named(check.model).build(check, report, one_timeline)
