from pathlib import Path
from textwrap import dedent

import pytest

from dsim.runs import hash_seed


@pytest.fixture(autouse=True)
def _in_this_process(monkeypatch):
    """The sample nodes go through no set of strings, so any hash seed will do."""
    monkeypatch.setattr(hash_seed, "has_fixed_hash_seed", lambda source: False)


@pytest.fixture
def nodes():
    return Path(__file__).parents[1] / "support" / "maelstrom_nodes"


@pytest.fixture
def write_node(tmp_path):
    """The code can use `answer(line)`, which gives the line with which an echo node replies."""

    def write(code, first_line=""):
        path = tmp_path / "node.py"
        path.write_text(first_line + dedent(PRELUDE) + dedent(code))
        return path

    return write


PRELUDE = """
    import asyncio, fileinput, json, os, select, sys, threading, time
    def answer(line, **changes):
        message = json.loads(line)
        body = message["body"]
        reply = {"type": body["type"] + "_ok", "in_reply_to": body["msg_id"]}
        if body["type"] == "echo":
            reply = {**reply, "echo": body["echo"], **changes}
        return json.dumps({"src": message["dest"], "dest": message["src"], "body": reply})
"""
