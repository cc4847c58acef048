"""Runs each copy of a user's game with its own variables, random state and order of sets."""

import _random
import random  # noqa: TID251  It looks after the game's generators, and draws for no step.
import sys
import threading
from collections.abc import Callable, Iterator
from functools import partial
from types import CodeType, FunctionType
from typing import Any

from dsim.kernel.simulation import Simulation
from dsim.netcode.isolation.reach import Reach
from dsim.netcode.isolation.rewriting import CONSUMER, ORDERED, rewritten
from dsim.netcode.isolation.set_order import SetOrder
from dsim.netcode.isolation.variables import Variables
from dsim.patching.current import current
from dsim.patching.patcher import Group, Patch
from dsim.patching.random_state import GLOBAL_GENERATOR

RandomState = tuple[Any, ...]


class _Now(threading.local):
    # Whose code is running, and whose variables are in force. Those stay until another's are
    # needed, since one peer makes many calls in a row.
    running: "GameProcess | None" = None
    in_force: "GameProcess | None" = None


_now = _Now()


def _put_in_force(process: "GameProcess | None") -> None:
    for each in (_now.in_force, process):
        if each is not None:
            each.variables.exchange()
    _now.in_force = process


def _ordered(value: Any) -> Any:
    if isinstance(value, (set, frozenset)) and _now.running:
        return _now.running.set_order.ordered(value)
    return value


def _consumer(function: Any) -> Any:
    return _now.running.set_order.consumer(function) if _now.running else function


def _claiming(method: str) -> Patch:
    def stand_in(generator: object, /, *arguments: object) -> Any:
        if generator is GLOBAL_GENERATOR and _now.running:
            _now.running.claim_random()
        return patch.displaced(generator, *arguments)

    patch = Patch(_random.Random, method, stand_in)
    return patch


_SEEDING = Group("games that seed random", lambda: map(_claiming, ("seed", "setstate")))


class GameProcess:
    """Until it seeds `random`, it draws from the run's generator, so no two draw alike."""

    def __init__(self, variables: Variables, set_order: SetOrder) -> None:
        self.variables, self.set_order = variables, set_order
        # Its own states between calls, and the run's during one.
        self.random_state: RandomState | None = None
        self.numpy_state: object = None

    def call(self, function: Callable[..., Any], /, *arguments: Any) -> Any:
        __tracebackhide__ = True
        if _now.in_force is not self:
            _put_in_force(self)
        outer, _now.running = _now.running, None
        self._exchange_generators()
        _now.running = self
        try:
            return function(*arguments)
        finally:
            _now.running = None
            self._exchange_generators()
            _now.running = outer

    def claim_random(self) -> None:
        if self.random_state is None:
            self.random_state = random.getstate()

    def _exchange_generators(self) -> None:
        if self.random_state is not None:
            coming, self.random_state = self.random_state, random.getstate()
            random.setstate(coming)
        if self.numpy_state is not None:
            numpy = sys.modules["numpy"].random
            numpy_coming, self.numpy_state = self.numpy_state, numpy.get_state(legacy=False)
            numpy.set_state(numpy_coming)


class GameProcesses:
    """Those of one run. `imported` is the state of `random` just after the game was imported.

    The first `unplayed` copies never step. The next two get opposite orders for their sets.
    """

    def __init__(self, sim: Simulation, game: object, imported: RandomState, unplayed: int) -> None:
        _put_in_force(None)
        self._game, self._seed, self._count = game, sim.choices.seed, -unplayed
        self._warn = sim.warn
        self._reach = reach = Reach(game)
        files = {each.__code__.co_filename for each in reach.functions}
        self._files = {file: rewritten(file) for file in files}
        seeds_on_import = any(each.seeds_on_import for each in self._files.values())
        self._imported = imported if seeds_on_import else None
        self._unseeded = {name for each in self._files.values() for name in each.unseeded}
        self._originals = list(self._rewrite())
        for names in reach.modules.values():
            # They stay, for any function that the rewritten code made and that outlives the run.
            names.update({ORDERED: _ordered, CONSUMER: _consumer})
        sim.engine.clean_ups.append(self._undo)
        if current.run is not None:
            current.run.switch_on(_SEEDING)

    def start(self, *, aside: bool = False) -> GameProcess:
        """One that is `aside` draws nothing from the run's generator, so it changes no step."""
        _put_in_force(None)
        number, self._count = self._count, self._count + (not aside)
        process = GameProcess(Variables(self._reach, self._game), SetOrder(self._seed, number))
        for name in process.variables.shared if number == 0 and not aside else ():
            self._warn(
                f"All peers share {name}, which cannot be copied. If the game changes it, a desync "
                "may be reported that real processes would not have. Keep it in the game object."
            )
        fresh = random.Random(f"{self._seed}/game {number} {aside}")
        process.random_state = self._imported or (fresh.getstate() if aside else None)
        numpy = sys.modules.get("numpy.random")
        names = self._reach.names
        if numpy and "random" in names and (aside or self._seeds_numpy()):
            process.numpy_state = numpy.RandomState(fresh.getrandbits(32)).get_state(legacy=False)
        if self._unseeded:
            process.call(partial(self._reseed, process, fresh))
        return process

    def _seeds_numpy(self) -> bool:
        """NumPy's functions are compiled, so the call itself cannot be seen."""
        modules = [sys.modules["numpy"], sys.modules["numpy.random"]]
        used = (value for names in self._reach.modules.values() for value in names.values())
        is_used = any(value is module for value in used for module in modules)
        return is_used and not self._reach.names.isdisjoint(("seed", "set_state"))

    def _reseed(self, process: GameProcess, fresh: random.Random) -> None:
        """A generator that a module makes without a seed differs in each real process."""
        for label, value in process.variables.in_force():
            if label.replace(".", " ").split()[-1] in self._unseeded:
                if isinstance(value, random.Random):
                    value.seed(fresh.getrandbits(64))
                elif bits := getattr(value, "bit_generator", None):
                    bits.state = type(bits)(fresh.getrandbits(64)).state

    def _rewrite(self) -> Iterator[tuple[FunctionType, CodeType]]:
        for function in self._reach.functions:
            code = function.__code__
            if changed := self._files[code.co_filename].codes.get(code):
                function.__code__ = changed
                yield function, code

    def _undo(self) -> None:
        _put_in_force(None)
        for function, code in self._originals:
            function.__code__ = code
