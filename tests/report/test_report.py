import gzip
import re
import shlex
import zipfile
from pathlib import Path

import pytest

from dsim.report import contents

GOLDEN = Path(__file__).parents[2] / "traces" / "golden"

SCENARIO = """
import dsim

def case(sim, note: str = ""):
    def node(host):
        host.send({name!r}, {payload!r})
        yield host.receive()
        {ending}

    dsim.Network(sim).host({name!r}, node)
"""


@pytest.fixture(autouse=True)
def sender(monkeypatch):
    monkeypatch.setattr(contents, "DEFAULT_BUDGET", 300)
    monkeypatch.setattr("dsim.viewer.turning.STEP_BUDGET", 1_000)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, "/home/wilhelmina")
    monkeypatch.setenv("USER", "wilhelmina")
    monkeypatch.setenv("API_TOKEN", "hunter22")


@pytest.fixture
def failing(cli):
    flags = ("--nodes", 3, "--duration", "1s", "--bug", "skip-log-check")
    found = cli("fuzz", "raft", "--seeds", "0..999", "--jobs", 1, *flags, "--json").json
    return Path(found["failures"][0]["trace"])


@pytest.fixture
def record(cli):
    def run(*flags, name="n1", payload="hello", ending="raise ValueError('no')"):
        Path("mine.py").write_text(SCENARIO.format(name=name, payload=payload, ending=ending))
        assert cli("run", "mine.py:case", "-o", "run.jsonl", *flags).status == 1

    return run


def entries(path="bug.zip"):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def commands(summary):
    return [shlex.split(line)[1:] for line in summary.split("\n") if line.startswith("dsim ")]


def test_summary_is_in_the_bundle_and_its_commands_reproduce(cli, failing):
    made = cli("report", failing, "-o", "bug.zip")
    assert made.status == 0
    assert entries()["summary.md"] == made.out
    assert entries().keys() >= {"shrunk.jsonl", "original.jsonl", "page.html"}
    assert entries()["original.jsonl"] == gzip.decompress(failing.read_bytes()).decode()
    assert [cli(*command).status for command in commands(made.out)] == [1, 1]


def test_same_input_gives_the_same_bytes(cli, failing):
    cli("report", failing, "-o", "a/bug.zip")
    cli("report", failing, "-o", "b/bug.zip")
    assert Path("a/bug.zip").read_bytes() == Path("b/bug.zip").read_bytes()
    with zipfile.ZipFile("a/bug.zip") as archive:
        assert {entry.date_time[0] for entry in archive.infolist()} == {1980}


def test_every_command_opens_the_golden_bundle(cli):
    path = GOLDEN / "report.zip"
    assert cli("replay", path).status == cli("verify", path).status == 1
    assert cli("show", path).status == cli("view", path, "-o", "page.html").status == 0
    assert cli("diff", path, f"{path}#original").status == 4
    assert cli("shrink", path, "-o", "small.jsonl", "--step-budget", 100).status == 0
    assert cli("run", "raft", "--duration", "1s", "--faults", path).status == 0
    assert {each.name for each in Path().iterdir()} == {"page.html", "small.jsonl"}


def test_users_trace_is_shrunk_only_with_its_scenario(cli, record):
    record()
    assert "`--scenario` was not given" in cli("report", "run.jsonl", "-o", "bug.zip").out
    made = cli("report", "run.jsonl", "-o", "bug.zip", "--scenario", "mine.py:case", "--json").json
    assert made["shrunk"]
    assert "scenario/mine.py" not in entries()
    assert cli(*commands(made["summary"])[0]).status == 1


def test_scenario_goes_in_on_request_and_is_not_run(cli, record):
    record()
    flags = ("report", "run.jsonl", "-o", "bug.zip", "--include-scenario")
    assert cli(*flags).status == 2
    cli(*flags, "--scenario", "mine.py:case")
    assert entries()["scenario/mine.py"] == Path("mine.py").read_text()
    assert "runs no code" in cli("replay", "bug.zip").err


def test_trace_that_no_longer_reproduces_is_bundled(cli, record):
    record()
    Path("fixed.py").write_text(SCENARIO.format(name="n1", payload="hello", ending="pass"))
    made = cli("report", "run.jsonl", "-o", "bug.zip", "--scenario", "fixed.py:case")
    assert "no longer reproduces" in made.out
    assert cli("verify", "bug.zip").status == 1


def test_trace_that_is_cut_short_stays_so(cli, failing):
    Path("cut.gz").write_bytes(failing.read_bytes()[:-500])
    assert "cut short after step" in cli("report", "cut.gz", "-o", "bug.zip").out
    assert cli("show", "bug.zip", "--json").json["cut_short"]
    assert cli("verify", "bug.zip").status == 2


def test_private_text_outside_the_chain_is_redacted(cli, record):
    record("--note", "/home/wilhelmina/x by Wilhelmina, hunter22", ending="raise OSError(note)")
    made = cli("report", "run.jsonl", "-o", "wilhelmina.zip", "--scenario", "mine.py:case")
    assert "OSError: ~/x by USER, <env>" in made.out
    assert not re.search("wilhelmina|hunter22", str(entries("wilhelmina.zip")), re.IGNORECASE)
    assert "warning" not in made.err
    assert cli("replay", "wilhelmina.zip", "--scenario", "mine.py:case").status == 1


def test_private_text_in_a_step_is_warned_of(cli, record):
    record(payload={"path": "/home/wilhelmina/x", "by": "a\nwilhelmina"})
    made = cli("report", "run.jsonl", "-o", "bug.zip")
    assert "holds your home path, first in step" in made.err
    assert "holds your user name, first in step" in made.err
    assert "wilhelmina" not in made.out


def test_markup_stays_inside_fences(cli, record):
    markup = "EVIL\n```\n@team <img src=x> | \x1b[2J\r````\n# EVIL"
    record(name=markup, payload={markup: markup}, ending=f"raise ValueError({markup!r})")
    summary = cli("report", "run.jsonl", "-o", "bug.zip").out
    fence, outside = None, []
    for line in summary.split("\n"):
        if fence:
            fence = None if line.strip().startswith(fence) else fence
        elif opening := re.match("`{3,}", line):
            fence = opening[0]
        else:
            outside.append(line)
    assert "@team" in summary
    assert not re.search("EVIL|@team|<img", "".join(outside))
    assert "### Versions" in outside
    assert "\x1b" not in entries()["summary.md"]


def test_summary_fits_an_issue(cli, record):
    record(payload="x" * 100_000, ending="raise ValueError(('y' * 500 + '\\n') * 500)")
    assert len(cli("report", "run.jsonl", "-o", "bug.zip").out) < 65_536


def test_what_does_not_fit_is_left_out_and_named(cli, failing, monkeypatch):
    files = cli("report", failing, "-o", "bug.zip", "--json").json["files"]
    with zipfile.ZipFile("bug.zip") as archive:
        room = archive.getinfo("shrunk.jsonl").compress_size + 100
    monkeypatch.setattr(contents, "MAX_ATTACHMENT_BYTES", contents._RESERVED_BYTES + room)
    made = cli("report", failing, "-o", "bug.zip")
    assert set(files) - entries().keys() == {"original.jsonl", "page.html"}
    assert "The original trace is left out" in made.out
    assert [cli(*command).status for command in commands(made.out)] == [1]


def test_only_trace_that_does_not_fit_keeps_its_start(cli, monkeypatch):
    cli("run", "raft", "--duration", "6s", "-o", "long.jsonl")
    monkeypatch.setattr(contents, "MAX_ATTACHMENT_BYTES", contents._RESERVED_BYTES + 10_000)
    made = cli("report", "long.jsonl", "-o", "bug.zip", "--json").json
    assert commands(made["summary"]) == [["replay", "bug.zip", "--rerun"]]
    assert 0 < cli("show", "bug.zip", "--json").json["steps"] < made["steps"]


def test_failure_leaves_earlier_files(cli):
    earlier = (GOLDEN / "report.zip").read_bytes()
    Path("bug.zip").write_bytes(earlier)
    Path("junk").write_text("junk")
    assert cli("report", "junk", "-o", "bug.zip").status == 2
    assert cli("report", "bug.zip#original", "-o", "bug.zip").status == 2
    assert cli("shrink", "bug.zip#original", "-o", "bug.zip").status == 2
    assert Path("bug.zip").read_bytes() == earlier


def test_logged_lines_are_kept_and_redacted(cli, record):
    record(ending="import logging; logging.warning('in /home/wilhelmina/x'); raise ValueError")
    cli("report", "run.jsonl", "-o", "bug.zip", "--scenario", "mine.py:case")
    for name in "bug.zip", "bug.zip#original":
        assert "log WARNING root: in ~/x" in cli("show", name).out
        assert cli("replay", name, "--scenario", "mine.py:case").status == 1


@pytest.mark.parametrize("code", ["primary_backup.py:replicated", "tag.py:rollback"])
def test_the_scenarios_file_is_the_users_even_if_dsim_made_the_function(cli, code):
    scenario = f"{GOLDEN.parents[1] / 'docs/examples'}/{code}"
    cli("run", scenario, "--duration", "50ms", "-o", "t.jsonl")
    flags = "--scenario", scenario, "--include-scenario", "--json"
    files = cli("report", "t.jsonl", "-o", "b.zip", *flags).json["files"]
    assert f"scenario/{code.partition(':')[0]}" in files
