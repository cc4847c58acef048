"""Holds dsim to docs/trace-format.md with the checker printed there, which imports none of it."""

import gzip
import re
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "trace-format.md"
CHECKER = re.search(r'title="check_chain.py"\n(.*?)```', PAGE.read_text("utf-8"), re.DOTALL)[1]


def check(path):
    # -S hides every installed package.
    command = [sys.executable, "-I", "-S", "-c", CHECKER, path]
    return subprocess.run(command, capture_output=True, text=True)


def test_twenty_lines_check_the_chain_of_a_real_run(cli):
    run = cli("run", "raft", "--duration", "1s", "--faults", "swarm", "-o", "t.jsonl.gz", "--json")
    assert len(CHECKER.splitlines()) <= 20
    assert check("t.jsonl.gz").stdout.split() == ["whole", str(run.json["steps"]), run.json["hash"]]

    lines = gzip.decompress(Path("t.jsonl.gz").read_bytes()).split(b"\n")
    lines[20] = lines[20].replace(b'"time":', b'"time":1')
    Path("altered.jsonl").write_bytes(b"\n".join(lines))
    assert "step 20 is altered" in check("altered.jsonl").stderr
