"""What a lying client does, one operation after another, to break a generated history.

Each uses values that no other client writes, or counts the timed-out operations that could cover
for it and goes one further. A number in a script is a wait.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from histories import World

REAL: Any = object()


@dataclass(slots=True)
class Act:
    f: str
    value: Any = None
    key: str | None = None
    # The result to report, or a function of the real one.
    says: Any = REAL
    # The real object never hears of it.
    hidden: bool = False
    times_out: bool = False
    # A timed-out operation that takes effect at the instant before this one.
    just_after: "Act | None" = None


Acts = Iterator[Act | float]
Fault = Callable[["World"], Acts]


def _fresh(world: "World", number: int) -> list[Any]:
    values = islice(world.fresh, number)
    return [f"[{value}]" for value in values] if world.shape == "kv" else list(values)


def _write(world: "World", value: Any, **how: Any) -> Act:
    if world.shape == "multi-register":
        return Act("txn", [["write", "x", value]], **how)
    return Act("put", value, "k0", **how) if world.shape == "kv" else Act("write", value, **how)


def _read(world: "World", says: Any, **how: Any) -> Act:
    if world.shape == "multi-register":
        return Act("txn", [["read", "x", None]], says=[["read", "x", says]], **how)
    f, key = ("get", "k0") if world.shape == "kv" else ("read", None)
    return Act(f, key=key, says=says, **how)


def _quiet(world: "World") -> Acts:
    world.paused = True
    while world.open:
        yield 0.5


def stale_read(world: "World") -> Acts:
    old, new = _fresh(world, 2)
    yield from (_write(world, old), _write(world, new), world.far, _read(world, old))


def lost_write(world: "World") -> Acts:
    old, new = _fresh(world, 2)
    yield from (_write(world, old), _write(world, new, hidden=True), _read(world, old))


def nil_read(world: "World") -> Acts:
    yield from (_write(world, *_fresh(world, 1)), _read(world, None))


def never_written(world: "World") -> Acts:
    yield _read(world, *_fresh(world, 1))


def future_read(world: "World") -> Acts:
    [value] = _fresh(world, 1)
    yield from (_read(world, value), _write(world, value))


def seen_twice(world: "World") -> Acts:
    once, other = _fresh(world, 2)
    write = _write(world, once, times_out=True)
    yield from (write, _read(world, once, just_after=write), _write(world, other))
    yield from (world.far, _read(world, once))


def impossible_cas(world: "World") -> Acts:
    old, new, newer = _fresh(world, 3)
    yield from (Act("write", old), Act("write", new), Act("cas", [old, newer], hidden=True))


def overdrawn(world: "World") -> Acts:
    """An ordinary value comes back once more often than timed-out operations could write it."""
    value = world.writable.pop()
    yield 5  # Longer than any operation lasts.
    written = [act.value[1] if act.f == "cas" else act.value for act in world.timed_out]
    for _ in range(written.count(value) + 1):
        yield from (Act("write", 0), Act("read", says=value))


def torn_read(world: "World") -> Acts:
    old, new = _fresh(world, 2)
    for value in old, new:
        yield Act("txn", [["write", "x", value], ["write", "y", value]])
    seen = [["read", "x", new], ["read", "y", old]]
    yield Act("txn", [[f, name, None] for f, name, _ in seen], says=seen)


def garbled_appends(pattern: str, world: "World") -> Acts:
    """After a put and two appends, a get sees the put and `pattern` in place of the two."""
    start, first, second = _fresh(world, 3)

    def garbled(real: str) -> str:
        others = real.removeprefix(start) if real.startswith(start) else ""
        others = others.replace(first, "").replace(second, "")
        return start + pattern.format(first, second) + others

    yield from (Act("put", start, "k0"), Act("append", first, "k0"), Act("append", second, "k0"))
    yield Act("get", key="k0", says=garbled)


def queue_fault(script: str, world: "World") -> Acts:
    """A capital enqueues an element, its small letter dequeues it, and 0 finds the queue empty."""
    elements = dict(zip("ab", _fresh(world, 2), strict=True))
    for letter in script:
        if letter.isupper():
            yield Act("enqueue", elements[letter.lower()], hidden=True)
        else:
            yield Act("dequeue", says=elements.get(letter), hidden=True)


def lost_element(world: "World") -> Acts:
    timeouts, world.timeouts = world.timeouts, 0
    for element in _fresh(world, sum(act.f == "dequeue" for act in world.timed_out) + 1):
        yield Act("enqueue", element, hidden=True)
    yield from queue_fault("Aa" if world.shape == "queue" else "0", world)
    world.timeouts = timeouts


def lost_add(world: "World") -> Acts:
    yield from (Act("add", *_fresh(world, 1), hidden=True), Act("read"))


def future_member(world: "World") -> Acts:
    [element] = _fresh(world, 1)
    yield from (Act("read", says=lambda real: [*real, element]), Act("add", element))


def vanished_member(world: "World") -> Acts:
    [element] = _fresh(world, 1)
    add = Act("add", element, times_out=True)
    yield from (add, Act("read", just_after=add), world.far)
    yield Act("read", says=lambda real: [other for other in real if other != element])


def double_acquire(world: "World") -> Acts:
    yield from _quiet(world)
    for _ in range(sum(act.f == "release" for act in world.timed_out) + 2):
        yield Act("acquire", hidden=True)
    world.paused = False


_READS: dict[str, Fault] = {
    "stale-read": stale_read,
    "lost-write": lost_write,
    "never-written": never_written,
    "future-read": future_read,
    "seen-twice": seen_twice,
}
_REGISTER = _READS | {"nil-read": nil_read}
_QUEUE: dict[str, Fault] = {
    "lost": lost_element,
    "duplicated": partial(queue_fault, "Aaa"),
    "false-empty": partial(queue_fault, "A0a"),
    "never-enqueued": partial(queue_fault, "a"),
    "future-dequeue": partial(queue_fault, "aA"),
}
FAULTS: dict[str, dict[str, Fault]] = {
    "cas": _REGISTER | {"impossible-cas": impossible_cas, "overdrawn": overdrawn},
    "distinct": _REGISTER,
    "distinct-cas": _REGISTER | {"impossible-cas": impossible_cas},
    "kv": _READS
    | {
        "lost-append": partial(garbled_appends, "{1}"),
        "duplicated-append": partial(garbled_appends, "{0}{1}{0}"),
        "reordered-append": partial(garbled_appends, "{1}{0}"),
    },
    "queue": _QUEUE | {"overtaken": partial(queue_fault, "ABba")},
    "unordered-queue": _QUEUE,
    "set": {"lost-add": lost_add, "future-read": future_member, "vanished": vanished_member},
    "mutex": {"double-acquire": double_acquire},
    "multi-register": _REGISTER | {"torn-read": torn_read},
}
