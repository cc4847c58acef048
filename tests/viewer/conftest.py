"""A real browser. A test fails on any console error, and on any request that leaves the page."""

import shutil
from itertools import count
from urllib.parse import urlsplit

import pytest

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
LAPTOP = {"width": 1366, "height": 768}


@pytest.fixture(scope="session")
def browser():
    path = next(filter(None, map(shutil.which, BROWSERS)), None)
    if path is None:
        pytest.skip("the browser tests need chromium on PATH")
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        chromium = driver.chromium.launch(executable_path=path, args=["--disable-gpu"])
        yield chromium
        chromium.close()


@pytest.fixture
def visit(browser, tmp_path):
    """`visit(page)` gives a Playwright page. `page` is HTML, a file's Path, or a loopback URL."""
    contexts, problems, numbers = [], [], count()

    def open_page(target, *, fragment="", scheme="light"):
        if isinstance(target, str) and not target.startswith("http://"):
            html, target = target, tmp_path / f"page-{next(numbers)}.html"
            target.write_text(html, "utf-8")
        url = target if isinstance(target, str) else target.resolve().as_uri()

        def check_request(address):
            served = url.startswith("http") and urlsplit(address).netloc == urlsplit(url).netloc
            if not (served or address.startswith((url, "data:", "blob:"))):
                problems.append(f"outside request: {address}")

        context = browser.new_context(viewport=LAPTOP, color_scheme=scheme)
        contexts.append(context)
        context.set_default_timeout(15_000)
        page = context.new_page()
        page.on("console", lambda line: line.type == "error" and problems.append(line.text))
        page.on("pageerror", lambda error: problems.append(error.stack or error.message))
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: check_request(request.url))
        page.on("websocket", lambda socket: check_request(socket.url))
        page.goto(url + fragment)
        page.wait_for_selector("#root > *")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not problems
