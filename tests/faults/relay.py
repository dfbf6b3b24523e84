"""Stands between our programs and the real API server, to break what passes."""

import asyncio
from contextlib import asynccontextmanager

import aiohttp
from aiohttp import web

from coldaisle_lab.cluster.processes.workspace import LOOPBACK

_PASSED_ON = ("Authorization", "Accept", "Content-Type")


def is_watch(request):
    return "watch" in request.query


class Relay:
    def __init__(self, url, upstream, session):
        self.url = url
        self.rule = None
        """Is awaited with each request, and may return a reply or a query to use instead."""
        self.is_mute = False
        """Watches open, and from then on nothing more ever comes through them."""
        self.lists = []
        """The kind of each collection that was listed in full."""
        self._upstream, self._session = upstream, session
        self._watches = set()

    def cut_watches(self):
        for transport in self._watches:
            transport.abort()

    async def handle(self, request):
        body = await request.read()
        ruling = self.rule and await self.rule(request)
        if isinstance(ruling, web.Response):
            return ruling
        if request.query.get("limit", "1") != "1":
            self.lists.append(request.path.rpartition("/")[2])
        transport = request.transport
        try:
            if is_watch(request):
                self._watches.add(transport)
            return await self._pass_on(request, body, {**request.query, **(ruling or {})})
        except (aiohttp.ClientError, ConnectionError):
            transport.abort()
            return web.Response(status=502)
        finally:
            self._watches.discard(transport)

    async def _pass_on(self, request, body, query):
        async with self._session.request(
            request.method,
            self._upstream + request.path,
            params=query,
            data=body or None,
            headers={name: request.headers[name] for name in _PASSED_ON if name in request.headers},
        ) as answer:
            headers = {name: answer.headers[name] for name in ("Content-Type", "Date")}
            reply = web.StreamResponse(status=answer.status, headers=headers)
            await reply.prepare(request)
            async for chunk in answer.content.iter_any():
                await self._hang_if_mute(request)
                await reply.write(chunk)
            await self._hang_if_mute(request)
            return reply

    async def _hang_if_mute(self, request):
        if self.is_mute and is_watch(request):
            await asyncio.Event().wait()


@asynccontextmanager
async def open_relay(lab):
    port = lab.workspace.free_port()
    connector = aiohttp.TCPConnector(ssl=lab.api.tls, limit=0)
    async with aiohttp.ClientSession(connector=connector) as session:
        relay = Relay(f"http://{LOOPBACK}:{port}", lab.plane.url, session)
        app = web.Application(client_max_size=2**22)
        app.router.add_route("*", "/{path:.*}", relay.handle)
        runner = web.AppRunner(
            app, access_log=None, shutdown_timeout=0.1, handler_cancellation=True
        )
        await runner.setup()
        try:
            await web.TCPSite(runner, LOOPBACK, port).start()
            yield relay
        finally:
            await runner.cleanup()
