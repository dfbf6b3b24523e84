"""Delivers messages to a cooling controller. Nothing waits for it, and the newest message wins."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import aiohttp

from coldaisle_models.advice.messages import Alert, Message, SetPoint, encode
from coldaisle_models.support.errors import InputError
from coldaisle_operator.advice.endpoint import read_endpoint
from coldaisle_operator.advice.metrics import AdviceMetrics

logger = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 5.0
_FIRST_RETRY_SECONDS = 0.5
_LAST_RETRY_SECONDS = 15.0

_Topic = tuple[str, bool]
"""A zone, and whether this is about its alerts. A set point must not replace an alert."""


class Webhook:
    def __init__(
        self, secret_folder: Path, metrics: AdviceMetrics, clock: Callable[[], float]
    ) -> None:
        read_endpoint(secret_folder)  # A Secret that is wrong stops the operator at its start.
        self._folder, self._requests = secret_folder, metrics.webhook_requests
        self._clock = clock
        self._arrivals: asyncio.Queue[Message] = asyncio.Queue()
        self._newest: dict[_Topic, tuple[Message, asyncio.Event]] = {}
        """What is undelivered, with an event that is set when something newer replaces it."""
        self._is_idle = asyncio.Event()
        self._is_idle.set()
        self._running: asyncio.Task[None] | None = None

    def send(self, message: Message) -> None:
        self._is_idle.clear()
        self._arrivals.put_nowait(message)

    def serves(self, zone: str) -> bool:
        return True

    def actuation(self, zone: str) -> None:
        """Its answer says that a message arrived, and nothing of what was set."""

    async def flush(self) -> None:
        """Wait until everything is delivered, but for no longer than two requests may take."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._is_idle.wait(), 2 * _TIMEOUT_SECONDS)

    async def close(self) -> None:
        await self.flush()
        if self._running:
            self._running.cancel()

    async def run(self) -> None:
        """Until closed. A topic has one request at a time, so its messages stay in order."""
        self._running = asyncio.current_task()
        async with asyncio.TaskGroup() as tasks:
            while True:
                message = await self._arrivals.get()
                topic = message.zone, isinstance(message, Alert)
                if topic in self._newest:
                    self._newest[topic][1].set()
                else:
                    tasks.create_task(self._drain(topic))
                self._newest[topic] = message, asyncio.Event()

    async def _drain(self, topic: _Topic) -> None:
        while True:
            message, replaced = self._newest[topic]
            await self._deliver(message, replaced)
            if not replaced.is_set():
                del self._newest[topic]
                if not self._newest and self._arrivals.empty():
                    self._is_idle.set()
                return

    async def _deliver(self, message: Message, replaced: asyncio.Event) -> None:
        pause_seconds, logged = _FIRST_RETRY_SECONDS, None
        while not (replaced.is_set() or _has_expired(message, self._clock())):
            problem = await self._post(message)
            self._requests.labels(message.kind, "failed" if problem else "delivered").inc()
            if problem is None:
                return
            if problem != logged:
                logger.warning("Webhook, %s for zone %s: %s", message.kind, message.zone, problem)
                logged = problem
            with suppress(TimeoutError):
                await asyncio.wait_for(replaced.wait(), pause_seconds)
            pause_seconds = min(2 * pause_seconds, _LAST_RETRY_SECONDS)

    async def _post(self, message: Message) -> str | None:
        """What went wrong. An error's own text is left out, since it can hold the URL."""
        try:
            # Read for each request, so that a rotated Secret needs no restart.
            endpoint = await asyncio.to_thread(read_endpoint, self._folder)
            headers = {
                "Authorization": f"Bearer {endpoint.token}",
                "Content-Type": "application/json",
            }
            async with aiohttp.request(
                "POST",
                endpoint.url,
                data=encode(message),
                headers=headers,
                allow_redirects=False,
                ssl=endpoint.tls,
                timeout=aiohttp.ClientTimeout(total=_TIMEOUT_SECONDS),
            ) as reply:
                return None if reply.status // 100 == 2 else f"the answer was HTTP {reply.status}"
        except InputError as error:
            return str(error)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            return f"no answer ({type(error).__name__})"


def _has_expired(message: Message, now: float) -> bool:
    return isinstance(message, SetPoint) and message.expires_at.timestamp() <= now
