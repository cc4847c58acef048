"""Writes operations as a Jepsen-style history."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from math import isfinite
from typing import Any

from dsim_traces.errors import UsageError
from dsim_traces.histories.pairing import client_of, shown
from dsim_traces.operations import Operation
from dsim_traces.output import write_whole

_BATCH = 4096
_KEYWORD = re.compile(r"[a-z][a-z0-9_?!-]*")
# A file with no entries is refused as empty, so no operations are written as this.
_NOTHING = {"process": "nemesis", "type": "info", "f": "none", "value": None}


def write_history(
    operations: Iterable[Operation], path: str | os.PathLike[str], *, real_time: bool = True
) -> None:
    """EDN if the name ends in .edn or .edn.gz, and otherwise JSON Lines."""
    is_edn = os.fspath(path).lower().removesuffix(".gz").endswith(".edn")
    line_of = _edn_line if is_edn else _json_line
    listed = list(operations)
    lines = map(line_of, entries(listed, real_time=real_time) if listed else [_NOTHING])
    write_whole(path, iter(lambda: "".join(islice(lines, _BATCH)).encode(), b""))


def entries(operations: Iterable[Operation], *, real_time: bool = True) -> Iterator[dict[str, Any]]:
    """Invocations and completions in the order of their ranks.

    An operation whose process is still busy, as rows allow, gets a process of its own.
    Without `real_time` there are only completions, which keep the order of each session.
    """
    ordered = list(operations)
    if not real_time:
        for op in sorted(ordered, key=lambda op: op.invoked):
            value = op.result if op.status == "ok" else op.value
            yield {"process": op.process, "type": op.status, "f": op.f, "value": value}
        return
    events = [(op.invoked, False, op) for op in ordered]
    events += [(op.completed, True, op) for op in ordered if op.completed is not None]
    events.sort(key=lambda event: event[:2])
    taken = {client_of(op.process, op.invoked_at) for op in ordered}
    busy: set[object] = set()
    renamed: dict[Operation, int] = {}
    spare = 0
    for _, completes, op in events:
        client = client_of(op.process, op.invoked_at)
        if completes:
            if op not in renamed:
                busy.discard(client)
        elif client in busy:
            while spare in taken:
                spare += 1
            taken.add(spare)
            renamed[op] = spare
        else:
            busy.add(client)
        entry: dict[str, Any] = {
            "process": renamed.get(op, op.process),
            "type": op.status if completes else "invoke",
            "f": op.f,
        }
        if op.key is not None:
            entry["key"] = op.key
        if op.final:
            entry["final?"] = True
        entry["value"] = op.result if completes and op.status == "ok" else op.value
        yield entry


def _json_line(entry: dict[str, Any]) -> str:
    return json.dumps(entry, separators=(",", ":"), default=_unwritable) + "\n"


def _edn_line(entry: dict[str, Any]) -> str:
    members = (
        f":{name} {_keyword(value) if name in ('type', 'f') else _edn(value)}"
        for name, value in entry.items()
    )
    return "{" + ", ".join(members) + "}\n"


def _keyword(name: object) -> str:
    return f":{name}" if isinstance(name, str) and _KEYWORD.fullmatch(name) else _edn(name)


def _edn(value: object) -> str:
    match value:
        case None:
            return "nil"
        case float() if not isfinite(value):
            return {"inf": "##Inf", "-inf": "##-Inf", "nan": "##NaN"}[repr(value)]
        case list() | tuple():
            return "[" + " ".join(map(_edn, value)) + "]"
        case dict():
            return "{" + ", ".join(f"{_keyword(k)} {_edn(v)}" for k, v in value.items()) + "}"
    return json.dumps(value, default=_unwritable)


def _unwritable(value: object) -> None:
    raise UsageError(f"{shown(value)} cannot be saved in a history: use JSON-like values")
