"""The clients of the kafka workload, each of which keeps its place in the logs that it follows."""

from typing import Any

from dsim.maelstrom_harness.client import Client, Steps
from dsim.maelstrom_harness.protocol import INTEGER, Shape
from dsim.maelstrom_harness.tally import TRIES_THAT_COUNT
from dsim.maelstrom_harness.workloads import KeyPool, Workload
from dsim_traces.durations import SECOND

# A second apart, which gives a node the ten seconds that Maelstrom gives it.
_FINAL_EMPTY_POLLS = 10


def _is_batch(batch: Any) -> bool:
    return type(batch) is list and all(
        type(pair) is list and len(pair) == 2 and type(pair[0]) is int for pair in batch
    )


_MESSAGES = Shape(
    "an object that maps keys to lists of [offset, message]",
    lambda got: type(got) is dict and all(it is None or _is_batch(it) for it in got.values()),
)
_OFFSETS = Shape(
    "an object that maps keys to integers",
    lambda got: type(got) is dict and all(map(INTEGER.fits, got.values())),
)


class Logs(Workload):
    checker = "kafka"
    has_final_reads = True

    def __init__(self) -> None:
        self._keys = KeyPool(4)
        self._sends = self._commits = 0
        self._has_committed = False
        # For each key that was sent to, the offset after the last that was acknowledged.
        self._ends: dict[str, int] = {}
        # For each client, the next offset of each key that it follows.
        self._places: dict[str, dict[str, int]] = {}

    def operate(self, client: Client) -> Steps[object]:
        if client.name not in self._places or client.rng.chance(0.1):
            return self._assign(client)
        return self._send(client) if client.rng.chance(0.5) else self._poll(client)

    def read_finally(self, client: Client) -> Steps[bool]:
        client.begin_session()
        places = self._places[client.name] = dict.fromkeys(self._ends, 0)
        has_answered, empty_polls = False, 0
        for _ in range(self._sends + _FINAL_EMPTY_POLLS):
            before = dict(places)
            has_answered |= yield from self._poll(client)
            if has_answered and all(places[key] >= end for key, end in self._ends.items()):
                break
            if places == before:
                if (empty_polls := empty_polls + 1) == _FINAL_EMPTY_POLLS:
                    break
                yield client.host.sleep(SECOND)
        if has_answered:
            client.host.sim.invoke(client.name + ".final", "final-read").ok()
        return has_answered

    def doubt(self) -> str | None:
        """A commit is no operation of the history."""
        if self._has_committed or self._commits < TRIES_THAT_COUNT:
            return None
        return "No commit_offsets succeeded. Each timed out or got an error."

    def _assign(self, client: Client) -> Steps[None]:
        rng, active = client.rng, self._keys.active
        if client.name in self._places and rng.chance(0.3):  # The consumer starts again.
            client.begin_session()
            del self._places[client.name]
        keys = [str(key) for key in rng.sample(active, rng.randint(1, len(active)))]
        request = {"type": "list_committed_offsets", "keys": keys}
        if reply := (yield from client.perform("assign", keys, request, {"offsets": _OFFSETS})):
            known = reply["offsets"] | self._places.get(client.name, {})
            self._places[client.name] = {key: max(0, known.get(key, 0)) for key in keys}

    def _send(self, client: Client) -> Steps[None]:
        number, message = self._keys.next_write(client.rng)
        key = str(number)
        self._sends += 1
        self._ends.setdefault(key, 0)
        reply = yield from client.perform(
            "send",
            [["send", key, message]],
            {"type": "send", "key": key, "msg": message},
            {"offset": INTEGER},
            lambda reply: [["send", key, [reply["offset"], message]]],
        )
        if reply:
            self._ends[key] = max(self._ends[key], reply["offset"] + 1)

    def _poll(self, client: Client) -> Steps[bool]:
        places = self._places[client.name]
        reply = yield from client.perform(
            "poll",
            [["poll"]],
            {"type": "poll", "offsets": places},
            {"msgs": _MESSAGES},
            lambda reply: [["poll", {key: batch or [] for key, batch in reply["msgs"].items()}]],
        )
        batches = reply["msgs"] if reply else {}
        reached = {key: max(pair[0] for pair in batch) for key, batch in batches.items() if batch}
        for key, offset in reached.items():
            places[key] = max(places.get(key, 0), offset + 1)
        if reached:
            answer = yield from client.ask({"type": "commit_offsets", "offsets": reached}, {})
            self._commits += 1
            self._has_committed |= answer["type"] != "error"
        return reply is not None
