import json
from collections import defaultdict
from itertools import pairwise

import pytest

import dsim


@pytest.fixture
def steps_of(tmp_path):
    def record(seed=0, faults="none", **options):
        trace = tmp_path / "t.jsonl"
        result = dsim.run("raft", seed=seed, faults=faults, options=options, trace=trace)
        assert (result.violations, result.undecided) == ((), ())
        lines = map(json.loads, trace.read_text().splitlines())
        return [line for line in lines if "effects" in line]

    return record


def effects(steps):
    return [effect for step in steps for effect in step["effects"]]


def sends(steps, kind):
    return [each for each in effects(steps) if each.get("payload", {}).get("$") == kind]


@pytest.mark.parametrize(
    ("nodes", "profile", "duration"),
    [
        *((nodes, "lan", "1s") for nodes in range(1, 8)),
        *((nodes, "wan", "4s") for nodes in (2, 5)),
        *((nodes, "global", "12s") for nodes in (1, 3)),
    ],
)
def test_cluster_commits(nodes, profile, duration):
    result = dsim.run("raft", options={"nodes": nodes, "profile": profile, "duration": duration})
    assert result.verdict == "ok"
    assert result.stats["commits"] >= 3


def test_cluster_that_hears_nothing_commits_nothing():
    stats = dsim.run("raft", options={"loss": 1, "duration": "1s"}).stats
    assert (stats["commits"], stats["elections"]) == (0, 0)


@pytest.mark.parametrize("seed", range(3))
def test_every_invoke_gets_one_completion_under_faults(steps_of, seed):
    events = defaultdict(list)
    for effect in effects(steps_of(seed, "swarm", duration="3s", loss=0.05, nodes=2 + seed)):
        if effect.get("event") in ("invoke", "ok", "fail", "info"):
            events[effect["process"]].append(effect["event"] == "invoke")
    assert events
    for invoked in events.values():
        assert invoked == [True, False] * (len(invoked) // 2)


def test_commands_are_dealt_round_robin_at_the_interval(steps_of):
    steps = steps_of(clients=3, interval="300ms", duration="2s", nodes=3)
    invoked = [
        (step["time"], step["node"])
        for step in steps
        if any(effect.get("event") == "invoke" for effect in step["effects"])
    ]
    assert invoked == [(300 * dsim.MS * (turn + 1), f"c{turn % 3 + 1}") for turn in range(6)]


def test_client_follows_a_redirect(steps_of):
    steps = steps_of(clients=5, interval="200ms", duration="1200ms")
    redirects = [each for each in sends(steps, "Redirect") if each["payload"]["leader"]]
    assert redirects
    for redirect in redirects:
        retry = next(
            each
            for each in sends(steps, "Command")
            if each["send"] > redirect["send"] and each["payload"]["client"] == redirect["to"]
        )
        assert retry["to"] == redirect["payload"]["leader"]


def test_client_retries_on_another_node_after_a_time_out(steps_of):
    tries = sends(steps_of(clients=1, loss=1, duration="600ms"), "Command")
    assert len(tries) > 2
    for earlier, later in pairwise(tries):
        assert earlier["payload"] == later["payload"]
        assert earlier["to"] != later["to"]


def test_no_message_holds_more_than_the_batch(steps_of):
    steps = steps_of(batch=2, clients=8, interval="2ms", duration="400ms", nodes=3)
    sizes = {len(each["payload"]["entries"]["$tuple"]) for each in sends(steps, "AppendEntries")}
    assert max(sizes) == 2


def test_skip_log_check_is_caught_live_and_offline(cli):
    for seed in range(100):
        flags = ("--bug", "skip-log-check", "--faults", "swarm", "--duration", "2s", "--seed", seed)
        if (live := cli("run", "raft", *flags, "-o", "t.jsonl", "--json")).status:
            break
    offline = cli("verify", "t.jsonl", "--json")
    assert live.status == offline.status == 1
    assert live.json["violations"] == offline.json["violations"]
    assert not any(each.get("recorded") for each in offline.json["violations"])
