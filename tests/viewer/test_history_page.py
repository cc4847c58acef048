import json
import re

import pytest

import dsim
from dsim.viewer import history, history_data
from dsim.viewer.history import history_page
from dsim.viewer.page import trace_page
from dsim_traces.errors import InputError
from dsim_traces.histories.pairing import history_from_entries
from dsim_traces.source import Source
from dsim_verify.linearizability.history_check import Request

MARKUP = "</script><img src=x onerror=alert(1)>"


def call(process, f, value, ending="ok", key=None):
    entry = {"process": process, "f": f, "key": key}
    invoke = {**entry, "type": "invoke", "value": None if f == "read" else value}
    return [invoke, {**entry, "type": ending, "value": value}]


def writes(count):
    return [entry for n in range(count) for entry in call(n % 3, "write", n, key=f"k{n % 2}")]


STALE = [*writes(200), *call(1, "read", 196, key="k0"), *writes(50)]


@pytest.fixture
def page_of(tmp_path):
    def make(entries):
        path = tmp_path / "history.jsonl"
        path.write_text("".join(json.dumps(entry) + "\n" for entry in entries))
        with Source(path) as source:
            return history_page(source, Request())

    return make


def data_of(html):
    return json.loads(re.search(r'id="data">(.*?)</script>', html)[1])["history"]


def lines_shown(page):
    page.evaluate("new Promise(requestAnimationFrame)")
    text = page.inner_text(".history-extent").replace(",", "")
    return tuple(map(int, re.search(r"(\d+) to (\d+)", text).groups()))


def test_a_process_takes_the_lane_of_the_one_that_timed_out():
    entries = [*writes(2), *call(0, "write", 1, "info"), *call(1, "write", 2, "info")]
    operations = history_from_entries(
        [*entries, *call(3, "read", 2), *call(2, "read", 2)]
    ).operations
    assert history_data.lanes(operations) == [0, 1, 0, 1, 1, 0]


def test_it_opens_at_the_operation_that_cannot_be_placed(visit, page_of):
    page = visit(page_of(STALE))
    assert "Not linearizable" in page.inner_text(".masthead")
    assert "No order explains read -> 196" in page.inner_text(".history-reason")
    assert "completed at line 402" in page.inner_text(".history-details")
    assert "126 of 251 operations" in page.inner_text(".history-extent")
    first, last = lines_shown(page)
    assert 200 < first < 402 < last
    page.click(".history-panel li:nth-last-child(2) button")
    assert "write 198" in page.inner_text(".history-details")
    assert "number 199 in the order" in page.inner_text(".history-details")
    page.get_by_label("Key").select_option("")
    page.get_by_text("Fit all").click()
    assert lines_shown(page) == (1, 502)
    page.get_by_text("Go to violation").click()
    assert lines_shown(page)[0] > 300


def test_it_zooms_pans_and_explains_a_clicked_bar(visit, page_of):
    page = visit(page_of([*call(0, "write", 7, "info"), *call(0, "read", 7)]))
    box = page.locator(".history canvas").first.bounding_box()
    page.mouse.click(box["x"] + 170, box["y"] + 90)
    details = page.inner_text(".history-details")
    assert "write 7" in details
    assert "timed out at line 2. It is number 1 in the order" in details
    page = visit(page_of(writes(100)))
    _, last = lines_shown(page)
    page.get_by_label("Zoom out").click()
    assert lines_shown(page)[1] > last
    page.mouse.move(800, 300)
    page.mouse.down()
    page.mouse.move(300, 300, steps=2)
    page.mouse.up()
    assert lines_shown(page)[0] > 20


def test_markup_stays_text(visit, page_of):
    other = call("b", "write", 1, key="plain")
    page = visit(page_of([*other, *call(MARKUP, "read", MARKUP, key=MARKUP)]))
    assert page.inner_text(".history-details").count(MARKUP) == 3
    assert MARKUP in page.inner_text("select")
    assert page.locator("img").count() == 0


def test_a_check_that_runs_out_of_time_is_undecided(visit, page_of, monkeypatch):
    monkeypatch.setattr(history, "CHECK_S", -1)
    page = visit(page_of(writes(5000)))
    assert "Undecided" in page.inner_text(".masthead")
    assert "time limit" in page.inner_text(".history-reason")


def test_a_long_history_is_cut_to_the_violation_with_a_note(page_of, monkeypatch):
    monkeypatch.setattr(history_data, "MAX_OPERATIONS", 20)
    data = data_of(page_of(STALE))
    assert len(data["invoked"]) == 20
    assert data["completedAt"][data["culprit"]] == 402
    assert "of 251" in data["notes"][0]


def test_a_history_on_one_line_is_counted_in_events(tmp_path):
    (tmp_path / "h.json").write_text(json.dumps(writes(2)))
    with Source(tmp_path / "h.json") as source:
        data = data_of(history_page(source, Request()))
    assert (data["unit"], data["completedAt"]) == ("event", [1, 3])


def test_a_raft_log_is_refused_with_advice(page_of):
    with pytest.raises(InputError, match="dsim verify"):
        page_of([{"node": "n1", "event": "leader", "term": 3}])


def forgetful(sim):
    sim.check("register")

    def client():
        for f, value, result in (("write", 1, 1), ("write", 2, 2), ("read", None, 1)):
            operation = sim.invoke("c1", f, value)
            yield sim.timeout(5)
            operation.ok(result)

    sim.process(client())


def test_a_traces_history_links_to_its_steps(visit, tmp_path):
    dsim.run(forgetful, trace=tmp_path / "t.jsonl")
    page = visit(trace_page(str(tmp_path / "t.jsonl")))
    assert "No order explains read -> 1" in page.inner_text(".history-verdict")
    link = page.locator(".history-details button").first
    step = link.inner_text().split()[1]
    link.click()
    page.get_by_text(f"Step {step} of").wait_for()


def txn(process, *steps):
    asked = [[f, key, None if f == "r" else value] for f, key, value in steps]
    entry = {"process": process, "f": "txn"}
    return [{**entry, "type": "invoke", "value": asked}, {**entry, "type": "ok", "value": steps}]


def test_an_anomaly_is_drawn_as_its_cycle(visit, page_of):
    first = txn(0, ["r", MARKUP, []], ["append", "y", 1])
    second = txn(1, ["r", "y", []], ["append", MARKUP, 2])
    page = visit(page_of([first[0], second[0], first[1], second[1]]))
    assert "Violated: strict-serializable" in page.inner_text(".masthead")
    assert "G2-item" in page.inner_text(".history-reason")
    assert page.locator(".history-cycle .edge.rw").count() == 2
    assert page.locator("img").count() == 0
    for process in 0, 1:
        page.click(f".history-cycle .transaction:has-text('process {process}')")
        assert f"by process {process}" in page.inner_text(".history-details")


def test_a_workload_lists_the_operations_that_prove_its_violation(visit, page_of):
    ids = [entry for n in (1, 2, 3, 2) for entry in call(n, "generate", n)]
    page = visit(page_of([{**e, "value": None} if e["type"] == "invoke" else e for e in ids]))
    listed = page.locator(".history-panel ol li").all_inner_texts()
    assert [text.split("\n")[0] for text in listed] == ["line 3", "line 7"]
    assert "lineariz" not in page.inner_text("#root").lower()


def test_each_failing_key_can_be_chosen(visit, page_of):
    page = visit(page_of([*STALE, *call(1, "read", 1, key="k1")]))
    page.select_option("[aria-label=Violation]", "1")
    assert 'read -> 1 on key "k1"' in page.inner_text(".history-reason")
    assert "on key k1" in page.inner_text(".history-details")


def test_it_shows_the_nemesis_the_node_and_real_time(visit, page_of):
    fault = {"process": "nemesis", "type": "info", "f": "start-partition", "value": ["n2", MARKUP]}
    invoke, done = call(1, "read", 9)
    read = [{**invoke, "node": "n7", "time": 5 * 10**9}, {**done, "time": 6_250_000_000}]
    page = visit(page_of([*call(0, "write", 1), fault, *read]))
    assert 'line 3 start-partition ["n2"' in page.inner_text(".history-nemesis")
    assert "On node n7, from 5 s to 6.25 s (1.25 s)" in page.inner_text(".history-details")
    assert page.locator("img").count() == 0


def test_rows_keep_their_nodes_and_times(page_of):
    row = {"f": "write", "input": 1, "call_ms": 1500, "return_ms": 1750, "node": "n2"}
    data = data_of(page_of([row]))
    assert (data["invokedTime"], data["completedTime"]) == ([1.5], [1.75])
    assert data["texts"][data["node"][0]] == "n2"


def test_a_level_alone_chooses_the_model_of_a_file_without_times(tmp_path):
    (path := tmp_path / "skew.txt").write_text("r(1,0,0,1)\nw(2,5,0,1)\nr(2,0,1,2)\nw(1,5,1,2)\n")
    for request in Request(), Request(settings={"level": "serializable"}):
        with Source(path) as source:
            data = data_of(history_page(source, request))
        assert [each["op"] for each in data["findings"][0]["transactions"]] in ([0, 1], [1, 0])


def test_a_runs_page_opens_at_the_cycle(visit, tmp_path):
    def skewed(sim):
        sim.check("list-append", level="serializable")

        def client(host, read, appended):
            op = sim.invoke(host.name, "txn", [["r", read, None], ["append", appended, 1]])
            yield host.sleep(dsim.MS)
            op.ok([["r", read, []], ["append", appended, 1]])

        network = dsim.Network(sim)
        network.host("a", lambda host: client(host, "x", "y"))
        network.host("b", lambda host: client(host, "y", "x"))

    dsim.run(skewed, trace=tmp_path / "trace.jsonl")
    html = trace_page(str(tmp_path / "trace.jsonl"))
    assert '"cycle":[{"from":"T1","to":"T2","type":"rw","assumed"' in html
    page = visit(html)
    assert "G2-item" in page.inner_text(".history-verdict")
    assert page.locator(".history-cycle .transaction").count() == 2
