"""The services that nodes can build on, as Maelstrom's doc/services.md describes them."""

import json
from bisect import bisect_right
from collections.abc import Callable, Generator
from itertools import count
from typing import Any, NamedTuple

from dsim.kernel.streams import Stream
from dsim.maelstrom_harness.protocol import NO_SUCH_KEY, PRECONDITION_FAILED, Body, opened, quoted
from dsim.world.host import Host
from dsim_traces.durations import MS

_KV_REQUESTS = ("read", "write", "cas")
_REPLICAS = 5
_GOSSIP_EVERY_US = 100 * MS
# So many leave the replicas equal, all but surely.
_MAX_GOSSIPS_AT_ONCE = 200

# Keys and values are kept as JSON text, since Python takes 1, 1.0 and true for equal.
Stored = str | None


def _text(value: object) -> str:
    return json.dumps(value, sort_keys=True)


def _apply(request: Body, held: Stored) -> tuple[Body, Stored]:
    """The reply, and what the key holds afterwards."""
    kind = request["type"]
    if kind == "write":
        return {"type": "write_ok"}, _text(request.get("value"))
    if held is None and not (kind == "cas" and request.get("create_if_not_exists")):
        return {"type": "error", "code": NO_SUCH_KEY, "text": "key does not exist"}, held
    if kind == "read":
        return {"type": "read_ok", "value": json.loads(held or "")}, held
    if held in (None, expected := _text(request.get("from"))):
        return {"type": "cas_ok"}, _text(request.get("to"))
    text = f"current value {held} is not {expected}"
    return {"type": "error", "code": PRECONDITION_FAILED, "text": text}, held


class LinearizableStore:
    def __init__(self) -> None:
        self._values: dict[str, Stored] = {}

    def answer(self, _: str, request: Body) -> Body:
        key = _text(request.get("key"))
        reply, self._values[key] = _apply(request, self._values.get(key))
        return reply


class SequentialStore:
    """A request that changes nothing may be served from any state since its sender's last one.

    That includes a write of the value that the key held then, and a `cas` that fails.
    """

    def __init__(self, rng: Stream) -> None:
        self._rng = rng
        self._latest = 0
        self._seen: dict[str, int] = {}
        self._versions: dict[str, list[tuple[int, Stored]]] = {}

    def answer(self, sender: str, request: Body) -> Body:
        versions = self._versions.setdefault(_text(request.get("key")), [(0, None)])
        state = self._rng.randint(self._seen.get(sender, 0), self._latest)
        _, held = versions[bisect_right(versions, state, key=lambda each: each[0]) - 1]
        reply, after = _apply(request, held)
        if after != held:
            reply, after = _apply(request, versions[-1][1])
            state = self._latest = self._latest + 1
            versions.append((state, after))
        self._seen[sender] = state
        return reply


class _Write(NamedTuple):
    clock: int
    replica: int
    value: str


class LastWriteWinsStore:
    """Any replica may answer. Each has a Lamport clock, so a later write can lose to an earlier."""

    def __init__(self, rng: Stream, now: Callable[[], float]) -> None:
        self._rng, self._now = rng, now
        self._rounds = 0
        self._clocks = [0] * _REPLICAS
        self._replicas: list[dict[str, _Write]] = [{} for _ in range(_REPLICAS)]

    def answer(self, _: str, request: Body) -> Body:
        before, self._rounds = self._rounds, int(self._now() // _GOSSIP_EVERY_US)
        for _round in range(min(1 + self._rounds - before, _MAX_GOSSIPS_AT_ONCE)):
            self._gossip(self._rng.randrange(_REPLICAS), self._rng.randrange(_REPLICAS))
        number, key = self._rng.randrange(_REPLICAS), _text(request.get("key"))
        replica = self._replicas[number]
        reply, after = _apply(request, replica[key].value if key in replica else None)
        if after is not None and reply["type"] in ("write_ok", "cas_ok"):
            self._clocks[number] += 1
            replica[key] = _Write(self._clocks[number], number, after)
        return reply

    def _gossip(self, source: int, target: int) -> None:
        self._clocks[target] = max(self._clocks[source], self._clocks[target])
        replica = self._replicas[target]
        for key, write in self._replicas[source].items():
            replica[key] = max(write, replica.get(key, write))


def _host_function(
    kinds: tuple[str, ...], start: Callable[[Host], Callable[[str, Body], Body]]
) -> Callable[[Host], Generator[Any, Any, None]]:
    def serve(host: Host) -> Generator[Any, Any, None]:
        answer, has_warned = start(host), False
        while True:
            sender, request = opened(*(yield host.receive()))
            if request.get("type") in kinds:
                host.send(sender, {**answer(sender, request), "in_reply_to": request.get("msg_id")})
            elif not has_warned:  # Maelstrom too only logs it.
                has_warned = True
                host.sim.warn(
                    f"{host.name} did not answer {quoted(_text(request))} from {sender}. "
                    f"It takes {', '.join(kinds)}."
                )

    return serve


def _oracle(_: Host) -> Callable[[str, Body], Body]:
    stamps = count()
    return lambda *_: {"type": "ts_ok", "ts": next(stamps)}


SERVICES = {
    "lin-kv": _host_function(_KV_REQUESTS, lambda _: LinearizableStore().answer),
    "seq-kv": _host_function(
        _KV_REQUESTS, lambda host: SequentialStore(host.sim.rng(host.name)).answer
    ),
    "lww-kv": _host_function(
        _KV_REQUESTS,
        lambda host: LastWriteWinsStore(host.sim.rng(host.name), lambda: host.sim.now).answer,
    ),
    "lin-tso": _host_function(("ts",), _oracle),
}
