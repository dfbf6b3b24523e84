"""Kopf keeps the inventory in step with the cluster. It writes nothing."""

import asyncio
import itertools
import logging
import time
from collections.abc import Callable, Sequence
from http import HTTPStatus
from typing import Any, cast

import aiohttp
import kopf

from coldaisle_cluster.api.client import PAGE_SIZE, Api, Json
from coldaisle_cluster.api.timing import Timing
from coldaisle_cluster.api.watch import PROBE_SECONDS
from coldaisle_cluster.resources.base import GROUP, VERSION
from coldaisle_models.hall.readings import Reading
from coldaisle_operator.inventory import Cache, Inventory

_RETRY_SECONDS = 2.0

_LISTED_IN_PAGES = "nodes"
"""Kopf would hold them all whole, which takes hundreds of MiB. So its list only gives it a version
to watch from, and `relist` follows."""


async def relist(api: Api, inventory: Inventory, *, only_gaps: bool = False) -> None:
    for cache in inventory.caches:
        if cache.gaps or not only_gaps:
            names: set[str] = set()
            gaps = cache.gaps
            cache.start_list()
            async for page in api.pages(cache.path):
                cache.put_listed(page["items"])
                names.update(item["metadata"]["name"] for item in page["items"])
            cache.finish_list(names)
            cache.gaps -= gaps


async def watch(
    api: Api, inventory: Inventory, record: Callable[[str, Reading], None], stop: asyncio.Event
) -> None:
    """Run until `stop` is set. Kopf also ends on SIGTERM, SIGINT or an error, and sets it then."""
    registry = kopf.OperatorRegistry()
    bugs: list[Exception] = []

    def follow(group: str, version: str, cache: Cache[Any]) -> None:
        # The other kinds of handler put finalizers and annotations on objects that are not ours.
        @kopf.on.event(group, version, cache.kind, id=cache.kind, registry=registry)
        async def observe(event: kopf.RawEvent, name: str | None, **_: Any) -> None:
            try:
                cache.observe(event["type"], cast(Json, event["object"]))
                if name and cache is inventory.telemetry and (new := inventory.reading_of(name)):
                    record(name, new)
            except Exception as bug:  # Kopf would log it, and go on with a wrong inventory.
                bugs.append(bug)
                stop.set()

    follow("", "v1", inventory.nodes)
    for cache in (inventory.telemetry, inventory.cooling_zones, inventory.models):
        follow(GROUP, VERSION, cache)

    @kopf.on.login(registry=registry)
    async def login(**_: Any) -> kopf.AiohttpSession:
        return _session(api, inventory.caches)

    # Kopf waits for every task that began after it did, so the others must hear of the end early.
    @kopf.on.cleanup(registry=registry)
    async def announce_end(**_: Any) -> None:
        stop.set()

    logging.getLogger("kopf").setLevel(logging.WARNING)  # It logs a line for every event.
    logging.getLogger("kopf._cogs.clients").setLevel(logging.CRITICAL)  # And for every retry.
    settings = _settings(api.timing)
    await kopf.operator(
        registry=registry, settings=settings, clusterwide=True, standalone=True, stop_flag=stop
    )
    if bugs:
        raise bugs[0]


def _settings(timing: Timing) -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.scanning.disabled = True
    settings.posting.enabled = False
    settings.networking.connect_timeout = 10
    settings.networking.request_timeout = 60
    settings.networking.error_backoffs = itertools.repeat(_RETRY_SECONDS)  # Else it gives up.
    settings.watching.chunk_size = PAGE_SIZE
    settings.watching.server_timeout = timing.watch_seconds
    settings.watching.inactivity_timeout = timing.silence_seconds
    settings.watching.client_timeout = 2 * timing.silence_seconds
    return settings


def _session(api: Api, caches: Sequence[Cache[Any]]) -> kopf.AiohttpSession:
    """Kopf's own login prefers the pod's account to KUBECONFIG, and so might watch elsewhere."""
    configuration = api.configuration

    async def authorize(
        request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        if header := await configuration.get_api_key_with_prefix("BearerToken"):
            request.headers["Authorization"] = header
        request.server_hostname = configuration.tls_server_name
        reply = await send(request)
        if reply.status == HTTPStatus.UNAUTHORIZED:
            # Kopf would log in again without a pause. The next try has the newest token anyway.
            reply.close()
            raise aiohttp.ClientConnectionError(f"{reply.status} {reply.reason}")
        return reply

    session = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(ssl=api.tls),
        middlewares=(_Witness(caches), authorize),
        proxy=configuration.proxy,
    )
    return kopf.AiohttpSession(server=configuration.host, aiohttp_session=session)


class _Witness:
    """Kopf does not say how its watches are, so this reads it from Kopf's requests."""

    def __init__(self, caches: Sequence[Cache[Any]]) -> None:
        self._caches = caches
        self._unended: set[str] = set()
        self._listing: set[str] = set()
        self._watched: set[str] = set()

    async def __call__(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        cache = next((c for c in self._caches if request.url.path.endswith(c.path)), None)
        # Any other request is for discovery, which every watch waits for.
        for each in [cache] if cache else self._caches:
            each.active_at = time.monotonic()
        if cache is None:
            return await send(request)
        is_watch = "watch" in request.url.query
        if cache.kind in self._unended:
            self._unended.remove(cache.kind)
            cache.fail("the watch broke off or fell silent")
        if not is_watch:
            self._listing.add(cache.kind)
            cache.problem = cache.problem or "listing again"
            if cache.kind == _LISTED_IN_PAGES:
                request.url = request.url.update_query(fieldSelector="metadata.name=-")
        elif cache.problem and cache.kind not in self._listing:
            request.url = request.url.update_query(timeoutSeconds=PROBE_SECONDS)
        try:
            reply = await send(request)
        except asyncio.CancelledError:  # As Kopf does to a watch that gets no answer.
            self._unended.add(cache.kind)
            raise
        except (aiohttp.ClientError, TimeoutError) as error:
            cache.fail(str(error) or "timed out")
            raise
        if not reply.ok:
            cache.fail(f"{reply.status} {reply.reason}")
        elif is_watch:
            self._opened(cache, reply)
        return reply

    def _opened(self, cache: Cache[Any], reply: aiohttp.ClientResponse) -> None:
        def ended() -> None:
            self._unended.discard(cache.kind)
            cache.problem = None

        if cache.kind in self._listing:
            self._listing.remove(cache.kind)
            cache.gaps += cache.kind in self._watched or cache.kind == _LISTED_IN_PAGES
            cache.problem = None
        self._watched.add(cache.kind)
        self._unended.add(cache.kind)
        reply.content.on_eof(ended)
