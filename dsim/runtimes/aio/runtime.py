"""What the event loops of one run share."""

import gc
from typing import TYPE_CHECKING

from dsim.runtimes.aio.deadlock import deadlock_among
from dsim.runtimes.aio.futures import Futures
from dsim.runtimes.aio.listening import listening_on
from dsim.runtimes.aio.takeover import taken_over
from dsim.world.unanswered import warn_if_unanswered

if TYPE_CHECKING:
    from dsim.runtimes.aio.loop import Loop
    from dsim.world.network import Network

STEPS_PER_COLLECTION = 4_096


class Runtime:
    def __init__(self, network: "Network") -> None:
        # The latest boot of each async host.
        self.loops: dict[str, Loop] = {}
        # Each loop looks at this in every step: it calls `attend` once the count is past it.
        self.attend_at = 0
        self.futures = Futures()
        self._engine = network.sim.engine
        self._has_taken_over = False
        self._collections = 0
        self._engine.at_end.append(self._conclude)

    def attend(self) -> None:
        """Takes asyncio over if need be, and collects garbage at steps that every run shares."""
        engine = self._engine
        if not self._has_taken_over:
            self._has_taken_over = True
            engine.scope.enter_context(taken_over())
            gc.callbacks.append(self.futures.before_collection)
            engine.scope.callback(self._hand_back)
        if engine.log.count // STEPS_PER_COLLECTION > self._collections:
            self._collections = number = engine.log.count // STEPS_PER_COLLECTION
            gc.collect((number % 10 == 0) + (number % 100 == 0))
        self.attend_at = (self._collections + 1) * STEPS_PER_COLLECTION

    def _hand_back(self) -> None:
        gc.callbacks.remove(self.futures.before_collection)
        self.futures.look()
        self._has_taken_over = False
        self.attend_at = 0

    def _conclude(self, idle: bool) -> None:
        engine = self._engine
        for loop in self.loops.values():
            loop.report_unseen_failures()
        if not engine.properties.broken:
            loops = [loop for loop in self.loops.values() if loop.boot.running]
            if violation := deadlock_among(loops, engine.log.count, engine.now, idle=idle):
                engine.properties.report(violation)
                return
            for loop in loops:
                warn_if_unanswered(loop.host, listening_on(loop), idle=idle)
