"""The files that `dsim demo` checks. They are written out, so that the user can change them."""

import json
from collections.abc import Iterable, Sequence

RACY_SCRIPT = """\
import threading

stock, sold = 1, []


def buy(customer):
    global stock
    if stock > 0:
        stock -= 1
        sold.append(customer)


threads = [threading.Thread(target=buy, args=(name,), name=name) for name in ("ann", "bob")]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert len(sold) == 1, f"the last item was sold to {sold}"
"""

# They make one second.
_FRAMES = 60


def write_skew() -> str:
    """Two transactions that each read, from a snapshot, the list that the other appends to."""
    return _json_lines(
        {
            "process": process,
            "type": kind,
            "f": "txn",
            "value": [["r", read, seen], ["append", written, process + 1]],
        }
        for kind, seen in (("invoke", None), ("ok", []))
        for process, (read, written) in enumerate([("x", "y"), ("y", "x")])
    )


def frame_log(order: Sequence[str]) -> str:
    """A ball's flight, with its forces added in this order. Floats round differently in another."""
    x = speed = 0.0
    frames = []
    for frame in range(1, _FRAMES + 1):
        wind = 0.0 if frame < _FRAMES // 2 else 0.1 * frame
        forces = {"thrust": 3.0, "wind": wind, "drag": -speed / 2}
        force = forces[order[0]] + forces[order[1]] + forces[order[2]]
        speed += force / _FRAMES
        x += speed / _FRAMES
        ball = {"x": x, "speed": speed, "force": force}
        frames.append({"frame": frame, "state": {"ball": ball}})
    return _json_lines(frames)


def _json_lines(entries: Iterable[object]) -> str:
    return "".join(f"{json.dumps(entry)}\n" for entry in entries)
