"""Changed histories of transactions and of Jepsen's workloads, and the folders that hold them."""

from collections.abc import Callable
from random import Random
from typing import Any

from fuzz_readers_case import INPUT, OUTPUT, Case
from fuzz_readers_mutations import mutate_text, renamed, saved
from fuzz_readers_texts import (
    changed,
    edn,
    edn_lines,
    entries_of,
    jepsen_log,
    json_array,
    json_lines,
)

Operations = list[tuple[str, Any, Any]]


def _txn(*steps: list[Any]) -> tuple[str, Any, Any]:
    return "txn", [[f, key, None if f == "r" else value] for f, key, value in steps], list(steps)


_APPENDS = [
    _txn(["append", 1, 1], ["r", 2, []]),
    _txn(["r", 1, [1]], ["append", 2, 1]),
    _txn(["append", 1, 2], ["r", 1, [1, 2]]),
    _txn(["r", 2, [1]], ["r", 1, [1]]),
]
_WRITES = [
    _txn(["w", 1, 1], ["r", 2, None]),
    _txn(["r", 1, 1], ["w", 2, 1]),
    _txn(["w", 1, 2], ["r", 1, 2]),
    _txn(["r", 2, 1], ["r", 1, 1]),
]
_ADDS: Operations = [("add", 1, 1), ("add", 2, 2), ("read", None, 3), ("final-read", None, 3)]
_ELEMENTS: Operations = [("add", 1, 1), ("read", None, [1]), ("add", 2, 2), ("read", None, [1, 2])]
_TRANSFER = {"from": 0, "to": 1, "amount": 2}
_WORKLOADS: dict[str, Operations] = {
    **dict.fromkeys(("counter", "g-counter", "pn-counter"), _ADDS),
    **dict.fromkeys(("set-full", "g-set"), _ELEMENTS),
    "broadcast": [("broadcast", 1, 1), ("read", None, [1]), ("final-read", None, [1])],
    "bank": [
        ("read", None, {"0": 5, "1": 5}),
        ("transfer", _TRANSFER, _TRANSFER),
        ("read", None, {"0": 3, "1": 7}),
    ],
    "unique-ids": [("generate", None, 1), ("generate", None, "b"), ("generate", None, [3])],
    "long-fork": [_txn(["w", 1, 1]), _txn(["w", 2, 1]), _txn(["r", 1, 1], ["r", 2, None])],
    "total-queue": [("enqueue", 1, 1), ("dequeue", None, 1), ("drain", None, [])],
    "owned-mutex": [("acquire", None, None), ("release", None, None)],
    "echo": [("echo", "a", {"echo": "a"}), ("echo", "b", {"echo": "b"})],
    "kafka": [
        ("assign", ["k"], ["k"]),
        ("send", [["send", "k", 7]], [["send", "k", [0, 7]]]),
        ("send", [["send", "k", 8]], [["send", "k", [1, 8]]]),
        ("poll", [["poll"]], [["poll", {"k": [[0, 7], [1, 8]]}]]),
    ],
}
_LEVELS = ("read-committed", "causal", "snapshot-isolation", "serializable", "strict-serializable")
# Each has a transaction that misses its own write, which no later line can mend.
_BROKEN_TEXTS = ("w(90,1,90,90)\nr(90,0,90,90)\n", "w 90 1\nw 90 2\nr 90 1\n=====\n")


def _commands(rng: Random, *flags: str) -> list[list[str]]:
    return [
        ["verify", INPUT, "--json"],
        ["verify", INPUT, *flags, "--counterexample", OUTPUT],
        ["view", INPUT, *flags * rng.randint(0, 1), "-o", OUTPUT],
    ]


def _some_entries(rng: Random, operations: Operations) -> list[Any]:
    kept = [each for each in operations if rng.random() < 0.85] or operations
    entries = entries_of(rng, rng.sample(kept, len(kept)) if rng.random() < 0.5 else kept, 10)
    timed = [entry | {"time": 1000 * at, "node": "n1"} for at, entry in enumerate(entries)]
    return rng.choice((entries, timed))


def _changed(rng: Random, entries: list[Any], write: Callable[[list[Any]], str]) -> bytes:
    """Most single changes stop at the reader. One that is made throughout reaches the checker."""
    if rng.random() < 0.3 or not entries:
        return changed(rng, entries or [{}], write)
    values = renamed(rng, [entry["value"] for entry in entries])
    pairs = zip(entries, values, strict=True)
    return saved(rng, write([entry | {"value": value} for entry, value in pairs]))


def transactions(rng: Random) -> Case:
    model, operations = rng.choice((("list-append", _APPENDS), ("rw-register", _WRITES)))
    entries = _some_entries(rng, operations)
    # Elle's abridged forms.
    left_out = rng.choice(((), (), ("f",), ("process",), ("f", "process")))
    entries = [{name: it for name, it in each.items() if name not in left_out} for each in entries]
    if rng.random() < 0.25:
        entries = [entry for entry in entries if entry["type"] != "invoke"]
    flags = ("--model", model, "--level", rng.choice(_LEVELS))
    write = rng.choice((json_lines, edn_lines, json_array))
    return Case({INPUT: _changed(rng, entries, write)}, _commands(rng, *flags))


def plume(rng: Random) -> Case:
    is_bare, lines = rng.randrange(2), []
    for number, (_, _, steps) in enumerate(rng.sample(_WRITES, 4)):
        for f, key, value in steps:
            place = f"{number % 2},{rng.choice((number,) * 9 + (-1,))}"
            lines.append(
                f"{f} {key} {value or 0}" if is_bare else f"{f}({key},{value or 0},{place})"
            )
        lines += [rng.choice(("-----", "====="))] * is_bare
    text = mutate_text(rng, "\n".join(lines) + "\n")
    flags = ("--level", rng.choice(_LEVELS))
    case = Case({INPUT: saved(rng, text)}, _commands(rng, *flags))
    if rng.random() < 0.3:
        case.files[INPUT] = saved(rng, _BROKEN_TEXTS[is_bare] + text)
        case.never_ok = [["verify", INPUT, *flags]]
    return case


def workload(rng: Random) -> Case:
    model = rng.choice(list(_WORKLOADS))
    entries = _some_entries(rng, _WORKLOADS[model])
    if rng.random() < 0.2:
        entries = [entry | {"value": [rng.choice("ab"), entry["value"]]} for entry in entries]
    write = rng.choice((json_lines, json_lines, edn_lines, jepsen_log))
    return Case({INPUT: _changed(rng, entries, write)}, _commands(rng, "--model", model))


def store(rng: Random) -> Case:
    model, operations = rng.choice((("list-append", _APPENDS), ("bank", _WORKLOADS["bank"])))
    test = {"name": model, "workload": model, "consistency-models": ["serializable", "causal"]}
    test |= {"total-amount": 10, "negative-balances?": False}
    results = {"valid?": rng.random() < 0.5, "workload": {"valid?": True, "stats": {"count": 4}}}

    def log(tests: list[Any]) -> str:
        return "INFO jepsen.core Running test:\n" + edn(tests[0]).replace(", :", "\n :") + "\n"

    name, write = rng.choice((("test.edn", edn_lines), ("jepsen.log", log)))
    run = INPUT + rng.choice(("", "/latest", "/20300101T000000.000Z"))
    files = {
        f"{run}/history.edn": edn_lines(_some_entries(rng, operations)).encode(),
        f"{run}/{name}": changed(rng, [test], write),
        f"{run}/results.edn": changed(rng, [results], edn_lines),
    }
    return Case(files, _commands(rng))
