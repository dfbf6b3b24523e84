"""Lets a standby take the lead from a kube-scheduler whose extender has failed.

kube-scheduler's election does not look at the extender. So a standby that is well writes another
holder into the scheduler's Lease, and never renews it. The leader then fails to renew and exits, as
it must before the Lease runs out. The standby's scheduler wins the election, because a candidate
counts the Lease's duration from when it first saw that holder, and the restarted one saw it later.

Only a standby that is well does this. While there is none, the leader goes on binding pods.
Repeated takeovers are spaced out, from a minute apart to an hour.
"""

import logging
import math
from contextlib import suppress
from typing import Literal

import aiohttp

from coldaisle_cluster.api.client import Api, Json
from coldaisle_cluster.api.timing import Timing
from coldaisle_cluster.process.heartbeat import Role, Roll, leader_of, leases_path, pod_of, roll_of
from coldaisle_cluster.resources.base import GROUP
from coldaisle_models.support.schema import Schema

logger = logging.getLogger(__name__)

_PROBE_TIMEOUT = aiohttp.ClientTimeout(total=2)
_FIRST_PAUSE_LEASES = 4
_LONGEST_PAUSE_SECONDS = 3600.0
_ANNOTATION = f"{GROUP}/takeovers"


class Pause(Schema):
    """The wait after a takeover. No pod binds during an election, so takeovers that do not help
    become ever rarer. It is kept on the scheduler's Lease, for all replicas and past restarts."""

    format_version: Literal[1] = 1
    since: float = 0.0
    seconds: float = 0.0

    @classmethod
    def of(cls, lease: Json) -> "Pause":
        with suppress(KeyError, ValueError):
            return cls.model_validate_json(lease["metadata"]["annotations"][_ANNOTATION])
        return cls()

    def holds(self, now: float) -> bool:
        return abs(now - self.since) < min(self.seconds, _LONGEST_PAUSE_SECONDS)

    def renewed(self, now: float, timing: Timing) -> "Pause":
        """The pause after one more takeover.

        Twice as long, unless an hour has passed without a takeover since this one ended.
        """
        is_recent = now - self.since < self.seconds + _LONGEST_PAUSE_SECONDS
        seconds = max(_FIRST_PAUSE_LEASES * timing.lease_seconds, 2 * self.seconds * is_recent)
        return Pause(since=now, seconds=min(seconds, _LONGEST_PAUSE_SECONDS))


class LeaderHealth:
    """Whether the leader's extender has failed, as one standby sees it over time."""

    def __init__(self, name: str, timing: Timing) -> None:
        self._name, self._patience_seconds = name, timing.lease_seconds
        self._leader = ""
        self._heard_at = self._well_at = -math.inf
        self._bypassed_since: float | None = None

    def has_failed(self, leader: str, roll: Roll, now: float) -> bool:
        """Take in the latest reports. `leader` is the identity that holds the scheduler's Lease."""
        own = next((each for each in roll.extenders if each.holder == self._name), None)
        is_standing_by = own is not None and own.role is Role.STANDBY
        # A new leader gets its full time, and so does one after an outage that both have suffered.
        is_new = leader != self._leader or now - self._heard_at > self._patience_seconds
        if is_new or not is_standing_by:
            self._well_at, self._bypassed_since = now, None
        self._leader, self._heard_at = leader, now
        if not (own and is_standing_by and pod_of(leader)):
            return False
        # Only the leader calls its extender, whatever the Lease may say of its host.
        signs = [own.last_placed_at or -math.inf]
        signs += [
            each.renewed_at
            for each in roll.extenders
            if each.holder == pod_of(leader) and each.role is Role.SERVING
        ]
        self._well_at = max(self._well_at, *signs)
        is_silent = now - self._well_at > self._patience_seconds
        return self._is_bypassed(roll) or is_silent

    def _is_bypassed(self, roll: Roll) -> bool:
        """Pods keep binding without an answer, as when the extender is ready but too slow."""
        verdict = roll.verdict
        if not (verdict and verdict.is_bypassed and verdict.last_bypassed_at):
            self._bypassed_since = None
            return False
        self._bypassed_since = self._bypassed_since or verdict.last_bypassed_at
        return verdict.last_bypassed_at - self._bypassed_since > self._patience_seconds


class Takeover:
    def __init__(
        self, api: Api, namespace: str, name: str, lease: str, health_url: str | None
    ) -> None:
        self._api, self._namespace, self._name = api, namespace, name
        self._lease, self._health_url = lease, health_url
        self._health = LeaderHealth(name, api.timing)

    async def step(self) -> None:
        leases = await self._api.items(leases_path(self._namespace))
        now = self._api.clock()
        lease = next((each for each in leases if each["metadata"]["name"] == self._lease), {})
        leader, roll, pause = leader_of(lease, now), roll_of(leases, now), Pause.of(lease)
        if (
            self._health.has_failed(leader, roll, now)
            and not pause.holds(now)
            and await self._is_a_replica(pod_of(leader), roll)
            and await self._can_lead()
        ):
            await self._revoke(lease, pause.renewed(now, self._api.timing))
            logger.warning("Taking over from %s, whose extender has failed", pod_of(leader))

    async def _is_a_replica(self, host: str, roll: Roll) -> bool:
        """An extender that never started has no Lease, but it has a pod. A host with neither may
        be this pod's own under another name."""
        if any(each.holder == host for each in roll.extenders):
            return True
        pods = f"/api/v1/namespaces/{self._namespace}/pods"
        return bool(await self._api.items(pods, fieldSelector=f"metadata.name={host}"))

    async def _can_lead(self) -> bool:
        """Whether the scheduler in this pod runs. Its certificate is self-signed."""
        if self._health_url is None:
            return True
        with suppress(aiohttp.ClientError, TimeoutError):
            probe = aiohttp.request("GET", self._health_url, ssl=False, timeout=_PROBE_TIMEOUT)
            async with probe as reply:
                return reply.ok
        return False

    async def _revoke(self, lease: Json, pause: Pause) -> None:
        """Fails with a conflict if the Lease has changed since it was read."""
        change = {
            "metadata": {
                "resourceVersion": lease["metadata"]["resourceVersion"],
                "annotations": {_ANNOTATION: pause.model_dump_json()},
            },
            "spec": {"holderIdentity": f"revoked by {self._name}"},
        }
        await self._api.patch(f"{leases_path(self._namespace)}/{self._lease}", change)
