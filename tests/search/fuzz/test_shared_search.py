"""With neither seeds nor faults, a search takes the swarm and the adversary in turn."""

import shlex

import pytest

SCENARIO = """
import dsim

def idle(host):
    yield host.receive()

def s(sim, failing: int = 0):
    dsim.Network(sim).host("a", idle)
    sim.timer(dsim.SECOND, lambda: sim.always("lucky", lambda: sim.seed != failing))
"""


@pytest.mark.parametrize(
    ("flags", "faults"),
    [
        (["--failing", "2"], ["--faults", "swarm"]),
        (["--failing", "3"], ["--faults", "adversary"]),
        (["--failing", "3", "--seeds", "0.."], []),
    ],
)
def test_a_failures_command_says_which_search_found_it(cli, tmp_path, flags, faults):
    (tmp_path / "s.py").write_text(SCENARIO)
    (failure,) = cli("fuzz", "s.py:s", "--jobs", "1", *flags, "--json").json["failures"]
    words = shlex.split(failure["command"])[1:]
    assert words[words.index("--drawn") + 1 : -2] == faults
    assert cli(*words, "--json").json["hash"] == failure["hash"]
