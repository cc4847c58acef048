import json
import subprocess
import sys
from pathlib import Path

import pytest

import dsim
from dsim_verify.user_code import load_code

pytest.importorskip("sqlalchemy")
pytest.importorskip("aiosqlite")

EXAMPLE = f"{Path(__file__).parents[2] / 'docs/examples/sqlalchemy_orders.py'}:orders"
CRASHES = [[f"at {ms}ms crash shop for 1ms"] for ms in range(22, 46, 3)]


def test_a_sale_that_is_cut_in_half_is_found_and_replays_in_a_fresh_process(tmp_path):
    trace = tmp_path / "run.jsonl"
    orders = load_code(EXAMPLE)  # A function is run once. A name is repeated until caches settle.
    failing = (plan for plan in CRASHES if dsim.run(orders, faults=plan).violations)
    results = (dsim.run(EXAMPLE, faults=plan, trace=trace) for plan in failing)
    failed = next(result for result in results if result.violations)
    assert "items are gone" in failed.violations[0].message
    command = [Path(sys.executable).with_name("dsim"), "replay", trace, "--json"]
    done = subprocess.run([*command, "--scenario", EXAMPLE], capture_output=True, text=True)
    replayed = json.loads(done.stdout)
    assert (replayed["verdict"], replayed["hash"]) == ("violated", failed.hash)


def test_a_sale_in_one_transaction_raises_no_alarm():
    orders = load_code(EXAMPLE)
    for plan in CRASHES[:4]:
        dsim.run(orders, faults=plan, options={"atomic": True}).assert_ok()
    assert not Path("shop.db").exists()
