"""Histories of transactions from a small database with many versions, as Jepsen would save them."""

import random
from collections.abc import Iterator
from typing import Any

CLIENTS = 10
LIVE_KEYS = 10
WRITES_PER_KEY = 32
TIMEOUT_SHARE = 0.002


def generate(count: int, level: str, lists: bool = True) -> Iterator[dict[str, Any]]:
    """`level` is serializable, snapshot-isolation or read-committed."""
    rng = random.Random(1)
    live, issued = list(range(LIVE_KEYS)), [0] * LIVE_KEYS
    stored: list[list[int]] = [[] for _ in live]
    processes = list(range(CLIENTS))
    running: dict[int, tuple[list[list[Any]], dict[int, int]]] = {}
    while count or running:
        client = rng.randrange(CLIENTS)
        entry: dict[str, Any] = {"process": processes[client], "type": "invoke", "f": "txn"}
        if client in running:
            steps, snapshot = running.pop(client)
            answer = _finish(steps, snapshot, stored, level, lists, rng)
            if rng.random() < TIMEOUT_SHARE:
                processes[client] += CLIENTS
                yield entry | {"type": "info", "value": steps}
            else:
                yield entry | {"type": "ok" if answer else "fail", "value": answer or steps}
        elif count:
            count -= 1
            steps = []
            for _ in range(rng.randint(1, 4)):
                key = live[slot := rng.randrange(LIVE_KEYS)]
                if rng.random() < 0.5:
                    steps.append(["r", key, None])
                    continue
                issued[key] += 1
                steps.append(["append" if lists else "w", key, issued[key]])
                if issued[key] == WRITES_PER_KEY:
                    live[slot] = len(stored)
                    issued.append(0)
                    stored.append([])
            running[client] = steps, {key: len(stored[key]) for _, key, _ in steps}
            yield entry | {"value": steps}


def _finish(
    steps: list[list[Any]],
    snapshot: dict[int, int],
    stored: list[list[int]],
    level: str,
    lists: bool,
    rng: random.Random,
) -> list[list[Any]] | None:
    written: dict[int, list[int]] = {key: [] for action, key, _ in steps if action != "r"}
    if level == "snapshot-isolation" and any(len(stored[key]) > snapshot[key] for key in written):
        return None
    answer = []
    for action, key, value in steps:
        if action != "r":
            written[key].append(value)
            answer.append([action, key, value])
            continue
        own = written.get(key, [])
        stale = level == "snapshot-isolation" or (
            level == "read-committed" and not own and rng.random() < 0.5
        )
        seen = stored[key][: snapshot[key] if stale else None] + own
        answer.append([action, key, seen if lists else [None, *seen][-1]])
    for key, values in written.items():
        stored[key] += values
    return answer
