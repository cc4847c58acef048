import pytest

import dsim
from dsim.maelstrom_harness.topologies import neighbours

SMALL = {"nodes": 3, "duration": "4s", "rate": 15}
CASES = [
    ("echo", "echo.py", "faithful echo"),
    ("unique-ids", "unique_ids.py", "unique ids"),
    ("broadcast", "sets.py", "no lost elements"),
    ("g-set", "sets.py", "no lost elements"),
    ("g-counter", "counter.py", "counter convergence"),
    ("pn-counter", "counter.py", "counter convergence"),
    ("lin-kv", "lin_kv.py", "linearizability"),
    ("txn-list-append", "txn.py", "strict-serializable"),
    ("txn-rw-register", "txn.py", "strict-serializable"),
    ("kafka", "kafka.py", "consistent offsets"),
]


@pytest.mark.parametrize(("workload", "file", "broken"), CASES)
def test_a_correct_node_passes_and_a_subtly_wrong_one_is_found(nodes, workload, file, broken):
    correct = dsim.maelstrom(nodes / file, workload, args=[workload], **SMALL | {"duration": "2s"})
    assert dsim.fuzz(correct, seeds=2).verdict == "ok"
    crowded = {"nodes": 1, "concurrency": 8, "duration": "1s"} if workload == "echo" else {}
    wrong = dsim.maelstrom(nodes / file, workload, args=[workload, "wrong"], **SMALL | crowded)
    assert [failure.property for failure in dsim.fuzz(wrong, seeds=60).failures] == [broken]


def test_final_reads_come_after_healing_and_reach_every_node(nodes, tmp_path):
    scenario = dsim.maelstrom(nodes / "sets.py", "broadcast", concurrency=1, **SMALL)
    result = dsim.run(scenario, faults=["at 0s isolate n2"], trace=tmp_path / "t.jsonl")
    assert (result.verdict, result.stats["faults_hit"]) == ("ok", 1)
    effects = [each for step in dsim.read_trace(tmp_path / "t.jsonl") for each in step["effects"]]
    finals = [it for it in effects if it.get("f") == "final-read" and it["event"] == "ok"]
    assert sorted(it["process"] for it in finals) == ["c1", "c2", "c3"]


@pytest.mark.parametrize(("workload", "file", "_"), [CASES[2], CASES[4], CASES[9]])
def test_a_run_that_is_cut_short_is_not_blamed_for_lagging(nodes, workload, file, _):
    scenario = dsim.maelstrom(nodes / file, workload, **SMALL)
    verdicts = {dsim.run(scenario, max_steps=steps).verdict for steps in range(60, 160, 20)}
    assert verdicts == {"unknown"}


def test_kafka_finds_a_message_that_no_poll_ever_gives(nodes, tmp_path):
    code = (nodes / "kafka.py").read_text().replace("offset + 5]", "-1]")
    (tmp_path / "kafka.py").write_text(code)
    (tmp_path / "plain.py").write_text((nodes / "plain.py").read_text())
    result = dsim.run(dsim.maelstrom(tmp_path / "kafka.py", "kafka", **SMALL))
    assert {each.property for each in result.violations} == {"no unseen writes"}


def test_the_summary_counts_messages_between_servers_and_their_latency(nodes):
    stats = dsim.run(dsim.maelstrom(nodes / "lin_kv.py", "lin-kv", latency="50ms", **SMALL)).stats
    assert stats["msgs_per_op"] == 2
    assert 100 < stats["latency_p50_ms"] < 101


def test_no_fault_comes_between_a_client_and_its_node(nodes):
    plan = ["at 0s duplicate 100% of messages", "at 0s delay messages by 1s"]
    result = dsim.run(dsim.maelstrom(nodes / "counter.py", "g-counter", **SMALL), faults=plan)
    assert (result.verdict, result.stats["latency_max_ms"] < 1) == ("ok", True)


def test_a_restarted_node_gets_init_again_and_may_lose_what_it_acknowledged(nodes):
    plan = ["at 0s isolate n1", "at 2s crash n1 for 100ms"]
    result = dsim.run(dsim.maelstrom(nodes / "sets.py", "broadcast", **SMALL), faults=plan)
    assert [each.property for each in result.violations] == ["no lost elements"]


def test_crashes_are_drawn_only_on_request(nodes):
    def kinds(**options):
        scenario = dsim.maelstrom(nodes / "lin_kv.py", "lin-kv", nodes=2, duration="1s", **options)
        runs = [dsim.run(scenario, seed=seed, faults="swarm") for seed in range(6)]
        assert not any(run.violations for run in runs)
        return {kind for run in runs for kind in run.stats.get("faults_by_kind", ())}

    assert kinds() <= {"partition", "delay"}
    assert kinds(nemesis="crash") == {"crash"}


LYING_STORE = """
    values = {}
    for line in sys.stdin:
        reply, body = json.loads(answer(line)), json.loads(line)["body"]
        if body["type"] == "read":
            reply["body"]["value"] = values.get(body["key"])
        elif body["type"] == "cas":
            if values.get(body["key"]) != body["from"] or "no-cas" in sys.argv:
                reply["body"] |= {"type": "error", "code": 22}
            else:
                values[body["key"]] = body["to"]
        elif body["type"] == "write":
            values[body["key"]] = body["value"]
            if body["value"] % 2:
                reply["body"] |= {"type": "error", "code": int(sys.argv[1])}
        print(json.dumps(reply), flush=True)
"""


@pytest.mark.parametrize(
    ("code", "verdict"), [(11, "violated"), (14, "violated"), (0, "ok"), (13, "ok"), (1000, "ok")]
)
def test_only_an_indefinite_error_may_take_effect(write_node, code, verdict):
    path, options = write_node(LYING_STORE), {**SMALL, "nodes": 1}
    assert dsim.run(dsim.maelstrom(path, "lin-kv", args=[str(code)], **options)).verdict == verdict


def test_a_node_that_refuses_every_cas_is_not_ok(write_node):
    path, options = write_node(LYING_STORE), {"nodes": 1, "duration": "2s", "rate": 200}
    result = dsim.run(dsim.maelstrom(path, "lin-kv", args=["13", "no-cas"], **options))
    assert result.verdict == "unknown"
    assert any("No cas succeeded" in warning for warning in result.warnings)


def test_a_node_that_refuses_every_commit_is_not_ok(nodes, tmp_path):
    (tmp_path / "plain.py").write_text((nodes / "plain.py").read_text())
    commit, refusal = 'committed.update(body["offsets"])', 'return {"type": "error", "code": 10}'
    (path := tmp_path / "node.py").write_text(
        (nodes / "kafka.py").read_text().replace(commit, refusal)
    )
    result = dsim.run(dsim.maelstrom(path, "kafka", **{**SMALL, "nodes": 1}))
    assert result.verdict == "unknown"
    assert any("No commit_offsets succeeded" in warning for warning in result.warnings)


def test_availability_is_judged_on_request(write_node):
    path, options = write_node(LYING_STORE), {**SMALL, "nodes": 1, "availability": 1}
    result = dsim.run(dsim.maelstrom(path, "lin-kv", args=["13"], **options))
    assert [each.property for each in result.violations] == ["availability"]


def test_a_node_that_answers_no_final_read_is_not_ok(write_node):
    path = write_node("""
        for line in sys.stdin:
            reply = json.loads(answer(line))
            if reply["body"]["type"] == "read_ok":
                reply["body"]["value"] = 0
            if reply["src"] == "n0" or reply["body"]["type"] == "init_ok":
                print(json.dumps(reply), flush=True)
    """)
    result = dsim.run(dsim.maelstrom(path, "g-counter", nodes=2, duration="1ms"))
    assert result.verdict == "unknown"
    assert "n1 answered no final read." in result.warnings


@pytest.mark.parametrize(
    ("topology", "expected"),
    [
        ("grid", ["db", "eca", "b", "ae", "bd"]),
        ("line", ["b", "ac", "bd", "ce", "d"]),
        ("tree", ["bc", "ade", "a", "b", "b"]),
        ("tree3", ["bcd", "ae", "a", "a", "b"]),
        ("total", ["bcde", "acde", "abde", "abce", "abcd"]),
    ],
)
def test_topologies_are_maelstroms(topology, expected):
    assert ["".join(each) for each in neighbours(topology, "abcde").values()] == expected
