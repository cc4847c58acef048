from pathlib import Path

import pytest

from sample_traces import sample_steps, write_trace


def with_payload(payload):
    steps = sample_steps()
    steps[1]["effects"][0]["payload"] = payload
    return steps


def test_the_same_steps_are_ok_and_a_different_seed_is_mentioned(cli):
    done = cli("diff", write_trace("a"), write_trace("b.gz", seed=8, faults=()))
    assert done.status == 0
    assert "SAME  9 steps" in done.out
    assert "fault plans differ (1 and 0 faults)" in done.out
    assert "  seed\n    a     7\n    b.gz  8\n" in done.out
    assert cli("diff", "a", "b.gz", "--json").json["verdict"] == "ok"


def test_the_first_differing_step_is_shown_field_by_field(cli):
    steps = with_payload({"$": "Ping", "term": 4, "extra": None})
    steps[5]["time"] += 1
    done = cli("diff", write_trace("a"), write_trace("b", steps))
    assert done.status == 4
    assert "DIVERGED  at step 2\n  effects[0].payload.term\n    a  3\n    b  4\n" in done.out
    result = cli("diff", "a", "b", "--json").json
    assert (result["verdict"], result["step"]) == ("diverged", 2)
    assert result["fields"][1] == {"path": "effects[0].payload.extra", "right": None}


@pytest.mark.parametrize(
    ("left", "right"), [(1, 1.0), (1, True), (0.0, -0.0), ([1], {"$tuple": [1]})]
)
def test_values_that_python_calls_equal_still_differ(cli, left, right):
    files = write_trace("a", with_payload(left)), write_trace("b", with_payload(right))
    fields = cli("diff", *files, "--json").json["fields"]
    assert [field["path"] for field in fields] == ["effects[0].payload"]


def test_a_run_that_ends_early_diverges_at_the_next_step(cli):
    done = cli("diff", write_trace("a", sample_steps()[:4]), write_trace("b"))
    assert done.status == 4
    assert "at step 5\n  a: had ended after step 4" in done.out


@pytest.mark.parametrize("damage", [lambda text: text[:-30], lambda t: t.replace(b"6000", b"6001")])
def test_damage_after_the_difference_is_still_refused(cli, damage):
    path = write_trace(Path("b"), with_payload(0))
    path.write_bytes(damage(path.read_bytes()))
    done = cli("diff", write_trace("a"), path)
    assert (done.status, done.out) == (2, "")
    assert done.err.startswith("error: b, line")
