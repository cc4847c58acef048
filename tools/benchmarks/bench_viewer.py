"""How soon the page of a 100,000-step trace shows, and how smoothly it scrubs. Needs Chromium."""

import shutil
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from timing import Row

from dsim.viewer.page import trace_page

STEPS = 100_000
RUN = ("run", "raft", "--duration", "80s", "--interval", "20ms", "--loss", "0.02")

# Moves the slider once a frame, from end to end, and gives the frames a second.
_SCRUB = """async () => {
  const slider = document.querySelector(".scrubber input");
  const started = performance.now();
  for (let frame = 0; frame < 120; frame++) {
    slider.value = slider.max * (1 - frame / 120);
    slider.dispatchEvent(new Event("input"));
    await new Promise(requestAnimationFrame);
  }
  return 120_000 / (performance.now() - started);
}"""


def measure(arguments: Namespace) -> Iterator[Row]:
    if (chromium := shutil.which("chromium")) is None:
        print("The viewer is not measured: there is no chromium on PATH.", file=sys.stderr)
        return
    from playwright.sync_api import sync_playwright

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        trace, file = Path(folder, "run.jsonl"), Path(folder, "run.html")
        dsim = [sys.executable, "-c", "from dsim.cli.main import main; main()"]
        subprocess.run([*dsim, *RUN, "-o", trace], check=True, stdout=subprocess.DEVNULL)
        file.write_text(trace_page(trace, steps=(1, STEPS)), "utf-8")
        browser = driver.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        started = time.perf_counter()
        page.goto(file.as_uri())
        page.wait_for_selector(".step h2")
        opening_s = time.perf_counter() - started
        assert page.get_attribute(".scrubber input", "max") == str(STEPS)
        size = f"a page of {file.stat().st_size / 1e6:.1f} MB"
        yield Row(f"Opening {STEPS:,} steps in Chromium", opening_s, "s", at_most=2, detail=size)
        for view, keys in ("cluster", "1"), ("timeline", "2"), ("timeline, zoomed out", "0"):
            page.keyboard.press(keys)
            yield Row(f"Scrubbing the {view}", page.evaluate(_SCRUB), "frames a second", 30)
        browser.close()
