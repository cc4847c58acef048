"""Writes a fault as the sentence that reads back to it."""

import json
from collections.abc import Mapping, Sequence
from decimal import Decimal

from dsim_traces.durations import MS, SECOND, format_duration
from dsim_traces.plans import kinds
from dsim_traces.plans.fault import Fault
from dsim_traces.plans.words import needs_quotes
from dsim_traces.steps import Json

_SELECTORS = {
    "@leader": "the leader",
    "@follower": "a follower",
    "@trigger": "it",
    "@rest": "the rest",
    "@all": "all servers",
}
_DISK = {
    "lose": " losing unsynced writes",
    "keep": " keeping some unsynced writes",
    "tear": " tearing the last write",
    "scatter": " tearing any unsynced write",
}


def describe(stored: Mapping[str, Json]) -> str:
    """`stored` passes `check_fault` or `check_struck`. A member that is false is left unsaid."""
    fault = kinds.typed(stored)
    parts = [f"at {_time(fault.at)}"] if fault.has("at") else []
    if fault.when is not None:
        who = _hosts(fault.on, "or") if fault.has("on") else "a host"
        parts.append(f"when {who} {_trigger(fault.when)},")
    if fault.has("after"):
        parts.append(f"wait {_time(fault.after)}, then")
    parts.append(_deed(fault))
    if fault.length is not None:
        parts.append(f"for {_time(fault.length)}")
    return " ".join(parts)


def _trigger(event: str) -> str:
    if event == "@write":
        return "writes"
    if event == "@send":
        return "sends a message"
    if event == "@event":
        return "emits any event"
    return f"emits {event if event in ('leader', 'follower') else _name(event)}"


def _deed(fault: Fault) -> str:
    match fault:
        case kinds.Crash() if fault.has("disk"):
            return f"crash {_hosts(fault.hosts)}{_DISK[fault.disk]}"
        case kinds.Skew():
            amounts = [
                ("-" if amount < 0 else "+") + text
                for name, amount, text in (
                    ("offset", fault.offset, _time(abs(fault.offset))),
                    ("drift", fault.drift, _percent(abs(fault.drift))),
                )
                if fault.has(name)
            ]
            if not amounts:
                return f"reset the clock of {_hosts(fault.hosts)}"
            return f"skew the clock of {_hosts(fault.hosts)} by {' and '.join(amounts)}"
        case kinds.Jump():
            return f"advance the clock of {_hosts(fault.hosts)} by {_time(fault.by)}"
        case kinds.SlowDisk():
            return f"slow the disk of {_hosts(fault.hosts)} by {_time(fault.by)}"
        case kinds.SlowLoop():
            return f"slow the event loop of {_hosts(fault.hosts)} by {_time(fault.by)}"
        case kinds.FullDisk():
            return f"fill the disk of {_hosts(fault.hosts)}"
        case kinds.FailedSync():
            return f"fail the syncs of {_hosts(fault.hosts)}"
        case kinds.Signal():
            return f"send {fault.signal} to {_hosts(fault.hosts)}"
        case kinds.HostFault():
            return f"{fault.kind} {_hosts(fault.hosts)}"
        case kinds.Partition():
            return _partition(fault.groups, fault.one_way)
        case kinds.Loss():
            return f"lose {_percent(fault.rate)} of {_messages(fault)}"
        case kinds.Duplicate():
            return f"duplicate {_percent(fault.rate)} of {_messages(fault)}"
        case kinds.Reorder():
            share = _percent(fault.rate)
            return f"reorder {share} of {_messages(fault)} by up to {_time(fault.by)}"
        case kinds.Delay():
            return f"delay {_messages(fault)} by {_time(fault.by)}"
        case kinds.Hold():
            return f"hold {'a copy of ' * fault.copy}{_messages(fault, 'the next message')}"
        case kinds.LinkFault():
            return f"{fault.kind} {_messages(fault)}"
        case kinds.SwitchProfile():
            loss = "" if fault.loss is None else f" with {_percent(fault.loss)} loss"
            return f"switch to {fault.name}{loss}"
        case kinds.Action():
            value = f" with {_json(fault.value)}" if fault.has("value") else ""
            return f"do {_name(fault.name)}{value}"
    return fault.kind


def _partition(groups: Sequence[Sequence[str]], one_way: bool) -> str:
    if len(groups) == 1:
        return f"isolate {_hosts(groups[0])}{' one way' if one_way else ''}"
    sides = [
        " ".join(map(_name, group))
        if group and _SELECTORS.keys().isdisjoint(group)
        else _hosts(group)
        for group in groups
    ]
    return f"cut {' -> '.join(sides)}" if one_way else f"partition {' | '.join(sides)}"


def _messages(fault: kinds.LinkFault, which: str = "messages") -> str:
    ends = {"from": fault.senders, "to": fault.receivers}
    words = [f"{end} {_hosts(hosts)}" for end, hosts in ends.items() if hosts is not None]
    return " ".join([which, *words, *(["both ways"] if fault.both_ways else [])])


def _hosts(hosts: Sequence[str], joiner: str = "and") -> str:
    *first, last = [_SELECTORS.get(host) or _name(host) for host in hosts] or ["no host"]
    return f"{', '.join(first)} {joiner} {last}" if first else last


def _name(name: str) -> str:
    return _json(name) if needs_quotes(name) else name


def _json(value: Json) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if text.isprintable() else json.dumps(value)


def _time(time_us: int) -> str:
    if time_us > SECOND and time_us % SECOND:
        return f"{time_us // SECOND}.{time_us % SECOND:06}".rstrip("0") + "s"
    return f"{time_us}us" if 0 < time_us < MS else format_duration(time_us)


def _percent(share: float) -> str:
    _, digits, exponent = Decimal(repr(share)).as_tuple()
    return f"{Decimal((0, digits, int(exponent) + 2)):f}%"
