import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import dsim
from dsim_verify.user_code import load_code

for library in "fastapi", "flask", "httpx", "requests", "uvicorn", "websockets":
    pytest.importorskip(library)

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples" / "web"
SALE, CHAT = f"{EXAMPLES}/buyers.py:sale", f"{EXAMPLES}/chat.py:chat"
CRASH = ["at 70ms crash shop", "at 150ms restart shop"]
PAIRS = [
    ("fastapi", "requests"),
    ("fastapi", "async-httpx"),
    ("flask", "httpx"),
    ("flask", "aiohttp"),
]


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def search(seeds, faults, **options):
    return dsim.fuzz(load_code(SALE), seeds=seeds, faults=faults, options=options)


@pytest.mark.parametrize(("server", "client"), PAIRS)
def test_correct_shop_survives_a_crash(server, client):
    assert search(1, CRASH, server=server, client=client).verdict == "ok"


@pytest.mark.parametrize(
    ("server", "bug", "faults"), [("flask", "race", "none"), ("fastapi", "crash", CRASH)]
)
def test_planted_bug_sells_a_seat_twice(server, bug, faults):
    (failure,) = search(20, faults, server=server, bug=bug).failures
    assert failure.property == "no seat is sold twice"


@pytest.mark.parametrize("client", ["httpx", "async-httpx"])
def test_httpx_reuses_its_connection(client):
    dsim.run(load_code(SALE), options={"client": client}, trace="t.jsonl").assert_ok()
    assert Path("t.jsonl").read_text().count('"tcp":"connect"') == 2


def test_finding_replays_in_a_fresh_process():
    found = dsim.fuzz(load_code(SALE), seeds=20, options={"bug": "race"}, faults="none", out="out")
    words = ["replay", str(found.failures[0].trace), "--scenario", SALE, "--json"]
    done = subprocess.run(
        [sys.executable, "-c", "from dsim.cli.main import main; main()", *words],
        env={**os.environ, "PYTHONHASHSEED": "7"},
        capture_output=True,
    )
    assert json.loads(done.stdout)["verdict"] == "violated"


def test_newcomer_to_the_chat_misses_a_line_only_with_the_bug():
    chat = load_code(CHAT)
    assert dsim.fuzz(chat, seeds=5).verdict == "ok"
    (failure,) = dsim.fuzz(chat, seeds=40, options={"bug": True}, faults="none").failures
    assert "AssertionError" in failure.property
