import json

import pytest

import dsim
import dsim.netcode
from dsim.viewer.page import trace_page

MARKUP = "</script><img src=x onerror=alert(1)>"
PICTURES = "[...document.querySelectorAll('.peer canvas')].map(canvas => canvas.toDataURL())"


def drifting(sim):
    """Two peers slide a crate past a rock, and from frame 20 the second slides it further."""
    sim.check("netcode")
    box = {"shape": "box", "size": [1, 1, 1]}

    def peer(host):
        sim.emit("scene", shapes={MARKUP: box, "rock": {**box, "shape": "sphere"}})
        sim.emit("poses", frame=0, confirmed=0, bodies={"rock": [0, 0, 2, 0, 0, 0, 1]})
        for frame in range(1, 21):
            yield sim.timeout(200 * dsim.MS)
            x = frame / 8 + (host.name == "p2" and frame == 20) / 16
            if frame == 10 and host.name == "p1":
                sim.emit("rollback", frame=10, to=8)
            sim.emit("poses", frame=frame, confirmed=frame, bodies={MARKUP: [x, 0, 0, 0, 0, 0, 1]})
            sim.emit("frame", frame=frame, checksum=str(x), state={MARKUP: {"position": [x, 0]}})

    network = dsim.Network(sim)
    network.host("p1", peer)
    network.host("p2", peer)


def pictures(page):
    page.evaluate("new Promise(requestAnimationFrame)")
    return page.evaluate(PICTURES)


def test_each_world_shows_its_side_of_the_first_difference(visit, tmp_path):
    dsim.run(drifting, trace=tmp_path / "t.jsonl")
    page = visit(trace_page(str(tmp_path / "t.jsonl")))
    page.wait_for_selector(".peer")
    assert page.locator(".peer-difference b").all_inner_texts() == [f"{MARKUP}.position[0]"] * 2
    assert page.locator(".peer .value").all_inner_texts() == ["2.5", "2.5625"]
    assert page.locator("img").count() == 0
    assert page.inner_text(".netcode .chart-summary") == "1 rollback"
    one, other = pictures(page)
    assert one != other
    page.locator(".chart-frames canvas").click(position={"x": 300, "y": 2})
    earlier, same = pictures(page)
    assert earlier == same != one
    assert page.locator(".peer-frames").all_inner_texts() == ["confirmed 4"] * 2


def test_a_window_keeps_the_bodies_that_came_to_rest_before_it(tmp_path):
    dsim.run(drifting, trace=tmp_path / "t.jsonl")
    html = trace_page(str(tmp_path / "t.jsonl"), steps=(20, None))
    data = json.loads(html.split('id="data">')[1].split("</script>")[0])
    before = data["info"]["extras"]["netcode"]
    assert before["poses"]["p2"]["rock"] == [0, 0, 2, 0, 0, 0, 1]
    assert before["shapes"]["rock"]["shape"] == "sphere"


def test_a_plain_log_shows_each_peers_state_by_frame(cli, visit, tmp_path):
    lines = [
        {"peer": peer, "frame": frame, "state": {"hero": {"gold": 2**60 + more, "name": MARKUP}}}
        for peer in ("host", MARKUP)
        for frame, more in ((1, 0), (2, int(peer == "host")), (3, 5))
    ]
    log, html = tmp_path / "match.jsonl", tmp_path / "match.html"
    log.write_text("".join(json.dumps(line) + "\n" for line in lines))
    cli("view", str(log), "-o", str(html))
    page = visit(html)
    assert page.locator(".peer h3").all_inner_texts() == [MARKUP, "host"]
    assert page.locator(".differs td").all_inner_texts() == [str(2**60), str(2**60 + 1)]
    page.keyboard.press("ArrowLeft")
    assert page.inner_text(".frame-slider") == "Frame 1"
    assert page.locator(".differs, img").count() == 0


class Gun:
    """One bullet at a time. A lamp that never moves is out in every other half second."""

    def __init__(self, players, seed):
        self.frame = 0

    def step(self, inputs):
        self.frame += 1

    def save(self):
        return self.frame

    def restore(self, saved):
        self.frame = saved

    def state(self):
        lamp = {} if self.frame // 30 % 2 else {"lamp": {"x": 0}}
        return {**lamp, f"bullet{self.frame // 15}": {"x": 1 + self.frame // 15}}

    def poses(self):
        return {name: [body["x"], 0, 0, 0, 0, 0, 1] for name, body in self.state().items()}


def bodies_drawn(page):
    """Each sphere is outlined once at this opacity."""
    return page.evaluate(
        """async () => {
          const pen = document.querySelector('.peer canvas').getContext('2d');
          const stroke = pen.stroke;
          let count = 0;
          pen.stroke = () => { count += Math.abs(pen.globalAlpha - 0.9) < 0.01; stroke.call(pen); };
          const move = new PointerEvent('pointermove', { buttons: 1 });
          await new Promise(requestAnimationFrame);
          count = 0;
          pen.canvas.dispatchEvent(move);
          await new Promise(requestAnimationFrame);
          return count;
        }"""
    )


@pytest.mark.parametrize(("duration", "alive"), [("950ms", 1), ("1400ms", 2)])
def test_only_the_bodies_that_exist_are_drawn(visit, tmp_path, duration, alive):
    trace = tmp_path / "t.jsonl"
    last = dsim.run(dsim.netcode.lockstep(Gun), options={"duration": duration}, trace=trace).steps
    for steps in ((1, None), (last - 12, None)):
        page = visit(trace_page(str(trace), steps=steps), fragment=f"#step={last}&view=netcode")
        assert bodies_drawn(page) == alive


def room(sim, boots=1):
    sim.check("netcode")
    slab = {"shape": "box", "size": [10, 0.5, 10]}
    heights = {"floor": 0, "ceiling": 5, "ball": 2}

    def peer(host):
        sim.emit("scene", shapes={"floor": slab, "ceiling": slab})
        for boot in reversed(range(boots)):
            yield sim.timeout(200 * dsim.MS)
            bodies = {name: [0, y, 0, 0, 0, 0, 1] for name, y in heights.items()}
            lost = {"lost in the crash": [1, 2, 1, 0, 0, 0, 1]} if boot else {}
            sim.emit("session", frame=1)
            sim.emit("poses", frame=1, confirmed=1, bodies=bodies | lost)

    dsim.Network(sim).host("p1", peer)


def test_a_room_looks_the_same_after_a_restart(visit, tmp_path):
    seen = []
    for boots in (1, 2):
        trace = tmp_path / f"{boots}.jsonl"
        last = dsim.run(room, options={"boots": boots}, trace=trace).steps
        seen += pictures(visit(trace_page(str(trace)), fragment=f"#step={last}&view=netcode"))
    assert len(seen) == 2
    assert seen[0] == seen[1]


def two_peers(sim, x=0.0, beyond=0):
    sim.check("netcode")

    def peer(host):
        own = x if host.name == "p2" else 0.0
        sim.emit("session", frame=0, extrapolation=100)
        yield sim.timeout(dsim.MS)
        sim.emit("frame", frame=1, checksum=str(own), state={"ball": {"x": own}})
        sim.emit("extrapolate", beyond=beyond)

    network = dsim.Network(sim)
    network.host("p1", peer)
    network.host("p2", peer)


def test_a_violation_that_is_no_desync_is_named_as_what_it_is(visit, tmp_path):
    dsim.run(two_peers, options={"beyond": 101}, trace=tmp_path / "t.jsonl")
    page = visit(trace_page(str(tmp_path / "t.jsonl")), fragment="#view=netcode")
    said = page.locator(".peer-difference").all_inner_texts()
    assert said[0] == "Violated: extrapolation stays within its limit"
    assert "differs" not in page.inner_text(".netcode")


def test_zero_and_minus_zero_look_different(visit, tmp_path):
    dsim.run(two_peers, options={"x": -0.0}, trace=tmp_path / "t.jsonl")
    page = visit(trace_page(str(tmp_path / "t.jsonl")), fragment="#view=netcode")
    assert page.locator(".peer .value").all_inner_texts() == ["0.0", "-0.0"]
    assert page.locator(".differs td").all_inner_texts() == ["0", "-0.0"]
