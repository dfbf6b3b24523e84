"""Lists the operator's concerns, and runs them under Kopf."""

import itertools
import logging
from contextlib import AsyncExitStack
from http import HTTPStatus
from typing import Any

import aiohttp
import kopf

from coldaisle_cluster.api.client import PAGE_SIZE, Api, ApiError, connect, unless_absent
from coldaisle_cluster.api.timing import Timing
from coldaisle_cluster.process.health import Address, health_routes, serving
from coldaisle_cluster.process.interpreter import tune_interpreter
from coldaisle_models.support.errors import InputError
from coldaisle_operator.advice import handlers as advice
from coldaisle_operator.context import Operator
from coldaisle_operator.cooling_units import handlers as cooling_units
from coldaisle_operator.extenders import handlers as extenders
from coldaisle_operator.node_power import handlers as node_power
from coldaisle_operator.rebalancing import handlers as rebalancing
from coldaisle_operator.savings import handlers as savings
from coldaisle_operator.settings import Settings
from coldaisle_operator.telemetry import handlers as telemetry
from coldaisle_operator.telemetry.history_store import HistoryStore
from coldaisle_operator.training import handlers as training
from coldaisle_operator.usage import handlers as usage
from coldaisle_operator.watching import KopfWatch
from coldaisle_operator.zones import handlers as zones

logger = logging.getLogger(__name__)

CONCERNS = (
    extenders,
    zones,
    cooling_units,
    advice,
    telemetry,
    usage,
    training,
    savings,
    rebalancing,
    node_power,
)
"""They clean up in this order. Of Kopf's handlers for objects they use only `on.event`: the others
put finalizers or annotations on every object."""

_RETRY_SECONDS = 2.0
_STOP_SECONDS = 25.0
"""When one of Kopf's watches dies, the others can outlive their cancellation. Kopf then kills the
process after this long."""


def assemble(api: Api, settings: Settings) -> Operator:
    """The operator with every handler and metric registered. Nothing runs yet."""
    operator = Operator(api, settings)
    for concern in CONCERNS:
        concern.register(operator)
    return operator


async def serve(settings: Settings) -> None:
    """Run until SIGTERM or SIGINT, or until any part fails."""
    tune_interpreter()
    address = Address.parse(settings.health_address) if settings.health_address else None
    kept = settings.telemetry
    async with AsyncExitStack() as stack:
        api = await stack.enter_async_context(connect(timing=settings.timing))
        operator = assemble(api, settings)
        await fill_store(operator)
        HistoryStore(kept.history_dir, kept.history_seconds).prepare()
        if address:
            routes = health_routes(operator.metrics, operator.problems, operator.stalls)
            await stack.enter_async_context(serving(address, routes))
        logger.info("Started, with history in %s", kept.history_dir)
        await run(operator)
    logger.info("Stopped")


async def fill_store(operator: Operator) -> None:
    """Kopf would wait in silence for a resource that is missing or forbidden."""
    try:
        for watch in operator.listed_first:
            await unless_absent(watch.list(operator.api))
        for watch in operator.watches:
            if isinstance(watch, KopfWatch):
                await watch.resync(operator.api)
    except ApiError as error:
        raise InputError(
            f"cannot read the cluster; are the chart's CRDs and RBAC installed? {error}"
        ) from None


async def run(operator: Operator) -> None:
    @kopf.on.login(registry=operator.registry)
    async def login(**_: Any) -> kopf.AiohttpSession:
        return _session(operator.api)

    logging.getLogger("kopf").setLevel(logging.WARNING)  # It logs a line for every event.
    logging.getLogger("kopf._cogs.clients").setLevel(logging.CRITICAL)  # And for every retry.
    settings = _kopf_settings(operator.api.timing)
    await kopf.operator(
        registry=operator.registry, settings=settings, clusterwide=True, standalone=True
    )
    if operator.failure:
        raise operator.failure


def _kopf_settings(timing: Timing) -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.scanning.disabled = True
    settings.posting.enabled = False
    settings.process.ultimate_exiting_timeout = _STOP_SECONDS
    settings.networking.connect_timeout = 10
    settings.networking.request_timeout = 60
    settings.networking.error_backoffs = itertools.repeat(_RETRY_SECONDS)  # Else it gives up.
    settings.watching.chunk_size = PAGE_SIZE
    settings.watching.server_timeout = timing.watch_seconds
    settings.watching.inactivity_timeout = timing.silence_seconds
    settings.watching.client_timeout = 2 * timing.silence_seconds
    return settings


def _session(api: Api) -> kopf.AiohttpSession:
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
        middlewares=(authorize,),
        proxy=configuration.proxy,
    )
    return kopf.AiohttpSession(server=configuration.host, aiohttp_session=session)
