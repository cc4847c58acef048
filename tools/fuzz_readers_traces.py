"""Changed traces and bundles. Anyone can compute a chain, so most have good hashes."""

import gzip
import io
import json
import zipfile
from functools import cache
from hashlib import sha256
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

from fuzz_readers_case import INPUT, OUTPUT, Case
from fuzz_readers_mutations import BAIT, mutate_bytes, mutate_text, mutate_value, saved

import dsim
from dsim_traces import bundle, chain

GOLDEN = Path(__file__).resolve().parent.parent / "traces" / "golden"
SCENE = {
    "gravity": [0, -9.81, 0],
    "iterations": 2,
    "world_scale": 1,
    "max_speed": 20,
    "bodies": [
        {"name": "ground", "shape": "box", "size": [9, 1, 9], "fixed": True, "friction": 1},
        {"name": "beam", "shape": "box", "size": [4, 1, 1], "rotation": [0, 0, 9], "mass": 5},
        {"name": "player1", "shape": "sphere", "radius": 1, "position": [1, 3, 0], "density": 2},
        {"name": "ball", "shape": "sphere", "radius": 1, "velocity": [1, 0, 0], "spin": [0, 1, 0]},
    ],
    "joints": [
        {"kind": "hinge", "bodies": ["ground", "beam"], "anchor": [0, 1, 0], "axis": [0, 0, 1]},
        {"kind": "rope", "bodies": ["ball", "beam"], "length": 2},
    ],
}

_PLAN = ["at 20ms crash a follower for 20ms", "at 50ms lose 20% of messages for 30ms"]
_CLUSTER = {"nodes": 3, "clients": 2, "duration": "150ms", "interval": "30ms", "snapshot_every": 2}
_QUICK = {"election_min": "20ms", "election_max": "40ms", "heartbeat": "15ms"}
_GAME = {"duration": "250ms", "bodies": 16}
RUNS: dict[str, tuple[dict[str, Any], list[str]]] = {
    "raft": (_CLUSTER | _QUICK, _PLAN),
    "paxos": (_CLUSTER, ["at 40ms partition n1 | n2 n3 for 20ms"]),
    "multipaxos": (_CLUSTER | _QUICK, ["at 0s when a host writes, pause it for 5ms"]),
    "lockstep": (_GAME | {"bug": "unshared-rng", "checksum_every": 1}, []),
    "rollback": ({"duration": "250ms", "scene": SCENE, "resync_every": 4}, []),
    "authoritative": (_GAME, ["at 0s skew the clock of p1 by +1%"]),
    "prediction": (_GAME, []),
}
_PROGRAMS = ("race-shrunk", "greeter", "sockets", "files", "maelstrom", "write-skew", "oversized")
_CHOICES = {
    "draws": {"link n1 n2": [0.5], "node n1": [0.0]},
    "picks": {"threads n1": {"2:17:1": 3}},
    "branches": [{"after": 3, "seed": 1}, {"after": 9, "seed": 2}],
}
_READING = (
    ["verify", INPUT],
    ["verify", INPUT, "--json"],
    ["verify", INPUT, "--model", "kv", "--order"],
    ["show", INPUT],
    ["show", INPUT, "--json", "--kind", "deliver"],
    ["show", INPUT, "--past", "20", "--node", "n1", "--time", "1ms.."],
    ["diff", INPUT, "original"],
    ["diff", "original", INPUT, "--json"],
    ["replay", INPUT],
    ["replay", INPUT, "--json", "--until", "9"],
    ["view", INPUT, "-o", OUTPUT],
    ["view", INPUT, "-o", "-", "--steps", "9..30"],
    ["shrink", INPUT, "-o", OUTPUT, "--step-budget", "200"],
    ["run", "raft", "--duration", "50ms", "--faults", INPUT],
)


@cache
def recorded(scenario: str) -> str:
    options, plan = RUNS[scenario]
    with TemporaryDirectory() as folder:
        path = Path(folder, "trace.jsonl")
        dsim.run(scenario, seed=1, options=options, faults=plan, trace=path)
        return path.read_text("utf-8")


def records_of(text: str) -> list[Any]:
    """The lines of a trace without their hashes and seals."""
    return [json.loads("{" + line[chain.BODY_OFFSET :]) for line in text.split("\n") if line]


def resealed(header: Any, middle: list[Any], footer: Any) -> str:
    """A trace whose every hash, seal and count is right, whatever it holds."""
    lines = [chain.sealed_line(_body(header))]
    digest, notes, steps = chain.GENESIS, chain.GENESIS, 0
    for record in middle:
        body = _body(record)
        if isinstance(record, dict) and "note" in record:
            notes = chain.link(notes, digest + body)
            lines.append(chain.sealed_line(body))
        else:
            digest, steps = chain.link(digest, body), steps + 1
            lines.append(chain.step_line(body, digest))
    if isinstance(footer, dict):
        digests = {"header": sha256(_body(header)).hexdigest(), "notes": notes.hex()}
        footer = footer | digests | {"steps": steps, "hash": digest.hex()}
    return b"\n".join([*lines, chain.sealed_line(_body(footer)), b""]).decode()


def _body(record: Any) -> bytes:
    try:
        return chain.canonical(record)
    except TypeError:  # Too large or too deep for orjson.
        return json.dumps(record, sort_keys=True, separators=(",", ":")).encode()


def _forged(rng: Random, text: str) -> tuple[str, bool]:
    """Also says whether the steps changed."""
    header, *steps, footer = records_of(text)
    before = _bodies_of_steps(steps)
    for _ in range(rng.choice((1, 1, 2, 4))):
        match rng.randrange(10):
            case 0:
                header = mutate_value(rng, header)
            case 1 | 2 | 3 if isinstance(header, dict):
                part = rng.choice(("options", "options", "options", "faults", "checks", *_CHOICES))
                header[part] = mutate_value(rng, header.get(part, _CHOICES.get(part)))
                header["version"] = 2
            case 4:
                violation = {"property": "p", "step": 3, "message": "m", "time": 5, "details": {}}
                violation |= {"recorded": True, "traceback": "t"}
                violation |= {"evidence": [{"step": 2, "text": "e"}]}
                added = {"violations": [violation]} if rng.random() < 0.7 else {}
                footer = mutate_value(rng, footer | added if isinstance(footer, dict) else footer)
            case 5 if rng.random() < 0.3:
                note = mutate_value(rng, {"note": "n", "level": "INFO", "logger": "l"})
                steps.insert(rng.randrange(len(steps)), note)
            case _:
                at = rng.choice(rng.choice(_by_event(steps)))
                steps[at] = mutate_value(rng, steps[at])
    return resealed(header, steps, footer), _bodies_of_steps(steps) != before


def _bodies_of_steps(records: list[Any]) -> list[bytes]:
    return [_body(each) for each in records if not (isinstance(each, dict) and "note" in each)]


def _by_event(steps: list[Any]) -> list[list[int]]:
    """The positions of the steps, grouped so that a rare event is changed as often as any."""
    groups: dict[bytes, list[int]] = {}
    for at, step in enumerate(steps):
        for part in _body(step).split(b'"event":"')[1:] or [b""]:
            groups.setdefault(part.partition(b'"')[0], []).append(at)
    return list(groups.values())


def _commands(rng: Random, original: str) -> list[list[str]]:
    commands = rng.sample(_READING, 5)
    # Reporting a violation takes a whole search, which shrink's small budget stands in for.
    if '"violations":[]' in original[-1000:] and rng.random() < 0.3:
        commands.append(["report", INPUT, "-o", OUTPUT])
    return commands


def forged_trace(rng: Random) -> Case:
    original = recorded(rng.choice(list(RUNS)))
    text, steps_changed = _forged(rng, original)
    case = Case({INPUT: saved(rng, text), "original": original.encode()}, _commands(rng, original))
    if steps_changed:
        case.never_ok = [["diff", INPUT, "original"], ["replay", INPUT]]
    return case


def forged_program_trace(rng: Random) -> Case:
    """Has threads, sockets, files, signals or printed lines. Its code is never run."""
    original = gzip.decompress((GOLDEN / f"{rng.choice(_PROGRAMS)}.jsonl.gz").read_bytes())
    text, steps_changed = _forged(rng, original.decode())
    commands = [["verify", INPUT], ["show", INPUT], ["view", INPUT, "-o", OUTPUT]]
    case = Case({INPUT: saved(rng, text), "original": original}, [*commands, rng.choice(_READING)])
    case.never_ok = [["diff", INPUT, "original"]] * steps_changed
    return case


def damaged_trace(rng: Random) -> Case:
    original = recorded(rng.choice(list(RUNS)))
    data = mutate_text(rng, original).encode()
    if rng.random() < 0.5:
        data = mutate_bytes(rng, original.encode())
    case = Case({INPUT: data, "original": original.encode()}, _commands(rng, original))
    if _content(data) != _content(original.encode()):
        case.never_ok = [["verify", INPUT], ["diff", INPUT, "original"]]
    elif rng.random() < 0.5:
        case.files[INPUT] = mutate_bytes(rng, saved(rng, original))
    return case


def _content(data: bytes) -> object:
    try:
        return [json.loads(line) for line in data.splitlines() if line.strip()]
    except (ValueError, RecursionError):
        return None


def changed_explanation(rng: Random) -> Case:
    """Its trace is a script's, since `view` would explain that of a built-in scenario afresh."""
    trace = gzip.decompress((GOLDEN / "race-shrunk.jsonl.gz").read_bytes()).decode()
    curve = {
        "hash": records_of(trace)[-1]["hash"],
        "finding": "jump",
        "likelihood": [{"step": 0, "share": 0.1}, {"step": 3, "share": 0.9}],
        "jumps": [{"step": 3, "share": 0.9, "share_before": 0.1}],
    }
    text = json.dumps(mutate_value(rng, curve))
    manifest = {"format": bundle.FORMAT, "version": 1, "files": [bundle.SHRUNK, bundle.EXPLANATION]}
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr(bundle.MANIFEST, json.dumps(manifest))
        archive.writestr(bundle.SHRUNK, trace)
        archive.writestr(bundle.EXPLANATION, mutate_text(rng, text) if rng.random() < 0.2 else text)
    return Case({INPUT: packed.getvalue()}, [["view", INPUT, "-o", OUTPUT]])


def changed_bundle(rng: Random) -> Case:
    original = recorded(rng.choice(list(RUNS)))
    manifest: Any = {"format": bundle.FORMAT, "version": 1, "files": [bundle.SHRUNK]}
    change = rng.randrange(5)
    files = {
        bundle.MANIFEST: json.dumps(mutate_value(rng, manifest) if change == 0 else manifest),
        bundle.SHRUNK: _forged(rng, original)[0] if change == 1 else original,
        f"{bundle.SCENARIO_FOLDER}{BAIT}.py": "raise SystemExit(99)",
        f"../{BAIT}": "",
    }
    folder = rng.choice(("", "", "a/", "../", "/", "a\\", "\x1b[2J/"))
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in files.items():
            method = rng.choice((zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_DEFLATED))
            archive.writestr(zipfile.ZipInfo(folder + name), text, method)
    data = packed.getvalue()
    if change > 1:
        # The directory is at the end.
        keep = 0 if change == 2 else len(data) - 300
        data = data[:keep] + mutate_bytes(rng, data[keep:])
    return Case({INPUT: data, "original": original.encode()}, _commands(rng, original)[2:])
