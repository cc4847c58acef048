"""Changed histories, event logs, fault plans and scenes."""

import csv
import io
import json
from collections.abc import Callable
from random import Random
from typing import Any

from fuzz_readers_case import INPUT, OUTPUT, Case
from fuzz_readers_mutations import mutate_bytes, mutate_text, mutate_value, saved
from fuzz_readers_traces import GOLDEN, RUNS, SCENE, recorded, records_of

# For each model: operations as function, input and output. No order allows the first two.
_OPERATIONS: dict[str, list[tuple[str, Any, Any]]] = {
    "register": [("write", 1, 1), ("read", None, 2), ("write", 3, 3), ("read", None, 3)],
    "cas-register": [("write", 1, 1), ("read", None, 2), ("cas", [1, 4], [1, 4]), ("write", 1, 1)],
    "multi-register": [
        ("txn", [["write", "x", 1]], [["write", "x", 1]]),
        ("txn", [["read", "x", None]], [["read", "x", 2]]),
        ("txn", [["write", "x", 3], ["read", "y", None]], [["write", "x", 3], ["read", "y", None]]),
    ],
    "kv": [("put", "a", "a"), ("get", None, "b"), ("append", "c", "c"), ("put", "d", "d")],
    "mutex": [("acquire", None, None), ("acquire", None, None), ("release", None, None)],
    "set": [("add", 1, 1), ("read", None, [2]), ("contains", 1, True), ("remove", 1, 1)],
    "fifo-queue": [("enqueue", 1, 1), ("dequeue", None, 2), ("enqueue", 3, 3)],
    "unordered-queue": [("enqueue", 1, 1), ("dequeue", None, 2), ("enqueue", 3, 3)],
}
_BROKEN = {
    "raft": [{"node": node, "event": "leader", "term": 900} for node in "ab"],
    "paxos": [{"node": node, "event": "apply", "index": 900, "value": node} for node in "ab"],
}


def edn(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f":{name} {edn(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return json.dumps(value).replace(",", "").replace("null", "nil").replace(":", "")
    return "nil" if value is None else json.dumps(value)


def json_lines(entries: list[Any]) -> str:
    return "".join(json.dumps(entry) + "\n" for entry in entries)


def edn_lines(entries: list[Any]) -> str:
    return "".join(edn(entry) + "\n" for entry in entries)


def jepsen_log(entries: list[Any]) -> str:
    return "".join(
        f"INFO  jepsen.util - {edn(entry.get('process'))}\t:{entry.get('type')}\t"
        f":{entry.get('f')}\t{edn(entry.get('value'))}\n"
        for entry in entries
        if isinstance(entry, dict)
    )


def table(rows: list[Any]) -> str:
    rows = [row for row in rows if isinstance(row, dict)]
    names = list(dict.fromkeys(name for row in rows for name in row))
    text = io.StringIO()
    cells = [[row.get(name, "") for name in names] for row in rows]
    csv.writer(text, lineterminator="\n").writerows(
        [cell if isinstance(cell, str) else json.dumps(cell) for cell in row]
        for row in [names, *cells]
    )
    return text.getvalue()


def json_array(entries: list[Any]) -> str:
    return json.dumps(entries, indent=1)


def changed(rng: Random, values: list[Any], write: Callable[[list[Any]], str]) -> bytes:
    """Changes the values, their text, or the bytes of that."""
    level, times = rng.randrange(10), rng.choice((1, 1, 1, 2, 3))
    for _ in range(times if level < 6 else 0):
        at = rng.randrange(len(values))
        values = [*values[:at], mutate_value(rng, values[at]), *values[at + 1 :]]
    text = write(values)
    for _ in range(times if 6 <= level < 9 else 0):
        text = mutate_text(rng, text)
    return mutate_bytes(rng, saved(rng, text)) if level == 9 else saved(rng, text)


def entries_of(rng: Random, operations: list[tuple[str, Any, Any]], first: int) -> list[Any]:
    """One operation after another if `first` is 0, and otherwise overlapping."""
    entries: list[Any] = []
    for process, (f, value, result) in enumerate(operations, first):
        ending = rng.choice(("ok", "ok", "ok", "info", "fail")) if first else "ok"
        invocation = {"process": process, "type": "invoke", "f": f, "value": value}
        entries.insert(len(entries) - rng.randint(0, bool(first and entries)), invocation)
        entries.append({"process": process, "type": ending, "f": f, "value": result})
    return entries


def history(rng: Random) -> Case:
    model = rng.choice(list(_OPERATIONS))
    operations = rng.choices(_OPERATIONS[model], k=rng.randint(1, 7))
    verify = ["verify", INPUT, "--model", model]
    entries = entries_of(rng, operations, 10)
    commands = [
        ["verify", INPUT, "--json", "--order"],
        [*verify, "--counterexample", OUTPUT],
        rng.choice(([*verify, "--order"], ["view", INPUT, "-o", OUTPUT])),
    ]
    write = rng.choice((json_lines, edn_lines, jepsen_log))
    match rng.randrange(4):
        case 0:
            # Nothing that comes later can mend a history.
            start = write(entries_of(rng, _OPERATIONS[model][:2], 0))
            text = start + mutate_text(rng, write(entries))
            return Case({INPUT: saved(rng, text)}, commands, [[*verify, "--no-independent"]])
        case 1:
            clock = rng.choice((int, float, "2024-01-01T00:00:{:02}Z".format))
            rows = [
                {"process": at % 3, "f": f, "key": "k", "input": value, "output": result}
                | {"call": clock(2 * at), "return": clock(2 * at + 3), "status": "ok"}
                for at, (f, value, result) in enumerate(operations)
            ]
            return Case({INPUT: changed(rng, rows, rng.choice((table, table, write)))}, commands)
        case 2:
            entries = [entry | {"value": [rng.choice("ab"), entry["value"]]} for entry in entries]
    return Case({INPUT: changed(rng, entries, rng.choice((write, write, json_array)))}, commands)


def event_log(rng: Random) -> Case:
    scenario = rng.choice(list(RUNS))
    model = {"raft": "raft", "paxos": "paxos", "multipaxos": "paxos"}.get(scenario, "netcode")
    events = [
        {"node": step.get("node"), **effect}
        for step in records_of(recorded(scenario))[1:-1]
        for effect in step["effects"]
        if effect.get("event") not in (None, "invoke", "ok", "fail", "info", "poses", "scene")
    ]
    # A rare event is changed as often as any.
    name = rng.choice(sorted({event["event"] for event in events}))
    rare = rng.choice([at for at, event in enumerate(events) if event["event"] == name])
    events[rare] = mutate_value(rng, events[rare])
    verify = ["verify", INPUT, "--model", model]
    commands = [verify, ["verify", INPUT, "--json"]]
    if model in _BROKEN and rng.random() < 0.3:
        text = json_lines(_BROKEN[model]) + mutate_text(rng, json_lines(events))
        return Case({INPUT: saved(rng, text)}, commands, [verify])
    writers = [json_lines, json_lines, json_array]
    if model == "netcode" and rng.random() < 0.3:
        writers = [table]
    write = rng.choice(writers)
    data = changed(rng, events, write) if rng.random() < 0.4 else saved(rng, write(events))
    return Case({INPUT: data}, commands)


def plan(rng: Random) -> Case:
    name = rng.choice(("plan", "plan-hosts"))
    if rng.random() < 0.5:
        lines = (GOLDEN / f"{name}.txt").read_text("utf-8").splitlines(keepends=True)
        data = saved(rng, mutate_text(rng, "".join(rng.sample(lines, 2))))
    else:
        faults = map(json.loads, (GOLDEN / f"{name}.json").read_text("utf-8").splitlines())
        early = [fault | {"at": fault["at"] // 10} for fault in faults]
        data = changed(rng, rng.sample(early, 2), rng.choice((json_lines, json_array)))
    run = ["run", "raft", "--nodes", "3", "--duration", "1s", "--interval", "500ms"]
    if name == "plan-hosts":
        run = ["run", f"{GOLDEN / 'systems.py'}:files"]
    return Case({INPUT: data}, [[*run, "--faults", INPUT, "-o", OUTPUT]])


def _toml(scenes: list[Any]) -> str:
    def members(part: Any) -> str:
        items = part.items() if isinstance(part, dict) else ()
        return "".join(f"{name} = {json.dumps(value)}\n" for name, value in items)

    scene = scenes[0] if scenes and isinstance(scenes[0], dict) else {}
    lists = [name for name in ("bodies", "joints") if isinstance(scene.get(name), list)]
    return members({name: value for name, value in scene.items() if name not in lists}) + "".join(
        f"[[{name}]]\n{members(part)}" for name in lists for part in scene[name]
    )


def scene(rng: Random) -> Case:
    write = rng.choice((_toml, lambda scenes: "".join(json.dumps(one, indent=1) for one in scenes)))
    run = ["run", rng.choice(("rollback", "prediction")), "--duration", "150ms"]
    return Case({INPUT: changed(rng, [SCENE], write)}, [[*run, "--scene", INPUT, "-o", OUTPUT]])
