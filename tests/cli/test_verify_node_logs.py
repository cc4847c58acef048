from pathlib import Path

import orjson
import pytest


def write(name, *events):
    Path(name).write_bytes(b"".join(orjson.dumps(event) + b"\n" for event in events))
    return name


def applied(node, value):
    return {"node": node, "event": "apply", "index": 1, "value": value}


def leader(node, term):
    return {"node": node, "event": "leader", "term": term}


@pytest.mark.parametrize("flags", [[], ["--model", "raft"]])
def test_two_leaders_are_found_across_the_logs_of_their_nodes(cli, flags):
    files = write("a.log", leader(1, 3)), write("b.log", leader(2, 3))
    done = cli("verify", *files, *flags, "--json")
    results = [orjson.loads(line) for line in done.out.splitlines()]
    assert done.status == 1
    assert [each["file"] for each in results] == ["a.log", "b.log"]
    assert {each["violations"][0]["property"] for each in results} == {"election safety"}


@pytest.mark.parametrize("model", ["raft", "paxos", "consensus"])
@pytest.mark.parametrize(("second", "status"), [("x", 0), ("y", 1)])
def test_nodes_are_compared_in_what_they_applied(cli, model, second, status):
    answer = {"event": "acknowledge", "index": 1}
    files = write("a.log", applied("n1", "x"), answer), write("b.log", applied("n2", second))
    done = cli("verify", *files, "--model", model)
    assert (done.status, "from one node" in done.err) == (status, False)


def test_logs_of_different_runs_are_not_compared(cli):
    one = write("a.log", applied("n1", "x"), applied("n2", "x"))
    other = write("b.log", applied("n3", "y"), applied("n4", "y"))
    assert cli("verify", one, other).status == 0
    same_node = write("c.log", applied("n1", "x")), write("d.log", applied("n1", "y"))
    assert cli("verify", *same_node).status == 3


def test_a_bad_event_is_reported_in_its_own_file(cli):
    files = write("a.log", leader("n1", 1), leader("n1", "two")), write("b.log", leader("n2", 3))
    done = cli("verify", *files)
    assert done.status == 2
    assert "a.log, line 2" in done.err
