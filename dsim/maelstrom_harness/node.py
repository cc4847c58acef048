"""Joins one boot of a node to the network, through its standard input and output."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from dsim.maelstrom_harness import protocol
from dsim.maelstrom_harness.protocol import Body, ProtocolError, quoted
from dsim.maelstrom_harness.services import SERVICES
from dsim.maelstrom_harness.tally import Tally
from dsim.patching.refusals import past_limit
from dsim.runtimes.programs.streams import Console, Streams
from dsim.runtimes.threads.process import Process
from dsim_traces.durations import SECOND
from dsim_traces.errors import UsageError

# The client that sends `init` and `topology`.
STARTER = "c0"
# Faults aim at the moment when a node has answered a client.
REPLY_EVENT = "reply"
_START_TIMEOUT_US = 10 * SECOND
MAX_LINE_BYTES = 16 << 20
MAX_MESSAGES_IN_FLIGHT = 100_000
# Counting them takes a pass over the engine's queue, so it is done once for this many.
_COUNT_EVERY = 5_000


@dataclass(frozen=True)
class Cluster:
    """What the nodes of a run share."""

    nodes: Sequence[str]
    clients: frozenset[str]
    topology: dict[str, list[str]] | None
    tally: Tally
    is_buffered: bool
    on_ready: Callable[[str], object]


class NodePipes(Console):
    """It is also the host's inbox. Standard error goes into the trace, as any program's does."""

    def __init__(self, cluster: Cluster, process: Process) -> None:
        super().__init__(process)
        self.is_buffered, self.input.is_open = cluster.is_buffered, True
        self._cluster, self._host = cluster, process.host
        self._line = bytearray()
        self._lines_sent = 0
        # While this is set, output is only collected, to tell the user what was never flushed.
        self._is_inspecting = False
        self._has_init = False
        self._held: list[tuple[str, int, Body]] = []
        self._is_restart = process.host.slots.find(NodePipes) is not None
        process.host.slots.put(NodePipes, self)
        name, nodes = self._host.name, list(cluster.nodes)
        self._unanswered: list[Body] = [
            {"type": "init", "node_id": name, "node_ids": nodes, "msg_id": 1}
        ]
        if cluster.topology is not None:
            self._unanswered.append({"type": "topology", "topology": cluster.topology, "msg_id": 2})
        early, self._host.inbox = self._host.inbox.unread(), self
        self._held += [(sender, 0, payload) for sender, payload in early]
        process.on_end.append(self._notice_exit)
        self._ask()

    def receive(self, timeout: float | None) -> Any:
        raise UsageError("a Maelstrom node reads its messages from standard input")

    def unread(self) -> list[tuple[str, Any]]:
        return []

    def deliver(self, sender: str, message: int, payload: Any) -> None:
        if sender == STARTER:
            self._feed(sender, message, payload)
            self._has_init = True
            self._release()
        elif self._is_ready_for(sender):
            self._feed(sender, message, payload)
        else:
            self._held.append((sender, message, payload))

    def write(self, number: int, data: bytes) -> None:
        if number != 1:
            super().write(number, data)
            return
        if len(self._line) + len(data.partition(b"\n")[0]) > MAX_LINE_BYTES:
            raise past_limit(
                f"{self._host.name} printed a line of over {MAX_LINE_BYTES >> 20} MiB",
                "End each message with a line feed",
            )
        self._line += data
        if b"\n" in data and not self._is_inspecting:
            *lines, self._line = self._line.split(b"\n")
            for line in lines:
                self._send(bytes(line))

    def _is_ready_for(self, sender: str) -> bool:
        """Under Maelstrom no node gets work before its topology, so one that restarts gets none."""
        may_be_early = sender in SERVICES or not self._is_restart
        return not self._unanswered or (self._has_init and may_be_early)

    def _release(self) -> None:
        held, self._held = self._held, []
        for each in held:
            self.deliver(*each)

    def _feed(self, sender: str, message: int, payload: Body) -> None:
        self._cluster.tally.server_messages += sender in SERVICES
        source, body = protocol.opened(sender, payload)
        self.input.feed(f"{protocol.line_of(source, self._host.name, body, id=message)}\n".encode())

    def _send(self, line: bytes) -> None:
        host, cluster = self._host, self._cluster
        self._refuse_a_storm()
        try:
            dest, payload = protocol.parse_line(line, host.name, host.network.hosts)
            host.send(dest, payload)
            if dest == STARTER:
                self._take_answer(payload)
            elif dest in cluster.clients:
                host.sim.emit(REPLY_EVENT)
            else:
                cluster.tally.server_messages += 1
        except ProtocolError as error:
            self._report(f"printed {quoted(line.decode(errors='backslashreplace'))}. {error}")

    def _refuse_a_storm(self) -> None:
        is_due = self._lines_sent % _COUNT_EVERY == _COUNT_EVERY - 1
        if is_due and self._process.engine.has_more_due_than(MAX_MESSAGES_IN_FLIGHT):
            raise past_limit(
                f"over {MAX_MESSAGES_IN_FLIGHT:,} messages are in flight at once",
                "Look for a message that each node passes on again whenever it comes back",
            )
        self._lines_sent += 1

    def _ask(self) -> None:
        self._host.network.hosts[STARTER].send(self._host.name, self._unanswered[0])
        self._timer = self._host.timer(_START_TIMEOUT_US, self._wait_a_moment, "start")

    def _wait_a_moment(self) -> None:
        """The host may have been paused until now."""
        self._timer = self._host.timer(SECOND, self._give_up, "start")

    def _take_answer(self, reply: Body) -> None:
        if not self._unanswered:
            return
        request = self._unanswered[0]
        wanted = f"{request['type']}_ok"
        if reply.get("in_reply_to") != request["msg_id"]:
            if reply.get("type") == wanted:
                raise ProtocolError(f'Expected "in_reply_to" to be {request["msg_id"]}.')
            return
        if reply.get("type") != wanted:
            raise ProtocolError(f'Expected "type" to be "{wanted}".')
        protocol.check_reply(request, reply, None if wanted == "init_ok" else {})
        self._timer.cancel()
        del self._unanswered[0]
        if self._unanswered:
            self._ask()
        else:
            self._release()
            self._cluster.on_ready(self._host.name)

    def _give_up(self) -> None:
        unended, self._is_inspecting = bool(self._line), True
        if streams := self._process.slots.find(Streams):
            streams.flush()
        advice = ""
        if text := self._line.decode(errors="backslashreplace").partition("\n")[0]:
            fault = "did not end the line" if unended else "did not flush standard output"
            advice = f" It printed {quoted(text)}, but {fault}."
        self._report(f"did not answer {self._awaited()} within 10 seconds.{advice}")

    def _notice_exit(self) -> None:
        """A status other than 0 is reported first, and has ended the run by then."""
        if self._process.boot.alive:
            self._host.timer(0, self._report_exit, "exit")

    def _report_exit(self) -> None:
        when = f" before it answered {self._awaited()}" if self._unanswered else ""
        self._report(f"exited{when}. A node must go on reading standard input.")

    def _awaited(self) -> str:
        request = self._unanswered[0]
        line = protocol.line_of(STARTER, self._host.name, request)
        reply = {"type": f"{request['type']}_ok", "in_reply_to": request["msg_id"]}
        return f"{quoted(line)} with the body {quoted(json.dumps(reply))}"

    def _report(self, deed: str) -> None:
        protocol.report(self._process.engine, f"{self._host.name} {deed}", self.last_errors)
