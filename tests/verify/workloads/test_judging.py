import pytest

import dsim
from dsim_traces.errors import UsageError
from dsim_verify.catalogue import SUITES
from dsim_verify.workloads import suites
from workload_histories import call, judge, outcome, read


def test_the_catalogue_names_every_workload():
    assert all(SUITES.load(name) is suite for name, suite in suites.SUITES.items())


@pytest.mark.parametrize("model", suites.SUITES)
def test_no_workload_passes_an_empty_history_or_a_foreign_one(model):
    assert outcome([], model) == "unknown"
    with pytest.raises(UsageError, match=f'line 1: the model {model} has no function "fly"'):
        judge(call("fly"), model)


def test_every_failing_key_is_reported():
    history = []
    for key, seen in (("a", 1), ("b", 2), ("c", 3)):
        history += call("add", [key, 1]) + call("read", [key, None], [key, seen])
    judgement = judge(history)
    assert (judgement.name, judgement.independent) == ("counter", True)
    assert [each.details["key"] for each in judgement.findings.violations] == ["b", "c"]


def test_ids_need_only_differ_within_a_key():
    def generate(key):
        return call("generate", [key, None], [key, 7])

    assert outcome(generate("a") + generate("b")) == "ok"
    assert outcome(generate("a") + generate("a")) == {"unique ids"}


def test_the_flags_for_keys_and_the_initial_value_are_heeded():
    history = call("add", ["a", 1]) + read(["a", 6])
    assert dsim.check_history(history, "counter", independent=True, initial=5)
    with pytest.raises(UsageError, match="takes none of the flags"):
        dsim.check_history(history, "bank", initial=5)


def test_a_setting_of_the_wrong_type_is_refused():
    with pytest.raises(UsageError, match='linearizable must be true or false, not "no"'):
        judge(read([]), "set-full", linearizable="no")


@pytest.mark.parametrize("linearizable", [False, True])
def test_a_run_is_judged_in_its_own_time(linearizable):
    @dsim.scenario
    def lagging(sim):
        sim.check("set-full", linearizable=linearizable)
        sim.timer(1 * dsim.MS, lambda: sim.invoke(0, "add", 1).ok())
        sim.timer(4 * dsim.MS, lambda: sim.invoke(1, "read").ok([]))
        sim.timer(9 * dsim.MS, lambda: sim.invoke(1, "read").ok([1]))

    result = dsim.run(lagging, seed=0)
    assert result.verdict == ("violated" if linearizable else "ok")
    assert all("still missing 3.000 ms after" in each.message for each in result.violations)


def test_flags_do_not_keep_a_workload_from_being_inferred():
    history = call("add", ["a", 1]) + call("read", ["a", None], ["a", 6])
    assert dsim.check_history(history, independent=True, initial=5).model == "counter"
    assert dsim.check_history(history, independent=True, initial=5)
    assert dsim.check_history(history, independent=True).verdict == "violated"
    with pytest.raises(UsageError, match="takes only --independent and --initial"):
        dsim.check_history(history, nil_matches_any=True)
