"""Follows the links between steps: from a message to its payload, and from a step to its past."""

from array import array
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from tempfile import TemporaryFile

import orjson

from dsim_traces.difference import ABSENT
from dsim_traces.errors import UsageError
from dsim_traces.steps import Json, Step

# A trace does not say whether a delivered message waits in an inbox, so the latest ones are kept.
MAX_DELIVERED_KEPT = 20_000

_NO_ACTOR = 0


def with_payloads(steps: Iterable[Step]) -> Iterator[tuple[Step, Json]]:
    """Each step with the payload of the message that it names, or with ABSENT."""
    in_flight: dict[int, Json] = {}
    doubled: set[int] = set()
    delivered: OrderedDict[int, Json] = OrderedDict()
    for step in steps:
        payload: Json = ABSENT
        if (message := step.get("message")) is not None:
            payload = in_flight.get(message, delivered.get(message, ABSENT))
            if step["kind"] != "receive":
                if message in doubled:
                    doubled.remove(message)
                else:
                    in_flight.pop(message, None)
            if step["kind"] == "deliver":
                delivered[message] = payload
                delivered.move_to_end(message)
                if len(delivered) > MAX_DELIVERED_KEPT:
                    delivered.popitem(last=False)
        for effect in step["effects"]:
            if "send" in effect and "event" not in effect and "lost" not in effect:
                in_flight[effect["send"]] = effect["payload"]
                if effect.get("copies") == 2:
                    doubled.add(effect["send"])
        yield step, payload


def nodes_of(step: Step) -> set[str]:
    """The step's own node and any that its effects name, such as the one that a fault crashes."""
    nodes = {str(effect["node"]) for effect in step["effects"] if effect.get("node") is not None}
    return nodes | {step["node"]} if "node" in step else nodes


def causal_past(
    steps: Iterable[tuple[Step, Json]], last: int, earlier: Iterable[int] = ()
) -> Iterator[tuple[Step, Json]]:
    """Step `last`, those `earlier` and all that could have led to them, from `with_payloads`.

    The past is known only at its end and a pipe cannot be read twice, so the steps wait in a
    temporary file while memory holds a few numbers for each.
    """
    graph = _Graph()
    try:
        with TemporaryFile() as spool:
            for step, payload in steps:
                if step["step"] <= last:
                    graph.add(step)
                    known = b"" if payload is ABSENT else orjson.dumps(payload)
                    spool.write(b"%b\t%b\n" % (orjson.dumps(step), known))
            spool.seek(0)
            for wanted, line in zip(graph.past_of(last, earlier), spool, strict=True):
                if wanted:
                    body, _, known = line.rstrip(b"\n").partition(b"\t")
                    yield orjson.loads(body), orjson.loads(known) if known else ABSENT
    except OSError as error:
        raise UsageError(f"a temporary file cannot be written: {error.strerror}") from None


class _Graph:
    """An actor is a node, or a process that has no node. Its steps depend on its earlier ones."""

    def __init__(self) -> None:
        self._actor_ids: dict[tuple[str, str], int] = {}
        self._causes = array("q")
        self._actors = array("q")
        self._others_touched: dict[int, list[int]] = {}

    def add(self, step: Step) -> None:
        self._causes.append(step["cause"])
        if "node" in step:
            self._actors.append(self._id("node", step["node"]))
        elif "process" in step:
            self._actors.append(self._id("process", step["process"]))
        else:
            self._actors.append(_NO_ACTOR)
        if others := nodes_of(step) - {step.get("node")}:
            self._others_touched[step["step"]] = [self._id("node", node) for node in others]

    def past_of(self, last: int, earlier: Iterable[int] = ()) -> bytearray:
        """A flag for each step. Every link points back, so one backward sweep finds them all."""
        if last > len(self._causes):
            return bytearray(len(self._causes))
        wanted = bytearray(last + 1)
        for number in last, *earlier:
            wanted[number if 0 < number <= last else 0] = True
        reached: set[int] = set()
        for number in range(last, 0, -1):
            actor = self._actors[number - 1]
            touched = self._others_touched.get(number, ())
            if wanted[number] or actor in reached or not reached.isdisjoint(touched):
                wanted[number] = wanted[self._causes[number - 1]] = True
                if actor != _NO_ACTOR:
                    reached.add(actor)
        return wanted[1:]

    def _id(self, kind: str, name: str) -> int:
        return self._actor_ids.setdefault((kind, name), len(self._actor_ids) + 1)
