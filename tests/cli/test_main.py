import re
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

import dsim
from dsim.cli.main import program

COMMANDS = get_command(program()).commands


def test_version(cli):
    done = cli("--version")
    assert (done.status, done.out) == (0, f"dsim {dsim.__version__}\n")


@pytest.mark.parametrize("name", COMMANDS)
def test_every_help_has_an_example_with_flags_that_exist(cli, name):
    done = cli(name, "--help")
    example = done.out.partition("Example: ")[2].partition("\n\n")[0].split()
    assert (done.status, example[:2]) == (0, ["dsim", name])
    # Given the example's scenario, the help lists its flags too.
    flags = cli(*example[1:3], "--help").out.partition("Options:")[2].replace(",", " ").split()
    assert {word for word in example if word.startswith("-")} <= set(flags)


def test_a_flag_has_one_form_in_every_command_and_is_in_the_reference():
    reference = (Path(__file__).parents[2] / "docs/commands.md").read_text("utf-8")
    forms = {}
    for name, command in COMMANDS.items():
        section = reference.partition(f"\n## {name}\n")[2].partition("\n## ")[0]
        assert section, name
        for option in command.params:
            if (flag := option.opts[0]).startswith("--"):
                # What --out names differs by command.
                form = option.opts, None if flag == "--out" else option.metavar
                assert forms.setdefault(flag, form) == form, name
                assert option.help, (name, flag)
                named = re.findall(r"[` ](-[a-z-]+)", section)
                assert {"--json", *named} & set(option.opts), (name, flag)


@pytest.mark.parametrize("arguments", ["nope", "run", "replay", "replay missing.jsonl", "list -x"])
def test_bad_usage_is_status_2(cli, arguments):
    done = cli(*arguments.split())
    assert (done.status, done.out) == (2, "")
    assert done.err
    assert "Traceback" not in done.err


def test_fault_in_dsim_does_not_look_like_a_violation(cli, monkeypatch):
    monkeypatch.setattr("dsim.runs.runner.Run.execute", lambda *_: 1 / 0)
    done = cli("run", "raft")
    assert done.status == 70
    assert "fault in dsim" in done.err


def test_start_up_does_not_import_simpy():
    code = "import sys, dsim.cli.main as cli; cli.program(); print('simpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
