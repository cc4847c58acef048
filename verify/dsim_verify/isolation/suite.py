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
    for operation in operations[:_SAMPLED]:
        if operation.f == "txn" and isinstance(operation.value, list | tuple):
            for step in operation.value:
                is_step = isinstance(step, list | tuple) and len(step) == 3
                if is_step and plain_name(str(step[0])) == "append":
                    return True
    return False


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
