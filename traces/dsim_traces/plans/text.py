"""Writes a fault as the sentence that reads back to it."""

import json
from collections.abc import Mapping, Sequence
from decimal import Decimal

from dsim_traces.durations import MS, SECOND, format_duration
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
}


def describe(fault: Mapping[str, Json]) -> str:
    """`fault` passes `check_fault` or `check_struck`. A member that is false is left unsaid."""
    parts = [f"at {_time(fault['at'])}"] if "at" in fault else []
    if "when" in fault:
        parts.append(f"when {_trigger(fault)},")
    if "after" in fault:
        parts.append(f"wait {_time(fault['after'])}, then")
    parts.append(_deed(fault))
    if "for" in fault:
        parts.append(f"for {_time(fault['for'])}")
    return " ".join(parts)


def _trigger(fault: Mapping[str, Json]) -> str:
    who = _hosts(fault["on"], "or") if "on" in fault else "a host"
    if fault["when"] == "@write":
        return f"{who} writes"
    event = fault["when"]
    if event == "@event":
        return f"{who} emits any event"
    return f"{who} emits {event if event in ('leader', 'follower') else _name(event)}"


def _deed(fault: Mapping[str, Json]) -> str:
    hosts = _hosts(fault.get("hosts", ()))
    match kind := fault["kind"]:
        case "crash" | "pause" | "resume" | "restart":
            return f"{kind} {hosts}{_DISK.get(fault.get('disk', ''), '')}"
        case "clock":
            amounts = [
                ("-" if fault[member] < 0 else "+") + text(abs(fault[member]))
                for member, text in (("offset", _time), ("drift", _percent))
                if member in fault
            ]
            if not amounts:
                return f"reset the clock of {hosts}"
            return f"skew the clock of {hosts} by {' and '.join(amounts)}"
        case "slow-disk":
            return f"slow the disk of {hosts} by {_time(fault['by'])}"
        case "partition":
            return _partition(fault["groups"], fault.get("one_way", False))
        case "loss" | "duplicate":
            verb = "lose" if kind == "loss" else kind
            return f"{verb} {_percent(fault['rate'])} of {_messages(fault)}"
        case "reorder":
            share = _percent(fault["rate"])
            return f"reorder {share} of {_messages(fault)} by up to {_time(fault['by'])}"
        case "delay":
            return f"delay {_messages(fault)} by {_time(fault['by'])}"
        case "clog":
            return f"clog {_messages(fault)}"
        case "profile":
            loss = f" with {_percent(fault['loss'])} loss" if "loss" in fault else ""
            return f"switch to {fault['name']}{loss}"
        case "action":
            value = f" with {_json(fault['value'])}" if "value" in fault else ""
            return f"do {_name(fault['name'])}{value}"
    return str(kind)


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


def _messages(fault: Mapping[str, Json]) -> str:
    ends = [f"{end} {_hosts(fault[end])}" for end in ("from", "to") if end in fault]
    return " ".join(["messages", *ends, *(["both ways"] if fault.get("both_ways") else [])])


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
