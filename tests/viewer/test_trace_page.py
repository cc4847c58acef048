"""The page for a trace, in a real browser."""

import json
import logging
import re
import threading
from pathlib import Path

import pytest

import dsim
from dsim.viewer import page as pages
from dsim.viewer.page import trace_page

expect = pytest.importorskip("playwright.sync_api").expect

GOLDEN_BUG = Path(__file__).parents[2] / "traces/golden/raft-skip-log-check.jsonl.gz"
MARKUP = "</script><!--<img src=x onerror=alert(1)>"
PLAN = """
at 300ms crash n2 for 300ms
at 310ms pause n3 for 200ms
at 320ms cut n1 -> n4 for 200ms
"""
# Keeps what a canvas was last asked to write, since its pixels cannot be read as text.
SPY = """() => {
  const pens = CanvasRenderingContext2D.prototype;
  const { fillText, reset } = pens;
  pens.reset = function () { this.canvas.words = []; reset.call(this); };
  pens.fillText = function (text, x, y) {
    this.canvas.words.push({ text, x, y });
    fillText.call(this, text, x, y);
  };
}"""
PAUSE_ONCE_MOVED = """(step) => {
  if (document.querySelector(".scrubber input").value === step) return false;
  document.querySelector("[aria-label=Pause]").click();
  return true;
}"""
TWO_FRAMES = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


@dsim.scenario
def marked_up(sim):
    def sender(host):
        host.send("__proto__", {MARKUP: MARKUP, "__proto__": {"type": 1}, "toString": 2})
        yield host.sleep(dsim.MS)

    def listener(host):
        yield host.receive()
        sim.emit("constructor", __proto__=MARKUP)
        sim.emit("leader", term={"toString": 1})
        logging.getLogger("mine").warning("%s in %s", MARKUP, Path.cwd() / "data")
        raise ValueError(MARKUP)

    network = dsim.Network(sim)
    network.host(MARKUP, sender)
    network.host("__proto__", listener)


@dsim.scenario
def queue(sim):
    def customer():
        for _ in range(5):
            yield sim.timeout(0.25)
            sim.emit("served")

    sim.process(customer())


@dsim.scenario
def crowd(sim):
    def member(host):
        host.send(f"h{(int(host.name[1:]) + 1) % 300}", "ping")
        yield host.receive()

    network = dsim.Network(sim)
    for number in range(300):
        network.host(f"h{number}", member)


@dsim.scenario
def threaded(sim):
    def main(host):
        for name in "reader", "writer":
            threading.Thread(target=host.sleep, args=[dsim.MS], name=name).start()

    dsim.Network(sim).host("server", main)


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    trace = tmp_path_factory.mktemp("faulty") / "run.jsonl"
    options = {"duration": "700ms", "interval": "50ms"}
    dsim.run(
        "raft", seed=1, options=options, faults=PLAN.strip().splitlines(), trace=trace
    ).assert_ok()
    return trace


@pytest.fixture
def own_page(cli):
    def page_of(name):
        assert cli("run", f"{__file__}:{name}", "-o", "own.jsonl").status in (0, 1)
        return trace_page("own.jsonl")

    return page_of


def steps_of(path):
    return [line for line in map(json.loads, path.read_text().splitlines()) if "effects" in line]


def first_step(path, is_wanted):
    return next(step["step"] for step in steps_of(path) if is_wanted(step))


def has_event(name):
    return lambda step: any(effect.get("event") == name for effect in step["effects"])


def words(page):
    """What the tab's canvas says, with the place of each piece."""
    if not page.evaluate("window.spied"):
        page.evaluate(SPY)
        page.evaluate("window.spied = true")
        is_dark = page.evaluate("matchMedia('(prefers-color-scheme: dark)').matches")
        page.emulate_media(color_scheme="light" if is_dark else "dark")  # So it draws again.
        page.wait_for_function("() => document.querySelector('.stage canvas').words")
    page.evaluate(TWO_FRAMES)
    return {word["text"]: word for word in page.locator(".stage canvas").evaluate("c => c.words")}


def position(page):
    page.evaluate(TWO_FRAMES)
    return int(page.get_by_role("slider", name="Step").input_value())


def test_page_opens_at_the_violation_and_its_evidence_leads_to_steps(cli, visit):
    trace = GOLDEN_BUG
    violation = cli("verify", trace, "--json").json["violations"][0]
    page = visit(trace_page(trace))
    assert position(page) == violation["step"]
    expect(page.locator(".violation").first).to_contain_text(violation["message"].split("\n")[0])
    page.locator(".evidence button").first.click()
    assert position(page) == violation["evidence"][0]["step"]
    page.keyboard.press("v")
    assert position(page) == violation["step"]


def test_a_client_that_never_sent_a_command_is_not_drawn_as_a_server(cli, visit):
    cli("run", "raft", "--duration", "10ms", "--interval", "1s", "-o", "idle.jsonl")
    page = visit(trace_page("idle.jsonl"))
    expect(page.locator('[data-node="c3"]')).to_have_attribute("title", "c3: client")


def test_playback_steps_scrubs_plays_and_keeps_a_link(faulty, visit):
    page = visit(trace_page(faulty), fragment="#step=40")
    assert position(page) == 40
    for key, step in ("ArrowRight", 41), ("Shift+ArrowLeft", 31), ("Home", 1), ("ArrowLeft", 1):
        page.keyboard.press(key)
        assert position(page) == step
    page.get_by_role("slider", name="Step").fill("100")
    page.get_by_role("button", name="Step back").click()
    expect(page).to_have_url(re.compile("#step=99&view=cluster$"))
    for _ in range(5):
        page.keyboard.press("]")
    expect(page.get_by_label("Speed")).to_have_value("10")
    page.keyboard.press("Space")
    # In one frame, or on a slow machine it could play to the end before the click.
    page.wait_for_function(PAUSE_ONCE_MOVED, arg="99")
    assert position(page) == position(page) > 99


def test_cluster_says_in_words_who_leads_and_what_is_broken(faulty, visit):
    during = first_step(faulty, lambda step: step["time"] > 330_000)
    page = visit(trace_page(faulty), fragment=f"#step={during}")
    expect(page.locator(".cluster-faults")).to_contain_text("partition n1 → n4 (one way)")
    drawn = " ".join(words(page))
    assert "✕ crashed" in drawn
    assert "paused" in drawn
    page.keyboard.press("End")
    assert "★ leader · term" in " ".join(words(page))
    assert "✕ crashed" not in words(page)
    expect(page.locator(".cluster-faults")).to_be_empty()


def test_request_is_followed_through_replication(faulty, visit):
    answered = first_step(faulty, has_event("ok"))
    page = visit(trace_page(faulty), fragment=f"#step={answered}")
    stages = "Sent.*Reaches n.*logs it.*Copied to n.*acknowledges.*✓ Answered ok"
    expect(page.locator(".journey")).to_have_text(re.compile(stages))


def test_causal_past_is_the_one_that_show_prints(cli, faulty, visit):
    step = first_step(faulty, lambda step: step["time"] > 620_000)
    past = cli("show", faulty, "--past", step, "--json").json["shown"]
    page = visit(trace_page(faulty), fragment=f"#step={step}")
    expect(page.locator(".step")).to_contain_text(f"Causal past: {len(past):,} steps")


def test_timeline_searches_filters_zooms_and_takes_a_click(faulty, visit):
    page = visit(trace_page(faulty), fragment="#view=timeline")
    page.get_by_label("Search steps").fill("leader term=")
    page.keyboard.press("Enter")
    elected = first_step(faulty, has_event("leader"))
    assert position(page) == elected
    lane = steps_of(faulty)[elected - 1]["node"]
    before = words(page)
    page.get_by_label("Zoom in").click()
    page.get_by_label("Zoom in").click()
    assert words(page) != before
    x = page.locator(".timeline-cursor").bounding_box()["x"]
    y = page.locator(".stage canvas").bounding_box()["y"] + before[lane]["y"]
    page.get_by_label("Step back").click()
    page.mouse.click(x, y)
    assert position(page) == elected
    page.get_by_text("Lanes").click()
    page.get_by_label(lane, exact=True).uncheck()
    assert lane not in words(page)


def test_window_starts_from_the_state_that_the_whole_trace_has_there(faulty, visit, monkeypatch):
    step = first_step(faulty, lambda step: step["time"] > 400_000)
    pictures = []
    for window in (None, None), (step, step + 5):
        page = visit(trace_page(faulty, steps=window), fragment=f"#step={step}")
        titles = page.locator(".cluster-node[data-node^=n]")
        expect(titles).to_have_count(5)
        roles = titles.evaluate_all("all => all.map((each) => each.title).sort()")
        pictures.append((roles, page.locator(".cluster-faults").inner_text()))
    assert pictures[0] == pictures[1]
    monkeypatch.setattr(pages, "WINDOW_STEPS", 50)
    expect(visit(trace_page(faulty)).locator(".note")).to_contain_text("steps 1 to 50 of")


def test_markup_stays_text(own_page, visit):
    page = visit(own_page("marked_up"), fragment="#view=cluster")
    expect(page.locator(".violation")).to_contain_text(MARKUP)
    expect(page.locator(".step")).to_contain_text(f'{MARKUP}: "{MARKUP}", __proto__: {{type: 1}}')
    expect(page.locator(".step")).to_contain_text(f"from {MARKUP}")
    expect(page.get_by_label("Log", exact=True)).to_have_text(f"WARNING mine{MARKUP} in ./data")
    for tab in page.get_by_role("tab").all():
        tab.click()
        page.evaluate(TWO_FRAMES)
        assert page.locator("img").count() == 0


def test_model_without_a_network_gets_a_timeline_in_its_own_units(own_page, visit):
    page = visit(own_page("queue"))
    expect(page.get_by_role("tab", selected=True)).to_have_text("Timeline")
    drawn = words(page)
    assert "served" in drawn
    assert not any(text.endswith(" ms") for text in drawn)


def test_timeline_scrolls_to_the_step_among_hundreds_of_hosts(own_page, visit):
    page = visit(own_page("crowd"), fragment="#step=290")
    drawn = words(page)
    assert "h288" in drawn
    assert "h1" not in drawn


def test_threads_have_lanes_under_their_host(visit, own_page):
    page = visit(own_page("threaded"))
    page.get_by_role("tab", name="Timeline").click()
    shown = words(page)
    assert shown["server"]["y"] < shown["reader"]["y"] < shown["writer"]["y"]
    assert shown["server"]["y"] < shown["ends"]["y"]
