import re
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path
from xml.etree import ElementTree

import pytest

from dsim.runs.loading import drawn_faults
from dsim.search.shrink import DEFAULT_BUDGET, shrink

HEAD = """\
import asyncio, logging, os, queue, sys, threading, time, unittest
from concurrent.futures import ThreadPoolExecutor
import pytest

class Counter:
    n = 0
    def add(self):
        self.n += 1

def twice(function):
    threads = [threading.Thread(target=function) for _ in range(2)]
    for thread in threads: thread.start()
    for thread in threads: thread.join()

def log(text):
    sys.modules["pytest"].seen.append(text)
"""
RACE = """
@pytest.fixture
def counter():
    yield Counter()

@pytest.fixture(scope="module")
def settings():
    return {}

class TestRace:
    @pytest.mark.parametrize("word", ["a: b"])
    def test_it(self, counter, settings, word):
        twice(counter.add)
        assert counter.n == 2
"""


@pytest.fixture
def seen(monkeypatch):
    monkeypatch.setattr(pytest, "seen", [], raising=False)
    return pytest.seen


@pytest.fixture
def session(cli, capsys, monkeypatch, seen, quick_sessions):
    """Runs pytest in this process, with three seeds unless the flags give others."""
    monkeypatch.setattr("dsim.adapters.seeded.DEFAULT_BUDGET", 50)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_PLUGINS", "dsim.adapters.pytest_plugin")
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("pytest.ini").write_text(
        "[pytest]\ndsim_seeds = 3\nasyncio_default_fixture_loop_scope = function\n"
    )

    def run(source=None, *flags):
        if source is not None:
            Path("test_it.py").write_text(HEAD + textwrap.dedent(source))
        status = pytest.main(["--capture=sys", "-W", "ignore::pytest.PytestWarning", *flags])
        sys.modules.pop("test_it", None)
        return int(status), "".join(capsys.readouterr())

    return run


def pasted(label, output):
    return shlex.split(re.search(rf"^  {label}: +(.*)$", output, re.MULTILINE)[1])[1:]


def in_fresh_process(module, words, typed=""):
    start = ["-m", "pytest"] if module == "pytest" else ["-c", "from dsim.cli.main import *;main()"]
    done = subprocess.run(
        [sys.executable, *start, *words], input=typed, capture_output=True, text=True, check=False
    )
    return done.returncode, done.stdout + done.stderr


def test_a_race_is_told_as_a_story_and_its_commands_work(session):
    status, output = session(RACE, "--dsim", "--dsim-seeds=100")
    assert status == 1
    assert "assert 1 == 2" in output
    assert "read self.n at test_it.py line 8" in output
    assert "modules and their globals; the fixtures settings" in output
    for label in "Reproduce", "Unshrunk":
        status, again = session(None, *pasted(label, output))
        assert (status, "assert 1 == 2" in again) == (1, True)
    status, said = in_fresh_process("dsim", pasted("Debug", output), "p counter.n + 40\nc\n")
    assert (status, "(Pdb) 41" in said, "bit for bit" in said) == (1, True, True)
    words = ["shrink", *pasted("Replay", output)[1:], "-o", "small.jsonl", "--step-budget=50"]
    assert in_fresh_process("dsim", words)[0] == 0


def test_a_short_test_is_shrunk_on_a_small_budget(session, monkeypatch):
    budgets = []

    def noting_shrink(recipe, *, budget, expected):
        budgets.append(budget)
        return shrink(recipe, budget=1, expected=expected)

    monkeypatch.setattr("dsim.adapters.seeded.DEFAULT_BUDGET", DEFAULT_BUDGET)
    monkeypatch.setattr("dsim.adapters.seeded.shrink", noting_shrink)
    session("def test_it(): assert False", "--dsim")
    assert 0 < budgets[0] < DEFAULT_BUDGET / 10


def test_a_fixed_failure_is_tried_under_few_schedules_and_forgotten(session, seen, monkeypatch):
    monkeypatch.setattr("dsim.adapters.ordinary._SCHEDULES", 5)
    session("def test_it(): assert False", "--dsim")
    assert list(Path("failures").glob("*.gz"))
    assert session("def test_it(): pytest.seen.append(1)", "--dsim")[0] == 0
    assert len(seen) == 1 + 5 + 3  # The trace's own run, those near it, and the seeds
    assert not list(Path("failures").glob("*.gz"))


def test_a_name_for_several_tests_is_no_scenario(session):
    session("class TestTwo:\n  def test_a(self): pass\n  def test_b(self): pass")
    status, said = in_fresh_process("dsim", ["run", "test_it.py::TestTwo"])
    assert (status, "it names 2 tests" in said) == (2, True)


def test_a_worker_reports_a_failure_in_junit_xml(session):
    Path("test_it.py").write_text(HEAD + RACE + "def test_fine(): pass")
    Path("conftest.py").write_text("from dsim.adapters import seeded\nseeded.DEFAULT_BUDGET = 50")
    flags = ["-p", "xdist.plugin", "-n1", "--dsim", "--dsim-seeds=40", "--junit-xml=out.xml"]
    status, output = in_fresh_process("pytest", flags)
    race, fine = ElementTree.parse("out.xml").iter("testcase")
    assert (status, "1 test passed in simulation, in 40 runs." in output) == (1, True)
    assert "VIOLATED" in race.find("failure").get("message")
    assert "dsim replay" in race.find("failure").text
    assert [each.attrib for each in fine.iter("property")] == [
        {"name": "dsim_seeds", "value": "40"}
    ]


def test_each_seed_has_fresh_fixtures_and_shares_wider_ones(session, seen):
    source = """
    @pytest.fixture(scope="session")
    def wide():
        log("wide"); yield; log("wide ends")

    @pytest.fixture
    def narrow(wide):
        log("narrow"); yield; log("narrow ends")

    class TestIt:
        def setup_method(self):
            assert not vars(self)
            self.used = True

        def test_it(self, narrow, tmp_path, monkeypatch, caplog, capsys):
            assert self.used and not list(tmp_path.iterdir()) and not hasattr(Counter, "x")
            (tmp_path / "file").write_text("x")
            monkeypatch.setattr(Counter, "x", 1, raising=False)
            logging.warning("once")
            print("once")
            time.sleep(3600)
            assert (caplog.messages, capsys.readouterr().out) == (["once"], "once\\n")
    """
    assert session(source, "--dsim")[0] == 0
    assert seen == ["wide", *["narrow", "narrow ends"] * 3, "wide ends"]


def test_a_wide_fixture_with_a_thread_is_simulated_and_then_real_again(session, seen):
    source = """
    @pytest.fixture(scope="module")
    def jobs():
        jobs = queue.Queue()
        thread = threading.Thread(target=lambda: [job() for job in iter(jobs.get, None)])
        thread.start()
        yield jobs
        jobs.put(None)
        thread.join()

    def use(jobs):
        done = threading.Event()
        jobs.put(done.set)
        assert done.wait(60)
        log(jobs)

    def test_before(jobs): use(jobs)
    @pytest.mark.dsim
    def test_it(jobs): use(jobs)
    def test_after(jobs): use(jobs)
    """
    assert session(source)[0] == 0
    assert len(set(seen)) == 5


def test_a_wide_fixture_that_starts_its_thread_late_is_not_left_with_a_dead_one(session):
    source = """
    class Service:
        def __init__(self):
            self.jobs, self.thread = queue.Queue(), None

        def call(self):
            if self.thread is None:
                self.thread = threading.Thread(target=self.serve, daemon=True)
                self.thread.start()
            done = threading.Event()
            self.jobs.put(done.set)
            return done.wait(20)

        def serve(self):
            for job in iter(self.jobs.get, None): job()

    @pytest.fixture(scope="module")
    def service():
        yield (service := Service())
        service.jobs.put(None)
        service.thread.join()

    @pytest.mark.dsim
    def test_it(service): assert service.call()
    def test_after(service): assert service.call()
    """
    status, output = session(source)
    assert (status, "the fixtures service" in output) == (0, False)


def test_a_test_that_waits_for_a_client_hangs(session):
    source = "import socket\ndef test_it(): socket.create_server(('127.0.0.1', 0)).accept()"
    status, output = session(source, "--dsim")
    assert (status, "no deadlock" in output) == (1, True)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("threading.Timer(1, lambda: 1 / 0).start()", "ZeroDivisionError"),
        ("with ThreadPoolExecutor() as pool: pool.submit(lambda: 1 / 0)", "nobody read"),
        ("threading.Event().wait()", "no deadlock"),
        ("pytest.fail('on purpose')", "Failed: on purpose"),
        ("with pytest.raises(KeyError): pass", "DID NOT RAISE"),
        ("sys.exit(0)", "SystemExit"),
        ("request.addfinalizer(lambda: {}['in teardown'])", "KeyError: 'in teardown'"),
        ("request.addfinalizer(threading.Event().wait); assert 1 == 2", "assert 1 == 2"),
        ("Counter.n += 1; assert Counter.n == 1", "cannot be run twice"),
        ("request.getfixturevalue('nothing')", "fixture 'nothing' not found"),
        ("with request.getfixturevalue('subtests').test(): assert 1 == 2", "assert 1 == 2"),
    ],
)
def test_a_failure_says_why_and_leaves_no_patch_behind(session, body, expected):
    source = f"""
    @pytest.mark.dsim
    def test_it(request, monkeypatch):
        monkeypatch.setattr(Counter, "add", None)
        {body}

    def test_next():
        assert Counter.add
    """
    _, output = session(source)
    assert "1 failed, 1 passed" in output
    assert expected in output


def test_a_thread_that_is_left_waiting_gets_a_remark(session):
    source = "def test_it(): threading.Thread(target=threading.Event().wait, name='idler').start()"
    status, output = session(source, "--dsim")
    assert (status, "idler had not ended 10 s after the test" in output) == (0, True)


def test_skips_and_expected_failures_are_as_usual(session):
    source = """
    @pytest.mark.skip
    def test_marked(): assert False
    def test_called(): pytest.skip()
    @pytest.mark.xfail(raises=KeyError, strict=True)
    def test_expected(): {}[0]
    @pytest.mark.xfail(raises=KeyError)
    def test_another_error(): [][0]

    class Case(unittest.TestCase):
        def setUp(self): self.counter = Counter()
        def test_passes(self):
            self.counter.add()
            self.assertEqual(self.counter.n, 1)
        def test_fails(self): self.assertEqual(1, 2)
        def test_fails_in_part(self):
            with self.subTest(): self.assertEqual(1, 2)
        def test_skips(self): self.skipTest("no")
        @unittest.expectedFailure
        def test_expected(self): self.fail()
    """
    assert "3 failed, 1 passed, 3 skipped, 2 xfailed" in session(source, "--dsim")[1]


def test_a_marker_on_a_class_with_scenarios_is_for_those_alone(session, seen):
    source = """
    @pytest.mark.dsim
    class TestMixed:
        def test_scenario(self, sim): log("scenario")
        def test_plain(self): log("plain")

    @pytest.mark.dsim(seeds=2)
    class TestOrdinary:
        def test_it(self): log("ordinary")
    """
    assert session(source)[0] == 0
    assert seen == [*["scenario"] * 3, "plain", *["ordinary"] * 2]


ASYNC = """
{top}
@{fixture}
async def loop():
    await asyncio.sleep(3600)
    yield asyncio.get_running_loop()
    await asyncio.sleep(3600)
    log("torn down")

{mark}
async def test_passes(loop):
    assert await asyncio.to_thread(int, "1") == 1
    assert loop is asyncio.get_running_loop()

{mark}
async def test_races():
    counter = Counter()
    await asyncio.gather(asyncio.to_thread(counter.add), asyncio.to_thread(counter.add))
    assert counter.n == 2
"""
ASYNCIO = ["-p", "pytest_asyncio.plugin"]
BACKEND = "@pytest.fixture(scope='module')\ndef anyio_backend(): return 'asyncio'"


@pytest.mark.parametrize(
    ("flags", "top", "fixture", "mark"),
    [
        (ASYNCIO, "import pytest_asyncio", "pytest_asyncio.fixture", "@pytest.mark.asyncio"),
        ([*ASYNCIO, "--asyncio-mode=auto"], "", "pytest.fixture", ""),
        (
            ASYNCIO,
            "import pytest_asyncio",
            "pytest_asyncio.fixture(scope='module', loop_scope='module')",
            "@pytest.mark.asyncio(loop_scope='module')",
        ),
        (["-p", "anyio.pytest_plugin"], BACKEND, "pytest.fixture", "@pytest.mark.anyio"),
        (
            ["-p", "anyio.pytest_plugin"],
            BACKEND,
            "pytest.fixture(scope='module')",
            "@pytest.mark.anyio",
        ),
    ],
    ids=["strict", "auto", "module's loop", "anyio", "anyio with a module's fixture"],
)
def test_async_tests_and_fixtures_are_simulated(session, seen, flags, top, fixture, mark):
    source = ASYNC.format(top=top, fixture=fixture, mark=mark + "\n@pytest.mark.dsim")
    source = source.replace("dsim\nasync def test_races", "dsim(seeds=200)\nasync def test_races")
    _, output = session(source, *flags)
    assert "1 failed, 1 passed" in output
    assert "assert 1 == 2" in output
    assert seen == ["torn down"] * 3


def test_async_tests_need_no_plugin(session, seen):
    source = """
    async def test_bare():
        await asyncio.sleep(3600)
        log("bare")

    class Case(unittest.IsolatedAsyncioTestCase):
        async def asyncSetUp(self): await asyncio.sleep(3600)
        async def test_passes(self): log("case")
        async def test_hangs(self): await asyncio.Event().wait()
    """
    _, output = session(source, "--dsim")
    assert "1 failed, 2 passed" in output
    assert "no deadlock" in output
    assert seen == ["bare"] * 3 + ["case"] * 3


def test_a_test_that_hangs_beside_a_polling_thread_says_where(session, monkeypatch):
    monkeypatch.setattr("dsim.adapters.hosted._LEAST_PATIENCE", 50)
    source = """
    def poll():
        while True: time.sleep(1)

    @pytest.mark.dsim(max_steps=10_000)
    def test_it():
        threading.Thread(target=poll, daemon=True).start()
        threading.Event().wait()
    """
    status, output = session(source)
    assert status == 1
    assert "waits while only daemon threads run. main waits in Event.wait()" in output


def test_the_adversary_lands_a_time_out_at_any_await_and_does_nothing_else(session):
    source = """
    async def busy():
        for _ in range(30):
            await asyncio.sleep(0)

    @pytest.mark.dsim(faults="adversary", seeds=30)
    async def test_hurried():
        await asyncio.wait_for(busy(), 0.002)

    @pytest.mark.dsim(faults="adversary", seeds=10)
    async def test_patient():
        await asyncio.wait_for(asyncio.sleep(1), 1.2)
    """
    status, output = session(source)
    assert (status, "1 failed, 1 passed" in output) == (1, True)
    assert "slow the event loop of test" in output


def test_commands_give_a_test_no_faults_unless_asked():
    assert drawn_faults("test_it.py::test_it") == "none"
    assert drawn_faults("test_it.py:test_it") == "swarm"
