"""Linearizability as a family of suites, one for each model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

from dsim_traces.histories.pairing import History
from dsim_traces.records import Check
from dsim_verify.checker import Checker, Report
from dsim_verify.linearizability.choice import SPECS, spec_for
from dsim_verify.linearizability.history_check import Outcome, Request, check_operations
from dsim_verify.linearizability.limits import Limits
from dsim_verify.linearizability.live import LiveLinearizability, untagged
from dsim_verify.linearizability.presentation import count_lines, history_members, order_lines
from dsim_verify.linearizability.spec import DEFAULT
from dsim_verify.linearizability.user_model import Model
from dsim_verify.suite import Judgement, Suite


@dataclass(slots=True, kw_only=True)
class Linearization(Judgement):
    outcome: Outcome


def linearizability(name: str, model: str | Model) -> Suite:
    def build(check: Check, report: Report, _: bool) -> list[Checker]:
        initial = untagged(check.settings.get("initial", DEFAULT))
        return [LiveLinearizability(spec_for(model, initial), report)]

    def judge(history: History, request: Request, limits: Limits, unit: str) -> Judgement:
        if isinstance(model, Model) and request.model is not model:  # A plug-in's, by its name.
            request = replace(request, label=name)
        if "initial" in request.settings:
            request = replace(request, initial=request.settings["initial"])
        return judge_linearizability(history, replace(request, model=model), limits, unit)

    description = SPECS[model].description if isinstance(model, str) else "A model of an object"
    return Suite(name, description, build=build, judge=judge, settings=("initial",))


def judge_linearizability(
    history: History, request: Request, limits: Limits, unit: str
) -> Judgement:
    """Infers the model if the request names none."""
    return as_judgement(check_operations(history.operations, request, limits, unit), unit)


def as_judgement(outcome: Outcome, unit: str) -> Judgement:
    return Linearization(
        outcome.findings(unit),
        outcome.operations,
        outcome.model,
        inferred=outcome.inferred,
        independent=outcome.independent,
        check_s=outcome.check_s,
        counterexample=outcome.explanation.counterexample if outcome.explanation else (),
        order=outcome.order,
        summary=count_lines(outcome),
        closing=chain(order_lines(outcome, unit), _level_lines(outcome)),
        members=lambda: history_members(outcome),
        outcome=outcome,
    )


def _level_lines(outcome: Outcome) -> Iterator[str]:
    if outcome.model == "multi-register" and any(op.f == "txn" for op in outcome.operations):
        yield (
            "  For transactions, this is strict serializability. To ask for less, use "
            "--model rw-register --level LEVEL."
        )


SUITES = {name: linearizability(name, name) for name in SPECS}
