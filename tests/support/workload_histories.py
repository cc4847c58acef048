"""Short ways to write a workload's history and to judge it."""

from dsim_traces.histories.pairing import history_from_entries
from dsim_traces.histories.writing import entries
from dsim_verify.histories import judge_history
from dsim_verify.linearizability.history_check import Request
from dsim_verify.linearizability.limits import Limits


def begin(process, f, value=None, **more):
    return [{"process": process, "type": "invoke", "f": f, "value": value, **more}]


def end(process, f, value=None, status="ok", **more):
    return [{"process": process, "type": status, "f": f, "value": value, **more}]


def call(f, value=None, result=None, status="ok", process=0, **more):
    result = value if result is None else result
    return begin(process, f, value, **more) + end(process, f, result, status, **more)


def read(result, process=0, f="read", **more):
    return call(f, None, result, process=process, **more)


def judge(history, model=None, **settings):
    """Also requires that a counterexample fails by itself."""
    request = Request(model, settings=settings)
    judgement = judge_history(history_from_entries(history), None, request, Limits(), "line")
    if judgement.findings.violations:
        alone = history_from_entries(entries(judgement.counterexample))
        request = Request(judgement.name, settings=settings)
        assert judge_history(alone, None, request, Limits(), "line").findings.violations
    return judgement


def outcome(history, model=None, **settings):
    """The properties that are broken, or else the verdict."""
    findings = judge(history, model, **settings).findings
    return {each.property for each in findings.violations} or findings.verdict


def interleaved(rng, calls):
    """Each of (f, value, result, status) by a process of its own, overlapping at random."""
    turns = [*range(len(calls))] * 2
    rng.shuffle(turns)
    history, begun = [], set()
    for process in turns:
        f, value, result, status = calls[process]
        history += end(process, f, result, status) if process in begun else begin(process, f, value)
        begun.add(process)
    return history
