"""Each kind of page works in Firefox. What the pages say is tested in Chromium."""

import pytest

from firefox import running_firefox
from screens import TABS, playground, write_pages

# For each tab, or for a page that has none: what is still blank after some seconds of waiting.
TOUR = f"""(async () => {{
  const frame = () => new Promise(requestAnimationFrame);
  const all = (selector) => [...document.querySelectorAll(selector)];
  const isBlank = (canvas) => {{
    if (!canvas.width || !canvas.height) return true;
    const {{ data }} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return new Uint32Array(data.buffer).every((pixel, _, pixels) => pixel === pixels[0]);
  }};
  const blanks = () => {{
    // The marks over the slider are blank in a run without faults.
    const shown = all("canvas:not(.scrubber *)").filter((canvas) => canvas.checkVisibility());
    if (shown.length === 0 && all(".peer-state tr").length === 0) return ["no canvas or table"];
    return shown.filter(isBlank).map((canvas) => canvas.ariaLabel);
  }};
  const settled = async () => {{
    const end = performance.now() + PATIENCE_MS;
    do await frame(); while (blanks().length && performance.now() < end);
    return blanks();
  }};
  const found = {{ page: await settled() }};
  for (const tab of all("{TABS}").filter((tab) => tab.checkVisibility())) {{
    tab.click();
    await frame();
    found[tab.textContent] = await settled();
  }}
  return found;
}})()"""


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    with running_firefox(tmp_path_factory.mktemp("profile")) as browser:
        yield browser


def tour(firefox, url, patience_ms=30_000):
    firefox.open(url)
    return firefox.evaluate(TOUR.replace("PATIENCE_MS", str(patience_ms)))


def test_every_page_and_tab_draws_without_an_error(firefox, tmp_path):
    found = {name: tour(firefox, page.as_uri()) for name, page in write_pages(tmp_path).items()}
    with playground() as url:
        found["playground"] = tour(firefox, url)
        firefox.open("about:blank")
    assert firefox.errors == []
    assert [(name, tab, it) for name in found for tab, it in found[name].items() if it] == []
    assert {"Cluster", "Timeline", "Charts", "History", "Netcode"} <= set().union(*found.values())
    assert "Timeline" in found["playground"]


def test_a_script_error_and_a_blank_canvas_are_noticed(firefox, tmp_path):
    page = tmp_path / "broken.html"
    page.write_text("<!doctype html><canvas aria-label=plot></canvas><script>missing()</script>")
    assert tour(firefox, page.as_uri(), patience_ms=0) == {"page": ["plot"]}
    assert "missing is not defined" in firefox.errors.pop()
