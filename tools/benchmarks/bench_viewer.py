"""How soon the page of a 100,000-step trace shows, and how smoothly it scrubs. Needs Chromium."""

import shutil
import subprocess
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from timing import Row

from dsim.viewer.page import trace_page

STEPS = 100_000
FRAMES = 60
RUN = ("run", "raft", "--duration", "69s", "--interval", "10ms", "--loss", "0.02")

# Moves the slider once a frame, from end to end.
_SCRUB = """async (frames) => {
  const slider = document.querySelector(".scrubber input");
  for (let frame = 0; frame < frames; frame++) {
    slider.value = slider.max * (1 - frame / frames);
    slider.dispatchEvent(new Event("input"));
    await new Promise(requestAnimationFrame);
  }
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
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable")

        def cpu_s() -> float:
            """Of the page's process, with all its threads. A busy machine leaves this as it is."""
            metrics = tools.send("Performance.getMetrics")["metrics"]
            return next(each["value"] for each in metrics if each["name"] == "ProcessTime")

        page.goto(file.as_uri(), timeout=120_000)
        page.wait_for_selector(".step h2", timeout=120_000)
        opening_s = cpu_s()
        assert page.get_attribute(".scrubber input", "max") == str(STEPS)
        size = f"a page of {file.stat().st_size / 1e6:.1f} MB"
        yield Row(
            f"Opening {STEPS:,} steps in Chromium", opening_s, "CPU s", at_most=2, detail=size
        )
        for view, keys in ("cluster", "1"), ("timeline", "2"), ("timeline, zoomed out", "0"):
            page.keyboard.press(keys)
            before_s = cpu_s()
            page.evaluate(_SCRUB, FRAMES)
            frame_ms = 1000 * (cpu_s() - before_s) / FRAMES
            yield Row(f"Scrubbing the {view}", frame_ms, "CPU ms a frame", at_most=1000 // 30)
        browser.close()
