"""Collects a run's operations for a suite that can only judge a whole history."""

from collections.abc import Mapping
from dataclasses import replace
from sys import maxsize

from dsim_traces.histories.pairing import History, Pairing, PairingError
from dsim_traces.histories.unread import refuse_misnamed_value
from dsim_traces.operations import ENTRY_TYPES
from dsim_traces.records import Check
from dsim_traces.steps import Event
from dsim_verify.checker import EventError, Handler
from dsim_verify.findings import Findings
from dsim_verify.linearizability.history_check import Request
from dsim_verify.linearizability.limits import Limits
from dsim_verify.linearizability.live import untagged
from dsim_verify.suite import Judgement, Suite


class RunHistory:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._pairing = Pairing(unit="step")
        self._times: dict[int, float | None] = {}
        self._times_ns: list[int | None] = []
        self.operations = self._pairing.operations

    @classmethod
    def for_check(cls, suite: Suite, check: Check) -> "RunHistory":
        return cls(Request(suite.name, independent=False, settings=check.settings, suite=suite))

    def handlers(self) -> Mapping[str, Handler]:
        return dict.fromkeys(ENTRY_TYPES, self.add)

    def add(self, event: Event) -> None:
        if event.name not in ENTRY_TYPES or "f" not in event.fields:
            return
        get, at = event.fields.get, event.position
        self._times[at] = event.time
        value = untagged(get("value"))
        try:
            made = self._pairing.add(get("process"), event.name, get("f"), get("key"), value, at)
            if made:
                self._times_ns.append(None if event.time is None else round(event.time * 1000))
            if made and value is None:
                refuse_misnamed_value(made, event.fields, at)
        except PairingError as error:
            raise EventError(at, error.cause) from None

    def judge(self, file: str | None, limits: Limits) -> Judgement:
        # Late, since it brings in the readers of every format, which most runs never need.
        from dsim_verify.histories import judge_history

        history = History(self.operations, "trace", times=self._times_ns)
        judgement = judge_history(history, file, self._request, limits, "step")
        timed = (replace(v, time=self._times.get(v.step)) for v in judgement.findings.violations)
        judgement.findings = replace(judgement.findings, violations=tuple(timed))
        return judgement

    def finish(self) -> Findings:
        # A limit on seconds or bytes would let the machine decide how a run ends.
        return self.judge(None, Limits(memory_bytes=maxsize)).findings
