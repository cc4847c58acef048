import json
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import dsim
from dsim.consensus import cluster
from dsim.runs.loading import load_scenario
from dsim.runs.runner import Recipe, Run

ROOT = Path(__file__).parents[2]
EXAMPLE = f"{ROOT}/docs/examples/primary_backup.py:replicated"


class Idle:
    def __init__(self, node):
        self.node = node

    def start(self, saved): ...
    def on_command(self, command): ...
    def on_message(self, sender, message): ...
    def on_timer(self, name): ...


idle = cluster(Idle)


def run_with(faults, algorithm, **options):
    return Run(Recipe(load_scenario(cluster(algorithm)), 0, options, faults)).execute()


def test_example_works_until_there_are_faults():
    calm = dsim.run(EXAMPLE, options={"duration": "2s"})
    assert (calm.verdict, calm.stats["commits"]) == ("ok", 19)
    assert {"state-machine safety", "acknowledged durability"} <= set(calm.checked)
    verdicts = [dsim.run(EXAMPLE, seed=seed, faults="swarm").verdict for seed in range(5)]
    assert "violated" in verdicts


def test_trace_names_the_users_variable_and_replays(tmp_path):
    trace = tmp_path / "t.jsonl"
    for scenario, name in (EXAMPLE, "primary_backup.py:replicated"), (idle, "algorithm.py:idle"):
        result = dsim.run(scenario, options={"duration": "1s"}, faults="swarm", trace=trace)
        assert json.loads(trace.read_text().partition("\n")[0])["scenario"].endswith(name)
        assert dsim.replay(trace, scenario=scenario).verdict == result.verdict


def test_algorithm_that_never_answers_breaks_liveness():
    (violation,) = dsim.run(idle, options={"duration": "1m"}).violations
    assert violation.property == "liveness"


@pytest.mark.parametrize("hint", [{"n1": "n2", "n2": "n1"}, {"n1": "n3", "n2": "n3"}])
def test_client_finds_the_one_server_that_answers_despite_bad_redirects(hint):
    class Misleading(Idle):
        def on_command(self, command):
            if self.node.name == "n5":
                self.node.answer(command, self.node.store.apply(command))
            elif self.node.name in hint:
                self.node.redirect(command, hint[self.node.name])

    stats = run_with((), Misleading, clients=10, duration="3s").stats
    assert (stats["commits"], stats["unanswered"]) == (29, 0)


@pytest.mark.parametrize("record", ["some text", b"some bytes", {"a": 1}])
def test_torn_record_is_cut_off_the_journal(record):
    boots = []

    class Saver(Idle):
        def start(self, saved):
            boots.append(saved)
            self.node.save("whole")
            self.node.save(record)

    crash = {"kind": "crash", "hosts": ["n1"], "disk": "tear", "for": 10}
    run_with(({"at": 1, **crash}, {"at": 12, **crash}), Saver, nodes=1, duration="1ms")
    assert boots == [[], ["whole"], ["whole", "whole"]]


@pytest.mark.parametrize(("crash_at", "found"), [(1, []), (50 * dsim.MS, ["new"])])
def test_outputs_wait_for_a_compaction(crash_at, found):
    boots = []

    class Compactor(Idle):
        def start(self, saved):
            boots.append(saved)
            if len(boots) == 1:
                self.node.compact(["new"])
                self.node.emit("leader", term=1)

    crash = {"at": crash_at, "kind": "crash", "hosts": ["n1"], "for": 10}
    result = run_with((crash,), Compactor, nodes=1, duration="60ms")
    assert (boots[1], result.stats["elections"]) == (found, len(found))


@pytest.mark.parametrize(("given", "advice"), [(Idle(None), "without calling"), (dict, "no start")])
def test_what_is_not_an_algorithm_is_refused(given, advice):
    with pytest.raises(dsim.UsageError, match=advice):
        cluster(given)


def test_own_algorithm_loads_no_built_in_one():
    code = "import sys; from dsim.consensus import *; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "dsim.consensus.node" in loaded
    assert "dsim.consensus.raft" not in loaded
    assert "dsim.consensus.paxos" not in loaded


def test_manual_has_the_commands_figures_for_each_algorithm_and_each_profile():
    tool = runpy.run_path(str(ROOT / "tools/compare_consensus.py"))
    manual = (ROOT / "docs/consensus.md").read_text("utf-8")
    for algorithm, profile in zip(tool["ALGORITHMS"], tool["PROFILES"], strict=True):
        assert tool["row"](algorithm, profile) in manual


def test_the_manuals_small_raft_is_judged_by_the_raft_checker_and_passes():
    result = dsim.fuzz(f"{ROOT}/docs/examples/small_raft.py:correct", seeds=4, faults="adversary")
    assert result.verdict == "ok"
    assert "leader completeness" in result.checked
