"""The scenario that the four kinds of netcode share: a game, its players, faults and checkers."""

import inspect
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import PurePath
from typing import Annotated, Any, Literal

from dsim.kernel.parameters import Duration, ForAdversary, Option
from dsim.kernel.simulation import Simulation
from dsim.kernel.streams import Stream
from dsim.netcode import built_in
from dsim.netcode.attendance import Attendance, JoinAt, LatePlayers, Spectators
from dsim.netcode.fixed_step import Pacing
from dsim.netcode.game import FRAMES_PER_SECOND, Adapter, Factory
from dsim.netcode.game_options import GameOptions
from dsim.netcode.isolation.isolated_game import IsolatedGame
from dsim.netcode.isolation.processes import GameProcesses
from dsim.netcode.match import Match
from dsim.netcode.metrics import Metrics
from dsim.netcode.progress import Progress
from dsim.network import Network
from dsim.patching.random_state import GLOBAL_GENERATOR
from dsim_traces.durations import MS, SECOND
from dsim_traces.errors import UsageError

# Takes the match and its own options, and adds the hosts to `match.network`.
AddHosts = Callable[..., None]

_PLAYERS = (*[2] * 7, *[3] * 5, 4, 4, 5, 8)
_PROFILE = ("lan", "lan", "wan", "wan", "global")
_DURATION_MS = {"lan": (1000, 2000), "wan": (2000, 3000), "global": (4000, 6000)}


def _duration(rng: Stream, options: Mapping[str, Any]) -> int:
    return rng.choice(_DURATION_MS[options["profile"]]) * MS


def _shared(
    players: Annotated[int, Option("Players.", min=2, max=8, draw=_PLAYERS)] = 2,
    duration: Annotated[Duration, Option("Virtual time to run for.", min=1, draw=_duration)] = (
        10 * SECOND
    ),
    profile: Annotated[
        Literal["lan", "wan", "global"], Option("The network.", draw=_PROFILE)
    ] = "lan",
    loss: Annotated[float, Option("Share of messages lost.", min=0, max=1)] = 0.0,
    render_rate: Annotated[
        int, Option("Render frames a second.", min=1, max=1000, draw=(60, 60, 60, 30, 144))
    ] = 60,
    jitter: Annotated[
        float,
        Option("Share by which render frames vary in length.", min=0, max=1, draw=(0.0, 0.2, 0.8)),
    ] = 0.2,
    dropped_frames: Annotated[
        float,
        Option("Share of render frames that take 2 to 8.", min=0, max=1, draw=(0.0, 0.01, 0.05)),
    ] = 0.01,
    drift: Annotated[
        float,
        Option("Most that a clock runs fast or slow.", min=0, max=0.5, draw=(0.0, 0.001, 0.02)),
    ] = 0.001,
    catch_up: Annotated[
        int, Option("Most steps in one render frame.", min=1, max=60, draw=(4, 4, 2, 8))
    ] = 4,
    tick_rate: Annotated[
        int, Option("Steps a second.", min=10, max=128), ForAdversary((60, 60, 60, 30, 20, 128))
    ] = FRAMES_PER_SECOND,
    spectators: Spectators = 0,
    late_players: LatePlayers = 0,
    join_at: JoinAt = None,
) -> None:
    """Only its parameters are used: they are the options of every netcode scenario."""


def netcode_scenario(
    add_hosts: AddHosts,
    *,
    bugs: Mapping[str, Any] | None = None,
    game: Factory | None = None,
    revision: int = 1,
) -> Callable[..., None]:
    """Its options are the shared ones, and the parameters of `add_hosts` after the first."""

    def set_up(sim: Simulation, **given: Any) -> None:
        bound = signature.bind(sim, **given)
        bound.apply_defaults()
        options = bound.arguments
        if game is None:
            factory = built_in.factory(options["players"], options["scene"], options["bodies"])
            match = _new_match(sim, options, factory)
        else:
            # One copy is only a sample, and a relay makes another for its handshakes.
            unplayed = 1 + (options.get("topology") == "relay")
            processes = GameProcesses(sim, game, imported, unplayed)
            copies = partial(_copy_of, game, processes, declared, options)
            match = _new_match(sim, options, lambda seed, _: copies(seed))
            match.spare_factory = partial(copies, aside=True)
        if bugs and options["bug"] is not None:
            match.bug = bugs[options["bug"]]
        add_hosts(match, **{each.name: options[each.name] for each in own})
        match.progress.watch(match.players, match.attendance.spectators)
        # The last quarter has no faults, to show that play goes on.
        until = match.duration * 3 // 4
        match.network.swarm(
            match.fault_hosts, until, kinds=match.fault_kinds, events=match.risky_events
        )
        sim.timer(match.duration, partial(_end, match), "end")
        sim.check("netcode")

    def planted(
        bug: Annotated[str | None, Option("A planted bug.", choices=tuple(bugs or ()))] = None,
    ) -> None: ...

    own = _parameters(add_hosts)[1:]
    signature = inspect.Signature(
        [
            _parameters(set_up)[0],
            *_parameters(_shared),
            *(_parameters(built_in.factory)[1:] if game is None else ()),
            *own,
            *(_parameters(planted) if bugs else ()),
        ]
    )
    declared = GameOptions(game, signature.parameters)
    signature = signature.replace(
        parameters=[*signature.parameters.values(), *declared.parameters.values()]
    )
    imported = GLOBAL_GENERATOR.getstate()
    function: Any = set_up
    function.__signature__, function.__doc__ = signature, add_hosts.__doc__
    function.dsim_revision = revision
    return set_up


def scenario_for(add_hosts: AddHosts, game: Factory, revision: int = 1) -> Callable[..., None]:
    """For the function that a user calls with a game. The scenario is named after that caller."""
    if not callable(game):
        raise UsageError("pass the game's class without calling it, as in rollback(MyGame)")
    function: Any = netcode_scenario(add_hosts, game=game, revision=revision)
    caller = sys._getframe(1)
    while caller.f_back and caller.f_globals.get("__name__", "").startswith("dsim.netcode"):
        caller = caller.f_back
    home = caller.f_globals

    def code_name() -> str:
        """Asked for later, when the caller has put the scenario into a variable."""
        names = (name for name, value in home.items() if value is function)
        name = next(names, getattr(game, "__name__", "game"))
        return f"{PurePath(home.get('__file__', 'unknown')).name}:{name}"

    function.dsim_name, function.__module__ = code_name, home.get("__name__")
    return function  # type: ignore[no-any-return]


def game_seed(sim: Simulation) -> int:
    return sim.rng("game seed").getrandbits(32)


def _parameters(function: Callable[..., object]) -> list[inspect.Parameter]:
    return list(inspect.signature(function).parameters.values())


def _copy_of(
    game: Factory,
    processes: GameProcesses,
    declared: GameOptions,
    options: Mapping[str, Any],
    seed: int,
    *,
    aside: bool = False,
) -> IsolatedGame:
    make = partial(game, options["players"], seed, **declared.keywords(options))
    # The sync test of a server is made on a spare copy, and that of a peer on its own.
    is_tested = aside or bool(options.get("sync_test") and "save_every" in options)
    return IsolatedGame(processes.start(aside=aside), make, is_tested)


def _new_match(
    sim: Simulation, options: Mapping[str, Any], factory: Callable[[int, Any], Any]
) -> Match:
    players = options["players"]
    seed = game_seed(sim)
    # A game that cannot be made is refused here, before it could pass for a host's exception.
    sample = Adapter(factory(seed, None))
    sample.settings()
    sample.keep()
    sim.versions.update(sample.versions())
    names = ("render_rate", "jitter", "dropped_frames", "drift", "catch_up", "tick_rate")
    pacing = Pacing(**{name: options[name] for name in names})
    metrics = Metrics(sim)
    network = Network(sim, options["profile"], loss=options["loss"])
    hosts = [f"p{number}" for number in range(1, players + 1)]
    return Match(
        sim,
        network,
        hosts,
        options["duration"],
        pacing,
        metrics,
        Progress(network, pacing),
        seed,
        factory,
        Attendance.of(hosts, options),
    )


def _end(match: Match) -> None:
    for callback in match.on_end:
        callback()
    match.progress.conclude()
    match.sim.stop()
