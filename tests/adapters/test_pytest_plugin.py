import re
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path
from xml.etree import ElementTree

import pytest

import dsim

HEAD = "from typing import Annotated\nimport pytest\nimport dsim\n"
LOTTERY = """
@pytest.mark.dsim
def test_lottery(sim):
    ticket = sim.rng("ticket").randint(0, 9)
    print("drew", ticket)
    sim.timer(1, lambda: sim.emit("drawn", ticket=ticket))
    sim.always("unlucky", lambda: ticket < 7 or not sim.now)
"""


@pytest.fixture(autouse=True)
def small_budgets(monkeypatch):
    monkeypatch.setattr("dsim.search.shrink.search._PATIENCE", 60)
    monkeypatch.setattr("dsim.search.rerun.MOST_SCHEDULES", 60)


@pytest.fixture
def session(cli, capsys, monkeypatch, quick_sessions):
    """Runs pytest in this process, in the `cli` fixture's folder, on test_it.py."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_PLUGINS", "dsim.adapters.pytest_plugin")
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("pytest.ini").write_text("[pytest]\n")

    def run(source=None, *flags):
        if source is not None:
            Path("test_it.py").write_text(HEAD + textwrap.dedent(source))
        sys.modules.pop("test_it", None)
        status = pytest.main(["--capture=sys", "-W", "ignore::pytest.PytestWarning", *flags])
        sys.modules.pop("test_it", None)
        return int(status), "".join(capsys.readouterr())

    return run


def pasted(label, output):
    return shlex.split(re.search(rf"^  {label}: +(.*)$", output, re.MULTILINE)[1])[1:]


def saved():
    return sorted(Path("failures").glob("*"))


def test_a_failure_shows_its_line_and_output_and_commands_that_work(session, cli):
    status, output = session(LOTTERY)
    assert status == 1
    assert "declared at test_it.py:10" in output
    assert "event drawn ticket=7" in output
    assert re.findall(r"^drew \d", output, re.MULTILINE) == ["drew 7"]
    status, again = session(None, *pasted("Reproduce", output))
    assert (status, "event drawn ticket=7" in again) == (1, True)
    assert "other steps" not in again
    assert cli(*pasted("Replay", output)).status == 1
    assert cli(*pasted("View", output)).status == 0


def test_a_saved_failure_is_tried_first_and_cleared_once_fixed(session):
    session(LOTTERY)
    traces = saved()
    status, output = session(None, "--dsim-seeds=1")
    assert (status, "in an earlier session" in output, saved()) == (1, True, traces)
    assert session(LOTTERY.replace("< 7", "< 10"))[0] == 0
    assert saved() == []


def test_a_saved_failure_stays_while_its_property_goes_unchecked(session, monkeypatch):
    monkeypatch.setattr("dsim.search.rerun.MOST_SCHEDULES", 3)
    source = "@pytest.mark.dsim(seeds=1)\ndef test_it(sim): sim.eventually('answered', lambda: {})"
    assert session(source.format("False"))[0] == 1
    traces = saved()
    status, output = session(source.format("True").replace("answered", "something else"))
    assert (status, "no seed exercised answered" in output, saved()) == (1, True, traces)
    assert (session(source.format("True"))[0], saved()) == (0, [])


def test_a_saved_failure_goes_with_the_options_that_it_needed(session):
    source = "@pytest.mark.dsim(options={'size': 1})\ndef test_size(sim, size=3): assert size > 1"
    assert session(source)[0] == 1
    assert session(source.replace("': 1", "': 2"))[0] == 0


@pytest.mark.parametrize("damage", [lambda _: b"", lambda _: b"\xff\0", lambda data: data[:-30]])
def test_a_damaged_saved_failure_is_passed_over(session, damage):
    session(LOTTERY)
    for trace in saved():
        trace.write_bytes(damage(trace.read_bytes()))
    status, output = session(LOTTERY.replace("< 7", "< 10"))
    assert (status, "was passed over" in output) == (0, True)


def test_flags_override_the_marker_and_the_marker_the_ini_file(session):
    source = """
    @pytest.mark.dsim
    def test_plain(sim): print(f"<a{sim.seed}>")
    @pytest.mark.dsim(seeds=range(5, 7))
    def test_own(sim): print(f"<b{sim.seed}>")
    """
    Path("pytest.ini").write_text("[pytest]\ndsim_seeds = 2\n")

    def seeds(*flags):
        return " ".join(re.findall(r"<(\w+)>", session(source, "-s", *flags)[1]))

    assert seeds() == "a0 a1 b5 b6"
    assert seeds("--dsim-seeds=3..4") == "a3 b3"
    assert seeds("--dsim-seed=0") == "a0 b0"


@pytest.mark.parametrize("flag", ["seeds=0", "seeds=5..2", "seed=x", "replay=missing"])
def test_a_bad_flag_is_refused_by_name(session, flag):
    status, output = session(LOTTERY, f"--dsim-{flag}")
    assert (status, f"--dsim-{flag.partition('=')[0]}" in output) == (4, True)


def test_a_failure_is_still_reported_when_it_cannot_be_saved(session):
    Path("taken").touch()
    status, output = session(LOTTERY, "--dsim-out=taken")
    assert (status, "cannot hold traces" in output) == (1, True)
    assert session(None, *pasted("Reproduce", output))[0] == 1


def test_methods_take_fixtures_parameters_and_drawn_options(session):
    source = """
    @pytest.fixture
    def limit(): return 3
    @pytest.mark.dsim(seeds=30)
    class TestAll:
        def test_ordinary(self): pass
        @pytest.mark.parametrize("extra", [0, 9], ids=["a/b::<i> $x 'q'" + "z" * 500, "fine"])
        def test_size(self, limit, sim, extra, size: Annotated[int, dsim.Option(draw=range(9))]=0):
            assert size < limit + extra
    """
    status, output = session(source)
    assert "1 failed, 2 passed" in output
    assert "assert 3 < (3 + 0)" in output
    assert "Replay:" not in output
    status, output = session(None, *pasted("Reproduce", output))
    assert (status, "size=3" in output, "passed" in output) == (1, True, False)


@pytest.mark.parametrize("place", ["act()", "sim.timer(1, act)", "sim.process(later())"])
@pytest.mark.parametrize(
    ("action", "expected"),
    [
        ("pytest.skip('no')", "1 skipped"),
        ("pytest.xfail('no')", "1 xfailed"),
        ("pytest.fail('boom')", r"Failed: boom\n.*test_it.py.*\n.*pytest.fail\('boom'\)\n  Seed"),
        ("with pytest.raises(KeyError): pass", "VIOLATED.*\n.*DID NOT RAISE"),
        ("with pytest.raises(KeyError): {}[0]", "1 passed"),
        ("assert [sim.seed, 2] == [0, 2]", r"assert \[\d+, 2\] == \[0, 2\]"),
    ],
)
def test_pytests_own_tools_work_inside_a_run(session, place, action, expected):
    source = f"""
    @pytest.mark.dsim(seeds=3)
    def test_it(sim):
        def act():
            {action}
        def later():
            yield sim.timeout(1)
            act()
        {place}
    """
    output = session(source)[1]
    assert re.search(
        expected, re.sub(r" +File .*in test_it\n.*\n| +File .*in later\n.*\n", "", output)
    )


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("(max_steps=9)\ndef test(sim):\n def f(): sim.timer(1, f)\n f()", "UNKNOWN  The run"),
        ("\ndef test(sim): sim.eventually('done', lambda: False)", "declared at test_it.py:5"),
        ("\ndef test(sim): sim.always('a\\x1b[2J', lambda: False)", "VIOLATED  a\\x1b[2J"),
        ("\ndef test(sim): {}[sim.seed]", "could not set the run up: KeyError"),
        ("(seed=3)\ndef test(sim): pass", "Did you mean seeds?"),
        ("(seeds=0)\ndef test(sim): pass", "seeds is a number from 1"),
        ("(options={'a': 1})\ndef test(sim): pass", "has no option 'a'"),
        ("(options={'a': {1}})\ndef test(sim, a=None): assert 0", "cannot go into a trace"),
        ("(faults='swarm')\ndef test(): pass", "with a parameter named sim"),
        ("\nasync def test(sim): pass", "a plain def"),
        (
            "\ndef test(sim, cache): cache.n = n = getattr(cache, 'n', 0) + 1; assert n != 3",
            "shared",
        ),
    ],
)
def test_what_is_not_ok_fails_and_says_why(session, source, expected):
    status, output = session("@pytest.mark.dsim" + source)
    assert status == 1
    assert expected in output


def test_states_that_no_seed_reached_are_listed(session):
    source = """
    @pytest.mark.dsim(seeds=5)
    def test_it(sim):
        sim.sometimes("third", sim.seed == 3)
        sim.sometimes("ninth", sim.seed == 9)
    """
    status, output = session(source)
    assert (status, "no seed of 5 reached: ninth\n" in output) == (0, True)
    assert "Network" not in output


def test_a_regression_test_fails_until_the_bug_is_fixed(session):
    source = """
    @pytest.fixture
    def limit(): return 7
    class TestIt:
        @pytest.mark.dsim
        def test_lottery(self, sim, limit):
            assert sim.rng("ticket").randint(0, 9) < limit
        test_old = dsim.regression_tests("kept", test_lottery)
    """
    assert "kept is not a folder" in session(source)[1]
    Path("kept").mkdir()
    assert "kept holds no" in session(None, "-k", "old")[1]
    saved()[0].rename("kept/bug.jsonl.gz")
    status, output = session(None, "-k", "old")
    assert (status, "assert 7 < 7" in output) == (1, True)
    assert "1 failed" in session(None, *pasted("Reproduce", output))[1]
    assert "nearby schedule" in session(source.replace("return 7", "return 8"), "-k", "old")[1]
    assert "2 passed" in session(source.replace("return 7", "return 10"))[1]


def test_the_trace_of_an_ok_run_must_replay_and_names_no_code_to_run(session):
    def hello(sim):
        sim.emit("hello")

    dsim.run(hello, trace="kept/ok.jsonl")
    source = "def hello(sim): sim.emit('hello')\ntest_old = dsim.regression_tests('kept', hello)"
    assert session(source)[0] == 0
    assert "DIVERGED  at step 1" in session(source.replace("'hello'", "'bye'"))[1]
    assert "runs no code that a trace names" in session(source.replace(", hello", ""))[1]
    Path("kept/ok.jsonl").write_text(Path("kept/ok.jsonl").read_text()[:-20])
    assert session(source)[0] == 1


def in_a_process(*flags):
    done = subprocess.run([sys.executable, "-m", "pytest", *flags], capture_output=True, text=True)
    return done.stdout + done.stderr


def test_xdist_workers_keep_their_failures_apart(session):
    Path("test_it.py").write_text(
        HEAD + "@pytest.mark.parametrize('name', ['a/b', 'a-b', 'A-B', 'ok'])\n"
        "@pytest.mark.dsim\ndef test_it(sim, name):\n"
        "    sim.sometimes('never', False)\n    assert name == 'ok'\n"
    )
    output = in_a_process("-p", "xdist.plugin", "-n", "2", "--junit-xml=out.xml")
    assert "3 failed, 1 passed" in output
    assert "reached: never" in output
    assert len({path.name.lower() for path in saved()}) == 3
    report = ElementTree.parse("out.xml")
    named = [pasted("View", failure.text)[1] for failure in report.iter("failure")]
    assert sorted(map(Path, named)) == saved()
    remark = {"name": "dsim", "value": "no seed of 100 reached: never"}
    assert remark in [each.attrib for each in report.iter("property")]


def test_a_project_that_does_not_use_dsim_loads_none_of_it(session):
    Path("test_it.py").write_text("def test_it(): pass")
    Path("conftest.py").write_text(
        "import sys\ndef pytest_unconfigure():\n"
        "    heavy = ('dsim', 'simpy', 'orjson', 'typer', 'hypothesis')\n"
        "    print(sorted(name for name in sys.modules if name.startswith(heavy)))\n"
    )
    loaded = "['dsim', 'dsim.adapters', 'dsim.adapters.pytest_plugin', 'dsim.version']"
    assert loaded in in_a_process()


def test_the_run_that_was_shrunk_is_kept_until_it_passes_too(session):
    source = """
    @pytest.mark.dsim(options={"size": 9})
    def test_count(sim, size: Annotated[int, dsim.Option(draw=(1, 9))] = 9):
        for time in range(size):
            sim.timer(time, lambda: None)
        sim.timer(20, lambda: 1 / (size < 0))
    """
    _, output = session(source)
    [original] = [trace for trace in saved() if ".original." in trace.name]
    assert (len(saved()), f"Original:   {original}" in output) == (2, True)
    status, output = session(source.replace("< 0", "< 9"))
    assert (status, "in an earlier session" in output, saved()) == (1, True, [original])
    assert (session(source.replace("< 0", "< 10"))[0], saved()) == (0, [])


def test_a_test_fails_only_if_no_seed_exercised_its_check(session):
    source = """
    @pytest.mark.dsim(seeds=4)
    def test_reads(sim):
        sim.check("register")
        if sim.seed == 2:
            sim.timer(1, lambda: sim.invoke("c", "read").ok(None))
    """
    status, output = session(source)
    assert (status, '1 of 4 seeds exercised "linearizability"' in output) == (0, True)
    status, output = session(source.replace("== 2", "== 9"))
    assert (status, "no seed exercised linearizability" in output) == (1, True)


def test_a_test_in_which_nothing_ran_is_remarked_on(session):
    status, output = session("@pytest.mark.dsim(seeds=2)\ndef test_idle(sim): pass")
    assert (status, "nothing ran" in output) == (0, True)
