import json
import re

import pytest

from dsim.viewer.page import trace_page


@pytest.fixture
def raft(cli, visit, tmp_path):
    plan, trace = tmp_path / "plan.txt", str(tmp_path / "t.jsonl")
    plan.write_text("at 1s crash the leader for 500ms\nat 1500ms switch to wan\n")
    run = cli(
        "run", "raft", "--duration=2s", "--loss=0.05", f"--faults={plan}", "-o", trace, "--json"
    )
    page = visit(trace_page(trace))
    page.get_by_role("tab", name="Charts").click()
    page.get_by_text("answered").first.wait_for()
    return page, json.loads(run.out)["stats"]


def test_the_charts_agree_with_the_runs_own_figures(raft):
    page, stats = raft
    latency, elections, messages = page.locator(".chart-summary").all_inner_texts()
    assert f"{stats['commits']} answered" in latency
    median = float(re.search(r"median ([\d.]+) ms", latency)[1])
    assert median == pytest.approx(stats["commit_p50_ms"], rel=0.05)
    assert f"{stats['elections']} won, {stats['campaigns']} started" in elections
    assert f"{stats['messages']:,} sent, {stats['messages_lost']:,} lost" in messages


def test_a_click_moves_the_playhead_and_a_fault_says_what_it_was(raft):
    page, _ = raft
    box = page.locator(".chart-axis canvas").bounding_box()
    middle = box["x"] + 76 + (box["width"] - 96) / 2
    page.mouse.move(middle + (box["width"] - 96) / 4, box["y"] + 24)
    assert page.inner_text(".chart-axis .chart-tip") == "network wan at 1,500 ms"
    page.mouse.move(middle, box["y"] + 8)
    assert re.fullmatch(
        r"crash n\d at 1,000 ms, for 500 ms", page.inner_text(".chart-axis .chart-tip")
    )
    page.mouse.click(middle + 200, box["y"] + 46)
    page.evaluate("new Promise(requestAnimationFrame)")
    head = page.locator(".chart-latency .chart-playhead").bounding_box()
    assert head["x"] == pytest.approx(middle + 200, abs=2)
