"""Which checks a file gets, and what is said when it gets none."""

import json

import pytest

import dsim
from dsim_traces import chain
from dsim_traces.records import Check, Violation
from dsim_verify.files import verify_file
from dsim_verify.linearizability.history_check import Request
from dsim_verify.linearizability.limits import Limits
from sample_traces import step, write_trace

TWO_LEADERS = [{"event": "leader", "node": node, "term": 1} for node in "ab"]
FROM_FIVE = Check("register", {"initial": 5})
OWN = dsim.Model(0, lambda state, op: state if op.result == state else dsim.Refuse)


def read(value):
    return [{"event": name, "process": 0, "f": "read", "value": value} for name in ("invoke", "ok")]


@pytest.fixture
def verify(tmp_path):
    def call(effects, checks=(), request=None, limits=None, violations=()):
        steps = effects if isinstance(effects[0], bytes) else [step(1, 0, 0, "setup", *effects)]
        path = write_trace(tmp_path / "t.jsonl", steps, violations, checks=tuple(checks))
        return verify_file(str(path), request, limits).findings

    return call


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize(
    ("check", "model"),
    [(FROM_FIVE, None), (FROM_FIVE, "register"), (Check("own", {"initial": 5}), OWN)],
)
def test_a_trace_s_initial_state_holds_unless_another_is_given(verify, check, model, whole):
    request = Request(model, whole=whole)
    assert verify(read(5), [check], request).verdict == "ok"
    assert verify(read(6), [check], request).verdict == "violated"
    assert verify(read(6), [check], Request(model, 6, whole=whole)).verdict == "ok"


@pytest.mark.parametrize(
    ("request_", "broken"),
    [
        (Request(), {"election safety", "linearizability"}),
        (Request(order=True), {"election safety", "linearizability"}),
        (Request("raft"), {"election safety"}),
        (Request("cas-register"), {"linearizability"}),
    ],
)
def test_only_naming_a_model_drops_the_trace_s_others(verify, request_, broken):
    own_note = {"event": "info", "text": "no operation"}
    findings = verify([*TWO_LEADERS, own_note, *read(6)], [Check("raft"), FROM_FIVE], request_)
    assert sorted(found.property for found in findings.violations) == sorted(broken)


@pytest.mark.parametrize("request_", [Request(), Request(order=True)])
def test_no_model_stands_in_for_the_scenario_s_own(verify, request_):
    findings = verify(read(6), [Check("own")], request_)
    assert not findings.checked
    assert "--model" in dict(findings.unchecked)["linearizability"]
    assert "only the hash chain" in findings.warnings[0]


def test_operations_that_no_check_names_are_judged_only_on_request(verify):
    write = [{**entry, "f": "write"} for entry in read(1)]
    assert not verify([*write, *read(2)], request=Request(whole=True)).checked
    assert verify([*write, *read(2)], request=Request(order=True)).verdict == "violated"


def test_an_event_is_seen_however_its_name_is_spelled(verify):
    body = chain.canonical(step(1, 0, 0, "setup", *TWO_LEADERS)).replace(b'"event', b'"\\u0065vent')
    assert verify([body], [Check("raft")]).verdict == "violated"


def test_an_event_s_own_field_is_no_exception(verify):
    assert verify([{"event": "flag", "raised": "yes"}]).verdict == "ok"


def test_the_footer_is_believed_only_about_what_cannot_be_checked(verify):
    claimed = Violation("election safety", 1, "Two leaders.")
    findings = verify(TWO_LEADERS[:1], [Check("raft")], violations=(claimed,))
    assert findings.verdict == "ok"
    assert "which these checks do not find" in findings.warnings[0]
    assert not verify(TWO_LEADERS, [Check("raft")], violations=(claimed,)).warnings


def test_a_trace_that_was_not_read_to_its_end_is_unknown(verify):
    findings = verify(TWO_LEADERS, [Check("raft")], limits=Limits(timeout_s=-1))
    assert (findings.verdict, findings.checked) == ("unknown", ())


def test_a_log_gets_the_model_that_is_named(tmp_path):
    path = tmp_path / "log.jsonl"
    path.write_text("\n".join(map(json.dumps, TWO_LEADERS)))
    assert verify_file(str(path)).findings.verdict == "violated"
    assert verify_file(str(path), limits=Limits(timeout_s=-1)).findings.verdict == "unknown"
    for model, words in [("paxos", "nothing was checked"), ("register", "not a client history")]:
        findings = verify_file(str(path), Request(model)).findings
        assert (findings.verdict, words in findings.unexercised[0][1]) == ("unknown", True)


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("model", ["netcode", "liveness", "kv", OWN])
def test_a_model_for_which_a_trace_has_no_events_is_unknown(verify, model, whole):
    assert verify(TWO_LEADERS, [Check("raft")], Request(model, whole=whole)).verdict == "unknown"


@pytest.mark.parametrize("request_", [Request(), Request(whole=True), Request(order=True)])
def test_each_check_of_a_trace_needs_its_events(verify, request_):
    assert verify(TWO_LEADERS[:1], [Check("raft")], request_).verdict == "ok"
    assert verify(TWO_LEADERS[:1], [Check("raft"), FROM_FIVE], request_).verdict == "unknown"
    assert verify(read(5), [Check("raft"), FROM_FIVE], request_).verdict == "unknown"
    assert verify(read(5), [Check("liveness"), FROM_FIVE], request_).verdict == "ok"


def test_a_trace_is_no_better_than_its_run(tmp_path):
    def silent(sim):
        sim.timer(1, lambda: None)

    def own_model_and_no_operations(sim):
        silent(sim)
        sim.check(OWN)

    trace = str(tmp_path / "t.jsonl")
    for scenario, verdict in [(silent, "ok"), (own_model_and_no_operations, "unknown")]:
        assert dsim.run(scenario, trace=trace).verdict == verdict
        assert verify_file(trace).findings.verdict == verdict


def test_a_violation_that_nothing_could_check_again_is_not_ok(verify):
    claimed = Violation("linearizability", 1, "No order explains it.")
    assert verify(read(6), [Check("own")], violations=(claimed,)).verdict == "unknown"
