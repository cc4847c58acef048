"""The scenario that every consensus algorithm shares: servers, clients, faults and checkers."""

import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import count
from pathlib import PurePath
from typing import Annotated, Any, Literal

from dsim.consensus import dense_draws, draws
from dsim.consensus.algorithm import Algorithm
from dsim.consensus.client import Client
from dsim.consensus.liveness_bound import emit_health_events, progress_bound
from dsim.consensus.metrics import Metrics
from dsim.consensus.node import Node
from dsim.consensus.sender import Sender
from dsim.consensus.workload import Workload
from dsim.kernel.parameters import Duration, ForAdversary, Option
from dsim.kernel.scenario import scenario
from dsim.kernel.simulation import Simulation
from dsim.network import Network
from dsim.world.faults.swarm import KINDS
from dsim.world.host import Host
from dsim.world.net.profiles import PROFILES, Span
from dsim_traces.durations import MS, SECOND
from dsim_traces.errors import UsageError
from dsim_verify.catalogue import suite_for

Build = Callable[[Node], Algorithm]

_METHODS = ("start", "on_command", "on_message", "on_timer")
# The swarm aims faults at the moments just after these events. Twice is twice as often.
_RISKY_EVENTS = (*["leader"] * 5, *["commit"] * 4, "candidate", "vote", "follower")


def cluster(
    algorithm: Build, *, revision: int = 1, checks: Sequence[Any] = ()
) -> Callable[..., None]:
    """A scenario that runs `algorithm` on every server, with clients, faults and checkers.

    `checks` adds to the usual checkers. Each is anything that `sim.check` takes.
    """
    if not isinstance(checks, list | tuple):
        raise UsageError('checks is a list, as in cluster(MyAlgorithm, checks=["raft"])')
    for check in checks:
        suite_for(check)
    if not callable(algorithm):
        raise UsageError("pass the algorithm's class without calling it: cluster(MyAlgorithm)")
    if isinstance(algorithm, type):
        for method in _METHODS:
            if not hasattr(algorithm, method):
                raise UsageError(
                    f"{algorithm.__name__} has no {method}. An algorithm has {', '.join(_METHODS)}"
                )
    function: Any = consensus_scenario(
        algorithm, checks=["consensus", *checks], bugs={}, revision=revision
    )
    home = sys._getframe(1).f_globals

    def code_name() -> str:
        """Asked for later, when the caller has put the scenario into a variable."""
        names = (name for name, value in home.items() if value is function)
        name = next(names, getattr(algorithm, "__name__", "cluster"))
        return f"{PurePath(home.get('__file__', 'unknown')).name}:{name}"

    function.dsim_name, function.__module__ = code_name, home.get("__name__")
    return function  # type: ignore[no-any-return]


def consensus_scenario(
    algorithm: Build,
    *,
    checks: Sequence[Any],
    bugs: Mapping[str, Build],
    revision: int = 1,
) -> Callable[..., None]:
    @scenario(revision=revision)
    def set_up(
        sim: Simulation,
        nodes: Annotated[
            int,
            Option("Servers in the cluster.", min=1, max=1000, draw=draws.NODES),
            ForAdversary(dense_draws.NODES),
        ] = 5,
        clients: Annotated[
            int,
            Option("Clients.", min=0, max=1000, draw=draws.CLIENTS),
            ForAdversary(dense_draws.CLIENTS),
        ] = 3,
        interval: Annotated[
            Duration,
            Option("Between commands, over all clients.", min=1, draw=draws.interval),
            ForAdversary(dense_draws.interval),
        ] = (100 * MS),
        duration: Annotated[
            Duration,
            Option("Virtual time to run for.", min=1, draw=draws.duration),
            ForAdversary(dense_draws.duration),
        ] = 10 * SECOND,
        profile: Annotated[
            Literal["lan", "wan", "global"],
            Option("The network.", draw=draws.PROFILE),
            ForAdversary(dense_draws.PROFILE),
        ] = "lan",
        loss: Annotated[float, Option("Share of messages lost.", min=0, max=1)] = 0.0,
        delay_min: Annotated[Duration | None, Option("Overrides the profile.")] = None,
        delay_max: Annotated[Duration | None, Option("Overrides the profile.")] = None,
        election_min: Annotated[
            Duration | None,
            Option("Overrides the profile.", draw=draws.election_min),
            ForAdversary(dense_draws.election_min),
        ] = None,
        election_max: Annotated[
            Duration | None,
            Option("Overrides the profile."),
            ForAdversary(dense_draws.election_max),
        ] = None,
        heartbeat: Annotated[
            Duration | None, Option("Overrides the profile."), ForAdversary(dense_draws.heartbeat)
        ] = None,
        batch: Annotated[int, Option("Most entries in one message.", min=1, draw=draws.BATCH)] = 64,
        snapshot_every: Annotated[
            int,
            Option("Entries applied between snapshots.", min=1, draw=draws.SNAPSHOT_EVERY),
            ForAdversary(dense_draws.SNAPSHOT_EVERY),
        ] = 100,
        keys: Annotated[
            int,
            Option("Keys that the clients use.", min=1, draw=draws.KEYS),
            ForAdversary(dense_draws.KEYS),
        ] = 3,
        reads: Annotated[
            float,
            Option("Share of commands that read.", min=0, max=1, draw=draws.READS),
            ForAdversary(dense_draws.READS),
        ] = 0.4,
        roam: Annotated[
            float,
            Option("Share of commands sent first to any server.", min=0, max=1, draw=draws.ROAM),
            ForAdversary(dense_draws.ROAM),
        ] = 0.0,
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
            yield from Node(network, host, servers, metrics, batch, snapshot_every).serve(build)

        for name in servers:
            network.host(name, serve)

        values = count(1)
        names = [f"c{number}" for number in range(1, clients + 1)]
        everyone = []
        for turn, name in enumerate(names):
            workload = Workload(name, sim.rng(f"client {name}"), values, keys, reads, roam)
            everyone.append(Client(network, servers, workload, metrics))
            due_times = iter(range((turn + 1) * interval, duration, clients * interval))
            network.host(name, partial(everyone[-1].run, due_times=due_times))

        sender = Sender(network, servers, metrics)

        def end() -> None:
            for client in everyone:
                client.give_up()
            sender.give_up()
            sim.stop()

        sim.timer(duration, end)
        until = _end_of_faults(progress_bound(network.profile, nodes), duration)
        # Consensus must be safe whatever the clocks do, so the adversary may also make them jump.
        kinds = (*KINDS, "hold", "jump") if sim.fault_plan == "adversary" else None
        spare = (nodes - 1) // 2
        network.swarm(servers, until=until, kinds=kinds, events=_RISKY_EVENTS, spare=spare)
        emit_health_events(network, servers, names)
        # Without any client, a check of the clients' operations would make every run unknown.
        operations = ("cas-register",) if clients or sender.is_planned else ()
        for model in (*checks, *operations, "liveness"):
            sim.check(model)

    set_up.__doc__ = algorithm.__doc__
    return set_up


def _end_of_faults(bound: int, duration: int) -> int:
    """Early enough for a cluster that is stuck to overrun the bound, if the run is long enough."""
    return duration - (bound + bound // 8 if 2 * duration > 3 * bound else duration // 8)


def _overridden(span: Span, least: int | None, most: int | None) -> Span:
    """An end that is left alone gives way to the other."""
    low = least if least is not None else span[0] if most is None else min(span[0], most)
    return low, most if most is not None else max(span[1], low)
