import json
import os
import runpy
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import dsim

EXAMPLE = Path(__file__).parents[2] / "docs/examples/postgres.py"

pytestmark = pytest.mark.skipif(
    not runpy.run_path(str(EXAMPLE))["find_programs"](),
    reason="PostgreSQL is not installed (Debian's package is postgresql)",
)


def recorded(path, isolation):
    """Runs the example, and sees that it leaves no process and no file behind."""
    # Not under tmp_path, which the server's own user cannot enter when the tests run as root.
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o711)
        command = [sys.executable, EXAMPLE, path, "--isolation", isolation]
        environment = os.environ | {"TMPDIR": scratch}
        with subprocess.Popen(
            command, env=environment, start_new_session=True, stdout=subprocess.PIPE, text=True
        ) as process:
            printed = process.communicate()[0]
        with pytest.raises(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        assert not list(Path(scratch).iterdir())
    entries = [json.loads(line) for line in path.read_text().splitlines()]
    return process.returncode, printed, [each for each in entries if each["f"] == "txn"]


def test_repeatable_read_shows_write_skew_and_is_snapshot_isolation(tmp_path):
    status, printed, entries = recorded(path := tmp_path / "history.jsonl", "repeatable-read")
    assert status == 1
    assert "G2-item" in printed
    assert dsim.check_history(path, "list-append", level="snapshot-isolation")
    # The staged pair is enough, whatever the clients after it did.
    assert dsim.check_history(entries[:4], level="serializable").verdict == "violated"


def test_serializable_refuses_one_of_the_same_two_transactions(tmp_path):
    status, printed, entries = recorded(tmp_path / "history.jsonl", "serializable")
    assert (status, printed.split()[-1]) == (0, "ok")
    assert [entry["type"] for entry in entries[:4]] == ["invoke", "invoke", "ok", "fail"]
