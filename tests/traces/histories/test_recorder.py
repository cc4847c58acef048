import asyncio
import json
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import dsim


@pytest.fixture
def path(tmp_path):
    return tmp_path / "history.jsonl"


def entries(path, *names):
    lines = map(json.loads, path.read_text().splitlines()[1:])
    return [tuple(line.get(name) for name in names) for line in lines]


def python(code, *arguments, **options):
    command = [sys.executable, "-c", f"import dsim, os, sys\n{code}", *arguments]
    return subprocess.run(command, capture_output=True, text=True, **options)


def test_the_invocation_is_in_the_file_first_and_values_are_copied(path):
    value = [1, (2, {"a": True})]
    with dsim.Recorder(path) as recorder:
        with recorder.operation("write", value, key=0) as op:
            assert entries(path, "type") == [("invoke",)]
            value.clear()
            op.ok()
        recorder.note("pause", "n1")
    assert entries(path, "process", "type", "key", "value") == [
        (0, "invoke", 0, [1, [2, {"a": True}]]),
        (0, "ok", 0, [1, [2, {"a": True}]]),
        ("nemesis", "info", None, "n1"),
    ]


@pytest.mark.parametrize(
    ("error", "outcome", "swallowed"),
    [
        (TimeoutError, "info", True),
        (ConnectionRefusedError, "fail", True),
        (ValueError, "info", False),
        (KeyboardInterrupt, "info", False),
        (asyncio.CancelledError, "info", False),
    ],
)
def test_an_exception_completes_the_operation(path, error, outcome, swallowed):
    escaped = False
    with dsim.Recorder(path, info=OSError, fail=[ConnectionRefusedError]) as recorder:
        try:
            with recorder.operation("write", 1):
                raise error
        except error:
            escaped = True
    assert escaped != swallowed
    assert entries(path, "type", "error")[1] == (outcome, error.__name__)


@pytest.mark.parametrize("body", [lambda op: None, lambda op: op.ok(), lambda op: op.ok(b"1")])
@pytest.mark.parametrize("call", [("read",), ("read", ["x", None]), ("take",)])
def test_a_read_without_a_usable_result_never_saw_nil(path, call, body):
    recorder = dsim.Recorder(path, fail=Exception)
    with recorder, pytest.raises(dsim.UsageError), recorder.operation(*call) as op:
        body(op)
    assert entries(path, "type") == [("invoke",), ("info",)]


def nested(levels):
    return [nested(levels - 1)] if levels else 0


def test_what_cannot_be_read_back_is_refused_before_the_operation(path):
    cycle = []
    cycle.append(cycle)
    with dsim.Recorder(path) as recorder:
        for value in (b"x", {1}, {1: 2}, float("nan"), 10**4000, cycle, nested(100), object()):
            with pytest.raises(dsim.UsageError, match="the value of write cannot be recorded"):
                recorder.operation("write", value, process="c")
        assert entries(path) == []
        for value in (nested(99), 10**4000 - 1, "\udc80\n\u2028"):
            recorder.operation("write", value, process="c").ok()
            recorder.operation("read").ok(value)
    assert dsim.check_history(path)


def test_a_process_never_has_two_open_operations(path):
    with dsim.Recorder(path) as recorder:
        recorder.operation("read", process=1)
        outer = recorder.operation("read")
        recorder.operation("read").info()
        recorder.operation("read")
        for taken in (0, 1, " :Nemesis", True):
            with pytest.raises(dsim.UsageError):
                recorder.operation("read", process=taken)
        outer.fail()
        with pytest.raises(dsim.UsageError, match="completed twice"):
            outer.ok(1)
        recorder.operation("read")
    invoked = [process for process, type in entries(path, "process", "type") if type == "invoke"]
    assert invoked == [1, 0, 2, 3, 0]


@pytest.mark.parametrize(("cached", "verdict"), [(False, "ok"), (True, "violated")])
def test_threads_with_tasks_give_a_true_history(path, cached, verdict):
    store = {}
    barrier = threading.Barrier(4)

    async def client(recorder, name):
        for n in range(20):
            with recorder.operation("write", f"{name}.{n}") as op:
                await asyncio.sleep(0)
                store["x"] = f"{name}.{n}"
                op.ok()
            with recorder.operation("read") as op:
                seen = f"{name}.0" if cached else store["x"]
                await asyncio.sleep(0)
                op.ok(seen)

    async def thread(recorder, name):
        barrier.wait()
        await asyncio.gather(client(recorder, f"{name}a"), client(recorder, f"{name}b"))

    with dsim.Recorder(path) as recorder, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: asyncio.run(thread(recorder, name)), range(4)))
    assert set(entries(path, "process")) == {(n,) for n in range(8)}
    assert dsim.check_history(path).verdict == verdict


def test_an_earlier_history_is_kept_unless_asked(path):
    path.write_text("earlier")
    with pytest.raises(dsim.UsageError, match="already exists"):
        dsim.Recorder(path)
    with pytest.raises(dsim.UsageError, match="cannot be written"):
        dsim.Recorder(path.parent / "missing" / "history.jsonl")
    assert path.read_text() == "earlier"
    recorder = dsim.Recorder(path, overwrite=True)
    recorder.close()
    with pytest.raises(dsim.UsageError, match="closed"):
        recorder.operation("read")
    assert dsim.check_history(path).verdict == "unknown"
    assert list(path.parent.iterdir()) == [path]


def test_a_killed_process_leaves_its_open_write_as_info(path, cli):
    code = """
recorder = dsim.Recorder(sys.argv[1])
assert "simpy" not in sys.modules
with recorder.operation("write", 1):
    recorder.operation("read").ok(1)
    os.kill(os.getpid(), 9)
"""
    assert python(code, path).returncode == -9
    assert len(entries(path)) == 3
    assert cli("verify", path).status == 0


def test_a_recording_cut_at_any_byte_is_judged_by_its_whole_lines(path, cli):
    with dsim.Recorder(path) as recorder:
        recorder.operation("write", {"a": "}"}).ok()
        recorder.operation("read").ok(12)
        recorder.operation("write", 3)
    whole = path.read_bytes()
    for size in range(whole.index(b"\n"), len(whole)):
        path.write_bytes(whole[:size])
        result = dsim.check_history(path)
        lines = whole[: size + 1].count(b"\n")
        assert result.verdict == ("violated" if lines >= 5 else "unknown")
        is_cut = b"\n" not in whole[size - 1 : size + 1]
        assert any(f"line {lines + 1} is cut" in text for text in result.warnings) == is_cut
    path.write_bytes(whole[:-9])
    done = cli("verify", path)
    assert done.status == 1
    assert "cut short" in done.out + done.err
    for damaged in (whole[:-9] + b"\n" + whole, whole.replace(b'"value":3', b'"value":?')):
        path.write_bytes(damaged)
        assert cli("verify", path).status == 2


def test_nothing_runs_or_is_written_after_the_disk_was_full(path):
    code = """
import resource
recorder = dsim.Recorder(sys.argv[1])
limits = resource.getrlimit(resource.RLIMIT_FSIZE)
for most in (100, limits[0]):
    resource.setrlimit(resource.RLIMIT_FSIZE, (most, limits[1]))
    try:
        recorder.operation("write", 1)
    except dsim.UsageError as error:
        print(error)
recorder.close()
"""
    done = python(code, path)
    assert done.stdout.count("cannot be written") == 2
    assert "cannot be written" in done.stderr
    assert path.stat().st_size == 100
    assert any("cut short" in text for text in dsim.check_history(path).warnings)


def test_another_process_cannot_use_the_recorder(path):
    code = """
with dsim.Recorder(sys.argv[1]) as recorder, recorder.operation("write", 1) as op:
    if not os.fork():
        recorder.operation("read")
    os.wait()
    op.ok()
"""
    assert "belongs to the process" in python(code, path).stderr
    assert entries(path, "type") == [("invoke",), ("ok",)]
    with dsim.Recorder(path, overwrite=True) as recorder, pytest.raises(dsim.UsageError):
        pickle.dumps(recorder)
