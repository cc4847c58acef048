from pathlib import Path

import planted_causes as planted

# The leftmost column of the curve's canvas that has the curve's colour near the top.
RISE = """canvas => {
  const row = canvas.getContext("2d").getImageData(0, 20, canvas.width, 1).data;
  for (let x = 100; x < canvas.width; x++) if (row[4 * x + 3] > 200) return x;
}"""


def test_the_curve_rises_at_the_turning_step_and_its_button_goes_there(cli, visit):
    code = f"{planted.__file__}:delay"
    planted.record_failure(code, "t.jsonl", wait=150)
    told = cli("explain", "t.jsonl", "--scenario", code, "-o", "why.html", "--json").json
    page = visit(Path("why.html").absolute())
    page.get_by_role("button", name=f"step {told['turning_step']}: ").click()
    page.evaluate("new Promise(requestAnimationFrame)")
    cursor = page.locator(".timeline-cursor").bounding_box()
    canvas = page.locator(".likelihood canvas")
    assert abs(canvas.bounding_box()["x"] + canvas.evaluate(RISE) - cursor["x"]) <= 3


def test_a_page_with_no_explanation_has_no_curve(cli, visit):
    planted.record_failure(planted.delay, "t.jsonl", wait=9)
    page = visit(cli("view", "t.jsonl", "-o", "-").out)
    page.locator(".timeline canvas").wait_for()
    assert page.locator(".likelihood").count() == 0
