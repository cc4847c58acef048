"""What is left when a write fails, is interrupted or is killed."""

import io
import json
import os
import subprocess
import sys
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import pytest

from dsim_traces.output import Output, write_whole

resource = pytest.importorskip("resource")

SCENARIO = """
import os
import dsim

def count(sim, ending="violation"):
    def counter():
        for number in range(40):
            yield sim.timeout(dsim.MS)
            sim.emit("counted", text=str(number) * 2000)
        if ending == "kill":
            import ctypes  # dsim refuses os._exit.
            ctypes.CDLL(None)._exit(9)
        raise KeyboardInterrupt if ending == "interrupt" else ValueError
    sim.process(counter())
"""
RUN = ("run", "count.py:count")
WRITERS = {
    "run": (*RUN, "-o"),
    "shrink": ("shrink", "trace", "--scenario", RUN[1], "--step-budget", 1, "-o"),
    "view": ("view", "history", "-o"),
    "report": ("report", "trace", "-o"),
    "verify": ("verify", "history", "--counterexample"),
}


@pytest.fixture
def cli(cli, monkeypatch):
    # A limit on the size of files would cut cached bytecode short too.
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("count.py").write_text(SCENARIO)
    entries = [
        {"process": 0, "type": type, "f": f, "value": value}
        for f, value in (("write", 1), ("read", 2))
        for type in ("invoke", "ok")
    ]
    Path("history").write_text(json.dumps(entries))
    return cli


@contextmanager
def disk_of(size_bytes):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def program(*arguments, **streams):
    code = "from dsim.cli.main import main; main()"
    return subprocess.run([sys.executable, "-c", code, *arguments], **streams)


@pytest.mark.parametrize("name", WRITERS)
def test_a_full_disk_keeps_the_earlier_file_and_leaves_nothing_that_passes(cli, name):
    cli(*RUN, "-o", "trace")
    Path("old").write_text("earlier")
    before = set(Path().iterdir())
    for target in ("old", "new"):
        with disk_of(100):
            done = cli(*WRITERS[name], target)
        assert (done.status, "File too large" in done.err) == (2, True)
    assert Path("old").read_text() == "earlier"
    left = set(Path().iterdir()) - before
    assert {path.name for path in left} <= (
        {"old.partial", "new"} if name in ("run", "shrink") else set()
    )
    assert all(cli("verify", path).status == 2 for path in left)


def test_an_interrupted_run_keeps_the_earlier_file_and_its_own_steps(cli):
    Path("old.gz").write_text("earlier")
    assert cli(*RUN, "--ending", "interrupt", "-o", "old.gz").status == 130
    assert Path("old.gz").read_text() == "earlier"
    assert "cut short after step 4" in cli("verify", "old.gz.partial").err


def test_a_killed_run_keeps_the_earlier_file_and_leaves_no_whole_trace(cli):
    Path("old").write_text("earlier")
    assert program(*RUN, "--ending", "kill", "-o", "old").returncode == 9
    assert Path("old").read_text() == "earlier"
    done = cli("verify", "old.partial")
    assert (done.status, "cut short after step" in done.err) == (2, True)


def test_a_file_that_must_be_whole_has_no_name_until_it_is(tmp_path):
    def parts():
        yield b"start"
        assert [path.name for path in tmp_path.iterdir()] == ["new.partial"]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_whole(tmp_path / "new", parts())
    assert list(tmp_path.iterdir()) == []


def test_a_private_file_stays_private_when_it_is_replaced(tmp_path):
    (tmp_path / "t").touch(0o600)
    Output(tmp_path / "t").finish()
    assert (tmp_path / "t").stat().st_mode & 0o777 == 0o600


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_output_that_cannot_be_written_looks_like_neither_a_violation_nor_a_fault(cli):
    with Path("/dev/full").open("wb", buffering=0) as full:
        closed = {"preexec_fn": lambda: os.close(1)}
        assert program("show", "absent", stderr=full, **closed).returncode == 2
        with redirect_stdout(io.TextIOWrapper(full, "utf-8")):
            done = cli("verify", "history")
    assert done.status == 2
    assert done.err.startswith("error: the output cannot be written: No space")


def test_a_closed_pipe_ends_a_command_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    done = program("--version", stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")
