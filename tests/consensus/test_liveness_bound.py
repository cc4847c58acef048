from dataclasses import replace

import pytest

import dsim
from dsim.consensus.harness import consensus_scenario
from dsim.consensus.liveness_bound import emit_health_events, obstacle, progress_bound
from dsim.consensus.raft.server import Raft
from dsim.world.net.profiles import PROFILES
from dsim_traces.steps import events_in
from dsim_verify.files import verify_file

SERVERS = ["n1", "n2", "n3"]
LAN = PROFILES["lan"]


def calm_after(*faults, act=None, **settings):
    """The fields of the last `calm` event, or None if it has ended."""
    seen = []

    def idle(host):
        if act and host.name == "n1":
            act(host)
        yield host.receive()

    def scenario(sim):
        network = dsim.Network(sim, **settings)
        for name in (*SERVERS, "c1"):
            network.host(name, idle)
        network.swarm(SERVERS)
        emit_health_events(network, SERVERS, ["c1"])
        sim.engine.log.watchers.append(lambda step: seen.extend(events_in(step)))

    dsim.run(scenario, faults=list(faults))
    news = [event for event in seen if event.name in ("calm", "unsettled")]
    return news[-1].fields if news and news[-1].name == "calm" else None


@pytest.mark.parametrize(
    ("fault", "nodes"),
    [
        ("crash n1", ["n2", "n3"]),
        ("pause n2", ["n1", "n3"]),
        ("isolate n3", ["n1", "n2"]),
        ("crash n1 and n2 for 1s", SERVERS),
        ("skew the clock of n1 by -50ms", SERVERS),
        ("crash n1 and n2", None),
        ("cut n1 -> n2", None),
        ("partition n1 | n2", None),
        ("lose 1% of messages", None),
        ("skew the clock of n1 by +1%", None),
        ("slow the disk of n1 by 1ms", None),
    ],
)
def test_a_quorum_is_calm_when_it_is_well_and_the_rest_cannot_reach_it(fault, nodes):
    calm = calm_after(f"at 1s {fault}")
    assert (calm and calm["nodes"]) == nodes


def test_a_client_that_is_down_is_owed_nothing():
    assert calm_after()["clients"] == ["c1"]
    assert calm_after("at 1s crash c1")["clients"] == []


def test_a_host_that_crashes_itself_leaves_the_quorum():
    assert calm_after(act=lambda host: host.crash())["nodes"] == ["n2", "n3"]


def test_the_bound_follows_the_profile_and_what_faults_leave_behind():
    assert calm_after()["bound"] == progress_bound(LAN)
    assert calm_after("at 1s switch to wan")["bound"] == progress_bound(PROFILES["wan"])
    assert calm_after("at 1s slow the disk of n1 by 60s for 1s")["bound"] > 60 * dsim.SECOND


@pytest.mark.parametrize(
    "override",
    [{"delay": (1000, 40_000)}, {"heartbeat": 50_000}, {"election_timeout": (80_000, 80_000)}],
)
def test_a_profile_on_which_nothing_need_happen_is_never_calm(override):
    assert obstacle(replace(LAN, **override))
    assert calm_after(**override) is None


def test_a_run_says_why_liveness_was_not_checked():
    result = dsim.run("raft", options={"heartbeat": "200ms", "duration": "2s", "nodes": 3})
    assert (result.verdict, "liveness" in result.checked) == ("ok", False)
    assert "liveness" in result.unchecked
    assert any("heartbeat" in warning for warning in result.warnings)


class StallsAtOldTerms(Raft):
    def _advance_commit(self):
        first = self.commit_index + 1
        if first <= self.log.last_index and self.log[first].term == self.term:
            super()._advance_commit()


def test_a_leader_that_cannot_commit_is_caught_live_and_offline(tmp_path):
    scenario = consensus_scenario(StallsAtOldTerms, checks=["raft"], bugs={})
    trace = tmp_path / "stall.jsonl"
    setting = {"options": {"nodes": 3, "duration": "5s"}, "faults": ["at 1s restart all servers"]}
    assert "liveness" in dsim.run("raft", **setting).checked
    (violation,) = dsim.run(scenario, trace=trace, **setting).violations
    assert (violation.property, violation.recorded) == ("liveness", False)
    assert dsim.replay(trace, scenario=scenario).result.violations == (violation,)
    assert verify_file(str(trace)).findings.violations == (violation,)


class NeverReads(Raft):
    def _serve_reads(self):
        pass


def test_a_leader_that_commits_but_serves_no_read_is_caught():
    scenario = consensus_scenario(NeverReads, checks=["raft"], bugs={})
    (violation,) = dsim.run(scenario, options={"nodes": 3, "duration": "3s"}).violations
    assert violation.property == "liveness"
    assert "reads waited" in violation.message


def test_a_backlog_that_outlasts_the_bound_is_no_alarm():
    options = {"nodes": 3, "batch": 1, "reads": 0.0, "interval": "2ms", "duration": "6s"}
    plan = ["at 0s crash n3", "at 2s crash n2", "at 2s restart n3"]
    result = dsim.run("raft", options=options | {"snapshot_every": 10_000}, faults=plan)
    assert result.verdict == "ok"
    assert "liveness" in result.checked


@pytest.mark.parametrize("profile", PROFILES)
def test_correct_raft_answers_within_the_bound_after_a_swarm(profile):
    bound = progress_bound(PROFILES[profile])
    options = {"profile": profile, "nodes": 3, "duration": 3 * bound, "interval": bound // 20}
    for seed in range(2):
        result = dsim.run("raft", seed=seed, options=options, faults="swarm")
        assert result.verdict == "ok"
        assert "liveness" in result.checked
