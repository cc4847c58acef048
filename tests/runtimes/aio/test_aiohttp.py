import json
import os
import subprocess
import sys
from pathlib import Path

EXAMPLE = f"{Path(__file__).parents[3] / 'docs/examples/http_retry.py'}:payments"


def dsim(*arguments, folder, hash_seed):
    command = [sys.executable, "-c", "from dsim.cli.main import main; main()", *arguments, "--json"]
    variables = os.environ | {"PYTHONHASHSEED": hash_seed}
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True)
    return json.loads(done.stdout)


def test_aiohttp_talks_through_a_partition_and_replays_in_a_fresh_process(tmp_path):
    (tmp_path / "plan.txt").write_text("at 50ms isolate bank, at 1s heal")
    flags = ["--deduplicate", "--faults", "plan.txt", "-o", "t.jsonl"]
    recorded = dsim("run", EXAMPLE, *flags, folder=tmp_path, hash_seed="1")
    replayed = dsim("replay", "t.jsonl", "--scenario", EXAMPLE, folder=tmp_path, hash_seed="2")
    assert (replayed["verdict"], replayed["hash"]) == ("ok", recorded["hash"])
    trace = (tmp_path / "t.jsonl").read_text()
    assert '"event":"retry"' in trace
    assert trace.count('"event":"receipt"') == 10
