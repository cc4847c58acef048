import json

import dsim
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
