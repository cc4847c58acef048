"""Every screen fits a phone, a small laptop and a large one."""

import pytest

from browser import LAPTOP
from screens import TABS, playground, write_pages

SIZES = {390: 844, 1024: 768, 1440: 900}
# What is wrong with the page as it stands, and then with each of its tabs, with the menus open.
FLAWS = f"""async () => {{
  const all = (selector) => [...document.querySelectorAll(selector)]
    .filter((each) => each.checkVisibility());
  const frame = () => new Promise(requestAnimationFrame);
  const scrolls = (each) => each && (each.matches(".journey") || scrolls(each.parentElement));
  const flaws = new Set();
  const look = async (tab) => {{
    for (const menu of all(".menu")) menu.open = true;
    await frame();
    await frame();
    const note = (text) => flaws.add(`${{tab}}: ${{text}}`);
    if (document.documentElement.scrollWidth > innerWidth) note("the page scrolls sideways");
    for (const each of all("button, select, input, summary, canvas, svg, h1, p, .menu-list")) {{
      const {{ left, right }} = each.getBoundingClientRect();
      const isOff = left < -1 || right > innerWidth + 1;
      if (isOff && !scrolls(each)) note(`off the screen: ${{each.outerHTML.slice(0, 80)}}`);
    }}
    for (const box of all(".panel, .history-panel, .stage, .play-pane, .play-controls")) {{
      if (box.scrollWidth > box.clientWidth + 1) note(`${{box.className}} is too narrow`);
    }}
    for (const viewer of all(".viewer")) {{
      const {{ bottom }} = viewer.querySelector(".stage").getBoundingClientRect();
      if (bottom > viewer.getBoundingClientRect().bottom + 1) note("the picture is cut off");
    }}
    for (const canvas of all("canvas")) {{
      const {{ width, height }} = canvas.getBoundingClientRect();
      if (width < 100 || height < 10) note(`too small: ${{canvas.ariaLabel}}`);
    }}
    for (const text of all(".history-cycle .transaction text")) {{
      if (text.getBoundingClientRect().height < 8) note("the cycle is too small to read");
    }}
    for (const menu of all(".menu")) menu.open = false;
  }};
  await look("page");
  for (const tab of all("{TABS}")) {{
    tab.click();
    await look(tab.textContent);
  }}
  return [...flaws];
}}"""
# The box of each text that the cluster writes in one picture.
TEXTS = """async () => {
  const pen = document.querySelector(".cluster canvas").getContext("2d");
  let boxes = [];
  const { reset, fillText } = CanvasRenderingContext2D.prototype;
  pen.reset = () => { boxes = []; reset.call(pen); };
  pen.fillText = (text, x, y) => {
    const size = pen.measureText(text);
    const [left, right] = [x - size.actualBoundingBoxLeft, x + size.actualBoundingBoxRight];
    const [top, bottom] = [y - size.actualBoundingBoxAscent, y + size.actualBoundingBoxDescent];
    boxes.push({ text, left, right, top, bottom });
    fillText.call(pen, text, x, y);
  };
  document.querySelector("[aria-label='Step forward']").click();
  for (let frames = 0; frames < 3; frames++) await new Promise(requestAnimationFrame);
  return boxes;
}"""


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    return write_pages(tmp_path_factory.mktemp("pages"))


@pytest.fixture
def sized(tabs):
    def resize(width):
        tabs(0).page.set_viewport_size({"width": width, "height": SIZES[width]})

    yield resize
    tabs(0).page.set_viewport_size(LAPTOP)


def flaws_of(page, sized):
    return [(width, flaw) for width in SIZES for flaw in sized(width) or page.evaluate(FLAWS)]


def test_nothing_overflows_or_vanishes_in_a_file(visit, pages, sized):
    found = {}
    for name, path in pages.items():
        sized(max(SIZES))  # What was laid out for a wide window must follow it as it narrows.
        found[name] = flaws_of(visit(path), sized)
    assert found == {name: [] for name in pages}


def test_nothing_overflows_or_vanishes_in_the_playground(visit, sized):
    with playground() as url:
        page = visit(url)
        page.get_by_label("Beside", exact=True).select_option(index=1)
        page.get_by_role("button", name="New run").click()
        page.wait_for_selector(".play-pane:nth-child(2) canvas")
        page.click(".play-pause")
        found = flaws_of(page, sized)
        page.goto("about:blank")
    assert found == []


def test_a_control_off_the_screen_is_noticed(visit, sized):
    page = visit('<div id="root"><button style="margin-left: 500px">Far</button></div>')
    assert {width for width, _ in flaws_of(page, sized)} == {390}


@pytest.mark.parametrize("width", SIZES)
def test_the_labels_of_nine_nodes_keep_apart(visit, pages, sized, width):
    sized(width)
    page = visit(pages["raft"], fragment="#step=150&view=cluster")
    boxes = page.evaluate(TEXTS)

    def touch(a, b):
        across = a["left"] < b["right"] and b["left"] < a["right"]
        return across and a["top"] < b["bottom"] and b["top"] < a["bottom"]

    assert sum("term" in box["text"] for box in boxes) >= 9
    assert [(a, b) for n, a in enumerate(boxes) for b in boxes[:n] if touch(a, b)] == []
