"""Sets a run up: the options, the hosts, their links and the checker."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

from dsim.kernel.parameters import Duration, Option
from dsim.kernel.simulation import Simulation
from dsim.maelstrom_harness import workloads
from dsim.maelstrom_harness.client import TIMEOUT_US, Client, Steps
from dsim.maelstrom_harness.kafka import Logs
from dsim.maelstrom_harness.node import REPLY_EVENT, STARTER, Cluster, NodePipes
from dsim.maelstrom_harness.phases import Barrier, Phases
from dsim.maelstrom_harness.protocol import ANYTHING, LIST
from dsim.maelstrom_harness.services import SERVICES
from dsim.maelstrom_harness.tally import Tally
from dsim.maelstrom_harness.topologies import TOPOLOGIES, neighbours
from dsim.network import Network
from dsim.runs.hash_seed import hash_seed_in_use
from dsim.runtimes.programs.launch import Launch
from dsim.runtimes.programs.program import Program, checked_packages
from dsim.world.faults.injector import Injector
from dsim.world.host import Host
from dsim.world.net.conditions import Condition
from dsim.world.net.profiles import Span
from dsim_traces.durations import MS, SECOND
from dsim_traces.errors import UsageError
from dsim_traces.plans.kinds import Recover

WORKLOADS: dict[str, Callable[[], workloads.Workload]] = {
    "echo": workloads.Echo,
    "unique-ids": workloads.UniqueIds,
    "broadcast": partial(workloads.GrowingSet, "broadcast", "broadcast", "message", "messages"),
    "g-set": partial(workloads.GrowingSet, "g-set", "add", "element", "value"),
    "g-counter": partial(workloads.Counter, "g-counter", 0),
    "pn-counter": partial(workloads.Counter, "pn-counter", -5),
    "lin-kv": workloads.Registers,
    "txn-list-append": partial(workloads.Transactions, "list-append", "append", LIST),
    "txn-rw-register": partial(workloads.Transactions, "rw-register", "w", ANYTHING),
    "kafka": Logs,
}
# What a message takes at a latency of 0, from one pipe to another.
_HOP_US = 100
# The swarm paces faults by this. Its partitions last up to eight times as long.
_FAULT_BEAT = (SECOND // 2, SECOND)


class _Network(Network):
    """As in Maelstrom, a client is beside its node: no latency and no fault comes between them."""

    clients: frozenset[str] = frozenset()

    def conditions_on(self, sender: str, receiver: str) -> list[Condition]:
        is_local = sender in self.clients or receiver in self.clients
        return [] if is_local else super().conditions_on(sender, receiver)

    def delay_between(self, sender: str, receiver: str) -> Span:
        is_local = sender in self.clients or receiver in self.clients
        return (_HOP_US, _HOP_US) if is_local else super().delay_between(sender, receiver)


def set_up(
    script: str,
    sim: Simulation,
    maelstrom: Annotated[str, Option("The workload.", choices=tuple(WORKLOADS))],
    nodes: Annotated[int, Option("Copies of the script.", min=1, max=1_000)] = 5,
    duration: Annotated[Duration, Option("How long clients send requests.", min=MS)] = 20 * SECOND,
    rate: Annotated[
        float, Option("Requests a second, over all clients.", min=0.001, max=1e6, draw=(5, 10, 25))
    ] = 5,
    concurrency: Annotated[
        str, Option("Clients: a number, or 2n for two a node.", draw=("1n", "2n"))
    ] = "1n",
    latency: Annotated[
        Duration, Option("The mean delay between servers.", min=0, draw=(0, 5 * MS, 25 * MS))
    ] = 0,
    latency_dist: Annotated[
        str,
        Option("How delays vary.", choices=("constant", "uniform"), draw=("constant", "uniform")),
    ] = "constant",
    topology: Annotated[str, Option("For broadcast.", choices=tuple(TOPOLOGIES))] = "grid",
    level: Annotated[
        str | None, Option("For transactions: the isolation level, if not strict-serializable.")
    ] = None,
    availability: Annotated[
        float, Option("The share of operations that must succeed.", min=0, max=1)
    ] = 0,
    nemesis: Annotated[
        str, Option("The kinds of fault to draw. Add crash, pause or duplicate, with commas.")
    ] = "partition,delay",
    args: Annotated[
        Sequence[str], Option("The script's arguments. Write them last, after --.")
    ] = (),
    fresh: Annotated[
        Sequence[str], Option("An installed package that each node imports afresh. Repeatable.")
    ] = (),
) -> None:
    if not isinstance(args, tuple | list) or not all(isinstance(each, str) for each in args):
        raise UsageError(f'args takes a list of strings, such as ["--fast"], not {args!r}')
    if not isinstance(fresh, tuple | list | str):
        raise UsageError(f'fresh takes a list, such as ["requests"], not {fresh!r}')
    workload, tally = WORKLOADS[maelstrom](), Tally()
    settings = _settings(maelstrom, level)
    if workload.has_final_reads:  # An exception or the limit on steps may end the run before them.
        settings["awaits_final_read"] = True
    sim.check(workload.checker, **settings)
    sim.versions["hash seed"] = hash_seed_in_use()
    sim.stats(lambda: {**tally.stats(), **workload.stats()})

    names, working = [f"n{number}" for number in range(nodes)], _client_count(concurrency, nodes)
    clients = client_names(concurrency, nodes)
    least, most = (latency, latency) if latency_dist == "constant" else (0, 2 * latency + _HOP_US)
    network = _Network(sim, delay=(_HOP_US + least, _HOP_US + most), election_timeout=_FAULT_BEAT)
    network.clients = frozenset({STARTER, *clients})
    kinds = [kind.strip() for kind in nemesis.split(",") if kind.strip() not in ("", "none")]
    # Without final reads, it is the last requests that show what the faults have left.
    faults_end = duration if workload.has_final_reads else duration * 3 // 4
    network.swarm(names, faults_end, kinds=kinds, events=[REPLY_EVENT])

    barriers = (Barrier(sim, each) for each in (names, clients, clients))
    gap_us = max(1, round(working * SECOND / rate))
    phases = Phases(workload, tally, duration, gap_us, availability, *barriers)
    suggested = neighbours(topology, names) if maelstrom == "broadcast" else None
    is_buffered = not _asks_for_no_buffer(script)
    cluster = Cluster(names, network.clients, suggested, tally, is_buffered, phases.started.arrive)
    launch = Launch.of((script, *args))
    program = Program(launch, {}, checked_packages(fresh), partial(NodePipes, cluster))
    timeout_us = max(SECOND, 10 * latency) if maelstrom == "lin-kv" else TIMEOUT_US

    def start(host: Host) -> Steps[None]:
        while True:  # Each node's pipes judge these answers, since they know the line.
            yield host.receive()

    def run_client(host: Host) -> Steps[None]:
        number = clients.index(host.name)
        client = Client(host, names[number % nodes], tally, timeout_us)
        yield from phases.run_client(client, works=number < working, reads_finally=number < nodes)

    def oversee() -> Steps[None]:
        yield sim.timeout(duration)
        if workload.has_final_reads and (injector := sim.engine.slots.find(Injector)):
            # A plan of the user's, or one that was shrunk, need not end its own faults.
            injector.replace_rest([Recover(at=duration)])
        yield phases.done.passed
        phases.conclude(sim)

    for name in names:
        network.host(name, program)
    for name, service in SERVICES.items():
        network.host(name, service)
    network.host(STARTER, start)
    for name in clients:
        network.host(name, run_client)
    sim.process(oversee())


def _settings(workload: str, level: str | None) -> dict[str, object]:
    if level is None:
        return {}
    if not workload.startswith("txn-"):
        raise UsageError(f"--level is for the txn workloads, and {workload} has no transactions")
    from dsim_verify.isolation.levels import level_named

    return {"level": level_named(level).name}


def client_names(concurrency: str, nodes: int) -> list[str]:
    # Every node gets a final read, even if it has no client of its own before then.
    return [f"c{number + 1}" for number in range(max(_client_count(concurrency, nodes), nodes))]


def _client_count(concurrency: str, nodes: int) -> int:
    digits = concurrency.removesuffix("n")
    if not (digits.isdecimal() and len(digits) < 5 and int(digits)):
        raise UsageError(f"--concurrency takes a number such as 10, or 2n, not {concurrency!r}")
    return int(digits) * (1 if digits == concurrency else nodes)


def _asks_for_no_buffer(script: str) -> bool:
    """Maelstrom executes the file, so the flags on its first line count."""
    first = Path(script).read_bytes().partition(b"\n")[0]
    return first.startswith(b"#!") and (b"-u" in first.split() or b"PYTHONUNBUFFERED=" in first)
