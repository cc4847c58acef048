from pathlib import Path

import pytest

from dsim.runs.loading import load_scenario
from dsim.runs.runner import Recipe, Run
from dsim.search.audit import diagnosis, leftovers
from dsim.search.audit.probe import Probe

MODEL = """
import _thread, datetime, functools, itertools, os, random, threading, time
import dsim
{top}
class Peer:
    pass
def model(sim):
    {wait} node(host):
        {pause}
        {body}
        {pause}
        host.send("a", value)
    dsim.Network(sim).host("a", node)
"""


def write(body, top="", asynchronous=False):
    wait, verb = ("async def", "await") if asynchronous else ("def", "yield")
    body = body.replace("\n", "\n        ")
    text = MODEL.format(top=top, body=body, wait=wait, pause=f"{verb} host.sleep(5)")
    Path("model.py").write_text(text)


def audit(cli, *flags):
    return cli("audit", "model.py:model", "--seed", 0, *flags)


# A generator host is refused a `threading.Thread`, but can still get a real thread this way.
THREAD = """n, done = [], threading.Event()
_thread.start_new_thread(lambda: (n.append(threading.get_native_id()), done.set()), ())  # here
done.wait()
value = n"""

CAUSES = {
    "datetime": ("wall clock", "BEGAN = datetime.datetime.now()  # here", "value = str(BEGAN)"),
    "own generator": ("unseeded random", "OWN = random.Random()  # here", "value = OWN.random()"),
    "two objects": (
        "address",
        "",
        "both = [Peer(), Peer()]\nvalue = [both.index(p) for p in set(both)]  # here",
    ),
    "thread": ("thread", "", THREAD),
    "global": ("leftover state", "IDS = itertools.count()  # here", "value = next(IDS)"),
}


@pytest.fixture
def few_layouts(monkeypatch):
    """Each costs a process, and only a cause that depends on chance needs several."""
    monkeypatch.setattr(diagnosis, "_FIRST_LAYOUTS", diagnosis._FIRST_LAYOUTS[:1])
    monkeypatch.setattr(diagnosis, "_MORE_LAYOUTS", diagnosis._MORE_LAYOUTS[:1])


@pytest.mark.parametrize("case", CAUSES)
def test_the_cause_and_its_line_are_named(cli, request, case):
    is_chancy = case == "two objects"
    if not is_chancy:
        request.getfixturevalue("few_layouts")
    cause, top, body = CAUSES[case]
    write(body, top, asynchronous=case == "datetime")
    done = audit(cli, "--json", "--processes", 24 if is_chancy else 2)
    assert (done.status, done.json["verdict"], done.json["cause"]) == (4, "diverged", cause)
    assert done.json["left"]["step"] == done.json["step"]
    assert done.json["sightings"][0]["source"].endswith("# here")


def test_a_line_inside_a_library_is_named(cli, few_layouts):
    Path("site-packages").mkdir()
    Path("site-packages/fanout.py").write_text("def names(all):\n    return list(all)  # here\n")
    top = "import sys\nsys.path.append('site-packages')\nimport fanout"
    write("value = fanout.names(set('abcdefgh'))", top)
    done = audit(cli, "--json", "--processes", 2)
    assert (done.status, done.json["cause"]) == (4, "set order")
    assert done.json["sightings"][0]["source"].endswith("# here")


@pytest.fixture(autouse=True)
def _the_suite_is_no_part_of_the_model(monkeypatch):
    """A real probe has a process to itself, in which no test module holds state."""
    suite, is_under_test = str(Path(__file__).parents[2]), leftovers.is_under_test

    def is_of_the_model(names, package):
        return is_under_test(names, package) and not str(names["__file__"]).startswith(suite)

    monkeypatch.setattr(leftovers, "is_under_test", is_of_the_model)


def sightings(body, top):
    write(body, top)
    probe = Probe("model.py:model", 10)
    load_scenario("model.py:model")  # Libraries are slow to import under the hooks.
    with probe.watching_import():
        run = Run(Recipe(load_scenario("model.py:model")))
    with probe.watching(run):
        assert run.execute().verdict == "ok"
    # In this process, the other test modules count as the user's code too.
    seen = [each for each in probe.sightings() if each.file.endswith("model.py")]
    return [(each.cause, each.source) for each in seen]


@pytest.mark.parametrize(
    ("cause", "top", "body"),
    [
        ("unseeded random", "SALT = random.random()  # here", "value = SALT"),
        ("unseeded random", "import numpy\nR = numpy.random.default_rng()  # here", "value = 1"),
        ("wall clock", "START = time.time()  # here", "value = START"),
        ("wall clock", "", "value = os.path.getmtime('.')  # here"),
        ("address", "", "value = f'{Peer()}'  # here"),
        ("address", "", "value = id(host)  # here"),
        ("address", "", "value = hash(host)  # here"),
        ("address", "", "value = len(sorted([1, 2], key=id))  # here"),
        ("set order", "", "host.up_ = {'b', 'c', 'd'}\nvalue = list(host.up_ - {'b'})  # here"),
        ("leftover state", "class Node:\n    n = 0  # here", "Node.n = value = 1"),
        ("leftover state", "def add(seen=[]):  # here\n    seen.append(1)", "value = add()"),
    ],
)
def test_the_probe_sees_the_line(cli, cause, top, body):
    assert (cause, True) in [(c, line.endswith("# here")) for c, line in sightings(body, top)]


def test_the_probe_sees_nothing_in_code_that_follows_the_simulation(cli):
    body = "value = sorted(x for x in {'b', 'c'}), list({1, 2}), time.time(), random.random()"
    assert sightings(body, "R = random.Random(1)") == []


def test_a_harmless_clock_is_not_blamed_for_a_sets_order(cli, few_layouts):
    write("value = list({'b', 'c', 'd', 'e', 'f', 'g'})\nos.path.getmtime('.')")
    done = audit(cli, "--processes", 2)
    assert "Likely cause: set order" in done.out
    assert "model.py, line 10: value = list(" in done.out


def test_a_deterministic_violation_passes_with_notes(cli):
    write(
        "value = sorted({'b', 'c'}), time.time(), random.random()\nassert not os.stat('.').st_mtime"
    )
    done = audit(cli, "--processes", 2)
    assert done.status == 0
    assert "Seed 0 breaks no exception (AssertionError)" in done.out
    assert "a file's times come from the real clock" in done.out


@pytest.mark.parametrize("name", ["raft", "rollback"])
def test_the_built_in_scenarios_pass(cli, name):
    done = cli("audit", name, "--seed", 1, "--drawn", "--processes", 2, "--max-steps", 60, "--json")
    assert (done.status, done.json["runs"]) == (0, 3)
    assert not [note for note in done.json["notes"] if "changed no step" in note]


def test_a_crash_is_reported(cli):
    write("__import__('ctypes').CDLL(None)._exit(9)")
    done = audit(cli)
    assert done.status == 2
    assert "crashed with status 9 while running seed 0" in done.err


def test_a_hang_is_reported_with_its_line(cli):
    write("threading.Event().wait()")
    # A slow machine may not have come to the line when a short time is up.
    for timeout in "300ms", "1s", "5s", "1m":
        done = audit(cli, "--seed-timeout", timeout)
        assert done.status == 3
        if 'model.py", line 10' in done.out:
            return
    pytest.fail(done.out)
