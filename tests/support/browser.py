"""A real browser. A test fails on any console error, and on any request that leaves the page."""

import shutil
from functools import cache
from itertools import count
from urllib.parse import urlsplit

import pytest

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
LAPTOP = {"width": 1366, "height": 768}
# Only a test that fails waits this long.
PATIENCE_MS = 90_000
# Each of these starts a process that no test uses, for the browser's own interface or a next page.
UNUSED = (
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIReloadButton,InitialWebUI,"
    "SpareRendererForSitePerProcess,RenderDocument,BackForwardCache"
)
FLAGS = ["--disable-gpu", "--disable-software-rasterizer", f"--disable-features={UNUSED}"]


class Tab:
    """It serves test after test, since opening one costs more than most of them."""

    def __init__(self, chromium):
        # In a window of its own, since a tab behind another gets few frames.
        self.page = page = chromium.new_page(viewport=LAPTOP)
        page.set_default_timeout(PATIENCE_MS)
        self.url, self.problems = "", []
        note = self.problems.append
        page.on("console", lambda line: line.type == "error" and note(line.text))
        page.on("pageerror", lambda error: note(error.stack or error.message))
        page.on("dialog", lambda dialog: (note(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: self.check_request(request.url))
        page.on("websocket", lambda socket: self.check_request(socket.url))

    def check_request(self, address):
        url = self.url
        served = url.startswith("http") and urlsplit(address).netloc == urlsplit(url).netloc
        if not (served or address.startswith((url, "data:", "blob:"))):
            self.problems.append(f"outside request: {address}")


def open_tabs():
    """Yields a function that gives the tab with a number.

    Playwright keeps an event loop running in this thread, which other tests must not meet. So no
    fixture of this may last the whole session.
    """
    path = next(filter(None, map(shutil.which, BROWSERS)), None)
    if path is None:
        pytest.skip("the browser tests need chromium on PATH")
    playwright = pytest.importorskip("playwright.sync_api")
    playwright.expect.set_options(timeout=PATIENCE_MS)
    with playwright.sync_playwright() as driver:
        chromium = driver.chromium.launch(executable_path=path, args=FLAGS)
        yield cache(lambda _: Tab(chromium))
        chromium.close()


@pytest.fixture(scope="module")
def tabs():
    yield from open_tabs()


@pytest.fixture
def visit(tabs, tmp_path):
    """`visit(page)` gives a Playwright page. `page` is HTML, a file's Path, or a loopback URL.

    It replaces the page before it, unless it is given another `tab`.
    """
    used, numbers = {}, count()

    def open_page(target, *, fragment="", tab=0):
        if isinstance(target, str) and not target.startswith("http://"):
            html, target = target, tmp_path / f"page-{next(numbers)}.html"
            target.write_text(html, "utf-8")
        used[tab] = chosen = tabs(tab)
        chosen.url = target if isinstance(target, str) else target.resolve().as_uri()
        chosen.page.goto(chosen.url + fragment)
        chosen.page.wait_for_selector("#root > *")
        return chosen.page

    yield open_page
    problems = []
    for tab in used.values():
        if tab.url.startswith("http"):
            tab.page.goto("about:blank")  # A live page would go on talking to its server.
        tab.page.evaluate("new Promise(requestAnimationFrame)")
        problems += tab.problems
        tab.problems.clear()
    assert not problems
