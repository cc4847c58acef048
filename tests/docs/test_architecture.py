"""Holds the walk-throughs of docs/architecture.md to the code."""

import re
from pathlib import Path

import pytest

import dsim
from dsim.runtimes import choice
from dsim_verify.workloads import counters

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/architecture.md").read_text("utf-8")


def example(heading):
    names = {}
    exec(re.search(rf"## {heading}\n.*?```py\n(.*?)```", PAGE, re.DOTALL)[1], names)
    return names


def test_every_path_that_the_page_names_exists():
    paths = re.findall(r"`((?:dsim|traces|verify|tools|tests)/[\w./]+)", PAGE)
    assert paths
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_example_runtime_runs_an_actor(monkeypatch):
    runtimes = (example("Add a runtime")["Actors"](), *choice.RUNTIMES)
    monkeypatch.setattr(choice, "RUNTIMES", runtimes)
    heard = []

    class Greeter:
        def __init__(self, host):
            host.send("b" if host.name == "a" else "a", "hello")

        def on_message(self, sender, payload):
            heard.append((sender, payload))

    def scenario(sim):
        network = dsim.Network(sim)
        network.host("a", Greeter)
        network.host("b", Greeter)

    assert dsim.run(scenario).verdict == "ok"
    assert sorted(heard) == [("a", "hello"), ("b", "hello")]


@pytest.mark.parametrize(
    ("reads", "verdict"), [((1, 2), "ok"), ((2, 1), "violated"), ((1,), "unknown")]
)
def test_the_example_checker_judges_as_a_workload(monkeypatch, reads, verdict):
    check = example("Add a checker")["check_monotonic"]
    # The counter's suite takes reads, and looks its function up each time that it judges.
    monkeypatch.setattr(counters, "check_bounds", check)
    history = [
        {"process": 0, "type": kind, "f": "read", "value": value}
        for seen in reads
        for kind, value in (("invoke", None), ("ok", seen))
    ]
    assert dsim.check_history(history, "counter").verdict == verdict
