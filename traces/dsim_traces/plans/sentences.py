"""The grammar of a written plan. A sentence is one verb with its details, and its timing."""

from collections.abc import Iterator

from dsim_traces.errors import UsageError
from dsim_traces.plans.schema import PROFILES, SELECTORS, SIGNALS
from dsim_traces.plans.words import VERBS, Words
from dsim_traces.steps import Json

_Fault = dict[str, Json]

# A phrase comes before any other that it starts with.
_SELECTORS = {
    **dict.fromkeys(("leader", "current leader"), "@leader"),
    **dict.fromkeys(("a follower", "follower"), "@follower"),
    "it": "@trigger",
    **dict.fromkeys(("rest", "others"), "@rest"),
    **dict.fromkeys(("all servers", "all nodes", "all", "every server", "everyone"), "@all"),
    **{selector: selector for selector in SELECTORS},
}
# These begin with words that can also be names, and end a list of hosts.
_NO_HOSTS = [
    *(f"send {name.lower()} to" for name in SIGNALS),
    *("sends a message", "advance clock of", "hold next message", "hold a copy"),
]
_ANY_HOST = [f"{some} {host}" for some in ("a", "any") for host in ("host", "server", "node")]
_DISK = {"losing": "lose", "keeping": "keep", "tearing": "tear"}


def faults_in(line: str) -> Iterator[_Fault]:
    """Raises UsageError for what is not a sentence. The faults still need `check_fault`."""
    words = Words(line)
    while True:
        while words.take(",", ";", "and", "then"):
            pass
        if words.ended:
            return
        yield _sentence(words)


def _sentence(words: Words) -> _Fault:
    fault: _Fault = {}
    while _timing(words, fault) or words.take(",", ":", "then"):
        pass
    if words.sees("after", "until"):
        raise UsageError(
            'say when a fault starts with "at 2s", and how long it lasts with "for 1s"'
        )
    verb = words.take(*VERBS)
    if verb is None:
        wanted = f"a verb ({', '.join(VERBS)})" if fault else 'a sentence that starts with "at"'
        raise words.expected(wanted, VERBS)
    words.example = VERBS[verb]
    fault |= _details(words, verb)
    while _timing(words, fault):
        pass
    if words.take(", for"):
        _put(fault, "for", words.time())
    if words.sees("until"):
        raise UsageError('say how long a fault lasts, as in "for 1s", in place of "until"')
    if not (words.ended or words.sees(",", ";", "and", "then")):
        raise words.expected('"for", a comma or the end of the line')
    if "at" not in fault:
        raise UsageError(f'"{verb}" has no time. Begin each sentence with one: at 2s {verb} ...')
    if "after" in fault and "when" not in fault:
        raise UsageError('"wait" counts from a trigger: when a host emits vote, wait 5ms, crash it')
    return fault


def _put(fault: _Fault, member: str, value: Json, word: str = "") -> None:
    if member in fault:
        raise UsageError(
            f'"{word or member}" comes twice in one sentence. Put a comma between two sentences'
        )
    fault[member] = value


def _timing(words: Words, fault: _Fault) -> bool:
    match word := words.take("at", "for", "wait", "when"):
        case "at" | "for":
            _put(fault, word, words.time())
        case "wait":
            _put(fault, "after", words.time(), word)
        case "when":
            words.example = "when a host emits vote, crash it"
            if not words.take(*_ANY_HOST):
                fault["on"] = _hosts(words, joiner="or")
            deed = words.need("emits", "writes", "sends", "emit", "write")
            if deed == "sends":
                words.take("a message")
                _put(fault, "when", "@send")
            elif deed.startswith("write"):
                words.take("to disk", "to its disk")
                _put(fault, "when", "@write")
            elif words.take("any event", "an event"):
                _put(fault, "when", "@event")
            else:
                _put(fault, "when", words.name("an event's name", even_keyword=True))
    return word is not None


def _details(words: Words, verb: str) -> _Fault:
    match verb:
        case "crash":
            return {"kind": verb, "hosts": _hosts(words), **_unsynced_writes(words)}
        case "fill":
            words.need("disk of", "disks of")
            return {"kind": "full-disk", "hosts": _hosts(words)}
        case "fail":
            words.need("syncs of", "fsyncs of")
            return {"kind": "failed-sync", "hosts": _hosts(words)}
        case "kill" | "pause" | "resume" | "restart":
            return {"kind": verb, "hosts": _hosts(words)}
        case "send":
            name = words.need(*map(str.lower, SIGNALS)).upper()
            words.need("to")
            return {"kind": "signal", "hosts": _hosts(words), "signal": name}
        case "skew" | "reset":
            words.need("clock of", "clocks of")
            hosts = _hosts(words)
            return {"kind": "clock", "hosts": hosts, **(_skew(words) if verb == "skew" else {})}
        case "advance":
            words.need("clock of", "clocks of")
            hosts = _hosts(words)
            words.need("by")
            return {"kind": "jump", "hosts": hosts, "by": words.time()}
        case "slow":
            words.take("down")
            part = words.need("disk of", "disks of", "event loop of", "event loops of")
            kind = "slow-disk" if part.startswith("disk") else "slow-loop"
            hosts = _hosts(words)
            words.need("by")
            return {"kind": kind, "hosts": hosts, "by": words.time()}
        case "isolate" | "partition" | "cut":
            return _partition(words, verb)
        case "heal":
            words.take("network", "partition")
            return {"kind": verb}
        case "recover":
            return {"kind": verb}
        case "switch":
            return _profile(words)
        case "do":
            name = words.name("an action's name", even_keyword=True)
            value = {"value": words.json()} if words.take("with") else {}
            return {"kind": "action", "name": name, **value}
    return _on_messages(words, "loss" if verb in ("lose", "drop") else verb)


def _hosts(words: Words, joiner: str = "and") -> list[str]:
    hosts = []
    while True:
        if words.sees("followers", "all followers"):
            raise UsageError('there is no "followers". Name them, or write "a follower" for one')
        if words.sees_amount():
            raise UsageError('an amount has no word before it. Write "for 1s" or "by 1s"')
        selector = words.take(*_SELECTORS)
        hosts.append(_SELECTORS[selector] if selector else words.name("a host"))
        end = words.position
        words.take(",")
        words.take(joiner)
        if not (words.at_name or words.sees(*_SELECTORS)) or words.sees(*_NO_HOSTS):
            words.position = end
            return hosts


def _unsynced_writes(words: Words) -> _Fault:
    how = words.take(*_DISK, *(f", {word}" for word in _DISK))
    if how is None:
        return {}
    disk = _DISK[how.removeprefix(", ")]
    if disk == "tear" and words.take("any"):
        words.take("unsynced")
        words.need("write", "writes")
        return {"disk": "scatter"}
    words.take({"lose": "all", "keep": "some", "tear": "last"}[disk])
    words.take("unsynced")
    words.need("write" if disk == "tear" else "writes")
    return {"disk": disk}


def _skew(words: Words) -> _Fault:
    words.need("by")
    skew: _Fault = {}
    while True:
        kind, value = words.amount("an offset such as -50ms, or a drift such as +1%", signed=True)
        member = "offset" if kind == "time" else "drift"
        if member in skew:
            raise UsageError(f"a clock has one {member}. Example: at 2s {words.example}")
        skew[member] = value
        if words.sees("and at", "and then", "and when") or not words.take("and"):
            return skew


def _partition(words: Words, verb: str) -> _Fault:
    groups = [_hosts(words)]
    if verb == "isolate":
        mark = words.take("from")
    elif verb == "cut":
        mark = words.need("->", "<->")
    else:
        # "partition n1 and n2" could mean from each other, or from the rest.
        mark = words.need("|", "from")
    while mark and (len(groups) == 1 or (mark != "from" and words.take(mark))):
        groups.append(_hosts(words))
    one_way = mark == "->" or (verb != "cut" and words.take("one way", "one-way"))
    return {"kind": "partition", "groups": groups, **({"one_way": True} if one_way else {})}


def _profile(words: Words) -> _Fault:
    words.need("to")
    fault: _Fault = {"kind": "profile", "name": words.need(*PROFILES)}
    words.take("profile")
    if words.take("with"):
        fault["loss"] = words.share()
        words.need("loss")
    return fault


def _on_messages(words: Words, kind: str) -> _Fault:
    fault: _Fault = {"kind": kind}
    if kind == "hold":
        fault |= {"copy": True} if words.take("a copy of") else {}
    elif kind in ("delay", "clog"):
        words.take("all")
    else:
        fault["rate"] = 1.0 if words.take("all") else words.share()
        words.take("of all", "of")
    words.need("next message" if kind == "hold" else "messages")
    has_amount = kind in ("delay", "reorder")
    while word := words.take("from", "to", "between", "both ways", *(["by"] if has_amount else [])):
        if word == "by":
            if kind == "reorder":
                words.take("up to")
            _put(fault, "by", words.time())
        elif word == "both ways":
            fault["both_ways"] = True
        elif word == "between":
            _put(fault, "from", _hosts(words, joiner=","))
            words.need("and")
            _put(fault, "to", _hosts(words, joiner=","))
            fault["both_ways"] = True
        else:
            _put(fault, word, _hosts(words))
    if has_amount and "by" not in fault:
        raise words.expected('"by" and a time')
    return fault
