import json
import os
import subprocess
import sys

import pytest

from dsim.runs.program_users import uses_programs

SCENARIO = """
import dsim

def s(sim):
    code = "import time\\nfor n, w in enumerate(set('abcdefgh')): time.sleep(n * ord(w))"
    dsim.Network(sim).host("a", dsim.program("-c", code))
"""


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("import dsim as d\nd.program('a.py')", True),
        ("from dsim import program as start", True),
        ("from kit.hosts import server", True),
        ("import kit.outer", True),
        ("import dsim, kit, s\nother.program()  # dsim.program", False),
        ("def (", False),
    ],
)
def test_use_is_found_in_the_file_and_in_what_it_imports(tmp_path, text, expected):
    (tmp_path / "kit").mkdir()
    (tmp_path / "kit" / "hosts.py").write_text("import dsim\nserver = dsim.program('a.py')")
    (tmp_path / "kit" / "outer.py").write_text("from . import hosts")
    (tmp_path / "s.py").write_text(text)
    assert uses_programs("s.py:f") is uses_programs("s:f") is expected


def test_program_that_goes_through_a_set_replays_under_any_hash_seed(tmp_path):
    def dsim(*words, hash_seed):
        command = [sys.executable, "-c", "from dsim.cli.main import main; main()", *words, "--json"]
        variables = {**os.environ, "PYTHONHASHSEED": hash_seed}
        return json.loads(subprocess.run(command, env=variables, capture_output=True).stdout)

    (tmp_path / "s.py").write_text(SCENARIO)
    recorded = dsim("run", "s.py:s", "-o", "t.jsonl", hash_seed="1")
    replayed = dsim("replay", "t.jsonl", "--scenario", "s.py:s", hash_seed="2")
    assert (replayed["verdict"], replayed["hash"]) == ("ok", recorded["hash"])
