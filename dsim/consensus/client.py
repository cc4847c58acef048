"""A client of the key-value store, with one operation open at a time."""

from collections.abc import Generator, Iterator, Sequence
from itertools import cycle
from typing import Any

from simpy import Event

from dsim.consensus.algorithm import Answer, Redirect
from dsim.consensus.metrics import Metrics
from dsim.consensus.store import Command
from dsim.consensus.workload import Workload
from dsim.kernel.operations import Operation
from dsim.network import Network
from dsim.world.host import Host

# A client gives an operation up after this many time-outs' worth of trying.
PATIENCE = 8


class Client:
    def __init__(
        self, network: Network, servers: Sequence[str], workload: Workload, metrics: Metrics
    ) -> None:
        self._network = network
        self._sim = network.sim
        self._workload = workload
        self._metrics = metrics
        self._rotation = cycle(workload.rng.sample(servers, len(servers)))
        self._server = next(self._rotation)
        self._open: Operation | None = None

    def run(self, host: Host, due_times: Iterator[int]) -> Generator[Event, Any, None]:
        """A command that falls due while another is open waits its turn."""
        self.give_up()  # On the operation that a crash cut off.
        for due in due_times:
            if due > self._sim.now:
                yield self._sim.timeout(due - self._sim.now)
            yield from self.perform(host, self._workload.next_command())

    def perform(self, host: Host, command: Command) -> Generator[Event, Any, None]:
        argument = [command.expected, command.value] if command.f == "cas" else command.value
        self._open = self._sim.invoke(host.name, command.f, argument, key=command.key)
        invoked = self._sim.now
        answer = yield from self._submit(host, command)
        if answer is None:
            self.give_up()
        else:
            self._complete(self._open, command, answer)
            self._metrics.note_answer(self._sim.now - invoked)

    def give_up(self) -> None:
        if self._open is not None:
            self._open.info()
            self._open = None
            self._metrics.note_no_answer()

    def _complete(self, operation: Operation, command: Command, answer: Answer) -> None:
        self._open = None
        self._workload.learn(command, answer.result)
        if command.f == "read":
            operation.ok(answer.result)
        elif answer.result:
            operation.ok()
        else:
            operation.fail()

    def _submit(self, host: Host, command: Command) -> Generator[Event, Any, Answer | None]:
        """At least every other try goes to the next server in turn, whatever redirects say."""
        profile = self._network.profile
        timeout = max(profile.election_timeout[1], 6 * profile.delay[1])
        deadline = self._sim.now + PATIENCE * timeout
        was_redirected = False
        if self._workload.roams():
            self._server = self._another_server()
        while self._sim.now < deadline:
            host.send(self._server, command)
            match (yield from self._reply(host, command, timeout)):
                case Answer() as answer:
                    return answer
                case Redirect(leader=str(leader)) if not was_redirected and leader != self._server:
                    self._server, was_redirected = leader, True
                case reply:
                    self._server, was_redirected = self._another_server(), False
                    if reply is not None:  # An election is under way.
                        yield host.sleep(profile.heartbeat)
        return None

    def _reply(
        self, host: Host, command: Command, timeout: int
    ) -> Generator[Event, Any, Answer | Redirect | None]:
        deadline = self._sim.now + timeout
        while received := (yield host.receive(max(0, int(deadline - self._sim.now)))):
            sender, reply = received
            if not isinstance(reply, Answer | Redirect):
                raise TypeError(
                    f"{sender} sent a {type(reply).__name__} to the client {host.name}, "
                    "which understands only node.apply, node.answer and node.redirect"
                )
            is_current = isinstance(reply, Answer) or sender == self._server
            if reply.number == command.number and is_current:
                return reply
        return None

    def _another_server(self) -> str:
        server = next(self._rotation)
        return next(self._rotation) if server == self._server else server
