"""The suites list-append and rw-register. Inference loads this file, so it imports little."""

from collections.abc import Mapping, Sequence
from functools import partial

from dsim_traces.histories.pairing import History, plain_name
from dsim_traces.operations import Operation
from dsim_traces.steps import Json
from dsim_verify.linearizability.history_check import Request
from dsim_verify.linearizability.limits import Limits
from dsim_verify.suite import Judgement, Suite

_SAMPLED = 1000


def _judge(name: str, history: History, request: Request, limits: Limits, _: str) -> Judgement:
    from dsim_verify.isolation.check import check_transactions

    return check_transactions(name, history, request, limits)


def asked_level(settings: Mapping[str, Json]) -> object:
    from dsim_verify.isolation.levels import level_named

    return level_named(settings["level"]) if "level" in settings else None


def has_appends(operations: Sequence[Operation]) -> bool:
    """Looks at the first operations, and further only while they are transactions that read."""
    only_reads = True
    for count, operation in enumerate(operations):
        if count >= _SAMPLED and not only_reads:
            break
        if operation.f != "txn" or not isinstance(operation.value, list | tuple):
            only_reads = False
            continue
        for step in _steps(operation.value):
            if isinstance(step, list | tuple) and len(step) == 3:
                if (action := plain_name(str(step[0]))) == "append":
                    return True
                only_reads &= action in ("r", "read")
    return False


def _steps(value: Sequence[Json]) -> Sequence[Json]:
    """With jepsen.independent, a key comes before them."""
    match value:
        case [int() | str(), [*steps]]:
            return steps
    return value


LIST_APPEND = Suite(
    "list-append",
    "Transactions on lists, with txn [[append x 3] [r y [1 2]]]. Takes --level",
    judge=partial(_judge, "list-append"),
    recognizes=has_appends,
    settings=("level",),
    flags=("independent",),
    vet=asked_level,
)
# It recognizes nothing: without --model or --level, such a file is checked as multi-register.
RW_REGISTER = Suite(
    "rw-register",
    "Transactions on registers, with txn [[w x 3] [r y 2]]. Takes --level",
    judge=partial(_judge, "rw-register"),
    settings=("level", "initial"),
    vet=asked_level,
    flags=("initial", "independent"),
)
