"""The action `send`, by which a fault plan gives the cluster a command of its own."""

from collections import deque
from collections.abc import Generator, Sequence
from itertools import count
from typing import Any

from simpy import Event

from dsim.consensus.client import Client
from dsim.consensus.metrics import Metrics
from dsim.consensus.store import Command
from dsim.consensus.workload import Workload
from dsim.network import Network
from dsim.world.host import Host
from dsim_traces.errors import UsageError
from dsim_traces.plans.kinds import Action, typed
from dsim_traces.plans.schema import MAX_INTEGER, shown
from dsim_traces.steps import Json

ACTION = "send"
CLIENT = "you"
MAX_KEY_LENGTH = 64

_MEMBERS = {"read": (), "write": ("value",), "cas": ("expected", "value")}
_EXAMPLE = '{"f": "write", "key": "k1", "value": 7}'


def command_from(request: Json, number: int = 1) -> Command:
    if type(request) is not dict or request.get("f") not in tuple(_MEMBERS):
        raise UsageError(f'a command has an "f" of read, write or cas, as in {_EXAMPLE}')
    f, key = request["f"], request.get("key")
    members = ("f", "key", *_MEMBERS[f])
    if set(request) != set(members):
        raise UsageError(f"a {f} has exactly these members: {', '.join(members)}")
    if type(key) is not str or not 0 < len(key) <= MAX_KEY_LENGTH or not key.isprintable():
        raise UsageError(f"a key is 1 to {MAX_KEY_LENGTH} printable characters, not {shown(key)}")
    for member in _MEMBERS[f]:
        given = request[member]
        is_number = type(given) is int and abs(given) <= MAX_INTEGER
        if not is_number and (member, given) != ("expected", None):
            raise UsageError(f'"{member}" is a whole number within 2**53, not {shown(given)}')
    return Command(CLIENT, number, f, key, request.get("value"), request.get("expected"))


class Sender:
    """A client that boots at the first command, so that a run with none has no sign of it."""

    def __init__(self, network: Network, servers: Sequence[str], metrics: Metrics) -> None:
        self._network = network
        self._servers = servers
        self._metrics = metrics
        self._numbers = count(1)
        self._waiting: deque[Command] = deque()
        self._client: Client | None = None
        self._more: Event | None = None
        network.action(ACTION, self._send)
        plan = () if isinstance(network.sim.fault_plan, str) else network.sim.fault_plan
        self.is_planned = False
        for stored in plan:
            if isinstance(fault := typed(stored), Action) and fault.name == ACTION:
                self.is_planned = True
                _check(fault, stored)

    def give_up(self) -> None:
        if self._client is not None:
            self._client.give_up()

    def _send(self, request: Json) -> None:
        self._waiting.append(command_from(request, next(self._numbers)))
        if self._client is None:
            self._network.host(CLIENT, self._run)
            rng = self._network.sim.rng(f"client {CLIENT}")
            # It draws no commands, so only its stream matters.
            workload = Workload(CLIENT, rng, iter(()), keys=1, reads=0, roam=0)
            self._client = Client(self._network, self._servers, workload, self._metrics)
        elif self._more is not None and not self._more.triggered:
            self._more.succeed()

    def _run(self, host: Host) -> Generator[Event, Any, None]:
        assert self._client is not None
        while True:
            while self._waiting:
                yield from self._client.perform(host, self._waiting.popleft())
            self._more = host.sim.event()
            yield self._more


def _check(fault: Action, stored: Json) -> None:
    """A plan's mistake shows before the run, with the line that holds it."""
    try:
        command_from(fault.value)
    except UsageError as error:
        raise getattr(stored, "error", UsageError)(str(error)) from None
