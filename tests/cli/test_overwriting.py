import os
import sys
from pathlib import Path

import pytest

import dsim

FILES = {
    "guarded.py": "def s(sim, config: str = ''):\n    sim.timer(1, lambda: 1 / 0)\n",
    "library.py": "LIMIT = 1\n",
    "plan.txt": "at 1ms heal\n",
    "config.json": "{}\n",
}
CODE = ["--scenario", "guarded.py:s"]


@pytest.fixture(autouse=True)
def files(cli, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name, text in FILES.items():
        Path(name).write_text(text)
    assert cli("run", "guarded.py:s", "-o", "t.jsonl").status == 1


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
@pytest.mark.parametrize(
    ("victim", "command"),
    [
        ("guarded.py", ["run", "guarded.py:s", "-o"]),
        ("plan.txt", ["run", "guarded.py:s", "--faults", "plan.txt", "-o"]),
        ("config.json", ["run", "guarded.py:s", "--config", "config.json", "-o"]),
        ("guarded.py", ["shrink", "t.jsonl", *CODE, "-o"]),
        ("t.jsonl", ["shrink", "t.jsonl", *CODE, "-o"]),
        ("guarded.py", ["report", "t.jsonl", *CODE, "-o"]),
        ("t.jsonl", ["report", "t.jsonl", "-o"]),
        ("t.jsonl", ["view", "t.jsonl", "-o"]),
        ("library.py", ["view", "t.jsonl", "--model", "library.py:M", "-o"]),
        ("library.py", ["verify", "t.jsonl", "--model", "library.py:M", "--counterexample"]),
    ],
)
def test_no_command_writes_over_its_input(cli, victim, command, link):
    before = Path(victim).read_bytes()
    if link:
        link(victim, "alias")
    done = cli(*command, "alias" if link else victim)
    assert (done.status, "would replace" in done.err) == (2, True)
    assert Path(victim).read_bytes() == before


@pytest.mark.parametrize("victim", ["guarded.py", "library.py"])
def test_a_run_from_python_does_not_write_over_code(victim):
    with pytest.raises(dsim.UsageError, match="would replace"):
        dsim.run("guarded.py:s", trace=victim)
    assert Path(victim).read_text() == FILES[victim]


def test_an_earlier_output_is_still_replaced(cli):
    before = Path("t.jsonl").read_bytes()
    assert cli("run", "guarded.py:s", "--seed", 1, "-o", "t.jsonl").status == 1
    assert Path("t.jsonl").read_bytes() != before
