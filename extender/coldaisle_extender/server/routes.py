"""The scheduler's calls over HTTP."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from json import JSONDecodeError
from textwrap import shorten

from aiohttp import web
from pydantic import ValidationError

from coldaisle_cluster.api.watch import MALFORMED
from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_extender.failover.answered_pods import AnsweredPods
from coldaisle_extender.metrics import Metrics
from coldaisle_extender.server.bodies import Bodies
from coldaisle_extender.server.protocol import ExtenderArgs, Preemption, prioritize_reply
from coldaisle_extender.verbs import Filtered, Verbs

_LULL_SECONDS = 0.1
"""If no pod is answered in this time, any moment will do."""


class SchedulerRoutes:
    """The handlers of filter, prioritize and preempt.

    Until the cluster is known, and in shadow mode, every node passes and none is preferred.
    """

    def __init__(
        self,
        verbs: Verbs,
        is_deciding: Callable[[], bool],
        metrics: Metrics,
        answered_pods: AnsweredPods,
        is_exempt: Callable[[PodInfo], bool] = lambda _: False,
    ) -> None:
        self._verbs, self._is_deciding, self._metrics = verbs, is_deciding, metrics
        self._answered_pods, self._is_exempt = answered_pods, is_exempt
        self._bodies = Bodies()
        self._pod_is_done = asyncio.Event()

    async def lull(self) -> None:
        """Wait for the best moment for other work: when the scheduler has just got its answer."""
        self._pod_is_done.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(_LULL_SECONDS):
                await self._pod_is_done.wait()

    def routes(self) -> list[web.RouteDef]:
        answers = {"filter": self._filter, "prioritize": self._prioritize, "preempt": self._preempt}
        return [self._route(verb, answer) for verb, answer in answers.items()]

    def _route(self, verb: str, answer: Callable[[bytes, web.Request], bytes]) -> web.RouteDef:
        seconds = self._metrics.request_seconds.labels(verb)

        async def handle(request: web.Request) -> web.Response:
            with seconds.time():
                with self._reading():
                    body = await self._bodies.read(request)
                if verb == "filter":
                    await self._verbs.answers.settle()
                return web.Response(body=answer(body, request), content_type="application/json")

        return web.post(f"/{verb}", handle)

    def _filter(self, body: bytes, request: web.Request) -> bytes:
        offer, pod, nodes = self._read_args(body)
        if self._is_deciding():
            self._answered_pods.answered(pod.uid, request.transport)
            filtered = self._verbs.filter(pod, nodes, may_wait=not self._is_exempt(pod))
            asyncio.get_running_loop().call_soon(self._verbs.prepare)
            self._pod_is_done.set()
        else:
            self._metrics.decisions.labels("not_ready").inc()
            filtered = Filtered(nodes)
        # The reply repeats parts of the request that nothing has looked at.
        with self._reading():
            return offer.filter_reply(*filtered)

    def _prioritize(self, body: bytes, request: web.Request) -> bytes:
        _, pod, nodes = self._read_args(body)
        if not self._is_deciding():
            return prioritize_reply(nodes, [0] * len(nodes))
        self._answered_pods.answered(pod.uid, request.transport)
        return prioritize_reply(nodes, self._verbs.prioritize(pod, nodes))

    def _preempt(self, body: bytes, _: web.Request) -> bytes:
        with self._reading():
            preemption = Preemption.parse(body)
            pod, victims = preemption.pending_pod(), preemption.victims()
        may_refuse = self._is_deciding() and not self._is_exempt(pod)
        kept = self._verbs.preempt(pod, victims) if may_refuse else victims
        with self._reading():
            return preemption.reply(kept)

    def _read_args(self, body: bytes) -> tuple[ExtenderArgs, PodInfo, list[str]]:
        with self._reading():
            offer = ExtenderArgs.parse(body)
            return offer, offer.pending_pod(), offer.names()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except web.HTTPClientError:
            self._metrics.bad_requests.inc()
            raise
        except MALFORMED as error:
            self._metrics.bad_requests.inc()
            cause = shorten(_cause(error)[:1000], 200)
            raise web.HTTPBadRequest(text=f"not a kube-scheduler request: {cause}") from None


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors(include_input=False)[0]
        return f"{'.'.join(map(str, first['loc'])) or 'the body'}: {first['msg']}"
    if isinstance(error, JSONDecodeError):
        return f"invalid JSON: {error}"
    return f"{error} is missing" if isinstance(error, KeyError) else str(error)
