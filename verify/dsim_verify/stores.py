"""Checks a folder of Jepsen's or Maelstrom's as its test was checked, unless the user objects."""

from collections.abc import Iterator
from dataclasses import replace

from dsim_traces.errors import UsageError
from dsim_traces.histories.store import Store
from dsim_traces.records import Verdict
from dsim_traces.steps import Json
from dsim_verify.catalogue import SUITES, resolved, takes_no_flags
from dsim_verify.linearizability.history_check import Request
from dsim_verify.linearizability.values import shown

# Jepsen's tests name their workloads freely, so only names that mean one thing are here.
_MODELS = {
    "lin-kv": "cas-register",
    "g-set": "g-set",
    "echo": "echo",
    "txn-list-append": "list-append",
    "txn-rw-register": "rw-register",
    "wr": "rw-register",
    **{name: name for name in ("g-counter", "pn-counter", "broadcast", "unique-ids", "kafka")},
    **{name: name for name in ("list-append", "rw-register", "set-full", "long-fork", "bank")},
}
_SETTINGS = {"total-amount": "total", "negative-balances?": "negative_balances"}
# Elle's names, where ours differ. Without predicates, Adya's repeatable read is serializable.
_LEVELS = {"strong-serializable": "strict-serializable", "repeatable-read": "serializable"}


def as_tested(store: Store, request: Request) -> tuple[Request, list[str]]:
    """The request with what it left open filled in, and notes that say what was."""
    notes = list(store.warnings)
    request = resolved(request)
    if request.suite is None and takes_no_flags(request) and (model := _model(store, request)):
        request = resolved(replace(request, model=model))
        notes.append(f"the model {model} is taken from the test's folder")
    if request.suite is None:
        return request, notes
    settings = {_SETTINGS[name]: v for name, v in store.options.items() if name in _SETTINGS}
    if "level" in request.suite.settings and "level" not in request.settings:
        settings |= _level(store.options.get("consistency-models"), notes)
    for name, value in settings.items():
        if name in request.suite.settings and name not in request.settings and value is not None:
            request = replace(request, settings={**request.settings, name: value})
            notes.append(f"the {name} {shown(value)} is taken from the test's folder")
    return request, notes


def disagreement(store: Store, verdict: Verdict) -> list[str]:
    workload = store.results.get("workload")
    valid = (workload if isinstance(workload, dict) else store.results).get("valid?")
    if (valid is True and verdict == "violated") or (valid is False and verdict == "ok"):
        return [
            f"results.edn says :valid? {shown(valid)}. The test may have checked something else: "
            "compare its checker with this model and level"
        ]
    return []


def _model(store: Store, request: Request) -> str | None:
    names = [store.options.get("workload"), store.options.get("name")]
    found = [_MODELS.get(name) for name in names if isinstance(name, str)]
    for result in _maps_in(store.results):
        if "recovered-count" in result and "duplicated-count" in result:
            found.append("total-queue")
        elif "stable-count" in result and "broadcast" not in found:
            found.append("set-full")
    if store.options.get("consistency-models") and "append" in names:
        found.append("list-append")
    model = next((name for name in found if name in SUITES.built_in), None)
    return model if model and set(request.settings) <= set(SUITES.load(model).settings) else None


def _maps_in(results: dict[str, Json]) -> Iterator[dict[str, Json]]:
    yield results
    for member in results.values():
        if isinstance(member, dict):
            yield from _maps_in(member)


def _level(names: Json, notes: list[str]) -> dict[str, Json]:
    from dsim_verify.isolation.levels import level_named, strongest

    levels = []
    for name in names if isinstance(names, list) else ():
        try:
            levels.append(level_named(_LEVELS.get(str(name), name)))
        except UsageError:
            notes.append(f"the test asks for {shown(name)}, which is not a level that dsim checks")
    if not (asked := strongest(list(dict.fromkeys(levels)))):
        return {}
    notes += (f"the test also asks for {each.name}: check it with --level" for each in asked[1:])
    return {"level": asked[0].name}
