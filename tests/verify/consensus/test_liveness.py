import pytest

from dsim_traces.records import Check
from dsim_traces.steps import Event
from dsim_verify.monitor import EventError, Monitor

BOUND = 1600


def calm(time=0, clients=("c",)):
    return [(time, None, "calm", {"bound": BOUND, "nodes": ["a", "b"], "clients": list(clients)})]


def call(start, end, outcome, f="write", client="c"):
    fields = {"process": client, "f": f}
    return [(start, client, "invoke", fields), (end, client, outcome, fields)]


def time_outs(start, end, every=500, **details):
    return [e for at in range(start, end, every) for e in call(at, at + 400, "info", **details)]


def answers(start, end, **details):
    return [e for at in range(start, end, 100) for e in call(at, at + 10, "ok", **details)]


def appends(node, indexes, start, every):
    return [(start + n * every, node, "append", {"index": i}) for n, i in enumerate(indexes)]


def judged(*parts):
    monitor = Monitor([Check("liveness")])
    events = sorted((event for part in parts for event in part), key=lambda event: event[0])
    for step, (time, node, name, fields) in enumerate(events, 1):
        monitor.feed(Event(name, node, step, time, fields))
    findings = monitor.finish()
    return "violated" if findings.violations else "held" if findings.checked else "not checked"


def test_answers_throughout_a_long_calm_show_liveness():
    assert judged(calm(), answers(0, 2000)) == "held"


def test_a_refused_compare_and_set_is_an_answer():
    assert judged(calm(), call(0, 1000, "fail", "cas"), call(1000, 2000, "fail", "cas")) == "held"


@pytest.mark.parametrize(("end", "verdict"), [(BOUND, "held"), (BOUND + 1, "violated")])
def test_an_answer_may_take_the_bound_and_no_more(end, verdict):
    assert judged(calm(), call(0, end, "ok")) == verdict


@pytest.mark.parametrize("f", ["write", "read"])
def test_time_outs_add_up(f):
    assert judged(calm(), time_outs(0, 2500, f=f)) == "violated"


def test_answered_reads_do_not_excuse_commands_that_never_commit():
    reads = answers(0, 2500, f="read", client="r")
    assert judged(calm(clients="cr"), reads, time_outs(0, 2500)) == "violated"
    assert judged(calm(clients="cr"), reads, time_outs(0, 1000)) == "not checked"
    assert judged(calm(clients="cr"), reads) == "held"


def test_answered_writes_do_not_excuse_reads_that_are_never_served():
    busy = calm(clients="crs"), answers(0, 2500)
    assert judged(*busy, time_outs(0, 2500, f="read", client="r")) == "violated"
    assert judged(*busy, time_outs(0, 1500, f="read", client="r")) == "held"
    assert judged(*busy, time_outs(0, 2500, f="read", client="far")) == "held"
    served = call(1200, 1210, "ok", "read", "s")
    assert judged(*busy, time_outs(0, 2500, f="read", client="r"), served) == "held"


def test_reads_may_be_unlucky_while_commands_time_out_too():
    busy = calm(clients="crs"), answers(0, 2500), time_outs(0, 2500, f="read", client="r")
    assert judged(*busy, time_outs(0, 2500, client="s")) == "held"
    assert judged(*busy, time_outs(0, 2500, client="far")) == "violated"


def test_reads_may_wait_while_a_node_catches_up():
    backlog = appends("a", range(1, 101), 0, 0), calm(1, "cr"), appends("b", range(1, 101), 10, 50)
    assert judged(*backlog, answers(1, 5500), call(1, 5500, "ok", "read", "r")) == "held"


def test_time_in_which_nobody_waits_does_not_count():
    assert judged(calm(), call(0, 400, "info"), call(9000, 9400, "ok")) == "held"


def test_waiting_before_the_calm_does_not_count():
    assert judged(call(0, 10_000, "ok"), calm(9000)) == "not checked"


def test_a_client_that_is_cut_off_may_wait():
    assert judged(calm(), time_outs(0, 9000, client="far")) == "not checked"


def test_a_calm_that_ends_early_shows_nothing():
    unsettled = [(1000, None, "unsettled", {})]
    assert judged(calm(), answers(0, 500), unsettled, time_outs(500, 9000)) == "not checked"


def test_catching_up_on_a_backlog_is_progress_while_it_lasts():
    backlog = appends("a", range(1, 101), 0, 0)
    catching_up = appends("b", range(1, 101), 10, 50)
    assert judged(backlog, calm(1), catching_up, call(1, 5500, "ok")) == "held"
    assert judged(backlog, calm(1), catching_up, call(1, 7000, "ok")) == "violated"


def test_keeping_up_with_retries_is_not_progress():
    logs = appends("a", range(1, 50), 0, 100) + appends("b", range(1, 50), 10, 100)
    assert judged(calm(), logs, time_outs(0, 2500)) == "violated"


def test_a_log_that_was_cut_back_is_no_backlog():
    deposed = [*appends("b", range(1, 101), 0, 0), (5, "b", "truncate", {"index": 1})]
    logs = appends("a", range(1, 50), 10, 100) + appends("b", range(1, 50), 20, 100)
    assert judged(deposed, calm(1), logs, time_outs(1, 2500)) == "violated"


def test_accepting_the_same_slots_again_is_not_progress():
    duel = [(n * 50, "a", "accept", {"index": 5 + n % 2}) for n in range(100)]
    assert judged(calm(), duel, time_outs(0, 3000)) == "violated"


def unsettled(time):
    return [(time, None, "unsettled", {})]


@pytest.mark.parametrize("f", ["write", "read"])
def test_an_operation_from_before_the_calm_must_be_answered_in_it(f):
    waiting = call(0, 9000, "ok", f), calm(10, "cr"), unsettled(2000)
    assert judged(*waiting) == "violated"
    reads = answers(20, 2000, f="read", client="r")
    assert judged(*waiting, reads) == ("violated" if f == "write" else "held")


@pytest.mark.parametrize("f", ["write", "read"])
def test_each_calm_starts_its_clocks_afresh(f):
    assert judged(calm(), call(0, 2000, "ok", f), calm(1000)) == "not checked"


def test_reads_show_nothing_while_an_earlier_command_went_unanswered():
    reads = answers(20, 2000, f="read", client="r")
    assert judged(call(0, 500, "info"), calm(10, "cr"), reads) == "not checked"


def test_each_calm_needs_its_own_answers():
    assert judged(calm(), answers(0, 500), calm(600), unsettled(9000)) == "not checked"
    assert judged(calm(), answers(0, 500), calm(2000)) == "held"


def test_entries_that_arrive_during_the_calm_become_a_backlog():
    late = calm(), appends("a", range(1, 101), 5, 0), call(1, 5000, "ok")
    assert judged(*late, appends("b", range(1, 101), 200, 50)) == "held"
    assert judged(*late, appends("far", range(1, 101), 200, 50)) == "violated"


def test_a_node_may_catch_up_again_in_a_later_calm():
    before = calm(), appends("a", range(1, 101), 0, 0), appends("b", range(1, 101), 0, 0)
    again = appends("b", range(1, 101), 20, 50)
    assert judged(*before, calm(10), again, call(10, 5000, "ok")) == "held"


def test_a_scenario_s_own_events_are_no_operations():
    own = [(n, "c", name, {"process": "c"}) for n, name in enumerate(["invoke", "ok"], 500)]
    assert judged(calm(), own, [(600, "a", "apply", {})], call(0, 2000, "ok")) == "violated"
    assert judged(calm(), call(0, 10, "ok")[1:]) == "not checked"


def test_a_log_with_no_times_is_refused():
    with pytest.raises(EventError, match="needs times"):
        Monitor([Check("liveness")]).feed(Event("calm", None, 1, None, calm()[0][3]))


@pytest.mark.parametrize("field", ["bound", "nodes", "clients"])
def test_a_calm_event_needs_its_fields(field):
    events = calm()
    del events[0][3][field]
    with pytest.raises(EventError, match=field):
        judged(events)
