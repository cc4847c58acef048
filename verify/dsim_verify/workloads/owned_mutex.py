"""A lock that only its holder may release, checked for linearizability."""

from dataclasses import replace
from typing import Any

from dsim_traces.histories.pairing import History
from dsim_verify.linearizability.history_check import Request
from dsim_verify.linearizability.inference import has_independent_keys
from dsim_verify.linearizability.limits import Limits
from dsim_verify.linearizability.suite import judge_linearizability
from dsim_verify.linearizability.user_model import Model, Refuse
from dsim_verify.linearizability.values import shown
from dsim_verify.suite import Judgement
from dsim_verify.workloads.functions import ACQUIRES, RELEASES
from dsim_verify.workloads.judging import refuse_other_functions

NAME = "owned-mutex"
_FREE = "free"


def _step(state: str, op: Any) -> str:
    mine = f"held by process {shown(op.process)}"
    needs, gives = (_FREE, mine) if op.f in ACQUIRES else (mine, _FREE)
    # As for mutex, a result of false says that the lock refused the call.
    if not op.timed_out and op.result is False:
        if state == needs:
            raise Refuse(f"the lock was {state}, so the {op.f} would have succeeded")
        return state
    if state != needs:
        raise Refuse(f"the lock was {state}")
    return gives


def judge(history: History, request: Request, limits: Limits, unit: str) -> Judgement:
    refuse_other_functions(NAME, (*ACQUIRES, *RELEASES), history.operations)
    if request.independent is None:
        request = replace(request, independent=has_independent_keys(history.operations))
    model = Model(_FREE, _step, key=lambda op: op.key)
    judgement = judge_linearizability(
        history, replace(request, model=model, label=NAME), limits, unit
    )
    judgement.name = NAME
    return judgement
