"""The endpoints that kubelets and scrapers use."""

import ssl
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest

from coldaisle_cluster.api.clock import Clock
from coldaisle_cluster.api.watch import Watch
from coldaisle_cluster.process.loops import Loop
from coldaisle_cluster.process.metrics import Registry, show
from coldaisle_models.support.errors import InputError

Check = Callable[[], Sequence[str]]
"""Says what is wrong. Nothing means that all is well."""


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        """`HOST:PORT`. As in Kubernetes' own programs, an empty host means every interface."""
        host, colon, port = text.rpartition(":")
        if not (colon and port.isdecimal() and 0 < int(port) < 2**16):
            raise InputError(f"{text!r} is not an address: write HOST:PORT, as in 127.0.0.1:8081")
        return cls(host.strip("[]"), int(port))


class HealthMetrics:
    def __init__(self, registry: Registry, prefix: str = "") -> None:
        self._registry = registry
        self._watch_up = registry.gauge(
            f"{prefix}watch_up", "Whether the watch is open and in step.", "resource"
        )
        self._unreadable = registry.gauge(
            f"{prefix}unreadable_objects", "Objects that are ignored as malformed.", "resource"
        )
        self._skew = registry.gauge(
            f"{prefix}clock_skew_seconds",
            "How far the host's clock is ahead of the API server's, which is the one in use.",
        )

    def follow(self, watches: Sequence[Watch], clock: Clock) -> None:
        def update() -> None:
            show(self._watch_up, {watch.kind: watch.problem is None for watch in watches})
            show(self._unreadable, {watch.kind: len(watch.unreadable) for watch in watches})
            self._skew.set(clock.skew_seconds)

        self._registry.on_scrape(update)


def stalls(watches: Iterable[Watch], loops: Iterable[Loop]) -> list[str]:
    """What only a restart would cure. An outage is not among it."""
    return [
        *(f"{watch.kind}: the watch has stopped trying" for watch in watches if watch.is_stalled),
        *(f"{loop.name}: a step is stuck" for loop in loops if loop.is_stalled),
    ]


def health_routes(registry: CollectorRegistry, ready: Check, alive: Check) -> list[web.RouteDef]:
    def probe(path: str, check: Check) -> web.RouteDef:
        async def answer(_: web.Request) -> web.Response:
            problems = check()
            return web.Response(text="\n".join(problems or ["ok"]), status=503 if problems else 200)

        return web.get(path, answer)

    async def metrics(_: web.Request) -> web.Response:
        headers = {"Content-Type": CONTENT_TYPE_PLAIN_0_0_4}
        return web.Response(body=generate_latest(registry), headers=headers)

    return [probe("/healthz", alive), probe("/readyz", ready), web.get("/metrics", metrics)]


@asynccontextmanager
async def serving(
    address: Address,
    routes: Sequence[web.RouteDef],
    max_body_bytes: int = 1024,
    tls: ssl.SSLContext | None = None,
) -> AsyncIterator[None]:
    app = web.Application(client_max_size=max_body_bytes)
    app.add_routes(routes)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=2)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, address.host or None, address.port, ssl_context=tls).start()
        except OSError as error:
            raise InputError(f"cannot listen on port {address.port}: {error.strerror}") from None
        yield
    finally:
        await runner.cleanup()
