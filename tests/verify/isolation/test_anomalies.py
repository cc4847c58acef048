"""Each anomaly by its name, and what users meet: flags, errors, budgets and saved files."""

import json
from pathlib import Path

import pytest

import dsim
from dsim_verify.isolation import decision

ACTIONS = {"a": "append", "w": "w", "r": "r"}


def steps(text):
    """From "ax1 ry[1,2] wz3 rz"."""
    return [[ACTIONS[word[0]], word[1], json.loads(word[2:] or "null")] for word in text.split()]


def history(*texts, overlap=True, process=None):
    """A text that starts with ! failed, and one that starts with ? timed out."""
    pairs = []
    for index, text in enumerate(texts):
        done = steps(text.lstrip("!?"))
        asked = [[action, key, None if action == "r" else value] for action, key, value in done]
        entry = {"process": index if process is None else process, "f": "txn"}
        status = {"!": "fail", "?": "info"}.get(text[0], "ok")
        pairs.append(
            (entry | {"type": "invoke", "value": asked}, entry | {"type": status, "value": done})
        )
    return [each for group in (zip(*pairs, strict=True) if overlap else pairs) for each in group]


def save(entries):
    Path("h.jsonl").write_text("".join(json.dumps(entry) + "\n" for entry in entries))
    return "h.jsonl"


def verified(cli, entries, *flags):
    return json.loads(cli("verify", save(entries), "--json", *flags).out)


@pytest.mark.parametrize(
    ("name", "level", "below", "texts"),
    [
        ("G0", "read-uncommitted", None, ["ax1 ay1", "ax2 ay2", "rx[1,2] ry[2,1]"]),
        ("G1a", "read-committed", "read-uncommitted", ["!ax1", "rx[1]"]),
        ("G1a", "read-committed", "read-uncommitted", ["!wx1", "rx1"]),
        ("dirty-update", "read-committed", "read-uncommitted", ["!ax1", "ax2", "rx[1,2]"]),
        ("G1b", "read-committed", "read-uncommitted", ["ax1 ax2", "rx[1]"]),
        ("G1b", "read-committed", "read-uncommitted", ["wx1 wx2", "rx1"]),
        ("G1c", "read-committed", "read-uncommitted", ["ax1 ry[1]", "ay1 rx[1]"]),
        ("G1c", "read-committed", "read-uncommitted", ["wx1 ry1", "wy1 rx1"]),
        ("G-single", "read-atomic", "read-committed", ["ax1 ay1", "rx[1] ry[]"]),
        ("G-single", "read-atomic", "read-committed", ["?wx1 wy1", "rx1 ry"]),
        ("G-single", "read-atomic", "read-committed", ["wx1 wy1", "wx2 wy2", "rx1 ry2"]),
        ("G-single", "causal", "read-atomic", ["ax1", "rx[1] ay1", "ry[1] rx[]"]),
        ("G-single", "causal", "read-atomic", ["wx1", "rx1 wy1", "ry1 rx"]),
        ("G-nonadjacent", "snapshot-isolation", "causal", ["ax1", "ay1", "rx[1] ry", "ry[1] rx"]),
        ("G-nonadjacent", "snapshot-isolation", "causal", ["wx1", "wy1", "rx1 ry", "ry1 rx"]),
        ("lost-update", "snapshot-isolation", "causal", ["rx ax1", "rx ax2"]),
        ("lost-update", "snapshot-isolation", "causal", ["wx1", "rx1 wx2", "rx1 wx3"]),
        ("G-single", "snapshot-isolation", "causal", ["rx ay1 az1", "ry ax1 az2"]),
        ("G2-item", "serializable", "snapshot-isolation", ["rx ay1", "ry ax1"]),
        ("G2-item", "serializable", "snapshot-isolation", ["rx wy1", "ry wx1"]),
        ("internal", "read-uncommitted", None, ["ax1 rx[]"]),
        ("internal", "read-uncommitted", None, ["wx1 rx2", "wx2"]),
        ("internal", "read-atomic", "read-committed", ["rx rx1", "wx1"]),
        ("future-read", "read-uncommitted", None, ["rx[1] ax1"]),
        ("duplicate-elements", "read-uncommitted", None, ["ax1", "rx[1,1]"]),
        ("incompatible-order", "read-uncommitted", None, ["ax1", "ax2", "rx[1,2]", "rx[2,1]"]),
        ("value-from-nowhere", "read-uncommitted", None, ["ax1", "rx[true]"]),
        ("value-from-nowhere", "read-uncommitted", None, ["wx1", "rx7"]),
    ],
)
def test_an_anomaly_is_named_at_the_level_that_forbids_it(cli, name, level, below, texts):
    result = verified(cli, history(*texts), "--level", level, "--counterexample", "small.edn")
    assert result["verdict"] == "violated"
    assert name in result["anomalies"]
    assert below is None or result["levels"][below] == "ok"
    assert cli("verify", "small.edn", "--level", level, "--model", *result["models"]).status == 1


@pytest.mark.parametrize("texts", [["ax1", "rx[]"], ["wx1", "wx2", "rx1"]])
def test_a_stale_read_breaks_only_the_levels_that_keep_its_order(cli, texts):
    elsewhere = verified(cli, history(*texts, overlap=False), "--level", "strict-serializable")
    assert elsewhere["anomalies"] == ["G-single-realtime"]
    assert elsewhere["levels"]["strong-session-serializable"] == "ok"
    own = verified(cli, history(*texts, overlap=False, process=0), "--level", "strict-serializable")
    assert own["anomalies"] == ["G-single-process"]
    assert own["levels"]["serializable"] == "ok"


def test_a_violation_no_read_orders_is_found_and_says_what_it_assumed(cli):
    # Either order of the writes to x and either of those to y is possible, but no two together.
    texts = ["wx1 wa1", "wx2 wb1", "wy1 wc1", "wy2 wd1"]
    texts += ["rx1 rc1 rd1", "rx2 rc1 rd1", "ry1 ra1 rb1", "ry2 ra1 rb1"]
    done = cli("verify", save(history(*texts)), "--level", "serializable")
    assert done.status == 1
    assert "The strongest that still holds: causal" in done.out
    assert "every other order fails too" in done.out


def test_past_its_budget_a_level_is_unknown(cli, monkeypatch):
    monkeypatch.setattr(decision, "_WORK", 0)
    monkeypatch.setattr(decision, "_WORK_PER_TRANSACTION", 0)
    result = verified(cli, history("wx1", "wx2", "rx1"), "--level", "serializable")
    assert result["verdict"] == "unknown"
    assert "serializable" not in result["levels"]


def test_the_smallest_cycle_is_told_in_sentences_and_in_details(cli):
    entries = history("ra ab1", "rb ac1", "rc aa1", "rx ay4", "ry ax5")
    (violation,) = verified(cli, entries)["violations"]
    text = 'T1 comes before T2 because T1 did not see T2\'s append of 5 to key "x".'
    assert text in violation["message"]
    edges = [(e["from"], e["type"], e["key"], e["to"]) for e in violation["details"]["cycle"]]
    assert edges == [("T1", "rw", "x", "T2"), ("T2", "rw", "y", "T1")]


def test_a_time_out_may_commit_late_or_never():
    assert dsim.check_history(history("?ax1", "rx[]", "rx[1]", overlap=False))
    assert dsim.check_history(history("?ax1 ay1", "rx[] ry[]", overlap=False))
    assert not dsim.check_history(history("?ax1", "rx[1]", "rx[]", overlap=False))


def test_a_history_with_no_committed_read_is_unknown(cli):
    result = verified(cli, history("ax1", "?rx[1]"))
    assert (result["verdict"], result["levels"]) == ("unknown", {})


def test_a_value_may_be_written_again_after_a_failure_or_if_nobody_reads_it():
    assert dsim.check_history(history("!ax1", "ax1", "rx[1]"), level="serializable")
    assert dsim.check_history(history("wx1", "wx1", "wx2", "rx2"), level="serializable")


@pytest.mark.parametrize(
    ("texts", "flags", "words"),
    [
        (["wx1", "wx1", "rx1"], ["--model", "rw-register"], "written more than once"),
        (["ax1", "ax1", "rx[1]"], [], "written more than once"),
        (["wx", "rx"], ["--model", "rw-register"], "also its initial value"),
        (["ax1", "rx1"], [], "must give a list or nil"),
        (["ax1", "rx[1]"], ["--model", "rw-register"], "Try --model list-append"),
        (["ax1"], ["--level", "serialisable"], "Did you mean serializable?"),
        (["wx1"], ["--model", "multi-register", "--level", "causal"], "use rw-register"),
        (["wx1"], ["--model", "kv", "--level", "causal"], "has no setting 'level'"),
    ],
)
def test_what_cannot_be_judged_is_refused(cli, texts, flags, words):
    done = cli("verify", save(history(*texts)), *flags)
    assert done.status == 2
    assert words in done.err


def test_registers_can_start_with_a_value():
    entries = history("rx0 wx1", "rx1")
    assert not dsim.check_history(entries, "rw-register")
    assert dsim.check_history(entries, "rw-register", initial=0)
    assert dsim.check_history(entries, "rw-register", initial={"x": 0})


def test_independent_keys_are_separate_stores():
    entries = history("wx1", "rx", overlap=False)
    for keys, verdict in (("aabb", "ok"), ("aaaa", "violated")):
        keyed = [e | {"value": [key, e["value"]]} for e, key in zip(entries, keys, strict=True)]
        assert dsim.check_history(keyed, "rw-register").verdict == verdict


def test_multi_register_keeps_its_files_and_says_how_to_ask_for_less(cli):
    path = save(history("wx1", "rx", overlap=False))
    done = cli("verify", path)
    assert (done.status, "model multi-register" in done.out) == (1, True)
    assert "--model rw-register --level" in done.out
    assert dsim.verify(path, level="serializable").verdict == "ok"


def test_a_run_refuses_a_wrong_level_before_it_starts():
    @dsim.scenario
    def database(sim):
        sim.check("list-append", level="snapshot")

    with pytest.raises(dsim.UsageError, match="there is no level"):
        dsim.run(database)


@pytest.mark.parametrize("flags", [{}, {"independent": True}, {"level": "strict-serializable"}])
def test_appends_under_independent_keys_are_inferred(flags):
    entries = [e | {"value": [7, e["value"]]} for e in history("ax1", "rx[]", overlap=False)]
    result = dsim.check_history(entries, **flags)
    assert (result.model, result.verdict) == ("list-append", "violated")


def test_appends_are_found_after_any_number_of_reads():
    entries = history(*["rx[]"] * 1100, "ax1", overlap=False)
    assert dsim.check_history(entries, level="serializable").model == "list-append"


@pytest.mark.parametrize("completed", ["wx2 ry", "wz1 ry", "rx1 ry", "wx1 wy1", "wx1 ry rz"])
def test_a_completion_that_is_not_what_was_invoked_is_refused(completed):
    invoked, answered = history("wx1 ry")
    with pytest.raises(dsim.UsageError, match="not what was invoked"):
        dsim.check_history([invoked, answered | {"value": steps(completed)}], "rw-register")
