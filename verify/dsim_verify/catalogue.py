"""The suites that `--model` and a scenario's checks can name."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from dsim_traces.errors import UsageError
from dsim_traces.records import Check
from dsim_traces.registry import Registry
from dsim_traces.steps import Json
from dsim_verify.linearizability.choice import SPECS, no_such_model
from dsim_verify.linearizability.history_check import Request
from dsim_verify.linearizability.suite import linearizability
from dsim_verify.linearizability.user_model import Model
from dsim_verify.suite import Suite
from dsim_verify.user_code import load_code

# What a trace says in place of the user's own model, whose code it must not name.
OWN = "own"
# The setting that marks a check as a user's or a plug-in's, and says what it reads.
EXTERNAL = "external"
# The suites that a plain log may be taken for, the likeliest first.
LOG_SUITES = ("raft", "paxos")
_WORKLOADS = (
    "counter g-counter pn-counter set-full g-set broadcast bank unique-ids long-fork total-queue "
    "echo kafka owned-mutex"
)


def _as_suite(name: str | None, given: object) -> Suite:
    if isinstance(given, Mapping) and name in given:  # A family of suites, by their names.
        given = given[name]
    if isinstance(given, Suite):
        return given
    if isinstance(given, Model):
        return linearizability(name or OWN, given)
    from dsim_verify.user_checkers import EventChecker, HistoryChecker, suite_of

    if isinstance(given, EventChecker | HistoryChecker):
        raise UsageError(f"give the class {type(given).__name__} without calling it")
    if not (isinstance(given, type) and issubclass(given, EventChecker | HistoryChecker)):
        raise TypeError(
            f"is a {type(given).__name__}. Name a dsim.Model(initial, step) instead, "
            "or a subclass of dsim.EventChecker or dsim.HistoryChecker"
        )
    suite = suite_of(given, name)
    if suite.name == OWN or suite.name in SUITES.built_in:
        raise UsageError(f"the name {suite.name} is built in. Give {given.__name__} another")
    return suite


SUITES: Registry[Suite] = Registry(
    "dsim.checkers",
    {
        "raft": "dsim_verify.raft.suite:SUITE",
        "paxos": "dsim_verify.paxos.suite:SUITE",
        "consensus": "dsim_verify.consensus.suite:SUITE",
        "liveness": "dsim_verify.consensus.liveness:SUITE",
        "netcode": "dsim_verify.netcode.suite:SUITE",
        **dict.fromkeys(SPECS, "dsim_verify.linearizability.suite:SUITES"),
        **dict.fromkeys(_WORKLOADS.split(), "dsim_verify.workloads.suites:SUITES"),
        "list-append": "dsim_verify.isolation.suite:LIST_APPEND",
        "rw-register": "dsim_verify.isolation.suite:RW_REGISTER",
    },
    _as_suite,
)


def suite_for(choice: object) -> Suite:
    """From a name, a Model or a checker's class that the user gave. Never from a file's word."""
    if isinstance(choice, str):
        if choice not in SUITES:
            raise no_such_model(choice, SUITES.names())
        return SUITES.load(choice)
    try:
        return _as_suite(None, choice)
    except TypeError:
        raise UsageError(
            "a model is a name or dsim.Model(initial, step), or a subclass of dsim.EventChecker "
            f"or dsim.HistoryChecker, not {choice!r}"
        ) from None


def built_in_suite(check: Check) -> Suite | None:
    """All that a file's word is good for. None if the check needs code from outside dsim."""
    if check.model == OWN or EXTERNAL in check.settings:
        return None
    if check.model not in SUITES.built_in:
        raise no_such_model(check.model, list(SUITES.built_in))
    return SUITES.load(check.model)


def check_of(suite: Suite, settings: Mapping[str, Json]) -> Check:
    """How a trace records that a run used `suite`."""
    _refuse_unknown(suite, settings)
    if suite.name == OWN or suite.name in SUITES.built_in:
        return Check(suite.name, settings)
    return Check(suite.name, {**settings, EXTERNAL: "history" if suite.judge else "events"})


def is_linearizability(check: Check) -> bool:
    return check.model == OWN or check.model in SPECS


def is_of_operations(check: Check) -> bool:
    if check.model in SUITES.built_in:
        return SUITES.load(check.model).judge is not None
    return check.model == OWN or check.settings.get(EXTERNAL) == "history"


def resolved(request: Request) -> Request:
    """Loads what the request names, and refuses flags and settings that it does not take."""
    choice: object = request.model
    if request.suite is not None:
        return request
    if choice is None:
        if "level" in request.settings:  # The history says which of the two models it is for.
            _refuse_unknown(SUITES.load("rw-register"), request.settings)
        elif request.settings:
            raise UsageError("say with --model which checker the settings are for")
        return request
    if isinstance(choice, str) and ":" in choice:
        label, choice = choice, load_code(choice)
        try:
            suite = _as_suite(None, choice)
        except TypeError as error:
            raise UsageError(f"{label} {error}") from None
        request = replace(request, label=label)
    else:
        suite = suite_for(choice)
    _refuse_unknown(suite, request.settings)
    model = choice if isinstance(choice, Model) else suite.name
    if is_linearizability(Check(suite.name)):
        request.spec(model)
    elif not (suite.build and suite.judge) and not takes_no_flags(request, suite.flags):
        kind = "linearizability" if suite.judge else "client histories"
        raise UsageError(f"--model {suite.name} takes none of the flags for {kind}")
    return replace(request, model=model, suite=suite)


def takes_no_flags(request: Request, but: Iterable[str] = ()) -> bool:
    """Whether it has none of the flags that only linearizability has a use for."""
    kept = {name: getattr(request, name) for name in ("model", "whole", "settings", *but)}
    return request == Request(**kept)


def _refuse_unknown(suite: Suite, settings: Mapping[str, Json]) -> None:
    for name in settings:
        if name == "initial" and name not in suite.settings:
            raise UsageError(f"the model {suite.name} has no initial value")
        if name == "level" and suite.name == "multi-register":
            raise UsageError(
                "multi-register is always strict serializability. For a level, use rw-register"
            )
        if name not in suite.settings or name == EXTERNAL:
            known = ", ".join(suite.settings) or "none"
            raise UsageError(f"the model {suite.name} has no setting {name!r}. It has: {known}")
    if suite.vet:
        suite.vet(settings)
