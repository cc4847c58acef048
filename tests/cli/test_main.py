import subprocess
import sys

import pytest
from typer.main import get_command

import dsim
from dsim.cli.main import app


def test_version(cli):
    done = cli("--version")
    assert (done.status, done.out) == (0, f"dsim {dsim.__version__}\n")


@pytest.mark.parametrize("name", get_command(app).commands)
def test_every_help_has_an_example(cli, name):
    done = cli(name, "--help")
    assert done.status == 0
    assert f"dsim {name}" in done.out.partition("Example")[2]


@pytest.mark.parametrize("arguments", ["nope", "run", "replay", "replay missing.jsonl", "list -x"])
def test_bad_usage_is_status_2(cli, arguments):
    done = cli(*arguments.split())
    assert (done.status, done.out) == (2, "")
    assert done.err
    assert "Traceback" not in done.err


def test_fault_in_dsim_does_not_look_like_a_violation(cli, monkeypatch):
    monkeypatch.setattr("dsim.explore.runner.Run.execute", lambda *_: 1 / 0)
    done = cli("run", "raft")
    assert done.status == 70
    assert "fault in dsim" in done.err


def test_start_up_does_not_import_simpy():
    code = "import sys, dsim.cli.main; print('simpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
