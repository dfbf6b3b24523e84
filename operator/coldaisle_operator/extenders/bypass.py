"""Finds the pods that opted in and were bound without an extender's answer.

Each extender's Lease counts the pods that were bound after its answer, by the second of their
binding. The verdict goes into the operator's Lease. The last pods of a killed extender count as
bypassed, since it never reported them.
"""

import logging
import math
from collections import defaultdict

from coldaisle_cluster.api.client import Json
from coldaisle_cluster.api.timing import Timing
from coldaisle_cluster.process.heartbeat import (
    Role,
    Roll,
    Verdict,
    binding_second,
    publish_verdict,
    read_roll,
)
from coldaisle_cluster.process.metrics import show
from coldaisle_operator.context import Operator
from coldaisle_operator.extenders.metrics import ExtenderMetrics

logger = logging.getLogger(__name__)


class Audit:
    """Compares, second by second, the bindings that it watched with the extenders' reports.

    A pod that was never seen without a node is left out: its author may have given it one.
    """

    def __init__(self, scheduler_name: str, timing: Timing) -> None:
        self.verdict = Verdict()
        self._scheduler_name, self._timing = scheduler_name, timing
        self._unbound: set[str] = set()
        self._bound: dict[int, list[str]] = defaultdict(list)
        self._placed: dict[int, dict[tuple[str, float], int]] = defaultdict(dict)
        """By each run of each extender. A Lease may be gone by the time that its pods are due."""
        self._standbys: set[str] = set()
        self._judged_until = self._heard_at = self._heard_since = self._worked_at = -math.inf

    def put_pod(self, item: Json) -> None:
        metadata, spec = item["metadata"], item["spec"]
        if not spec.get("nodeName"):
            if spec.get("schedulerName") == self._scheduler_name:
                self._unbound.add(metadata["uid"])
        elif metadata["uid"] in self._unbound:
            self._unbound.remove(metadata["uid"])
            if (second := binding_second(item)) and second > self._judged_until:
                self._bound[second].append(f"{metadata['namespace']}/{metadata['name']}")

    def drop_pod(self, uid: str) -> None:
        self._unbound.discard(uid)

    def hear(self, roll: Roll, now: float) -> None:
        timing = self._timing
        # After an outage the extenders need their time again, and have forgotten the oldest pods.
        if now - self._heard_at > timing.lease_seconds:
            self._heard_since = now
            self._take_until(now - timing.memory_seconds + timing.report_seconds)
        self._heard_at = now
        for each in roll.extenders:
            for second, pods in each.recent_pods.items():
                self._placed[second][each.holder, each.started_at] = pods
            if each.role is Role.STANDBY:
                self._standbys.add(each.holder)
            elif each.role is Role.SERVING:
                # One that takes over is not to blame for what its predecessor missed.
                since = now if each.holder in self._standbys else each.started_at
                self._standbys.discard(each.holder)
                self._worked_at = max(self._worked_at, since, each.last_placed_at or 0)
        self._standbys &= {each.holder for each in roll.extenders}
        if (due := now - timing.report_seconds) >= self._heard_since:
            self._judge(due)

    def _judge(self, until: float) -> None:
        answered, bypassed = self.verdict.answered_pods, self.verdict.bypassed_pods
        last_at, last_pod = self.verdict.last_bypassed_at, self.verdict.last_bypassed_pod
        for second, pods, placed in self._take_until(until):
            answered += min(placed, len(pods))
            if placed < len(pods):
                bypassed += len(pods) - placed
                last_at, last_pod = second, pods[-1]
        self.verdict = Verdict(
            answered_pods=answered,
            bypassed_pods=bypassed,
            # A call takes a second to time out, so a second with both kinds of pod is a recovery.
            is_bypassed=last_at is not None and last_at > self._worked_at,
            last_bypassed_at=last_at,
            last_bypassed_pod=last_pod,
        )

    def _take_until(self, until: float) -> list[tuple[int, list[str], int]]:
        """Each second's bound pods, and how many the extenders placed in it. Oldest first."""
        self._judged_until = max(self._judged_until, until)
        return [
            (second, self._bound.pop(second, []), sum(self._placed.pop(second, {}).values()))
            for second in sorted(self._bound.keys() | self._placed.keys())
            if second <= until
        ]


class BypassWatch:
    def __init__(self, operator: Operator, audit: Audit, metrics: ExtenderMetrics) -> None:
        self._operator, self._audit, self._metrics = operator, audit, metrics
        self._api, self._namespace = operator.api, operator.settings.namespace

    async def step(self) -> None:
        metrics, before, roll = self._metrics, self._audit.verdict, None
        try:
            roll = await read_roll(self._api, self._namespace)
            self._audit.hear(roll, self._api.clock())
        finally:
            verdict = self._audit.verdict
            self._operator.is_placing = bool(roll and Roll(roll.extenders, verdict).is_placing)
            metrics.extenders_ready.set(roll.count(Role.SERVING) if roll else math.nan)
            metrics.extenders_standing_by.set(roll.count(Role.STANDBY) if roll else math.nan)
        metrics.bypassed.set(verdict.is_bypassed)
        pods = {"answered": verdict.answered_pods, "bypassed": verdict.bypassed_pods}
        show(metrics.bound_pods, pods)
        if verdict.is_bypassed and not before.is_bypassed:
            pod = verdict.last_bypassed_pod
            logger.warning("Pods are bound without an extender's answer, lately %s", pod)
        await publish_verdict(self._api, self._namespace, verdict)
