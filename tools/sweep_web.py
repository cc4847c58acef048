"""Tries the web examples under swarm faults, with every server and client.

Correct code must raise no alarm. Each planted bug must be found, and the last finding of the warm
worker must replay in a fresh process that starts with another hash seed.
"""

import json
import os
import subprocess
import sys
import tempfile
from argparse import ArgumentParser
from collections.abc import Iterator
from itertools import product
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parent.parent / "docs" / "examples" / "web"
SERVERS = ("fastapi", "flask")
CLIENTS = ("requests", "httpx", "async-httpx", "aiohttp")


def cases() -> Iterator[tuple[str, list[str], bool]]:
    """CODE, its flags, and whether they plant a bug."""
    for server, client, bug in product(SERVERS, CLIENTS, ("none", "race", "crash")):
        flags = ["--server", server, "--client", client, "--bug", bug]
        yield "buyers.py:sale", flags, bug != "none"
    yield "chat.py:chat", ["--set", "bug=false"], False
    yield "chat.py:chat", ["--set", "bug=true"], True


def dsim(*words: str, hash_seed: str) -> dict:
    command = [sys.executable, "-P", "-c", "from dsim.cli.main import main; main()", *words]
    environment = {**os.environ, "PYTHONHASHSEED": hash_seed}
    done = subprocess.run([*command, "--json"], env=environment, capture_output=True, text=True)
    if not done.stdout:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def sweep(name: str, flags: list[str], has_bug: bool, seeds: int) -> bool:
    code = str(EXAMPLES / name)
    with tempfile.TemporaryDirectory() as out:
        search = ["--seeds", f"0..{seeds}", "--jobs", "1", "--keep-going", "--out", out]
        found = dsim("fuzz", code, *search, *flags, hash_seed="1")
        failures = found["failures"]
        recorded = [failure["trace"] for failure in failures if failure["trace"]][-1:]
        replays = [
            dsim("replay", t, "--scenario", code, hash_seed="2")["verdict"] for t in recorded
        ]
    is_right = replays == ["violated"] if has_bug else found["verdict"] == "ok"
    broken = sorted({failure["property"] for failure in failures})
    seen = f"{found['verdict']}, seeds {[failure['seed'] for failure in failures][:8]} {broken}"
    print("right" if is_right else "WRONG", name, *flags, seen, *replays, flush=True)
    return is_right


def main() -> None:
    parser = ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument(
        "words", nargs="*", help="only cases with all of these, such as: flask race"
    )
    parser.add_argument("--seeds", type=int, default=200)
    arguments = parser.parse_args()
    chosen = [case for case in cases() if {case[0], *case[1]}.issuperset(arguments.words)]
    if not chosen:
        parser.error("no case has all of those words")
    results = [sweep(*case, arguments.seeds) for case in chosen]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
