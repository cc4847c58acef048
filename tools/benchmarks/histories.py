"""Seeded Jepsen-style histories whose verdict is known by construction.

Clients act on one real object, each operation at an instant after its invocation and, unless it
times out, before its completion. So the history is linearizable. A fault is one more client that
runs among them and reports results which no order can explain, whatever the others do.
"""

import heapq
from collections import deque
from collections.abc import Callable, Iterator
from itertools import count
from random import Random
from typing import Any

from history_faults import FAULTS, REAL, Act

Entry = dict[str, Any]
Script = Iterator[float]  # Yields how long to wait.

SHAPES: dict[str, tuple[str, tuple[str, ...]]] = {
    shape: (model, tuple(FAULTS[shape]))
    for shape, model in {
        "cas": "cas-register",
        "distinct": "register",
        "distinct-cas": "cas-register",
        "kv": "kv",
        "queue": "fifo-queue",
        "unordered-queue": "unordered-queue",
        "set": "set",
        "mutex": "mutex",
        "multi-register": "multi-register",
    }.items()
}
_FAILED = object()
_VALUES = 5


def generate(
    shape: str, operations: int, clients: int, timeouts: float, seed: int, fault: str | None = None
) -> list[Entry]:
    """`timeouts` is the share that time out. A fault adds a few operations, late in the history."""
    world = World(shape, operations, clients, timeouts, Random(seed))
    for process in range(clients):
        world.start(world.client(process))
    if fault is not None:
        world.start(world.liar(FAULTS[shape][fault]))
    world.run()
    return world.entries


class World:
    def __init__(
        self, shape: str, operations: int, clients: int, timeouts: float, rng: Random
    ) -> None:
        self.shape = shape
        self.timeouts = timeouts
        self.entries: list[Entry] = []
        self.fresh = count(_VALUES)
        self.writable = list(range(_VALUES))
        # The operations that have timed out or are about to.
        self.timed_out: list[Act] = []
        self.open = 0
        self.paused = False
        # Long enough for about a tenth of the history to pass.
        self.far = 0.3 * operations / clients
        self._rng = rng
        self._left = self._operations = operations
        self._processes = count(clients)
        self._registers: dict[str | None, Any] = {}
        self._elements: deque[int] = deque()
        self._now = 0.0
        self._order = count()
        self._due: list[tuple[float, int, Script]] = []

    def start(self, script: Script, delay: float = 0) -> None:
        heapq.heappush(self._due, (self._now + delay, next(self._order), script))

    def run(self) -> None:
        while self._due:
            self._now, _, script = heapq.heappop(self._due)
            if (delay := next(script, None)) is not None:
                self.start(script, delay)

    def client(self, process: int) -> Script:
        rng = self._rng
        while self._left:
            yield self._moment()
            if self.paused or not self._left:
                continue
            self._left -= 1
            act = self._draw()
            if rng.random() < self.timeouts:
                if rng.random() < 0.5:
                    late = rng.random() < 0.3
                    delay = rng.random() * self.far if late else self._moment()
                    self.start(self._belated(act), delay)
                yield from self._time_out(process, act)
                process = next(self._processes)
            else:
                yield from self._perform(process, act)

    def liar(self, fault: Callable[["World"], Iterator[Act | float]]) -> Script:
        left = self._operations * self._rng.uniform(0.2, 0.5)
        while self._left > left:
            yield 1
        process = next(self._processes)
        for act in fault(self):
            if not isinstance(act, Act):
                yield act
            elif act.times_out:
                yield from self._time_out(process, act)
                process = next(self._processes)
            else:
                yield from self._perform(process, act)

    def _moment(self) -> float:
        return 2 * self._rng.random()

    def _perform(self, process: int, act: Act) -> Script:
        self._record(process, "invoke", act, act.value)
        yield self._moment()
        if act.just_after is not None:
            self._apply(act.just_after)
        result = act.value if act.hidden else self._apply(act)
        if act.says is not REAL:
            result = act.says(result) if callable(act.says) else act.says
        yield self._moment()
        failed = result is _FAILED
        self._record(process, "fail" if failed else "ok", act, act.value if failed else result)

    def _time_out(self, process: int, act: Act) -> Script:
        self.timed_out.append(act)
        self._record(process, "invoke", act, act.value)
        yield self._moment() + self._moment()
        self._record(process, "info", act, act.value)

    def _belated(self, act: Act) -> Script:
        self._apply(act)
        yield from ()

    def _record(self, process: int, kind: str, act: Act, value: Any) -> None:
        self.open += 1 if kind == "invoke" else -1
        entry = {"process": process, "type": kind, "f": act.f, "value": value}
        self.entries.append(entry if act.key is None else entry | {"key": act.key})

    def _draw(self) -> Act:
        rng = self._rng
        share = rng.random()
        match self.shape:
            case "cas" if share < 1 / 3:
                return Act("cas", [rng.randrange(_VALUES), rng.choice(self.writable)])
            case "cas" if share < 2 / 3:
                return Act("write", rng.choice(self.writable))
            case "distinct-cas" if share < 1 / 3:
                return Act("cas", [self._registers.get(None, 0), next(self.fresh)])
            case "distinct-cas" if share < 2 / 3:
                return Act("write", next(self.fresh))
            case "distinct" if share < 1 / 2:
                return Act("write", next(self.fresh))
            case "kv":
                f = "append" if share < 1 / 2 else "put" if share < 2 / 3 else "get"
                value = None if f == "get" else f"[{next(self.fresh)}]"
                return Act(f, value, key=rng.choice(("k0", "k1")))
            case "queue" | "unordered-queue":
                return Act("enqueue", next(self.fresh)) if share < 1 / 2 else Act("dequeue")
            # A read lists the whole set, so a long history has only a few hundred.
            case "set" if share > min(0.3, 200 / self._operations):
                return Act("add", next(self.fresh))
            case "mutex":
                return Act("acquire" if share < 1 / 2 else "release")
            case "multi-register":
                steps = [
                    ["read", name, None]
                    if rng.random() < 1 / 2
                    else ["write", name, rng.randrange(_VALUES)]
                    for name in rng.sample("xyz", rng.randint(1, 2))
                ]
                return Act("txn", steps)
        return Act("read")

    def _apply(self, act: Act) -> Any:
        """The value of the completion."""
        registers, elements, key = self._registers, self._elements, act.key
        match act.f:
            case "read":
                return sorted(elements) if self.shape == "set" else registers.get(key)
            case "get":
                return registers.get(key, "")
            case "write" | "put":
                registers[key] = act.value
            case "append":
                registers[key] = registers.get(key, "") + act.value
            case "cas":
                if registers.get(key) != act.value[0]:
                    return _FAILED
                registers[key] = act.value[1]
            case "acquire" | "release":
                if registers.get(key, "release") == act.f:
                    return _FAILED
                registers[key] = act.f
            case "enqueue" | "add":
                elements.append(act.value)
            case "dequeue":
                if elements and self.shape == "unordered-queue":
                    elements.rotate(self._rng.randrange(len(elements)))
                return elements.popleft() if elements else None
            case "txn":
                registers.update({name: value for f, name, value in act.value if f == "write"})
                return [[f, name, registers.get(name)] for f, name, _ in act.value]
        return act.value
