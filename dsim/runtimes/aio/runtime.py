"""What the event loops of one run share."""

import gc

from dsim.kernel.engine import Engine
from dsim.patching.patch_asyncio import patched_asyncio
from dsim.runtimes.aio.futures import Futures

STEPS_PER_COLLECTION = 4_096


class Runtime:
    def __init__(self, engine: Engine) -> None:
        # Each loop looks at this in every step: it calls `attend` once the count is past it.
        self.attend_at = 0
        self.futures = Futures()
        self._engine = engine
        self._has_taken_over = False
        self._collections = 0

    def attend(self) -> None:
        """Takes asyncio over if need be, and collects garbage at steps that every run shares."""
        engine = self._engine
        if not self._has_taken_over:
            self._has_taken_over = True
            engine.scope.enter_context(patched_asyncio())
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
