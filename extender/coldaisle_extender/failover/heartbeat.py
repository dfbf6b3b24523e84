"""Keeps the extender's Lease."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass

from coldaisle_cluster.api.client import Api, ApiError
from coldaisle_cluster.process.heartbeat import Heartbeat, Role, renew
from coldaisle_extender.failover.answered_pods import AnsweredPods

_STOP_SECONDS = 2.0


@dataclass
class HeartbeatWriter:
    api: Api
    answered_pods: AnsweredPods
    namespace: str
    holder: str
    pod_uid: str | None
    scheduler_lease: str | None
    _role: Role | None = None
    _due_at: float = 0.0
    _started_at: float | None = None
    """When it first became ready, by which time the API server has set the clock."""

    async def beat(self, role: Role) -> None:
        """Renew the Lease if that is due, and at once when the role has changed."""
        if role is self._role and time.monotonic() < self._due_at:
            return
        timing, now = self.api.timing, self.api.clock()
        self._role, self._due_at = role, time.monotonic() + timing.renew_seconds
        if self._started_at is None and role is not Role.UNREADY:
            self._started_at = now
        self.answered_pods.settle(forget_before=now - timing.memory_seconds)
        heartbeat = Heartbeat(
            holder=self.holder,
            role=role,
            scheduler_lease=self.scheduler_lease,
            started_at=self._started_at or now,
            renewed_at=now,
            placed_pods=self.answered_pods.pods,
            last_placed_at=self.answered_pods.last_second,
            recent_pods=self.answered_pods.by_second,
        )
        await renew(self.api, self.namespace, heartbeat, self.pod_uid)

    async def stop(self) -> None:
        """Report that the extender is down.

        The last report has the last pods, so the Lease stays.
        """
        with suppress(ApiError, TimeoutError):
            async with asyncio.timeout(_STOP_SECONDS):
                await self.beat(Role.DOWN)
