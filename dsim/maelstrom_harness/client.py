"""A client, which has one request open at a time and records how each operation ends."""

import json
from collections.abc import Callable, Generator, Mapping
from typing import Any, TypeVar

from dsim.maelstrom_harness import protocol
from dsim.maelstrom_harness.protocol import Body, ProtocolError, Shape
from dsim.maelstrom_harness.tally import Tally
from dsim.world.host import Host
from dsim_traces.durations import SECOND

T = TypeVar("T")
Steps = Generator[Any, Any, T]

TIMEOUT_US = 5 * SECOND
_CHANGE_NOTHING = ("read", "final-read", "poll", "assign")


class Client:
    def __init__(self, host: Host, node: str, tally: Tally, timeout_us: int) -> None:
        self.host, self.node, self.name = host, node, host.name
        self.rng = host.sim.rng(f"client {host.name}")
        self._tally, self._timeout_us = tally, timeout_us
        self._process = host.name
        self._requests = self._sessions = 0
        # The code with which its last operation ended, if that was an error.
        self.last_error: int | None = None

    def begin_session(self) -> None:
        """What it does from now on is recorded as another process's."""
        self._sessions += 1
        self._process = f"{self.name}.{self._sessions}"

    def ask(self, request: Body, fields: Mapping[str, Shape]) -> Steps[Body]:
        """Returns the reply. A time-out is an error with Maelstrom's code for it."""
        host = self.host
        self._requests += 1
        request = {**request, "msg_id": self._requests}
        host.send(self.node, request)
        deadline = int(host.now) + self._timeout_us
        while arrival := (yield host.receive(max(0, deadline - int(host.now)))):
            source, reply = protocol.opened(*arrival)
            try:
                if type(answers := reply.get("in_reply_to")) is not int:
                    if reply.get("type") == f"{request['type']}_ok":
                        raise ProtocolError(f'Expected "in_reply_to" to be {self._requests}.')
                elif answers == self._requests:
                    protocol.check_reply(request, reply, fields)
                    return reply
            except ProtocolError as error:
                line = protocol.line_of(source, self.name, reply)
                protocol.report(
                    host.sim.engine,
                    f"{arrival[0]} answered {protocol.quoted(json.dumps(request))} "
                    f"with {protocol.quoted(line)}. {error}",
                )
                break
        return {"type": "error", "code": protocol.TIMEOUT}

    def perform(
        self,
        f: str,
        value: object,
        request: Body,
        fields: Mapping[str, Shape],
        result: Callable[[Body], object] | None = None,
        key: object = None,
    ) -> Steps[Body | None]:
        """One operation of the history. Returns the reply, unless it is an error."""
        sim, tally = self.host.sim, self._tally
        operation, began = sim.invoke(self._process, f, value, key=key), sim.now
        tally.invoked[f] += 1
        reply = yield from self.ask(request, fields)
        code = self.last_error = reply["code"] if reply["type"] == "error" else None
        is_about_key = key is not None and (
            code == protocol.NO_SUCH_KEY or (code == protocol.PRECONDITION_FAILED and f == "cas")
        )
        if code is None or (is_about_key and f != "write"):
            tally.answered[f] += 1
            tally.latencies_us.append(sim.now - began)
        if code is None:
            operation.ok(result(reply) if result else value)
            return reply
        if is_about_key and f == "read":
            operation.ok(None)  # To say that a key is missing is to have read it.
        elif code in protocol.DEFINITE or f in _CHANGE_NOTHING:
            operation.fail()
        else:
            operation.info()
            self.begin_session()  # The operation may yet take effect, after the client's next.
        return None
