import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

import dsim


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(**files):
    for name, text in files.items():
        Path(f"{name}.py").write_text(dedent(text))


def run(*programs, **settings):
    def scenario(sim):
        network = dsim.Network(sim)
        for name, program in zip("abc", programs, strict=False):
            network.host(name, program)

    return dsim.run(scenario, **settings)


REPORT = """
    import atexit, sys, threading, time
    atexit.register(print, "at exit")
    print(__name__, __package__, sys.argv[1:], repr(sys.path[0]), repr(sys.stdin.read()))
    print(sys.modules["__main__"].__dict__ is globals(), __spec__ and __spec__.name)
    threading.Thread(target=threading.Event().wait, daemon=True).start()
    threading.Thread(target=lambda: (time.sleep(0.01), print("joined"))).start()
"""


@pytest.mark.parametrize("words", [["report.py"], ["-m", "report"], ["-c", dedent(REPORT)]])
def test_program_prints_what_real_python_prints(words, capsys):
    write(report=REPORT)
    words = [*words, "one", "--two"]
    real = subprocess.run([sys.executable, *words], capture_output=True, text=True, input="")
    run(dsim.program(*words)).assert_ok()
    assert capsys.readouterr().out == real.stdout


def test_hosts_share_no_modules_even_if_both_wait_within_an_import(capsys):
    write(
        store="""
            import dataclasses, os, time
            time.sleep(1)
            seen = [os.environ["ROLE"]]
            @dataclasses.dataclass
            class Item:
                name: "str"
        """,
        app="""
            import os, pickle, sys, time, store
            os.environ["CHANGED"] = sys.argv[1]
            time.sleep(1)
            item = pickle.loads(pickle.dumps(store.Item("x")))
            print(store.seen, os.environ["CHANGED"], type(item) is store.Item)
        """,
    )
    run(*(dsim.program("app.py", n, env={"ROLE": n}) for n in "12")).assert_ok()
    assert sorted(capsys.readouterr().out.splitlines()) == ["a: ['1'] 1 True", "b: ['2'] 2 True"]


def test_threads_that_import_one_module_wait_for_each_other():
    write(
        slow="import time; time.sleep(1); value = 1",
        app="""
            import threading
            def use():
                import slow
                assert slow.value == 1
            for _ in range(3):
                threading.Thread(target=use).start()
        """,
    )
    for seed in range(5):
        run(dsim.program("app.py"), seed=seed).assert_ok()


def test_restart_within_an_import_begins_afresh(capsys):
    write(slow="import time; print('importing'); time.sleep(2)", app="import slow; print('up')")
    run(dsim.program("app.py"), faults=["at 1s crash a", "at 2s restart a"]).assert_ok()
    assert capsys.readouterr().out.split() == ["importing", "importing", "up"]


def test_process_is_as_it_was_after_a_run(monkeypatch):
    write(counted="n = 0", app="import counted, os; assert counted.n == 0; os.environ['X_'] = '1'")
    monkeypatch.syspath_prepend(Path.cwd())
    counted = __import__("counted")
    monkeypatch.setitem(sys.modules, "counted", sys.modules.pop("counted"))
    counted.n = 5
    before = sys.argv[:], sys.path[:], sys.stdout, sys.modules["__main__"], dict(os.environ)
    run(dsim.program("app.py")).assert_ok()
    assert before == (sys.argv, sys.path, sys.stdout, sys.modules["__main__"], dict(os.environ))
    assert sys.modules["counted"] is counted


def test_module_that_a_program_puts_in_by_hand_is_its_own():
    code = """
        import sys, types
        assert "made_up" not in sys.modules and hasattr(sys.modules["pytest"], "raises")
        sys.modules["pytest"] = sys.modules["made_up"] = types.ModuleType("made_up")
    """
    run(dsim.program("-c", dedent(code)), dsim.program("-c", dedent(code))).assert_ok()
    assert "made_up" not in sys.modules
    assert sys.modules["pytest"] is pytest


def test_installed_package_is_shared_unless_it_is_named_fresh(monkeypatch):
    monkeypatch.setattr("iniconfig.mark", 1, raising=False)
    code = "import iniconfig; assert not hasattr(iniconfig, 'mark')"
    assert run(dsim.program("-c", code)).verdict == "violated"
    run(dsim.program("-c", code, fresh=["iniconfig"]), trace="t.jsonl").assert_ok()
    assert '"fresh":["iniconfig"]' in Path("t.jsonl").read_text()


def test_urandom_in_an_import_follows_the_seed(capsys):
    write(key="import os; print(os.urandom(8).hex())")
    for seed in 1, 1, 2:
        run(dsim.program("-c", "import key"), seed=seed)
    first, again, other = capsys.readouterr().out.split()
    assert first == again != other


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("import sys; sys.exit(3)", "exited with status 3."),
        ("import sys; sys.exit('no luck')", "exited with status 1: no luck"),
        ("import os\ntry: os._exit(4)\nfinally: os._exit(0)", "exited with status 4."),
        ("from os import _exit; import atexit; atexit.register(_exit, 5)", "exited with status 5."),
        ("import sys; sys.exit(256)", None),
        ("import os; os._exit(0); 1 / 0", None),
    ],
)
def test_status_other_than_0_is_a_violation(code, message):
    found = [each.message for each in run(dsim.program("-c", code)).violations]
    assert found == ([f"python -c {message}"] if message else [])


@pytest.mark.parametrize(
    ("words", "settings", "cause"),
    [
        ((), {}, "begins with a path"),
        (("absent.py",), {}, "no such file"),
        (("-c", "def f(:"), {}, "line 1: SyntaxError"),
        (("-m", "absent"), {}, "cannot start: No module named absent"),
        (("-c", "import absent"), {}, "Install it"),
        (("-c", "", 80), {}, "is a string"),
        (("-c", ""), {"env": {"PORT": 80}}, "takes strings"),
        (("-c", ""), {"fresh": ["absent"]}, "no package of that name"),
        (("-c", ""), {"fresh": ["threading"]}, "cannot be fresh"),
    ],
)
def test_program_that_cannot_start_is_refused(words, settings, cause):
    with pytest.raises(dsim.UsageError, match=cause):
        run(dsim.program(*words, **settings))


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="it starts a process, which is refused")
def test_thread_pool_of_multiprocessing_can_use_its_pipe():
    __import__("multiprocessing.pool")  # It then keeps copies of the real functions.
    code = """
        import gc
        from multiprocessing.pool import ThreadPool
        with ThreadPool(2) as pool:
            assert pool.map(abs, [-1, 2]) == [1, 2]
        pool.join()
        del pool
        gc.collect()  # Its pipe is closed only when it is collected.
    """
    run(dsim.program("-c", dedent(code))).assert_ok()
