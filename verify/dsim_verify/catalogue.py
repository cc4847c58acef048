"""The models that `--model` and a scenario's checks can name."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from dsim_traces.records import Check
from dsim_verify.checker import Checker, Report
from dsim_verify.consensus import liveness
from dsim_verify.consensus import model as consensus
from dsim_verify.linearizability.choice import SPECS, no_such_model, spec_for
from dsim_verify.linearizability.live import LiveLinearizability, untagged
from dsim_verify.linearizability.spec import DEFAULT
from dsim_verify.linearizability.user_model import Model as OwnModel
from dsim_verify.netcode import model as netcode
from dsim_verify.paxos import model as paxos
from dsim_verify.raft import model as raft

# What a trace says in place of the user's own model, whose code it must not name.
OWN = "own"


@dataclass(frozen=True, slots=True)
class Model:
    description: str
    events: Collection[str]
    # The flag is the `one_timeline` of a Monitor.
    build: Callable[[Check, Report, bool], Sequence[Checker]]


def _linearizability(model: str | OwnModel, check: Check, report: Report) -> Sequence[Checker]:
    initial = untagged(check.settings.get("initial", DEFAULT))
    return [LiveLinearizability(spec_for(model, initial), report)]


def _object_model(name: str) -> Model:
    # No events, since a client history is not a log of events.
    return Model(
        SPECS[name].description, (), lambda check, report, _: _linearizability(name, check, report)
    )


_CATALOGUE = {
    "raft": Model("Raft's safety properties, from a trace or a log", raft.EVENTS, raft.checkers),
    "paxos": Model(
        "The safety of Paxos and Multi-Paxos, from a trace or a log", paxos.EVENTS, paxos.checkers
    ),
    "consensus": Model(
        "The safety of any algorithm that applies commands in order",
        consensus.EVENTS,
        consensus.checkers,
    ),
    "liveness": Model(
        "A calm cluster answers within a bound, from a trace", liveness.EVENTS, liveness.checkers
    ),
    "netcode": Model(
        "A game's players stay in sync, from a trace or a log", netcode.EVENTS, netcode.checkers
    ),
    **{name: _object_model(name) for name in SPECS},
}
MODELS: Mapping[str, str] = {name: model.description for name, model in _CATALOGUE.items()}

# The models that a plain log may be taken for, the likeliest first.
LOG_MODELS = ("raft", "paxos")


def model_named(name: str) -> Model:
    if name not in _CATALOGUE:
        raise no_such_model(name, list(MODELS))
    return _CATALOGUE[name]


def is_of_operations(check: Check) -> bool:
    return check.model == OWN or check.model in SPECS


def checkers_for(
    check: Check, report: Report, one_timeline: bool, own: OwnModel | None = None
) -> Sequence[Checker]:
    """`check` may come from a file, so only `own` can bring code."""
    if check.model == OWN:
        return [] if own is None else _linearizability(own, check, report)
    return model_named(check.model).build(check, report, one_timeline)
