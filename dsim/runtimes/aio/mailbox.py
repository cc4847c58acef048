"""The inbox of an async host. A message is taken only by code that goes on to return it."""

import asyncio
from collections import deque
from typing import Any

from dsim.runtimes.aio.scheduling import Scheduler
from dsim.world.inbox import Inbox
from dsim_traces.durations import SECOND


class Mailbox:
    def __init__(self, loop: Scheduler, before_boot: Inbox) -> None:
        self.waiters: deque[asyncio.Future[None]] = deque()
        self._loop = loop
        self._kept: deque[tuple[str, Any]] = deque(before_boot.take_all())

    async def receive(self, timeout: float | None) -> tuple[str, Any] | None:
        """`timeout` is in true microseconds."""
        kept, loop = self._kept, self._loop
        if timeout is not None and not kept:
            return await self._receive_within(timeout * (1 + loop.host.clock.drift) / SECOND)
        while not kept:
            waiter: asyncio.Future[None] = asyncio.Future(loop=loop)
            self.waiters.append(waiter)
            try:
                await waiter
            except asyncio.CancelledError:
                if waiter in self.waiters:
                    self.waiters.remove(waiter)
                elif kept:
                    self._wake_one()
                raise
        return kept.popleft()

    async def _receive_within(self, seconds: float) -> tuple[str, Any] | None:
        try:
            async with asyncio.timeout(seconds):
                return await self.receive(None)
        except TimeoutError:
            return None

    def deliver(self, sender: str, message: int, payload: object) -> None:
        loop = self._loop
        loop.is_awake = True
        self._kept.append((sender, payload))
        self._wake_one()
        loop.run_ready()

    def unread(self) -> list[tuple[str, Any]]:
        return list(self._kept)

    def _wake_one(self) -> None:
        while self.waiters:
            waiter = self.waiters.popleft()
            if not waiter.done():
                waiter.set_result(None)
                return
