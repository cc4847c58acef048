from pathlib import Path

import pytest

import dsim
from dsim.runs.replay import recipe_of
from dsim_traces.reader import TraceReader
from dsim_traces.source import Source

CODE = """
from pathlib import Path
from typing import Annotated, Any
import dsim

def words(given):
    return given.read_text().split() if isinstance(given, Path) else given

def level(sim, rooms: Annotated[Any, dsim.Option(load=words)] = None):
    sim.timer(1, lambda: None)
    sim.always("no cellar", lambda: "cellar" not in (rooms or ()))
"""


@pytest.fixture
def level(cli):
    Path("levels.py").write_text(CODE)
    Path("rooms.txt").write_text("hall cellar")
    return "levels.py:level"


def header_of(trace):
    with Source(trace) as source:
        return TraceReader(source).header


def test_a_trace_holds_the_files_content_and_replays_without_it(cli, level):
    assert cli("run", level, "--rooms", "rooms.txt", "-o", "t.jsonl").status == 1
    Path("rooms.txt").unlink()
    assert header_of("t.jsonl").options == {"rooms": ["hall", "cellar"]}
    assert cli("replay", "t.jsonl", "--scenario", level).status == 1


def test_programs_name_a_file_or_give_its_content(level):
    for rooms in ("rooms.txt", Path("rooms.txt"), ["cellar"]):
        assert dsim.run(level, options={"rooms": rooms}).verdict == "violated"
        assert dsim.fuzz(level, seeds=range(1), options={"rooms": rooms}).verdict == "violated"
    assert dsim.run(level, options={"rooms": "none"}).verdict == "ok"


def test_fuzz_names_the_file_in_the_commands_that_it_prints(cli, level):
    done = cli("fuzz", level, "--rooms", "rooms.txt", "--seeds", "0..1", "--jobs", "1")
    assert done.status == 1
    assert "--rooms rooms.txt" in done.out


def test_a_file_that_a_header_names_is_never_read(level):
    dsim.run(level, trace="t.jsonl")
    header = header_of("t.jsonl")
    header.options["rooms"] = "rooms.txt"
    with pytest.raises(dsim.UsageError, match="opens no file that a trace names"):
        recipe_of(header, level)
