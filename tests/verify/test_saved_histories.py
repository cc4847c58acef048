"""Histories as other tools save them."""

import json

import pytest

import dsim
from dsim_traces.errors import UsageError
from dsim_verify.files import verify_file
from dsim_verify.linearizability.history_check import Request

WRITE_SKEW = "r(1,0,0,1)\nw(2,5,0,1)\nr(2,0,1,2)\nw(1,5,1,2)\n"
MISSES_ITS_OWN_WRITE = "w(1,5,0,1)\nr(1,0,0,2)\n"


@pytest.fixture
def saved(tmp_path):
    def save(text, name="history"):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text if isinstance(text, str) else "\n".join(map(json.dumps, text)))
        return path

    return save


def verdict(history, level=None):
    return dsim.check_history(history, level=level).verdict


def call(process, f, value, result=None, **more):
    entry = {"process": process, "f": f, **more}
    done = value if result is None else result
    return [{**entry, "type": "invoke", "value": value}, {**entry, "type": "ok", "value": done}]


@pytest.mark.parametrize(
    ("text", "level", "expected"),
    [
        (WRITE_SKEW, "snapshot-isolation", "ok"),
        (WRITE_SKEW, "serializable", "violated"),
        (MISSES_ITS_OWN_WRITE, "serializable", "ok"),
        (MISSES_ITS_OWN_WRITE, None, "violated"),
        ("w(1,5,0,1)\nr(1,0,1,2)\n", None, "ok"),
        ("w(1,5,0,1)\nr(1,0,1,2)\n", "strict-serializable", "unknown"),
        ("w(1,5,0,-1)\nr(1,5,1,2)\n", "read-committed", "violated"),
        # The set-up comes before everything, wherever it is written.
        (MISSES_ITS_OWN_WRITE + "w(1,0,7,3)\n", None, "violated"),
        ("# A title\n\nW( 1, 5, 0, 1 )\r\nr(1,5,1,2)", None, "ok"),
        ("w 0 1\n-----\nw 0 2\n-----\nr 0 1\n", None, "violated"),
        ("w 0 1\n-----\nw 0 2\n=====\nr 0 1\n", None, "ok"),
    ],
)
def test_text_without_times_keeps_its_sessions(saved, text, level, expected):
    assert verdict(saved(text), level) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("w(1,5,0,1)\nr(1,5,0", "2: a line is r"),
        ("w(1,5,0,1)\nr(1,5,3,1)", "2: transaction 1 is in session 3"),
        ("w 1 5\nr 1", "2: a line is r KEY VALUE"),
    ],
)
def test_damaged_text_is_refused_with_its_line(saved, text, cause):
    with pytest.raises(UsageError, match=cause):
        verdict(saved(text))


def test_linearizability_refuses_a_file_without_times(saved):
    with pytest.raises(UsageError, match="does not say when"):
        dsim.check_history(saved(MISSES_ITS_OWN_WRITE), "multi-register")


@pytest.mark.parametrize("name", ["small.edn", "small.jsonl"])
def test_a_counterexample_without_times_still_fails(saved, cli, tmp_path, name):
    path = saved("w(9,1,4,7)\n" + MISSES_ITS_OWN_WRITE)
    cli("verify", path, "--counterexample", tmp_path / name)
    assert len((tmp_path / name).read_text().splitlines()) == 2
    assert verdict(tmp_path / name) == "violated"
    assert verdict(tmp_path / name, "serializable") == "ok"


@pytest.mark.parametrize("missing", [{"f"}, {"process"}, {"f", "process"}])
@pytest.mark.parametrize(("seen", "expected"), [([1], "ok"), ([], "violated")])
def test_elle_may_leave_out_the_function_and_the_process(missing, seen, expected):
    entries = call(0, "txn", [["append", "x", 1]])
    entries += call(1, "txn", [["r", "x", None]], [["r", "x", seen]])
    assert verdict([{k: v for k, v in e.items() if k not in missing} for e in entries]) == expected


def test_overlapping_transactions_without_processes_are_paired_by_their_steps(saved):
    append, read = "{:type :%s :value [[:append 1 1]]}", "{:type :%s :value [[:r 1 nil]]}"
    lines = [append % "invoke", read % "invoke", append % "fail", read % "ok"]
    assert verdict(saved("\n".join(lines))) == "ok"
    with pytest.raises(UsageError, match="2 of the open transactions"):
        verdict(saved("\n".join([read % "invoke", read % "invoke", read % "ok"])))


def test_a_users_model_gets_whole_requests_and_responses():
    def step(revision, op):
        revision += op.f == "put" and op.value["Put"]["Key"] == "a"
        if op.result["Revision"] == revision:
            yield revision

    def rows(last):
        put, get = {"Type": "put", "Put": {"Key": "a"}}, {"Type": "range", "Range": {"Start": "a"}}
        return [
            {"ClientId": 1, "Input": put, "Call": 1, "Output": {"Revision": 2}, "Return": 2},
            {"ClientId": 2, "Input": get, "Call": 3, "Output": {"Revision": last}, "Return": 4},
        ]

    assert dsim.check_history(rows(2), dsim.Model(1, step)).verdict == "ok"
    assert dsim.check_history(rows(1), dsim.Model(1, step)).verdict == "violated"


def test_every_failing_key_is_reported_earliest_first(saved):
    entries = [entry for key in range(12) for entry in call(0, "write", 1, key=key)]
    for key in reversed(range(12)):
        entries += call(1, "read", None, 1 if key % 3 == 0 else 7, key=key)
    result = dsim.verify(saved(entries))
    assert result.history.members()["failing_keys"] == [11, 10, 8, 7, 5, 4, 2, 1]
    assert len(result.violations) == 8


def test_reads_that_name_their_keys_fit_only_multi_register():
    entries = call(0, "write", {"x": 1}) + call(0, "read", {"x": None}, {"x": 2})
    result = dsim.check_history(entries)
    assert (result.model, result.verdict) == ("multi-register", "violated")


RUN = "store/txn-rw-register/20240501T120000.000Z"
LOG = """2024-05-01 12:00:00,000{GMT}\tINFO\t[jepsen test runner] jepsen.core: Running test:
{:db #object[maelstrom.db$db 0x1 "db"]
 :checker {:consistency-models [:serializable]}
 :consistency-models (:read-committed)
 :workload :txn-rw-register}
"""
STALE = call(0, "txn", [["w", 1, 1]]) + call(1, "txn", [["r", 1, None]])


@pytest.mark.parametrize("folder", [RUN, "store/txn-rw-register", "store"])
def test_a_store_is_checked_as_its_test_was(saved, tmp_path, folder):
    saved(STALE, f"{RUN}/history.edn")
    saved(LOG, f"{RUN}/jepsen.log")
    (tmp_path / "store/latest").symlink_to(tmp_path / RUN)
    result = dsim.verify(tmp_path / folder)
    assert (result.verdict, result.models) == ("ok", ("rw-register",))
    assert any("read-committed" in warning for warning in result.warnings)


def test_the_users_level_wins_and_a_disagreement_is_told(saved, tmp_path):
    saved(STALE, f"{RUN}/history.edn")
    saved("{:consistency-models [:read-committed]}", f"{RUN}/test.edn")
    saved("{:workload {:valid? true} :valid? false}", f"{RUN}/results.edn")
    assert dsim.verify(tmp_path / RUN).verdict == "ok"
    result = verify_file(str(tmp_path / RUN), Request(settings={"level": "strict-serializable"}))
    assert result.verdict == "violated"
    assert any(":valid? true" in warning for warning in result.warnings)


def test_results_show_that_a_set_may_be_stale(saved, tmp_path):
    entries = call(0, "add", 1) + call(1, "read", None, []) + call(1, "read", None, [1])
    saved(entries, "run/history.edn")
    assert verdict(tmp_path / "run") == "violated"
    saved("{:valid? true :set {:stable-count 1 :lost-count 0}}", "run/results.edn")
    assert verdict(tmp_path / "run") == "ok"
    saved("{:valid? true :set {:stable-", "run/results.edn")
    assert "results.edn is ignored" in dsim.check_history(tmp_path / "run").warnings[0]


def test_a_folder_without_a_history_is_refused(tmp_path):
    with pytest.raises(UsageError, match="folder with no history"):
        dsim.verify(tmp_path)


def test_a_stores_history_is_never_overwritten(saved, cli, tmp_path):
    path = saved(STALE, "run/history.edn")
    before = path.read_text()
    cli("verify", tmp_path / "run", "--counterexample", path)
    cli("view", tmp_path / "run", "-o", path)
    assert path.read_text() == before
    cli("view", tmp_path / "run", "-o", tmp_path / "page.html")
    assert "<title>history.edn: violated" in (tmp_path / "page.html").read_text()
