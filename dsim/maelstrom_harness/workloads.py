"""What the clients of each workload ask, as Maelstrom's doc/workloads.md describes it."""

from collections.abc import Mapping
from itertools import count
from operator import itemgetter
from typing import Any

from dsim.kernel.streams import Stream
from dsim.maelstrom_harness.client import Client, Steps
from dsim.maelstrom_harness.protocol import (
    ANYTHING,
    INTEGER,
    LIST,
    NO_SUCH_KEY,
    PRECONDITION_FAILED,
    Body,
    Shape,
)
from dsim.maelstrom_harness.tally import quantiles
from dsim_traces.durations import SECOND

_FINAL_TRIES = 3
# Fewer may all have lost a race with a write.
_REFUSALS_THAT_COUNT = 3
_OPERATIONS_PER_REGISTER = 20
# Maelstrom's defaults.
_MAX_TRANSACTION_LENGTH = 4
_MAX_WRITES_PER_KEY = 16


class Workload:
    """One serves all the clients of a run."""

    # The name for `sim.check`.
    checker: str
    has_final_reads = False

    def operate(self, client: Client) -> Steps[object]:
        raise NotImplementedError

    def read_finally(self, client: Client) -> Steps[bool]:
        """Returns whether the node answered."""
        for _ in range(_FINAL_TRIES):
            if (yield from self.read(client, "final-read")):
                return True
            yield client.host.sleep(SECOND)
        return False

    def read(self, client: Client, f: str) -> Steps[Body | None]:
        raise NotImplementedError

    def stats(self) -> Mapping[str, object]:
        return {}

    def doubt(self) -> str | None:
        """Why a pass would mean little, if the history does not show that."""
        return None


class Echo(Workload):
    checker = "echo"

    def operate(self, client: Client) -> Steps[object]:
        text = f"Please echo {client.rng.randrange(128)}"
        request = {"type": "echo", "echo": text}
        return client.perform("echo", text, request, {"echo": ANYTHING}, _as_echo)


def _as_echo(reply: Body) -> Body:
    return {"echo": reply["echo"]}


class UniqueIds(Workload):
    checker = "unique-ids"

    def operate(self, client: Client) -> Steps[object]:
        request = {"type": "generate"}
        return client.perform("generate", None, request, {"id": ANYTHING}, itemgetter("id"))


class GrowingSet(Workload):
    """Broadcast is the same with other words."""

    has_final_reads = True

    def __init__(self, checker: str, add: str, element: str, elements: str) -> None:
        self.checker, self._add, self._element, self._elements = checker, add, element, elements
        self._numbers = count()
        # For each element, when it was first acknowledged or read, and when last missed.
        self._known_at: dict[int, float] = {}
        self._missed_at: dict[int, float] = {}

    def operate(self, client: Client) -> Steps[None]:
        if client.rng.chance(0.5):
            yield from self.read(client, "read")
            return
        number = next(self._numbers)
        request = {"type": self._add, self._element: number}
        if (yield from client.perform(self._add, number, request, {})):
            self._known_at.setdefault(number, client.host.sim.now)

    def read(self, client: Client, f: str) -> Steps[Body | None]:
        sim, name = client.host.sim, self._elements
        began = sim.now
        reply = yield from client.perform(f, None, {"type": "read"}, {name: LIST}, itemgetter(name))
        if reply:
            seen = {each for each in reply[name] or () if type(each) is int}
            self._known_at |= dict.fromkeys(seen - self._known_at.keys(), sim.now)
            for missed in self._known_at.keys() - seen:
                self._missed_at[missed] = max(began, self._missed_at.get(missed, 0))
        return reply

    def stats(self) -> Mapping[str, object]:
        """Jepsen's stable latency: for how long after an element was known a read could miss it."""
        lags = (max(0, self._missed_at.get(each, 0) - at) for each, at in self._known_at.items())
        return quantiles("stable", lags)


class Counter(Workload):
    has_final_reads = True

    def __init__(self, checker: str, least: int) -> None:
        self.checker, self._least = checker, least

    def operate(self, client: Client) -> Steps[object]:
        if client.rng.chance(0.5):
            return self.read(client, "read")
        delta = client.rng.randint(self._least, 4)
        return client.perform("add", delta, {"type": "add", "delta": delta}, {})

    def read(self, client: Client, f: str) -> Steps[Body | None]:
        return client.perform(f, None, {"type": "read"}, {"value": INTEGER}, itemgetter("value"))


class Registers(Workload):
    """Clients move on to fresh keys, since each time-out makes a key harder to check."""

    checker = "cas-register"

    def __init__(self) -> None:
        self._operations = count()
        # For each key, the value that a client last wrote or read.
        self._last_known: dict[int, object] = {}
        self._has_swapped, self._refusals = False, 0

    def operate(self, client: Client) -> Steps[None]:
        rng = client.rng
        key = next(self._operations) // _OPERATIONS_PER_REGISTER + rng.randrange(2)
        f, old, new = rng.choice(("read", "read", "write", "cas")), *rng.choices(range(5), k=2)
        request = {"type": f, "key": key}
        if f == "read":
            fields, result = {"value": ANYTHING}, itemgetter("value")
            if reply := (yield from client.perform(f, None, request, fields, result, key)):
                self._last_known[key] = reply["value"]
        elif f == "write":
            self._last_known.pop(key, None)
            if (yield from client.perform(f, new, {**request, "value": new}, {}, key=key)):
                self._last_known[key] = new
        else:
            request |= {"from": old, "to": new}
            if (yield from client.perform(f, [old, new], request, {}, key=key)):
                self._has_swapped = True
            elif client.last_error in (NO_SUCH_KEY, PRECONDITION_FAILED):
                self._refusals += self._last_known.get(key) == old
            else:
                self._last_known.pop(key, None)

    def doubt(self) -> str | None:
        """A cas that fails is left out of the check, so a node could pass by refusing them all."""
        if self._has_swapped or self._refusals < _REFUSALS_THAT_COUNT:
            return None
        return (
            f"No cas succeeded, though {self._refusals:,} that were refused expected the value "
            "that their key was last known to hold."
        )


class KeyPool:
    """A few keys in use, each of which is written 1, 2, 3 and so on until it is retired."""

    def __init__(self, size: int) -> None:
        self.active = list(range(size))
        self._unused = count(size)
        self._writes: dict[int, int] = {}

    def next_write(self, rng: Stream) -> tuple[int, int]:
        key = rng.choice(self.active)
        value = self._writes[key] = self._writes.get(key, 0) + 1
        if value == _MAX_WRITES_PER_KEY:
            self.active[self.active.index(key)] = next(self._unused)
        return key, value


class Transactions(Workload):
    def __init__(self, checker: str, write: str, seen: Shape) -> None:
        self.checker, self._write, self._seen = checker, write, seen
        self._keys = KeyPool(4)

    def operate(self, client: Client) -> Steps[object]:
        rng, keys = client.rng, self._keys
        steps: list[list[Any]] = [
            ["r", rng.choice(keys.active), None]
            if rng.chance(0.5)
            else [self._write, *keys.next_write(rng)]
            for _ in range(rng.randint(1, _MAX_TRANSACTION_LENGTH))
        ]
        shape = Shape(
            f"the same transaction, with {self._seen.description} or null in each read",
            lambda done: (
                type(done) is list
                and len(done) == len(steps)
                and all(map(self._completes, done, steps))
            ),
        )
        request = {"type": "txn", "txn": steps}
        return client.perform("txn", steps, request, {"txn": shape}, itemgetter("txn"))

    def _completes(self, done: Any, asked: list[Any]) -> bool:
        if asked[0] != "r" or type(done) is not list or len(done) != 3:
            return bool(done == asked)
        return done[:2] == asked[:2] and (done[2] is None or self._seen.fits(done[2]))
