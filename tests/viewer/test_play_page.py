"""`dsim play` itself, and its page in a real browser."""

import http.client
import re
import signal
import socket
import subprocess
import sys
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import pytest

from dsim.cli import play
from dsim.viewer.play.pane import BACKLOG_STEPS

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=30_000)

PROGRAM = [sys.executable, "-c", "from dsim.cli.main import main; main()", "play", "--no-open"]
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "A" * 22 + "==",
}
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="they send SIGINT")


@contextmanager
def playing():
    """Gives the URL. At the end, Ctrl-C must stop the server without a word."""
    with subprocess.Popen(
        [*PROGRAM, "--port", "0"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A test run in the background inherits "ignore".
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as server:
        try:
            yield server.stdout.readline().split()[-1]
            server.send_signal(signal.SIGINT)
            assert (server.communicate(timeout=30)[1].strip(), server.returncode) == ("", 130)
        finally:
            server.kill()


@pytest.fixture(scope="module")
def url():
    with playing() as address:
        yield address


def status(url, path, headers):
    with closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=30)) as connection:
        connection.request("GET", path, headers=headers)
        return connection.getresponse().status


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def field(page, name):
    return page.get_by_label(name, exact=True)


def begin(page, *, beside="", bug="", interval=100):
    """A new run of three nodes on the LAN, at twice real time."""
    field(page, "Algorithm").select_option("raft")
    field(page, "Algorithm: planted bug").select_option(bug)
    field(page, "Beside").select_option(beside)
    field(page, "Nodes").fill("3")
    field(page, "A command every").fill(str(interval))
    start = page.get_by_role("button", name="New run")
    start.click()
    expect(start).not_to_have_class("primary")
    press(page, "LAN")
    field(page, "Speed").first.select_option("2")
    if page.get_by_role("button", name="Resume").count():
        press(page, "Resume")
    expect(page.get_by_role("button", name="Crash leader")).to_be_enabled()


def pause(page):
    press(page, "Pause")
    expect(page.get_by_role("button", name="Resume")).to_be_visible()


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


def test_every_action_enters_the_plan_and_both_traces_replay(url, visit, cli):
    page = visit(url)
    begin(page, beside="multipaxos")
    for side, state in enumerate(["true", "false"]):
        page.locator('[data-node="n1"]').nth(side).click()
        expect(field(page, "Crash n1")).to_have_attribute("aria-pressed", state)
    press(page, "Cut off n2")
    press(page, "Heal")
    field(page, "Key").fill("<img src=x>")
    press(page, "Send")
    expect(field(page, "Your commands")).to_contain_text(["write <img src=x> 42✓ done"] * 2)
    press(page, "Global")
    field(page, "Loss").fill("5")
    slow = re.compile(r"^[\d,]{3,} ms")
    expect(field(page, "Commit latency").first).to_have_text(slow)
    press(page, "Crash leader")
    expect(field(page, "Election time").first).to_have_text(re.compile(r"^\d+,\d{3} ms"))
    pause(page)
    plan = field(page, "Fault plan").inner_text()
    for words in "crash n1", "restart n1", "isolate n2", "heal", "do send", "global with 5% loss":
        assert words in plan
    assert [save(page, cli, side) for side in (0, 1)] == ["ok", "ok"]
    clock = field(page, "Virtual time")
    before = clock.text_content()
    press(page, "Resume")
    expect(clock).not_to_have_text(before)


def test_a_second_tab_and_a_reload_show_the_same_run(url, visit):
    first = visit(url)
    begin(first)
    pause(first)
    second = visit(url)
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


def test_a_tab_that_gets_no_frames_holds_nobody_back_and_catches_up(url, visit):
    watched = visit(url)
    begin(watched, interval=5)
    hidden = visit(url)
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
    steps = "Number(document.querySelector('header .muted').textContent.replace(/\\D/g, ''))"
    behind = watched.evaluate(steps) + 1.2 * BACKLOG_STEPS
    field(watched, "Speed").first.select_option("10")
    watched.wait_for_function(f"() => {steps} > {behind}", timeout=60_000)
    pause(watched)
    latest = field(watched, "Hash").text_content()
    assert field(hidden, "Hash").text_content() != latest
    hidden.evaluate("uncover()")
    expect(field(hidden, "Hash")).to_have_text(latest)


def test_a_violation_stops_the_run_and_is_shown(url, visit, cli):
    page = visit(url)
    begin(page, bug="skip-log-check", interval=20)
    field(page, "Loss").fill("40")
    expect(page.get_by_role("heading", name="Violated: ").first).to_be_visible()
    expect(page.get_by_role("button", name="Pause")).to_be_disabled()
    assert save(page, cli) == "violated"
    page.get_by_role("heading", name="Violated: ").get_by_role("button").first.click()
    expect(page.get_by_role("region", name="Step")).to_be_visible()


def test_ctrl_c_with_a_page_open_stops_the_server_and_the_page_says_so(visit):
    with playing() as address:
        page = visit(address)
    expect(page.get_by_text("The playground has stopped.")).to_be_visible()


def test_only_its_own_page_is_answered(url):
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
