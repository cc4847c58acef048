"""A script that can only sleep is given up on as soon as one that waits."""

import pytest

import dsim

WAYS_OUT = [
    "for _ in range(50):\n    time.sleep(1)",
    "n = 0\nwhile True:\n    n += 1\n    time.sleep(1)\n    if n == 50:\n        break",
    "left = iter(range(50))\n"
    "def sleep(s):\n    time.sleep(s)\n    if next(left, None) is None:\n        sys.exit()\n"
    "while True:\n    sleep(1)",
]


def run(tmp_path, text):
    (script := tmp_path / "script.py").write_text(f"import sys, time\n{text}\n")
    return dsim.run(str(script), options={"patience": 10})


def test_a_loop_that_only_sleeps_gets_no_allowance_for_work(tmp_path):
    result = run(tmp_path, "while True:\n    time.sleep(1)")
    assert result.verdict == "unknown"
    assert result.steps < 30


@pytest.mark.parametrize("text", WAYS_OUT)
def test_a_loop_with_a_way_out_gets_it(tmp_path, text):
    assert run(tmp_path, text).verdict == "ok"
