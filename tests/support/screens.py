"""One page of each kind, for the tests that look at every screen."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager

from dsim.cli.main import dispatch

TABS = "[role=tab]"
MAIN = "from dsim.cli.main import main; main()"


def _call(process, f, asked, answered):
    entry = {"process": process, "f": f}
    return [{**entry, "type": "invoke", "value": asked}, {**entry, "type": "ok", "value": answered}]


def _stale_read():
    writes = [entry for n in range(20) for entry in _call(n % 3, "write", n, n)]
    return [*writes, *_call(1, "read", None, 3)]


def _write_skew(size):
    """Each transaction misses the write of the next."""

    def transaction(n, read):
        return [["r", n, read], ["append", (n + 1) % size, 1]]

    calls = [_call(n, "txn", transaction(n, None), transaction(n, [])) for n in range(size)]
    return [call[0] for call in calls] + [call[1] for call in calls]


def _frames(node, drift):
    states = [{"x": n + drift * (n > 5)} for n in range(9)]
    return [
        {"node": node, "event": "frame", "frame": n, "checksum": str(state), "state": state}
        for n, state in enumerate(states)
    ]


def write_pages(folder):
    """Gives each page's path by its name."""
    logs = {
        "a-history-with-a-name-as-long-as-a-test-gives": (_stale_read(), "register"),
        "cycle": (_write_skew(5), "list-append"),
        "frames": (_frames("p1", 0) + _frames("p2", 1), "netcode"),
    }
    for name, (entries, _) in logs.items():
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(it) + "\n" for it in entries))
    runs = {"raft": "raft --seed 3 --nodes 9 --duration 600ms", "game": "rollback --duration 300ms"}
    for name, words in runs.items():
        dispatch(["run", *words.split(), "-o", str(folder / f"{name}.jsonl")])
    pages = {name: folder / f"{name}.html" for name in (*runs, *logs)}
    for name, page in pages.items():
        model = ["--model", logs[name][1]] if name in logs else []
        assert dispatch(["view", str(page.with_suffix(".jsonl")), "-o", str(page), *model]) == 0
    return pages


@contextmanager
def playground():
    """Gives its address."""
    command = [sys.executable, "-c", MAIN, "play", "--no-open", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.send_signal(signal.SIGTERM)
