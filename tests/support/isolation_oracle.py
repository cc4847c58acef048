"""Each isolation level by brute force from its definition, and small histories to try it on.

It builds no graph. It tries every outcome of the time-outs and every order of the commits, and asks
whether each transaction could have seen something that the level allows and that gives its reads.
"""

from itertools import combinations, permutations
from typing import NamedTuple

DEFINITIONS = {
    "read-uncommitted": ("uncommitted", None),
    "read-committed": ("committed", None),
    "read-atomic": ("atomic", "session"),
    "causal": ("causal", "session"),
    "snapshot-isolation": ("snapshot", None),
    "serializable": ("serial", None),
    "strong-session-snapshot-isolation": ("snapshot", "session"),
    "strong-session-serializable": ("serial", "session"),
    "strong-snapshot-isolation": ("snapshot", "time"),
    "strict-serializable": ("serial", "time"),
}


class Txn(NamedTuple):
    process: int
    status: str
    start: int
    end: int
    steps: tuple

    def writes(self, key):
        return [value for action, name, value in self.steps if action != "r" and name == key]

    def reads(self):
        """Each with what the transaction itself had written to the key by then."""
        for index, (action, key, value) in enumerate(self.steps):
            if action == "r" and self.status == "ok":
                yield key, value, self._replace(steps=self.steps[:index]).writes(key)


def holds(txns, level, lists):
    rule, order = DEFINITIONS[level]
    if rule == "uncommitted":
        return _uncommitted(txns, lists)
    certain = [t for t in txns if t.status == "ok"]
    for extra in _subsets([t for t in txns if t.status == "info"]):
        for commits in permutations([*certain, *extra]):
            in_order = not any(_precedes(b, a, order) for a, b in combinations(commits, 2))
            if in_order and _explains(commits, rule, order, lists, {}):
                return True
    return False


def _subsets(items):
    return [part for size in range(len(items) + 1) for part in combinations(items, size)]


def _precedes(a, b, order):
    in_time = a.status == "ok" and a.end < b.start
    return in_time and (order == "time" or (order == "session" and a.process == b.process))


def _gives(read, visible, earlier, lists):
    key, value, own = read
    seen = [v for t in visible for v in t.writes(key)]
    if not lists:
        return value == [None, *seen, *own][-1]
    # What is read must be a list that the key really held.
    whole = [v for t in earlier for v in t.writes(key)] + own
    return list(value) == seen + own == whole[: len(value)]


def _explains(commits, rule, order, lists, sees):
    if len(sees) == len(commits):
        return True
    earlier, txn = commits[: len(sees)], commits[len(sees)]
    prefixes = [earlier[:size] for size in range(len(earlier) + 1)]
    if rule == "committed":
        fits = all(any(_gives(r, p, earlier, lists) for p in prefixes) for r in txn.reads())
        return fits and _explains(commits, rule, order, lists, {**sees, txn: ()})
    needed = {t for t in earlier if _precedes(t, txn, order)}
    if rule == "snapshot":
        needed |= {t for t in earlier for a, key, _ in txn.steps if a != "r" and t.writes(key)}
    for visible in {"serial": [earlier], "snapshot": prefixes}.get(rule) or _subsets(earlier):
        if (
            needed <= set(visible)
            and (rule != "causal" or all(set(sees[t]) <= set(visible) for t in visible))
            and all(_gives(read, visible, earlier, lists) for read in txn.reads())
            and _explains(commits, rule, order, lists, {**sees, txn: visible})
        ):
            return True
    return False


def _uncommitted(txns, lists):
    committed = [t for t in txns if t.status == "ok"]
    reads = []
    for txn in committed:
        for key, value, own in txn.reads():
            others = [v for t in txns if t is not txn for v in t.writes(key)]
            if not lists:
                if value not in (own[-1:] or [None, *others]):
                    return False
                continue
            theirs = list(value[: len(value) - len(own)])
            if theirs + own != list(value) or sorted(theirs) != sorted(set(theirs) & set(others)):
                return False
            reads.append((key, [v for v in value if any(v in t.writes(key) for t in committed)]))
    return any(
        all(seen == [v for t in order for v in t.writes(key)][: len(seen)] for key, seen in reads)
        for order in permutations(committed)
    )


def random_history(rng, lists, most=5):
    """Reads come from views that are more or less stale, so that each level is often the limit."""
    count, keys = rng.choice([3, most - 1, most, most]), rng.randint(1, 4)
    style = rng.choice(["prefix", "prefix", "subset", "subset", "subset", "each read", "noise"])
    lengths = rng.choice([(1, 4), (2, 2), (2, 3)])
    txns, applied, value = [], [], 0
    for start, end, process in _times(rng, count):
        status = rng.choice(["ok"] * 7 + ["info", "info", "fail"])
        view = _view(rng, applied, style)
        txn = Txn(process, status, start, end, ())
        for _ in range(rng.randint(*lengths)):
            key = rng.randrange(keys)
            if rng.random() < 0.45:
                step = ("append" if lists else "w", key, value := value + 1)
            else:
                if style == "each read":
                    view = _view(rng, applied, "prefix")
                seen = [v for t in [*view, txn] for v in t.writes(key)]
                if lists and style != "noise":
                    whole = [v for t in [*applied, txn] for v in t.writes(key)]
                    seen = whole[: whole.index(seen[-1]) + 1] if seen else []
                if style == "noise" and rng.random() < 0.3:
                    seen.insert(rng.randint(0, len(seen)), rng.randint(1, value + 2))
                    del seen[rng.randint(0, len(seen)) :: 9]
                step = ("r", key, tuple(seen) if lists else [None, *seen][-1])
            txn = txn._replace(steps=(*txn.steps, step))
        txns.append(txn)
        if rng.random() < {"ok": 1, "info": 0.6, "fail": 0.15}[status]:
            applied.append(txn)
    return txns


def _view(rng, applied, style):
    if style == "subset":
        return [t for t in applied if rng.random() < 0.6]
    return applied[: len(applied) - min(len(applied), rng.choice([0, 1, 1, 2, 3]))]


def _times(rng, count):
    spans, free, running, spare = [], [], [], 0
    for now in range(2 * count):
        if running and (len(spans) + len(running) == count or rng.random() < 0.5):
            start, process = running.pop(rng.randrange(len(running)))
            spans.append((start, now, process))
            free.append(process)
        elif free and rng.random() < 0.6:
            running.append((now, free.pop(rng.randrange(len(free)))))
        else:
            running.append((now, spare := spare + 1))
    if rng.random() < 0.4:
        rng.shuffle(spans)
    return spans


def entries(txns):
    events = []
    for t in txns:
        asked = [[a, key, None if a == "r" else value] for a, key, value in t.steps]
        answer = [[a, key, list(v) if isinstance(v, tuple) else v] for a, key, v in t.steps]
        events.append((t.start, t.process, "invoke", asked))
        events.append((t.end, t.process, t.status, answer if t.status == "ok" else asked))
    return [
        {"process": p, "type": type, "f": "txn", "value": v} for _, p, type, v in sorted(events)
    ]
