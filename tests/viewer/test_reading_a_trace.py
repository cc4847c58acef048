"""What a trace's page says is true, and its controls go where they say."""

import json
import re
from pathlib import Path

import pytest

import dsim
import planted_causes as planted
from browser import LAPTOP
from dsim.viewer import turning
from dsim.viewer.page import trace_page

expect = pytest.importorskip("playwright.sync_api").expect

FAULTS = [
    "at 1ms cut n1 -> n2 for 30ms",
    "at 2ms cut n2 -> n3 for 30ms",
    "at 3ms cut n3 -> n1 for 30ms",
    "at 4ms crash n2 for 20ms",
    "at 5ms crash n3 for 20ms",
    "at 6ms slow the disk of n1 by 2ms for 20ms",
]
# Keeps the place of each piece of text that a canvas was last asked to write.
SPY = """() => {
  const pens = CanvasRenderingContext2D.prototype;
  const { fillText, reset } = pens;
  pens.reset = function () { this.canvas.words = []; reset.call(this); };
  pens.fillText = function (text, x, y) {
    this.canvas.words.push({ text, x, y });
    fillText.call(this, text, x, y);
  };
}"""
TWO_FRAMES = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


def scripted(sim):
    """Each event has a step of its own. The failure is linked to none of the faults."""
    network = dsim.Network(sim)

    def idle(host):
        yield host.receive()

    def call(client, event, value):
        sim.emit(event, node=client, process=client, f="write", key="k", value=value)

    def script():
        for act in (
            lambda: call("c2", "invoke", 5),
            lambda: call("c3", "invoke", 1),
            lambda: (call("c2", "info", 5), call("c2", "invoke", 6)),
            lambda: None,
            lambda: (call("c3", "ok", 1), call("c3", "invoke", 7)),
            lambda: call("c2", "ok", 6),
            lambda: sim.emit("leader", node="n1", term=3),
            lambda: (sim.emit("leader", node="n1", term=4), sim.emit("append", term=3)),
            lambda: sim.emit("leader", node="n1", term=33),
            lambda: sim.emit("promise", node="n1", ballot=1),
            lambda: sim.emit("decide", node="n1", index=1, value="cas"),
            lambda: sim.emit("accept", node="n1", index=1, ballot=9, value=None),
            lambda: sim.emit("accept", node="n2", index=1, ballot=8, value="stale"),
            lambda: sim.emit("snapshot", node="n2", index=1),
        ):
            yield sim.timeout(3100)
            act()
        raise ValueError("broken")

    for name in "n1", "n2", "n3":
        network.host(name, idle)
    sim.process(script())


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    path = tmp_path_factory.mktemp("scripted") / "run.jsonl"
    dsim.run(scripted, faults=FAULTS, trace=path)
    return path


@pytest.fixture(scope="module")
def html(trace):
    return trace_page(trace)


def step_with(trace, **fields):
    return next(
        line["step"]
        for line in map(json.loads, trace.read_text().splitlines())
        if any(fields.items() <= effect.items() for effect in line.get("effects", ()))
    )


def position(page):
    page.evaluate(TWO_FRAMES)
    return int(page.get_by_role("slider", name="Step").input_value())


def words_of(page, tab, canvas=".stage canvas"):
    page.get_by_role("tab", name=tab).click()
    page.evaluate(TWO_FRAMES)
    return {word["text"]: word for word in page.locator(canvas).evaluate("c => c.words")}


def test_cluster_stays_with_a_command_and_keeps_the_one_that_is_chosen(trace, html, visit):
    sent, answered = (step_with(trace, event=event, value=6) for event in ("invoke", "ok"))
    page = visit(html, fragment=f"#step={sent + 1}&view=cluster")
    title = page.locator(".journey strong")
    expect(title).to_contain_text("c2: write k 6")
    for step in range(sent + 2, answered + 1):
        page.keyboard.press("ArrowRight")
        assert position(page) == step
        assert "c2: write k 6" in title.inner_text()
    page.get_by_role("button", name="Sent").click()
    assert position(page) == sent
    assert "c2: write k 6" in title.inner_text()
    page.get_by_label("Command to follow").select_option(index=2)
    page.keyboard.press("End")
    assert position(page) > answered
    assert "c3: write k 1" in title.inner_text()


def test_logs_keep_decided_from_accepted_and_overlapping_faults_are_named_apart(html, visit):
    page = visit(html, fragment="#view=history")
    page.evaluate(SPY)
    charts = words_of(page, "Charts", ".chart-axis canvas")
    cuts = [f"n{a} → n{b} (one way)" for a, b in ((1, 2), (2, 3), (3, 1))]
    assert len({charts[name]["y"] for name in (*cuts, "n2", "n3")}) == 5
    assert "n1 by 2 ms" in charts
    timeline = words_of(page, "Timeline")
    assert len({timeline[f"partition {cut}"]["y"] for cut in cuts}) == 3
    logs = words_of(page, "Cluster")
    assert "cas (accepted no-op in 9)" in logs
    assert not {"no-op", "stale"} & set(logs)


def test_story_has_the_faults_before_the_violation_and_the_past_keeps_them(trace, html, visit):
    page = visit(html)
    story = page.locator(".panel section").first
    expect(story.locator("li")).to_have_count(6)
    expect(story).to_contain_text("dsim explain TRACE --scenario FILE.py:FUNCTION -o PAGE")
    expect(page.locator(".step")).to_contain_text("and 6 faults")
    story.locator("li", has_text="crash n3").get_by_role("button").click()
    assert position(page) == step_with(trace, event="crash", node="n3")


def test_on_a_phone_the_story_comes_first_and_its_links_bring_the_picture_into_view(html, visit):
    page = visit(html)
    page.set_viewport_size({"width": 390, "height": 844})
    try:
        page.evaluate(TWO_FRAMES)
        parts = ".story", ".violation", ".stage", ".step"
        tops = [page.locator(part).bounding_box()["y"] for part in parts]
        assert tops == sorted(tops)
        page.locator(".story .link").first.click()
        expect(page.locator(".stage")).to_be_in_viewport(ratio=0.99)
    finally:
        page.set_viewport_size(LAPTOP)


def test_transactions_that_hold_say_so_and_a_service_shows_once_it_is_used(cli, visit):
    node = Path(__file__).parents[1] / "support/maelstrom_nodes/txn.py"
    cli("run", node, "--maelstrom=txn-list-append", "--nodes=2", "--duration=1s", "-o", "t.jsonl")
    page = visit(trace_page("t.jsonl"), fragment="#view=history")
    expect(page.locator(".history-verdict")).to_contain_text("✓ Holds: list-append")
    page.keyboard.press("1")
    page.keyboard.press("End")
    expect(page.locator(".journey strong")).to_have_text(re.compile(r": (append|r) \d+ "))
    drawn = {it.get_attribute("data-node") for it in page.locator("[data-node]").all()}
    assert drawn == {"c1", "c2", "n0", "n1", "lin-kv"}
    assert '"property":"list-append"' not in cli("view", "t.jsonl", "--model=raft", "-o", "-").out


def test_search_matches_whole_fields_and_keys_outlive_the_controls(trace, html, visit):
    page = visit(html, fragment="#view=timeline")
    elected = step_with(trace, event="leader", term=3)
    for query, step in ("leader term=3", elected), ("step 7", 7):
        page.get_by_label("Search steps").fill(query)
        page.keyboard.press("Enter")
        assert position(page) == step
        assert page.locator(".timeline-tools [role=status]").inner_text() == "1 of 1 match"
    page.keyboard.press("ArrowRight")
    assert position(page) == 8
    page.get_by_text("Lanes").click()
    page.get_by_label("n3", exact=True).uncheck()
    page.keyboard.press("ArrowRight")
    assert position(page) == 9
    page.keyboard.press("Escape")
    assert page.locator("details.menu[open]").count() == 0
    page.get_by_label("Speed").focus()
    page.keyboard.press("ArrowRight")
    assert position(page) == 10
    assert page.get_by_label("Speed").input_value() == "1"
    page.keyboard.type("g12\n")
    assert position(page) == 12


def test_a_step_that_the_page_does_not_hold_is_said_to_be_missing(trace, visit):
    page = visit(trace_page(trace, steps=(5, 9)), fragment="#step=12")
    note = page.get_by_role("alert")
    expect(note).to_contain_text("Step 12 is not in this page, which holds steps 5 to 9.")
    page.keyboard.press("ArrowRight")
    expect(note).to_be_empty()
    page.keyboard.press("v")
    expect(note).to_contain_text("is not in this page")
    assert position(page) == 6
    page.evaluate("location.hash = 'step=9000'")
    expect(note).to_contain_text("There is no step 9,000")


def test_view_finds_the_turning_step_of_code_only_if_the_user_names_it(cli, visit, monkeypatch):
    code = f"{planted.__file__}:draw"
    planted.record_failure(code, "t.jsonl", wait=9)
    assert '"likelihood":' not in cli("view", "t.jsonl", "-o", "-").out
    page = visit(cli("view", "t.jsonl", "--scenario", code, "-o", "-").out)
    expect(page.locator(".turning")).to_have_text(re.compile(r"rose from \d+% to 100%"))
    page.locator(".turning button").click()
    expect(page.locator(".step .effects")).to_contain_text("cause")
    monkeypatch.setattr(turning, "MAX_STEPS", 5)
    assert "Use dsim explain" in cli("view", "t.jsonl", "--scenario", code).err


def test_view_explains_a_small_built_in_trace_within_its_budget(cli, monkeypatch):
    monkeypatch.setattr(turning, "STEP_BUDGET", 1_000)
    small = Path(__file__).parents[2] / "traces/golden/raft-skip-log-check.jsonl.gz"
    monkeypatch.setattr(turning, "MAX_STEPS", cli("show", small, "--json").json["steps"])
    page = cli("view", small, "-o", "-").out
    assert '"finding":"unsure"' in page
    assert "run dsim explain TRACE -o PAGE" in page
    monkeypatch.setattr(turning, "MAX_STEPS", turning.MAX_STEPS - 1)
    assert '"finding":' not in cli("view", small, "-o", "-").out
