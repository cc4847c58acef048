"""`dsim play` itself, and its page in a real browser."""

import http.client
import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from dsim.cli import play
from dsim_traces.durations import MS, SECOND

expect = pytest.importorskip("playwright.sync_api").expect

MAIN = "from dsim.cli.main import main; main()"
BACKLOG_STEPS = 300
# Time passes only when a test writes how much, so each test sees the same run on any machine.
HAND_TURNED = f"""
import asyncio, sys
from dsim.playground import pane, session
async def keep_pace(self):
    while line := await asyncio.to_thread(sys.stdin.readline):
        self.playground.advance(int(line))
        self._announce()
        print(flush=True)
session.Session.keep_pace = keep_pace
pane.BACKLOG_STEPS = {BACKLOG_STEPS}
{MAIN}
"""
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "A" * 22 + "==",
}
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="they send SIGINT")


class Server:
    def __init__(self, process):
        self.process = process
        self.url = process.stdout.readline().split()[-1]
        assert "Ctrl-C" in process.stdout.readline()

    def wait(self, time):
        print(time, file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "\n"


@contextmanager
def playing(code, *words):
    """At the end, Ctrl-C must stop the server without a word."""
    with subprocess.Popen(
        [sys.executable, "-c", code, "play", "--no-open", "--port", "0", *words],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # Otherwise a script would start the program again, without `code`.
        env={**os.environ, "PYTHONHASHSEED": "0"},
        # A test run in the background inherits "ignore".
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            yield Server(process)
            process.send_signal(signal.SIGINT)
            assert (process.communicate(timeout=90)[1].strip(), process.returncode) == ("", 130)
        finally:
            process.kill()


@pytest.fixture(scope="module")
def server():
    with playing(HAND_TURNED) as turned:
        yield turned


def status(url, path, headers):
    with closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=90)) as connection:
        connection.request("GET", path, headers=headers)
        return connection.getresponse().status


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def field(page, name):
    return page.get_by_label(name, exact=True)


def begin(page, *, beside="", bug="", interval=100):
    """A new run of three nodes on the LAN."""
    if field(page, "LAN").get_attribute("aria-pressed") != "true":
        press(page, "New run")  # The run before may have stopped, and then takes no action.
        press(page, "LAN")
        planned(page, "switch to lan")
    field(page, "Algorithm: planted bug").select_option(bug)
    field(page, "Beside").select_option(beside)
    field(page, "Nodes").fill("3")
    field(page, "A command every").fill(str(interval))
    press(page, "New run")
    expect(page.locator(".play-setup button")).not_to_have_class("primary")


def planned(page, words):
    expect(field(page, "Fault plan").locator("li").first).to_contain_text(words)


def save(page, cli, side=0):
    """The verdict of the saved trace, which replays to the hash that the page shows."""
    shown = field(page, "Hash").nth(side).text_content()
    with page.expect_download() as started:
        page.get_by_role("button", name="Save trace").nth(side).click()
    name = started.value.suggested_filename
    started.value.save_as(name)
    replayed = cli("replay", name, "--json").json
    assert replayed["hash"] == shown
    assert cli("verify", name, "--json").json["verdict"] == replayed["verdict"]
    return replayed["verdict"]


def test_every_action_enters_the_plan_and_both_traces_replay(server, visit, cli):
    page = visit(server.url)
    begin(page, beside="multipaxos", interval=200)
    for side, words in enumerate(["crash n1", "restart n1"]):
        page.locator('[data-node="n1"]').nth(side).click()
        planned(page, words)
    for name, words in ("Cut off n2", "isolate n2"), ("Heal", "heal"):
        press(page, name)
        planned(page, words)
    field(page, "Key").fill("<img src=x>")
    press(page, "Send")
    planned(page, "do send")
    server.wait(500 * MS)
    expect(field(page, "Your commands")).to_contain_text(["write <img src=x> 42✓ done"] * 2)
    press(page, "Global")
    field(page, "Loss").fill("5")
    planned(page, "global with 5% loss")
    server.wait(12 * SECOND)
    expect(field(page, "Commit latency").first).to_have_text(re.compile(r"^[\d,]{3,} ms"))
    press(page, "Crash leader")
    planned(page, "crash n")
    server.wait(8 * SECOND)
    expect(field(page, "Virtual time")).to_contain_text("t = 20.")
    expect(field(page, "Election time").first).to_have_text(re.compile(r"^\d+,\d{3} ms"))
    assert [save(page, cli, side) for side in (0, 1)] == ["ok", "ok"]


def test_the_charts_of_both_sides_stream_and_show_an_outage(server, visit):
    page = visit(server.url)
    begin(page, beside="multipaxos")
    page.get_by_role("tab", name="Charts").first.click()
    answered = page.locator(".chart-latency .chart-summary")
    for time, figure in (590 * MS, r" \d answered"), (SECOND, r" 1\d answered"):
        server.wait(time)
        expect(answered).to_contain_text([re.compile(figure)] * 2)
    for node in "n1", "n2":
        press(page, f"Crash {node}")
        planned(page, f"crash {node}")
    server.wait(3500 * MS)
    expect(field(page, "Commit latency")).to_have_text(["none for 3 s"] * 2)


def test_a_second_tab_and_a_reload_show_the_same_run(server, visit):
    first = visit(server.url)
    begin(first)
    server.wait(200 * MS)
    second = visit(server.url, tab=1)
    press(second, "Crash n2")
    expect(field(first, "Crash n2")).to_have_attribute("aria-pressed", "true")
    first.reload()
    expect(field(first, "Crash n2")).to_have_attribute("aria-pressed", "true")
    expect(field(second, "Hash")).to_have_text(field(first, "Hash").text_content())
    for name in "Cut off n1", "Cut off n2", "Cut off n3":
        expect(first.get_by_text("Not done")).to_be_hidden()
        press(first, name)
        if name != "Cut off n3":
            expect(field(first, name)).to_have_attribute("aria-pressed", "true")
    expect(first.locator('[data-node="n2"]')).to_have_attribute("title", re.compile("crashed"))
    expect(first.get_by_text("Not done: a cut needs a server on each side.")).to_be_visible()


def test_a_tab_that_gets_no_frames_holds_nobody_back_and_catches_up(server, visit):
    watched = visit(server.url)
    begin(watched, interval=20)
    hidden = visit(server.url, tab=1)
    hidden.evaluate(
        """() => {
            const [real, held] = [requestAnimationFrame, []];
            window.requestAnimationFrame = (callback) => held.push(callback);
            window.uncover = () => {
                window.requestAnimationFrame = real;
                held.forEach((callback) => real(callback));
            };
        }"""
    )
    # It has asked for one more update, and then asks for none.
    server.wait(10 * MS)
    expect(field(hidden, "Virtual time")).to_have_text("t = 0.010 s")
    server.wait(SECOND)
    expect(field(watched, "Virtual time")).to_have_text("t = 1.010 s")
    steps = watched.inner_text(".play-pane header .muted")
    assert int(re.sub(r"\D", "", steps)) > 1.2 * BACKLOG_STEPS
    latest = field(watched, "Hash").text_content()
    assert field(hidden, "Hash").text_content() != latest
    hidden.evaluate("uncover()")
    expect(field(hidden, "Hash")).to_have_text(latest)


def test_a_violation_stops_the_run_and_is_shown(server, visit, cli):
    page = visit(server.url)
    begin(page, bug="skip-log-check", interval=20)
    field(page, "Loss").fill("40")
    planned(page, "40% loss")
    server.wait(600 * SECOND)
    expect(page.get_by_role("heading", name="Violated: ").first).to_be_visible()
    expect(page.get_by_role("button", name="Pause")).to_be_disabled()
    assert save(page, cli) == "violated"
    page.get_by_role("heading", name="Violated: ").get_by_role("button").first.click()
    expect(page.get_by_role("region", name="Step")).to_be_visible()


def figure(page, name):
    return float(re.sub(r"[^\d.]", "", field(page, name).text_content()))


def settled(server, page, time):
    """Lets time pass, and waits until the page shows it."""
    before = field(page, "Virtual time").text_content()
    server.wait(time)
    expect(field(page, "Virtual time")).not_to_have_text(before)


def act(page, name, words):
    press(page, name)
    planned(page, words)


def leader_of(page):
    return page.locator('[data-node][title*="leader"]').first.get_attribute("data-node")


def test_election_time_is_the_time_without_a_leader_here_and_in_the_charts(server, visit):
    page = visit(server.url)
    begin(page, interval=1000)
    page.get_by_role("tab", name="Cluster").click()
    settled(server, page, 300 * MS)
    first = figure(page, "Election time")
    follower = min({"n1", "n2"} - {leader_of(page)})
    act(page, f"Cut off {follower}", "isolate")
    settled(server, page, 600 * MS)
    assert figure(page, "Election time") == first
    act(page, "Heal", "heal")
    settled(server, page, 400 * MS)
    assert first != (healed := figure(page, "Election time")) < 300
    act(page, "Split in two", "isolate")
    server.wait(20 * MS)
    expect(field(page, "Election time")).to_have_text("no leader for 20 ms")
    settled(server, page, 400 * MS)
    # No follower stands until 50 ms after the last heartbeat, which come every 20 ms.
    assert (shown := figure(page, "Election time")) > 30
    page.get_by_role("tab", name="Charts").click()
    summary = page.locator(".chart-elections .chart-summary")
    expect(summary).to_contain_text("3 won")
    median = float(re.search(r"median ([\d.]+) ms", summary.inner_text())[1])
    assert median == pytest.approx(sorted([first, healed, shown])[1], abs=1)
    page.get_by_role("tab", name="Cluster").click()
    # The leader that was cut off still takes itself for one.
    act(page, "Crash leader", "crash")
    expect(page.get_by_role("button", name="Crash leader")).to_be_enabled()
    act(page, "Restart all", "restart")
    assert figure(page, "Election time") != shown


def test_commands_are_listed_at_once_and_all_answers_show_beside_another_side(server, visit):
    page = visit(server.url)
    size = page.viewport_size
    page.set_viewport_size({"width": 1024, "height": 768})
    begin(page, beside="multipaxos")
    field(page, "Value").fill(str(2**53 + 1))
    press(page, "Send")
    field(page, "Value").fill(str(2**53 - 1))
    press(page, "Send")
    field(page, "Command").select_option("read")
    press(page, "Send")
    answers = field(page, "Your commands").first.locator("li")
    expect(answers).to_have_text(["read minequeued", re.compile("991waiting")])
    server.wait(SECOND)
    expect(answers.first).to_contain_text(re.compile(r"✓ it holds 9,?007.*991"))
    for answer in answers.all():
        expect(answer).to_be_in_viewport(ratio=1)
    page.get_by_role("tab", name="Cluster").first.click()
    page.locator(".journey button").first.click()
    ring, fields = (page.locator(it).first.bounding_box() for it in (".cluster", ".play-drawer"))
    assert ring["y"] + ring["height"] <= fields["y"] + 1
    page.set_viewport_size(size)
    press(page, "Resume")
    settled(server, page, MS)
    page.get_by_role("button", name="Crash leader").dblclick(delay=30)
    act(page, "Cut off n1", "isolate n1")
    expect(field(page, "Fault plan").get_by_text("crash")).to_have_count(1)


def test_the_past_is_named_and_takes_no_click_and_keys_work_after_a_menu(server, visit):
    page = visit(server.url)
    begin(page)
    page.get_by_role("tab", name="Cluster").click()
    settled(server, page, 400 * MS)
    act(page, "Crash n1", "crash n1")
    page.locator(".journey button").first.click()
    expect(page.get_by_text("This is the past")).to_be_visible()
    node = page.locator('[data-node="n1"]')
    node.click()
    expect(page.get_by_text("Not done: this is n1 in the past")).to_be_visible()
    page.keyboard.press("Escape")
    expect(node).to_have_attribute("title", "n1: crashed")
    field(page, "Speed").first.focus()
    page.keyboard.press(" ")
    expect(page.get_by_role("button", name="Pause")).to_be_visible()
    planned(page, "crash n1")


def test_a_stale_read_gets_no_tick_and_the_playback_bar_has_its_keys(server, visit):
    page = visit(server.url)
    begin(page, bug="local-read", interval=60_000)
    settled(server, page, 300 * MS)
    deposed = leader_of(page)
    act(page, "Send", "42")
    settled(server, page, 100 * MS)
    act(page, "Split in two", f"isolate {deposed}")
    settled(server, page, 400 * MS)
    field(page, "Value").fill("43")
    act(page, "Send", "43")
    settled(server, page, SECOND)
    act(page, "Crash leader", "crash")
    field(page, "Command").select_option("read")
    act(page, "Send", "read")
    server.wait(SECOND)
    answer = field(page, "Your commands").locator(".badge").first
    expect(answer).to_have_text("✕ got 42, which breaks linearizability")
    page.keyboard.press("Home")
    page.keyboard.press("ArrowRight")
    expect(page.locator(".transport-where")).to_contain_text("Step 2 of")


def test_a_suspended_server_is_said_not_to_answer(server, visit):
    page = visit(server.url)
    server.process.send_signal(signal.SIGSTOP)
    try:
        expect(page.get_by_text("does not answer")).to_be_visible()
        expect(page.get_by_role("button", name="New run")).to_be_disabled()
    finally:
        server.process.send_signal(signal.SIGCONT)
    expect(page.get_by_text("does not answer")).to_be_hidden()


def test_a_maelstrom_node_opens_with_its_options_and_takes_faults(visit):
    node = str(Path(__file__).parents[1] / "support/maelstrom_nodes/echo.py")
    with playing(HAND_TURNED, node, "--maelstrom", "echo", "--nodes=2", "--duration=1s") as own:
        page = visit(own.url)
        expect(page.locator(".play-setup")).to_contain_text("maelstrom=echo nodes=2")
        expect(page.get_by_role("button", name="Send", exact=True)).to_be_hidden()
        settled(own, page, 100 * MS)
        # Neither the services that no node uses, nor the client that only sends init.
        drawn = page.locator("[data-node]")
        expect(drawn).to_have_count(4)
        assert {it.get_attribute("data-node") for it in drawn.all()} == {"c1", "c2", "n0", "n1"}
        act(page, "Cut off n0", "isolate n0")
        settled(own, page, 300 * MS)
        own.wait(60 * SECOND)
        expect(page.get_by_text("✓ ended, ok")).to_be_visible()


def test_time_runs_and_pauses_until_ctrl_c_stops_the_server_and_the_page_says_so(visit):
    with playing(MAIN) as real:
        page = visit(real.url)
        clock = field(page, "Virtual time")
        field(page, "Speed").first.select_option("0.1")
        press(page, "Pause")
        expect(page.get_by_role("button", name="Resume")).to_be_visible()
        before = clock.text_content()
        press(page, "Resume")
        expect(clock).not_to_have_text(before)
    expect(page.get_by_text("The playground has stopped.")).to_be_visible()


def test_only_its_own_page_is_answered(server):
    url = server.url
    own, port = url.rstrip("/"), urlsplit(url).port
    assert status(url, "/", {}) == status(url, "/", {"Host": f"localhost:{port}"}) == 200
    assert status(url, "/live", {**UPGRADE, "Origin": own}) == 101
    assert status(url, "/traces/0/none", {}) == 404
    for foreign in (
        {"Origin": "http://example.test"},
        {"Origin": "null"},
        {"Origin": own + "0"},
        {"Host": f"example.test:{port}"},
        {"Host": f"example.test:{port}", "Origin": f"http://example.test:{port}"},
        {"Sec-Fetch-Site": "cross-site"},
    ):
        assert status(url, "/", foreign) == status(url, "/live", UPGRADE | foreign) == 403


def test_a_taken_port_gives_way_only_if_it_is_the_default(cli, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        refused = cli("play", "--port", port, "--no-open")
        assert refused.status == 2
        assert f"cannot listen on port {port}" in refused.err
        monkeypatch.setattr(play, "DEFAULT_PORT", port)
        with play._listen(None) as listener:
            assert listener.getsockname()[0] == "127.0.0.1"
            assert listener.getsockname()[1] != port
