"""Files that are saved in an unusual way."""

import json
from pathlib import Path

import pytest

from sample_traces import write_trace

LEADERS = [{"node": node, "event": "leader", "term": 3} for node in ("n1", "n2")]
FRAMES = [
    {"peer": peer, "frame": frame, "state": {"x": float("nan") if frame == 1 else peer}}
    for frame in (1, 2)
    for peer in ("p1", "p2")
]


def lines_of(objects):
    return "".join(json.dumps(each) + "\n" for each in objects)


def verify(cli, content, *flags):
    Path("file").write_bytes(content if isinstance(content, bytes) else content.encode())
    return cli("verify", "file", *flags)


@pytest.mark.parametrize(
    "saved",
    [
        json.dumps,
        lambda objects: "// From n1 and n2\n" + json.dumps(objects, indent=2),
        lambda objects: "".join(json.dumps(each, indent=2) + "\n" for each in objects),
        lambda objects: "# From n1 and n2\n" + lines_of(objects),
        lambda objects: f"```json\n{lines_of(objects)}```\n",
    ],
)
@pytest.mark.parametrize(("objects", "told"), [(LEADERS, "both leader"), (FRAMES, "at frame 2")])
def test_a_log_is_read_in_any_layout(cli, saved, objects, told):
    done = verify(cli, saved(objects))
    assert (done.status, told in done.out) == (1, True)


def test_a_bad_array_of_events_is_refused_with_its_line(cli):
    start = json.dumps(LEADERS[0])
    assert "line 2: not a JSON object" in verify(cli, f"[{start},\n3]").err
    assert "line 1: the array is never closed" in verify(cli, f"[{start},\n").err


def test_a_trace_saved_as_an_array_is_named_as_one(cli):
    lines = write_trace(Path("trace")).read_bytes().splitlines()
    assert "needs one object a line" in verify(cli, b"[%b]" % b",".join(lines)).err


def test_a_stored_plan_may_have_comments_and_a_fence(cli):
    Path("plan").write_text('```\n// Ours.\n{"kind": "heal", "at": -1}\n```')
    assert 'line 3: "at" must be' in cli("run", "raft", "--faults", "plan").err
