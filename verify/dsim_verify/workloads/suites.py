"""The workloads as suites. Inference loads them all, so each imports its checker when it judges."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from importlib import import_module

from dsim_traces.histories.pairing import History
from dsim_traces.steps import Json
from dsim_verify.linearizability.history_check import Request
from dsim_verify.linearizability.limits import Limits
from dsim_verify.suite import Judgement, Suite
from dsim_verify.workloads import functions as f


@dataclass(frozen=True, slots=True)
class Workload:
    name: str
    description: str
    # "module:function" in this package. The function takes a Part.
    checker: str
    functions: Collection[str]
    # What must have succeeded for there to be anything to judge.
    needs: str
    recognizes: f.Recognizer | None = None
    settings: Collection[str] = ()
    needs_real_time: bool = True

    def judge(self, history: History, request: Request, limits: Limits, unit: str) -> Judgement:
        from dsim_verify.workloads.judging import judge_workload

        module, _, function = self.checker.partition(":")
        check: Callable[..., None] = getattr(import_module(f"{__package__}.{module}"), function)
        return judge_workload(self, check, history, request, limits, unit)


def _vet(settings: Mapping[str, Json]) -> None:
    from dsim_verify.workloads.judging import vet_settings

    vet_settings(settings)


def _judge_owned_mutex(history: History, request: Request, limits: Limits, unit: str) -> Judgement:
    from dsim_verify.workloads.owned_mutex import judge

    return judge(history, request, limits, unit)


_FINAL_READ = "a final read, after the last add"
_READ_BACK = "a read that has an added element"

_WORKLOADS = (
    Workload(
        "counter",
        "A counter whose every read is current, with add and read",
        "counters:check_bounds",
        f.COUNTER,
        "a read",
        f.is_counter,
        ("initial",),
    ),
    Workload(
        "g-counter",
        "A growing counter whose final reads must have converged",
        "counters:check_convergence",
        f.COUNTER,
        _FINAL_READ,
        f.is_g_counter,
        ("initial", "awaits_final_read"),
    ),
    Workload(
        "pn-counter",
        "A counter that may also shrink, whose final reads must have converged",
        "counters:check_convergence",
        f.COUNTER,
        _FINAL_READ,
        f.is_pn_counter,
        ("initial", "awaits_final_read"),
    ),
    Workload(
        "set-full",
        "A set whose reads may be stale, but which loses nothing",
        "sets:check_set",
        ("add", *f.READS),
        _READ_BACK,
        settings=("linearizable",),
    ),
    Workload(
        "g-set",
        "Maelstrom's growing set, which is checked like set-full",
        "sets:check_broadcast",
        ("add", *f.READS),
        _READ_BACK,
        settings=("linearizable", "awaits_final_read"),
    ),
    Workload(
        "broadcast",
        "Messages that must be read in the end, with broadcast and read",
        "sets:check_broadcast",
        (*f.INSERTS, *f.READS),
        "a read that has a message",
        f.known_by("broadcast", *f.READS),
        ("linearizable", "awaits_final_read"),
    ),
    Workload(
        "bank",
        "Accounts whose total never changes, with transfer and read",
        "bank:check_bank",
        ("transfer", *f.READS),
        "a read of some balances",
        f.known_by("transfer", *f.READS),
        ("total", "accounts", "negative_balances"),
        needs_real_time=False,
    ),
    Workload(
        "unique-ids",
        "Ids that are never given out twice, with generate",
        "replies:check_unique_ids",
        ("generate",),
        "a generate",
        f.known_by("generate"),
        needs_real_time=False,
    ),
    Workload(
        "long-fork",
        "Keys written once, whose writes no two reads see in opposite orders",
        "long_fork:check_long_fork",
        ("read", "write", "txn"),
        "a read of several keys",
        f.is_long_fork,
        needs_real_time=False,
    ),
    Workload(
        "total-queue",
        "A queue in any order that loses and invents nothing",
        "total_queue:check_queue",
        (*f.ENQUEUES, *f.DEQUEUES, "drain"),
        "a dequeue or drain that gives an element",
        settings=("exactly_once",),
    ),
    Workload(
        "echo",
        "A server that sends back what it was sent",
        "replies:check_echo",
        ("echo",),
        "an echo",
        f.known_by("echo"),
        needs_real_time=False,
    ),
    Workload(
        "kafka",
        "Logs with offsets, with send, poll and assign",
        "kafka:check_kafka",
        (*f.KAFKA, f.FINAL_READ),
        "a poll that gives a message",
        f.is_kafka,
        ("allow_unseen", "awaits_final_read"),
    ),
)

SUITES = {
    each.name: Suite(
        each.name,
        each.description,
        judge=each.judge,
        recognizes=each.recognizes,
        settings=each.settings,
        vet=_vet,
        flags=("independent", "initial") if "initial" in each.settings else ("independent",),
    )
    for each in _WORKLOADS
}
SUITES["owned-mutex"] = Suite(
    "owned-mutex",
    "A lock that only the process that holds it may release",
    judge=_judge_owned_mutex,
    flags=("independent", "order"),
)
