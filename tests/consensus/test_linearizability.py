import dsim
from dsim.consensus.harness import consensus_scenario
from dsim.consensus.raft.server import Raft
from dsim.runs.replay import replay
from dsim_verify.files import verify_file


class ServesStaleReads(Raft):
    def on_command(self, command):
        if command.f == "read":
            self.node.answer(command, self.node.store.read(command.key))
        else:
            super().on_command(command)


stale = consensus_scenario(ServesStaleReads, checks=["raft"], bugs={})


def test_a_stale_read_stops_the_run_and_is_found_again_in_its_trace(tmp_path):
    trace = tmp_path / "stale.jsonl"
    options = {"interval": 10 * dsim.MS, "keys": 1, "reads": 0.8, "duration": 2 * dsim.SECOND}
    runs = (
        dsim.run(stale, seed=seed, options=options, faults="swarm", trace=trace)
        for seed in range(50)
    )
    result = next(result for result in runs if result.verdict != "ok")
    (violation,) = result.violations
    assert (violation.property, violation.step) == ("linearizability", result.steps)
    replayed = replay(trace, scenario=stale)
    assert replayed.difference is None
    assert replayed.result.violations == result.violations
    assert verify_file(str(trace)).findings.violations == result.violations


def test_correct_raft_is_linearizable_under_faults():
    options = {"nodes": 3, "duration": dsim.SECOND // 2, "interval": 10 * dsim.MS, "keys": 1}
    exercised = 0
    for seed in range(20):
        result = dsim.run("raft", seed=seed, options=options, faults="swarm")
        assert (seed, result.violations, result.undecided) == (seed, (), ())
        exercised += result.verdict == "ok" and "linearizability" in result.checked
    # The faults of some seeds let no operation succeed.
    assert exercised > 10


def test_a_cluster_without_clients_is_judged_by_its_other_checks():
    assert dsim.run("raft", options={"clients": 0, "duration": dsim.SECOND}).verdict == "ok"
