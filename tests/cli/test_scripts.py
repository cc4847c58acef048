import io
import json
import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

import dsim
from dsim.cli import flags
from dsim.runs import hash_seed, runner

RACE = """
    import sys, threading
    total = 0
    def add():
        global total
        total += 1
    threads = [threading.Thread(target=add, name=name) for name in ("one", "two")]
    for thread in threads: thread.start()
    for thread in threads: thread.join()
    print("total", total, *sys.argv[1:])
    assert total == 2
"""


@pytest.fixture
def script(cli, monkeypatch):
    """Writes s.py. Commands run it in this process, whatever its hash seed, to save time."""
    for module in hash_seed, flags:
        monkeypatch.setattr(module, "needs_new_process", lambda _: False)
    return lambda text: Path("s.py").write_text(dedent(text))


@pytest.fixture
def shrunk(cli, script):
    script(RACE)
    found = cli("fuzz", "s.py", "--seeds", 200, "-j", 1, "--json", "--", "-x", "--json").json
    (failure,) = found["failures"]
    assert failure["command"].endswith("--drawn -- -x --json")
    words = "--scenario", "s.py", "--step-budget", 2000, "--json"
    return cli("shrink", failure["trace"], "-o", "small.jsonl", *words).json


def test_shrunk_race_has_one_switch_and_keeps_its_arguments_and_output(cli, shrunk):
    assert shrunk["switches"] == 1
    replayed = cli("replay", "small.jsonl", "--scenario", "s.py")
    assert (replayed.status, replayed.out.count("total 1 -x --json")) == (1, 1)
    assert "stdout: total 1 -x --json" in cli("show", "small.jsonl").out


def test_debugger_stops_in_the_thread_that_had_lost_its_turn(cli, shrunk, monkeypatch):
    steps = list(dsim.read_trace("small.jsonl"))
    name = next(s["process"] for s in steps if any("preempted" in e for e in s["effects"]))
    last = max(step["step"] for step in steps if step.get("process") == name)
    monkeypatch.setattr("sys.stdin", io.StringIO("p threading.current_thread().name\nn\nc\n"))
    done = cli("replay", "small.jsonl", "--scenario", "s.py", "--pdb", "--until", last)
    assert f"-> total += 1\n(Pdb) '{name}'" in done.out
    assert "replays bit for bit" in done.out


def test_post_mortem_is_in_the_thread_that_raised(cli, script, monkeypatch):
    script("import threading\nthreading.Thread(target=lambda: 1 / 0, name='odd').start()")
    steps = cli("run", "s.py", "-o", "t.jsonl", "--json").json["steps"]
    monkeypatch.setattr("sys.stdin", io.StringIO("p threading.current_thread().name\nc\n"))
    done = cli("replay", "t.jsonl", "--scenario", "s.py", "--pdb", "--until", steps)
    assert "(Pdb) 'odd'" in done.out
    assert done.out.count("Post-mortem") == 1


def test_script_that_waits_while_a_daemon_ticks_is_unknown(cli, script):
    script("""
        import threading, time
        def tick():
            while True:
                time.sleep(1)
        threading.Thread(target=tick, daemon=True).start()
        threading.Event().wait()
    """)
    done = cli("run", "s.py", "--patience", 20)
    assert done.status == 3
    assert "main waits in Event.wait() at s.py line 7" in done.out


def test_replay_on_another_python_says_which_it_needs(cli, script, monkeypatch):
    script(RACE)
    header = runner.Run.header

    def older(run):
        made = header(run)
        made.versions["python"] = "3.0"
        return made

    with monkeypatch.context() as patch:
        patch.setattr(runner.Run, "header", older)
        cli("run", "s.py", "-o", "t.jsonl")
    script(RACE.replace('"two"', '"other"'))
    assert "replay it on Python 3.0" in cli("replay", "t.jsonl", "--scenario", "s.py").err


@pytest.fixture
def library(script, monkeypatch):
    """Installs a library that is slow on its first call. Calling the result empties its cache."""
    Path("site-packages").mkdir()
    Path("site-packages/lazy.py").write_text(
        "import time\ncache = []\ndef get():\n    if cache: return 'warm'\n"
        "    time.sleep(1)\n    cache.append(1)\n    return 'cold'\n"
    )
    monkeypatch.syspath_prepend("site-packages")
    monkeypatch.setattr("dsim.runtimes.supervisor._SHARE_WITH_LIBRARIES", 1)
    yield lambda: sys.modules["lazy"].cache.clear()
    del sys.modules["lazy"]


def test_trace_from_full_caches_replays_on_empty_ones(cli, script, library):
    script("import lazy, threading\nthreading.Thread(target=lambda: print(lazy.get())).start()")
    assert cli("run", "s.py", "-o", "t.jsonl").out.startswith("warm\ns.py")
    library()
    replayed = cli("replay", "t.jsonl", "--scenario", "s.py")
    assert (replayed.status, replayed.out.split()[:2]) == (0, ["warm", "t.jsonl"])


def test_replay_names_the_step_that_changed_and_not_one_that_its_retry_changed(
    cli, script, library
):
    text = """
        import lazy, threading, time
        def work():
            time.sleep(len(lazy.cache))
            lazy.get()
            time.sleep(%d)
        threading.Thread(target=work).start()
    """
    script(text % 1)
    with pytest.MonkeyPatch.context() as patch:  # The trace is of a run with empty caches.
        patch.setattr(runner, "MAX_ATTEMPTS", 1)
        steps = cli("run", "s.py", "-o", "t.jsonl", "--json").json["steps"]
    library()
    script(text % 20)
    replayed = cli("replay", "t.jsonl", "--scenario", "s.py", "--json").json
    assert (replayed["verdict"], replayed["step"]) == ("diverged", steps - 1)


def test_violation_that_needs_empty_caches_is_kept(cli, script, library):
    script("""
        import lazy, threading
        def check():
            assert lazy.get() == "warm"
        threading.Thread(target=check).start()
    """)
    done = cli("run", "s.py", "-o", "t.jsonl")
    assert (done.status, "replay it in a fresh process" in done.out) == (1, True)
    library()
    assert cli("replay", "t.jsonl", "--scenario", "s.py").status == 1


def test_script_that_goes_through_a_set_replays_under_any_hash_seed(cli):
    Path("s.py").write_text(
        "import time\nfor word in {'x' * n for n in range(1, 20)}: time.sleep(len(word))"
    )
    recorded = dsim.run(Path("s.py"), trace="t.jsonl")
    words = "-c", "from dsim.cli.main import main; main()", "replay", "t.jsonl", "--json"
    replayed = subprocess.run(
        [sys.executable, *words, "--scenario", "s.py"],
        env={**os.environ, "PYTHONHASHSEED": "77"},
        capture_output=True,
    )
    assert json.loads(replayed.stdout)["hash"] == recorded.hash


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("def bank(sim): pass", "s.py:FUNCTION"),
        ("import dsim\nmine = dsim.consensus.cluster(object)", "s.py:FUNCTION"),
        ("def test_bank(): assert False", "pytest --dsim s.py"),
    ],
)
def test_file_of_scenarios_or_tests_does_not_pass_as_a_script(cli, script, text, advice):
    script(text)
    done = cli("run", "s.py")
    assert (done.status, advice in done.err) == (2, True)


def test_output_has_a_scripts_arguments_and_nothing_of_networks_or_patience(cli, script):
    script("pass")
    assert "messages" not in cli("run", "s.py", "-o", "t.jsonl", "--", "-n", "a b").out
    shown = cli("show", "t.jsonl").out
    assert "args     -n 'a b'" in shown
    assert "patience" not in shown
