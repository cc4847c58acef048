"""Runs the shell commands of the workflows in docs/ci.md, as GitHub's runner would."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path
from xml.etree import ElementTree

PAGE = (Path(__file__).parents[2] / "docs/ci.md").read_text("utf-8")
STEPS = {
    name: textwrap.dedent(script)
    for name, script in re.findall(r"- name: (\w+)\n(?:.*\n)??.*run: \|\n((?: {10}.*\n)+)", PAGE)
}


def step(name, **variables):
    given = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "GITHUB_RUN_NUMBER": "7",
        "GITHUB_STEP_SUMMARY": "summary.md",
        "SCENARIO": "store.py:store",
    }
    done = subprocess.run(
        ["bash", "-e", "-c", STEPS[name]], env=os.environ | given | variables, check=False
    )
    return done.returncode


def test_the_nightly_job_tries_seeds_of_its_own_and_keeps_a_bundle(cli):
    Path("store.py").write_text("def store(sim):\n    assert sim.seed != 7_000_000_002\n")
    assert step("Fuzz", BUDGET="10m", FAULTS="adversary") == 1
    assert step("Bundle") == 0
    assert "### What broke" in Path("summary.md").read_text("utf-8")
    assert cli("replay", "failures/bug.zip", "--scenario", "store.py:store").status == 1


def test_the_pytest_job_keeps_a_trace_and_a_report_without_colours(cli):
    Path("test_it.py").write_text(
        "import pytest\n"
        "@pytest.mark.dsim\n"
        "def test_scenario(sim): assert [sim.seed] == [70]\n"
        "def test_ordinary(): assert [1] == [2]\n"
    )
    Path("conftest.py").write_text("from dsim.adapters import seeded\nseeded.DEFAULT_BUDGET = 1")
    plugins = {
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTEST_PLUGINS": "dsim.adapters.pytest_plugin",
    }
    assert step("Test", SEEDS="10", PY_COLORS="1", **plugins) == 1
    scenario, ordinary = ElementTree.parse("failures/junit.xml").iter("failure")
    assert "by seed 71" in scenario.text
    assert "At index 0 diff: 1 != 2" in ordinary.text
    for failure in scenario, ordinary:
        assert "VIOLATED" in failure.get("message")
        assert "x1b" not in failure.text.lower()
        assert Path(re.search(r"--dsim-replay=(\S+)", failure.text)[1]).is_file()
