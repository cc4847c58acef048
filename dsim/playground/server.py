"""Serves the playground's page, its WebSocket and its saved traces, on loopback."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import orjson
from aiohttp import WSCloseCode, WSMsgType, web
from aiohttp.typedefs import Handler

from dsim.playground.address import objection
from dsim.playground.requests import BUGS, RANGES
from dsim.playground.session import Session, Tab
from dsim.viewer.document import page

# A longer message closes its socket unread. A shorter one that is still too long gets an answer.
_MAX_MESSAGE_BYTES = 1 << 20
_GRACE_S = 0.5
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}


async def serve(listener: socket.socket, session: Session) -> None:
    """Runs until it is cancelled, as by Ctrl-C."""
    async with serving(listener, session):
        await asyncio.Event().wait()


@asynccontextmanager
async def serving(listener: socket.socket, session: Session) -> AsyncIterator[Session]:
    site = _Site(session, listener.getsockname()[1])
    # aiohttp would print a traceback for each request that is not HTTP. It still answers 400.
    quiet = logging.Logger("dsim play", logging.CRITICAL)
    runner = web.AppRunner(site.app, access_log=None, logger=quiet, shutdown_timeout=_GRACE_S)
    await runner.setup()
    pacing = asyncio.create_task(site.session.keep_pace())
    try:
        await web.SockSite(runner, listener).start()
        yield site.session
    finally:
        pacing.cancel()
        await runner.cleanup()


class _Site:
    def __init__(self, session: Session, port: int) -> None:
        self.session = session
        self._sockets: set[web.WebSocketResponse] = set()
        self._page = page(
            "dsim play", {"bugs": BUGS, "ranges": RANGES}, "playground/web/play.js", live=True
        )

        @web.middleware
        async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
            if cause := objection(request.headers, request.path, port):
                raise web.HTTPForbidden(text=cause)
            return await handler(request)

        self.app = web.Application(middlewares=[guard])
        self.app.router.add_get("/", self._send_page)
        self.app.router.add_get("/live", self._talk)
        self.app.router.add_get("/traces/{number}/{name}", self._send_trace, allow_head=False)
        self.app.on_shutdown.append(self._hang_up)

    async def _send_page(self, _: web.Request) -> web.Response:
        return web.Response(text=self._page, content_type="text/html", headers=_HEADERS)

    async def _send_trace(self, request: web.Request) -> web.StreamResponse:
        trace = self.session.downloads.get(request.path)
        if trace is None:
            raise web.HTTPNotFound(text='This trace is gone. Press "Save trace" again.')
        response = web.StreamResponse(headers={**_HEADERS, "Content-Disposition": "attachment"})
        response.content_type, response.content_length = "application/gzip", trace.size
        with suppress(ConnectionError):
            await response.prepare(request)
            for chunk in trace.chunks():
                await response.write(chunk)
                await asyncio.sleep(0)  # A quick reader never makes `write` wait.
        return response

    async def _talk(self, request: web.Request) -> web.WebSocketResponse:
        line = web.WebSocketResponse(
            timeout=_GRACE_S, compress=False, max_msg_size=_MAX_MESSAGE_BYTES
        )
        await line.prepare(request)
        tab = Tab()
        self._sockets.add(line)
        self.session.tabs.add(tab)
        updating = asyncio.create_task(self._send_updates(line, tab))
        try:
            async for message in line:
                is_data = message.type in (WSMsgType.TEXT, WSMsgType.BINARY)
                if is_data and (answer := self.session.answer(tab, message.data)):
                    await _send(line, answer)
        finally:
            updating.cancel()
            self.session.tabs.discard(tab)
            self._sockets.discard(line)
        return line

    async def _send_updates(self, line: web.WebSocketResponse, tab: Tab) -> None:
        while await tab.wake.wait():
            tab.wake.clear()
            if update := self.session.update_for(tab):
                await _send(line, update)

    async def _hang_up(self, _: web.Application) -> None:
        closing = [line.close(code=WSCloseCode.GOING_AWAY) for line in self._sockets]
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*closing), _GRACE_S)


async def _send(line: web.WebSocketResponse, message: object) -> None:
    with suppress(ConnectionError):
        await line.send_str(orjson.dumps(message).decode())
