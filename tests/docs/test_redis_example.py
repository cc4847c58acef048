import json
import subprocess
import sys
from pathlib import Path

import pytest

import dsim

pytest.importorskip("fakeredis")

EXAMPLE = f"{Path(__file__).parents[2] / 'docs/examples/redis_counter.py'}:counter"
pytestmark = pytest.mark.parametrize("use_asyncio", [False, True])


def test_a_lost_visit_is_found_and_replays_in_a_fresh_process(tmp_path, use_asyncio):
    found = dsim.fuzz(EXAMPLE, seeds=10, jobs=1, out=tmp_path, options={"use_asyncio": use_asyncio})
    trace = found.failures[0].trace
    assert "6 visits were counted as" in dsim.verify(trace).violations[0].message
    command = [Path(sys.executable).with_name("dsim"), "replay", trace, "--json"]
    done = subprocess.run([*command, "--scenario", EXAMPLE], capture_output=True, text=True)
    assert json.loads(done.stdout)["verdict"] == "violated"


def test_incr_raises_no_alarm(use_asyncio):
    options = {"use_asyncio": use_asyncio, "atomic": True}
    assert dsim.fuzz(EXAMPLE, seeds=3, jobs=1, options=options).verdict == "ok"
