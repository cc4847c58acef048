import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "docs/examples/etcd.py"

needs_etcd = pytest.mark.skipif(
    not shutil.which("etcd"), reason="etcd is not installed (Debian's package is etcd-server)"
)


@contextmanager
def example(folder, *flags):
    """Runs it in a process group of its own, and sees that it leaves nothing behind."""
    scratch = folder / "scratch"
    scratch.mkdir()
    command = [sys.executable, EXAMPLE, folder / "history.jsonl", *flags]
    environment = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(command, env=environment, start_new_session=True) as process:
        try:
            yield process
        finally:
            process.terminate()
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    assert not list(scratch.iterdir())


@needs_etcd
def test_quorum_reads_verify(tmp_path, cli):
    with example(tmp_path) as process:
        assert process.wait() == 0
    assert cli("verify", "history.jsonl").status == 0
    entries = map(json.loads, Path("history.jsonl").read_text().splitlines())
    seen = Counter((entry["type"], entry["f"]) for entry in entries)
    assert seen["info", "pause"] == 3
    assert seen["ok", "write"] >= 30
    assert seen["ok", "read"]


@needs_etcd
def test_serializable_reads_are_stale(tmp_path, cli):
    with example(tmp_path, "--serializable") as process:
        assert process.wait() == 1
    done = cli("verify", "history.jsonl")
    assert done.status == 1
    assert "No order explains read" in done.out


@needs_etcd
def test_ctrl_c_during_the_faults_cleans_up(tmp_path, cli):
    history = tmp_path / "history.jsonl"
    with example(tmp_path) as process:
        while not (history.exists() and '"pause"' in history.read_text()):
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    # The file is whole, but no read may have succeeded this early.
    assert cli("verify", history).status in (0, 3)


def test_without_etcd_the_example_says_what_to_install(tmp_path):
    command = [sys.executable, EXAMPLE, tmp_path / "history.jsonl"]
    environment = os.environ | {"PATH": str(tmp_path)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 2
    assert "etcd-server" in done.stderr
    assert not list(tmp_path.iterdir())
