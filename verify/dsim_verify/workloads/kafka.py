"""Append-only logs with offsets, as Jepsen's Kafka test and Maelstrom's kafka workload record them.

Offsets may have gaps. So a poll skips only if some send or poll shows a message in between.
"""

from bisect import bisect_right
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from dsim_traces.operations import Operation
from dsim_traces.steps import Json
from dsim_verify.linearizability.spec import MisfitError
from dsim_verify.linearizability.values import frozen, shown
from dsim_verify.workloads.final_reads import is_cut_short
from dsim_verify.workloads.functions import is_list
from dsim_verify.workloads.part import Part, Proof, ended

CONSISTENT = "consistent offsets"
DUPLICATE = "no duplicate messages"
UNEXPECTED = "no unexpected messages"
LOST = "no lost writes"
UNSEEN = "no unseen writes"
SENDS = "monotonic sends"
POLLS = "monotonic polls"
SKIP = "no skipped messages"


class _Record(NamedTuple):
    """One message, as a send or a poll showed it. A send may not have learned its offset."""

    kind: str
    key: Hashable
    offset: int | None
    message: Hashable
    op: Operation


@dataclass(slots=True)
class _Log:
    at: dict[int, _Record] = field(default_factory=dict)
    # `at`'s keys, in order.
    offsets: list[int] = field(default_factory=list)
    # By message.
    places: dict[Hashable, dict[int, _Record]] = field(default_factory=dict)
    sends: dict[Hashable, list[_Record]] = field(default_factory=dict)
    polled: dict[Hashable, _Record] = field(default_factory=dict)
    furthest_poll: _Record | None = None


def check_kafka(part: Part) -> None:
    records = {op: list(_records(op)) for op in part.operations}
    logs: dict[Hashable, _Log] = {}
    for each in records.values():
        for record in each:
            _enter(part, logs.get(record.key) or logs.setdefault(record.key, _Log()), record)
    polls = [op for op in part.having(("poll", "txn"), "ok") if _has_poll(op)]
    last_send = max(
        (ended(op) for op in part.having(("send", "txn"), "ok") if op.f == "send"), default=-1
    )
    final_poll = polls[-1] if polls and polls[-1].invoked > last_send else None
    final_poll = None if is_cut_short(part) else final_poll
    for log in logs.values():
        part.watch()
        log.offsets = sorted(log.at)
        part.exercised |= bool(log.polled)
        _check_sources(part, log)
        _check_delivery(part, log, final_poll)
    _check_clients(part, records, logs)
    for op in part.having(("send", "txn"), "info"):
        # It took effect, but a history keeps no offsets for it, so the rest cannot be placed.
        if len({each.message in logs[each.key].polled for each in records[op]}) > 1:
            part.undecided.append("polls gave only some messages of a transaction that timed out")
            break
    part.facts |= {"keys": len(logs), "polled": sum(len(log.polled) for log in logs.values())}
    if any(len({record.kind for record in each}) > 1 for each in records.values()):
        part.undecided.append(
            "some transactions both send and poll, whose isolation is not checked"
        )


def _has_poll(op: Operation) -> bool:
    return any(step[0] == "poll" for step in op.result)


def _records(op: Operation) -> Iterator[_Record]:
    if op.f not in ("send", "poll", "txn"):
        return
    is_ok = op.status == "ok"
    steps = op.result if is_ok else op.value
    if steps is None and op.f == "poll" and not is_ok:
        return
    for step in steps if is_list(steps) else [None]:
        match step:
            case ["send", key, message] if not is_ok:
                yield _Record("send", _key(key), None, frozen(message), op)
            case ["send", key, [int(offset) | (None as offset), message]]:
                yield _Record("send", _key(key), offset, frozen(message), op)
            case ["send", key, message] if not is_list(message):
                yield _Record("send", _key(key), None, frozen(message), op)
            case ["poll"] | ["poll", None]:
                pass
            case ["poll", dict(batches)] if all(map(_is_batch, batches.values())):
                for key, batch in batches.items() if is_ok else ():
                    name = _key(key)
                    for place, message in batch:
                        yield _Record("poll", name, place, frozen(message), op)
            case _:
                raise MisfitError(
                    'kafka needs [["send", key, [offset, message]]] or '
                    f'[["poll", {{key: [[offset, message], ...]}}]], not {shown(steps)}',
                    op,
                )


def _is_batch(batch: Json) -> bool:
    return is_list(batch) and all(is_list(pair, 2) and type(pair[0]) is int for pair in batch)


def _key(key: Json) -> str:
    """As text, since JSON turns the keys of a poll's map into strings."""
    return str(key)


def _enter(part: Part, log: _Log, record: _Record) -> None:
    kind, key, offset, message, op = record
    if kind == "send":
        log.sends.setdefault(message, []).append(record)
    if offset is None:
        return
    if kind == "poll":
        if ended(op) < ended(log.polled.setdefault(message, record).op):
            log.polled[message] = record
        if log.furthest_poll is None or offset > (log.furthest_poll.offset or 0):
            log.furthest_poll = record
    log.places.setdefault(message, {}).setdefault(offset, record)
    if (other := log.at.setdefault(offset, record)).message != message:
        both = f"{shown(other.message)} and {shown(message)}"
        text = f"Offset {offset} of key {shown(key)} holds both {both}."
        part.refute(CONSISTENT, text, other.op, op)


def _named(record: _Record) -> str:
    place = "" if record.offset is None else f" at offset {record.offset}"
    return f"{shown(record.message)}{place} of key {shown(record.key)}"


def _check_sources(part: Part, log: _Log) -> None:
    for message, places in log.places.items():
        sends = [record.op for record in log.sends.get(message, ())]
        possible = [op for op in sends if op.status != "fail"]
        if len(places) > max(len(possible), 1):
            first, *_, last = places.values()
            text = f"The message {_named(first)} is also at offset {last.offset}."
            part.refute(DUPLICATE, text, *possible, *(record.op for record in places.values()))
        poll = log.polled.get(message)
        if poll and not (possible and possible[0].invoked < ended(poll.op)):
            why = "its send failed or had not begun" if sends else "nobody sent it"
            part.refute(UNEXPECTED, f"A poll gave {_named(poll)}, but {why}.", *sends[:1], poll.op)


def _check_delivery(part: Part, log: _Log, final_poll: Operation | None) -> None:
    furthest = log.furthest_poll
    # Clients that end with a final read, as dsim's own do, have polled every key to its end.
    may_lag = not part.settings.get("awaits_final_read")
    for message, sends in log.sends.items():
        for send in sends if message not in log.polled else ():
            if send.op.status != "ok":
                continue
            text = f"The message {_named(send)} was acknowledged, and no poll gave it"
            if furthest and send.offset is not None and send.offset <= (furthest.offset or 0):
                text += f", though one reached offset {furthest.offset}."
                part.refute(LOST, text, send.op, furthest.op)
            elif part.settings.get("allow_unseen"):
                continue
            elif final_poll and final_poll.invoked > ended(send.op):
                advice = " If the last polls need not catch up, give --set allow_unseen=true."
                part.refute(UNSEEN, f"{text}.{advice * may_lag}", send.op, final_poll)
            elif not part.undecided:
                advice = (
                    ". End the history by polling every key to its end, "
                    "or give --set allow_unseen=true"
                )
                part.undecided.append(f"no poll gave the message {_named(send)}{advice * may_lag}")


def _check_clients(
    part: Part, records: dict[Operation, list[_Record]], logs: dict[Hashable, _Log]
) -> None:
    # A subscriber may be moved to another offset between any two polls.
    is_moved = any(op.f == "subscribe" for op in part.operations)
    clients: dict[Hashable, dict[tuple[str, Hashable], _Record]] = {}
    for op, each in records.items():
        last = clients.setdefault(frozen(op.process), {})
        if op.f in ("assign", "subscribe") and op.status != "fail":
            kept = set(map(_key, op.value)) if is_list(op.value) else set()
            for place in [place for place in last if place[1] not in kept]:
                del last[place]
        elif op.f == "crash" or (op.status == "info" and op.f != "send"):
            last.clear()  # Nobody knows where the client is now.
        for record in each:
            if record.offset is None:
                continue
            before, last[record.kind, record.key] = last.get((record.kind, record.key)), record
            if before and not (is_moved and record.kind == "poll" and before.op is not op):
                _check_step(part, logs[record.key], before, record)


def _check_step(part: Part, log: _Log, before: _Record, after: _Record) -> None:
    assert before.offset is not None
    assert after.offset is not None
    if after.offset <= before.offset:
        broken, between = SENDS if after.kind == "send" else POLLS, None
    elif after.kind == "poll":
        broken, between = SKIP, log.at[log.offsets[bisect_right(log.offsets, before.offset)]]
        if between.offset == after.offset:
            return
    else:
        return
    if part.is_first(broken):
        text = (
            f"The {after.kind}s of process {shown(after.op.process)} on key {shown(after.key)} "
            f"went from offset {before.offset} to {after.offset}"
        )
        text += f", past {shown(between.message)} at {between.offset}." if between else "."
        part.proofs[broken] = Proof(text, [each.op for each in (before, between, after) if each])
