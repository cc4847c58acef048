import pickle
import random

import pytest
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st

import dsim
from dsim.adapters import strategies
from dsim_traces.plans.checking import check_fault

MODELS = ["register", "cas-register", "multi-register", "kv", "mutex", "set", "fifo-queue"]
QUICK = settings(max_examples=25)


def forgetful(sim, network: dict, work: list):
    """The server keeps its register in memory only."""

    def server(host):
        value = None
        while True:
            sender, written = yield host.receive()
            value = written or value
            host.send(sender, value)

    def client(host):
        for each in work:
            yield host.sleep(max(0, each["at"] - sim.now))
            operation = sim.invoke(each["process"], each["f"], each["value"])
            host.send("server", each["value"])
            if not (reply := (yield host.receive(dsim.SECOND))):
                return
            operation.ok(reply[1])

    net = dsim.Network(sim, **network)
    net.host("server", server)
    net.host("c1", client)
    net.host("spare", server)
    sim.check("register")


def run(work, faults, network=None, **keywords):
    options = {"network": network or {}, "work": work}
    return dsim.run(forgetful, options=options, faults=faults, **keywords)


def test_hypothesis_shrinks_a_lost_write_to_one_crash_and_two_operations():
    kinds = ["pause", "crash"]
    cases = st.tuples(
        strategies.workloads("register", clients=1),
        strategies.fault_plans(["spare", "server"], kinds=kinds, until=500 * dsim.MS),
    )
    patient = settings(max_examples=3000, phases=[Phase.generate, Phase.shrink])
    work, plan = find(cases, lambda case: run(*case).verdict == "violated", settings=patient)
    assert [each["f"] for each in work] == ["write", "read"]
    assert [(fault["kind"], fault["hosts"]) for fault in plan] == [("crash", ["server"])]
    with pytest.raises(AssertionError, match=r"(?s)No order explains.*crash server.*Last steps"):
        run(work, plan).assert_ok()


@QUICK
@given(
    strategies.seeds(),
    strategies.networks(),
    strategies.workloads("register", clients=1),
    strategies.fault_plans(["server", "spare"]),
)
def test_whatever_is_drawn_can_be_run_recorded_and_replayed(
    tmp_path_factory, seed, network, work, plan
):
    trace = tmp_path_factory.mktemp("drawn") / "run.jsonl"
    result = run(work, plan, network, seed=seed, trace=trace)
    assert dsim.replay(trace, scenario=forgetful).result.hash == result.hash


@given(st.integers(1, 10**7), st.data())
def test_every_fault_is_valid_and_over_in_time(until, data):
    for fault in data.draw(strategies.fault_plans(["a", "b", "c"], until=until)):
        check_fault(fault)
        assert fault["at"] < fault["at"] + fault["for"] <= until


@pytest.mark.parametrize("model", [*MODELS, "unordered-queue"])
@QUICK
@given(data=st.data())
def test_a_workload_is_one_that_its_model_understands(model, data):
    work = data.draw(strategies.workloads(model, keys=["x", "y"]))

    def unanswered(sim):
        sim.check(model)
        for each in work:
            sim.invoke(each["process"], each["f"], each["value"], key=each["key"]).info()

    result = dsim.run(unanswered)
    assert (result.violations, result.undecided) == ((), ())
    written = [each["value"] for each in work if each["f"] in ("write", "put", "add", "enqueue")]
    assert len(set(written)) == len(written)


@QUICK
@given(strategies.seeds())
def test_a_run_seeds_and_restores_random_under_hypothesis(seed):
    def dice(sim):
        sim.emit("rolled", value=random.random())

    before = random.getstate()
    first = dsim.run(dice, seed=seed)
    assert random.getstate() == before
    random.random()
    assert dsim.run(dice, seed=seed).hash == first.hash


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: strategies.fault_plans("n1"), "a list of names"),
        (lambda: strategies.fault_plans(["n1"], kinds=["crush"]), "Did you mean crash"),
        (lambda: strategies.fault_plans(["n1"], until=0.5), "a duration"),
        (lambda: strategies.workloads("regster"), "Did you mean register"),
        (lambda: strategies.networks(max_loss=30), "from 0 to 1"),
    ],
)
def test_a_mistake_is_refused_at_once(make, expected):
    with pytest.raises(dsim.UsageError, match=expected):
        make()


def test_assert_ok_passes_only_for_ok():
    def endless(sim):
        sim.timer(1, lambda: endless(sim))

    dsim.run(lambda sim: None).assert_ok()
    result = dsim.run(endless, max_steps=5)
    for each in result, pickle.loads(pickle.dumps(result)):
        with pytest.raises(AssertionError, match="UNKNOWN  The run reached its limit"):
            each.assert_ok()
