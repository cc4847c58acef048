"""The scenario that every consensus algorithm shares: servers, clients, faults and checkers."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import count
from typing import Annotated, Any, Literal

from dsim.consensus.algorithm import Algorithm
from dsim.consensus.bugs import RAFT_BUGS
from dsim.consensus.client import Client
from dsim.consensus.metrics import Metrics
from dsim.consensus.node import Node
from dsim.consensus.raft.server import Raft
from dsim.consensus.workload import Workload
from dsim.kernel.parameters import Duration, Option
from dsim.kernel.scenario import scenario
from dsim.kernel.simulation import Simulation
from dsim.world.host import Host
from dsim.world.network import Network
from dsim.world.profiles import PROFILES, Span
from dsim_traces.durations import MS, SECOND

Build = Callable[[Node], Algorithm]


def consensus_scenario(
    algorithm: Build,
    *,
    checks: Sequence[str],
    bugs: Mapping[str, Build],
    revision: int = 1,
) -> Callable[..., None]:
    @scenario(revision=revision)
    def cluster(
        sim: Simulation,
        nodes: Annotated[int, Option("Servers in the cluster.", min=1, max=1000)] = 5,
        clients: Annotated[int, Option("Clients.", min=0, max=1000)] = 3,
        interval: Annotated[Duration, Option("Between commands, over all clients.", min=1)] = (
            100 * MS
        ),
        duration: Annotated[Duration, Option("Virtual time to run for.", min=1)] = 10 * SECOND,
        profile: Annotated[Literal["lan", "wan", "global"], Option("The network.")] = "lan",
        loss: Annotated[float, Option("Share of messages lost.", min=0, max=1)] = 0.0,
        delay_min: Annotated[Duration | None, Option("Overrides the profile.")] = None,
        delay_max: Annotated[Duration | None, Option("Overrides the profile.")] = None,
        election_min: Annotated[Duration | None, Option("Overrides the profile.")] = None,
        election_max: Annotated[Duration | None, Option("Overrides the profile.")] = None,
        heartbeat: Annotated[Duration | None, Option("Overrides the profile.")] = None,
        batch: Annotated[int, Option("Most entries in one message.", min=1)] = 64,
        snapshot_every: Annotated[int, Option("Entries applied between snapshots.", min=1)] = 100,
        keys: Annotated[int, Option("Keys that the clients use.", min=1)] = 3,
        reads: Annotated[float, Option("Share of commands that read.", min=0, max=1)] = 0.4,
        bug: Annotated[str | None, Option("A planted bug.", choices=tuple(bugs))] = None,
    ) -> None:
        network = Network(
            sim,
            profile,
            delay=_overridden(PROFILES[profile].delay, delay_min, delay_max),
            election_timeout=_overridden(
                PROFILES[profile].election_timeout, election_min, election_max
            ),
            heartbeat=heartbeat,
            loss=loss,
        )
        metrics = Metrics(sim)
        servers = [f"n{number}" for number in range(1, nodes + 1)]
        build = algorithm if bug is None else bugs[bug]

        def serve(host: Host) -> Any:
            return Node(network, host, servers, metrics, batch, snapshot_every).serve(build)

        for name in servers:
            network.host(name, serve)

        values = count(1)
        everyone = []
        for turn in range(clients):
            name = f"c{turn + 1}"
            workload = Workload(name, sim.rng(f"client {name}"), values, keys, reads)
            everyone.append(Client(network, servers, workload, metrics))
            due_times = iter(range((turn + 1) * interval, duration, clients * interval))
            network.host(name, partial(everyone[-1].run, due_times=due_times))

        def end() -> None:
            for client in everyone:
                client.give_up()
            sim.stop()

        sim.timer(duration, end)
        network.swarm(servers, until=duration)
        for model in checks:
            sim.check(model)
        sim.check("cas-register")

    cluster.__doc__ = algorithm.__doc__
    return cluster


def _overridden(span: Span, least: int | None, most: int | None) -> Span:
    """An end that is left alone gives way to the other."""
    low = least if least is not None else span[0] if most is None else min(span[0], most)
    return low, most if most is not None else max(span[1], low)


raft = consensus_scenario(Raft, checks=["raft"], bugs=RAFT_BUGS)
