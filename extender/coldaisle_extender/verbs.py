"""The answers to filter, prioritize and preempt. They touch memory only.

Filter decides. It returns one node, so the scheduler skips its scoring and prioritize, and the
ledger knows where the pod went. Only a pod with wishes that must be weighed is given several.

Where kube-scheduler is left a choice, the next pod waits up to a quarter of a second to learn the
outcome. A pod that was just placed counts for 30 s, or until its binding appears. The heavy work is
done between requests, and until then a node that has just joined counts as one without a reading.
"""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress, islice
from typing import NamedTuple

import numpy as np

from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_cluster.state.store import ClusterStore
from coldaisle_extender.answers import Answers
from coldaisle_extender.journal import Journal
from coldaisle_extender.metrics import Metrics
from coldaisle_extender.waking.preemptors import Preemptors
from coldaisle_extender.waking.refused import WaitingRoom
from coldaisle_models.placement.decide import Decision, decide, least
from coldaisle_models.placement.explore import explore
from coldaisle_models.placement.judge import Limit, judge, prepare
from coldaisle_models.placement.preemption import worth_preempting
from coldaisle_models.placement.scores import scores
from coldaisle_models.state.demand import Demand
from coldaisle_models.support.arrays import Flags

# The scheduler counts nodes by distinct reason, so these hold no numbers.
REASONS = {
    Limit.REDLINE: "node(s) were too hot: an inlet would be over its redline",
    Limit.RACK_CAP: "node(s) would put their rack over its power cap",
    Limit.CEILING: "node(s) would be over the utilization ceiling",
}
_FIRMEST_REASONS = {bits: REASONS[max(Limit(bits))] for bits in range(1, sum(Limit) + 1)}

_SMALL_OFFER_NODES = 100
"""The scheduler shows reasons only when no node passes, but decodes them all. So a larger offer
gets them only then."""

_MOST_CANDIDATES = 500
"""Each takes a judgement of its zone. The scheduler stops looking at a tenth of its nodes."""


class Filtered(NamedTuple):
    passed: Sequence[str]
    refusals: Mapping[str, str] = {}
    """Why the pod would break a limit on a node. One that is merely not the best has no entry."""


class Verbs:
    def __init__(self, store: ClusterStore, waiting: WaitingRoom, metrics: Metrics) -> None:
        self._store, self._waiting, self._metrics = store, waiting, metrics
        self.journal, self.answers, self.preemptors = Journal(store), Answers(store), Preemptors()
        self._refused_nominee: str | None = None
        self._demands: deque[Demand] = deque(maxlen=2)
        """Of the latest pods. After two alike, a third is likely."""

    def filter(self, pod: PodInfo, nodes: Sequence[str], *, may_wait: bool = True) -> Filtered:
        """The nodes that pass: usually just the best, on which the pod is then assumed.

        Unless the pod `may_wait`, some node passes in a strict zone too.
        """
        decision = self._decide(pod, nodes, self.answers.failures(pod.uid))
        self.journal.drop_pod(pod.uid)
        if self._refuses_nomination(pod, decision):
            return Filtered([], _refusals(decision, decision.broken > 0))
        best = self._choose(pod, decision)
        if best is None and not may_wait:
            return Filtered(nodes)
        if best is None:
            if nodes:
                self._waiting.add(self._demands[-1], nodes)
                self._metrics.decisions.labels("refused").inc()
            return Filtered([], _refusals(decision, ~decision.passes))

        choice = self._choice_for_scheduler(pod, decision)
        passed = [nodes[best]] if choice is None else list(compress(nodes, choice.tolist()))
        self.journal.filtered(pod, decision, nodes[best])
        self.answers.record(pod, nodes[best], is_open=len(passed) > 1)
        self._store.occupancy.assume(pod, nodes[best], self._store.clock())
        outcome = "least_bad" if decision.broken[best] else "within_limits"
        self._metrics.decisions.labels(outcome).inc()
        if len(nodes) > _SMALL_OFFER_NODES:
            return Filtered(passed)
        return Filtered(passed, _refusals(decision, ~decision.passes))

    def prioritize(self, pod: PodInfo, nodes: Sequence[str]) -> list[int]:
        """A score for each node. The one that filter favoured has the top score, if it is there."""
        occupancy = self._store.occupancy
        assumed = occupancy.get(pod.uid)
        decision = self._decide(pod, nodes)
        best = decision.best(decision.passes)
        if assumed and assumed.node in nodes and decision.passes[nodes.index(assumed.node)]:
            best = nodes.index(assumed.node)
        if best is not None:
            occupancy.assume(pod, nodes[best], self._store.clock())
        return scores(decision, best)

    def preempt(self, pod: PodInfo, victims: Mapping[str, Sequence[str]]) -> list[str]:
        """The nodes that filter would let the pod have, once their victims have left."""
        leaving = {
            node: Demand.total(map(self._store.used, set(uids)))
            for node, uids in islice(victims.items(), _MOST_CANDIDATES)
        }
        expected = self._store.occupancy.expected(pod)
        kept = worth_preempting(self._store.fleet_as_refreshed(), expected.demand, leaving)
        if leaving and not kept:
            self.preemptors.add(expected, leaving, self._store.clock())
        else:
            self.preemptors.discard(expected)
        return kept

    def prepare(self) -> None:
        """Work ahead for the next pod, while the scheduler is still busy with the last."""
        is_replica = len(self._demands) == 2 and self._demands[0] == self._demands[1]
        for zone in self._store.fleet_as_refreshed().zones:
            prepare(zone)
            if is_replica:
                judge(zone, self._demands[0])

    def _decide(
        self, pod: PodInfo, nodes: Sequence[str], failures: Mapping[str, int] | None = None
    ) -> Decision:
        # A pod that is asked about again did not go where the last answer sent it.
        self._store.occupancy.retract(pod.uid, self._store.clock())
        to_place = self._store.to_place(pod, nodes)
        if failures is not None:
            to_place = replace(to_place, failures=failures, unsettled=self.answers.unsettled())
        self._demands.append(to_place.demand)
        return decide(self._store.fleet_as_refreshed(), to_place, nodes)

    def _choose(self, pod: PodInfo, decision: Decision) -> int | None:
        fleet, best = self._store.fleet_as_refreshed(), decision.best(decision.passes)
        drawn = None if best is None else explore(fleet, decision, best, pod.uid)
        if drawn is None:
            return best
        self._metrics.explorations.labels(fleet.locate(decision.nodes[drawn])[0].zone).inc()
        return drawn

    def _choice_for_scheduler(self, pod: PodInfo, decision: Decision) -> Flags | None:
        """The nodes among which it is to weigh rival wishes, or what only it knows: the devices
        and the room for new volumes on each. None if there is nothing to weigh."""
        if pod.has_device_claims or decision.has_rival_wishes:
            failed = decision.setbacks.get("CoolingIncident")
            return least(decision.eligible, [] if failed is None else [failed])
        return decision.leading if self.answers.needs_new_volume(pod) else None

    def _refuses_nomination(self, pod: PodInfo, decision: Decision) -> bool:
        """A nominated node is first offered alone, and so would always be the least bad.

        If it is refused, the scheduler's next call offers every feasible node for the same pod.
        That may be the same node alone.
        """
        is_first_call, self._refused_nominee = self._refused_nominee != pod.uid, None
        is_alone = len(decision.nodes) == 1 and decision.nodes[0] == pod.nominated_node
        if is_first_call and is_alone and decision.broken[0]:
            self._refused_nominee = pod.uid
        return self._refused_nominee is not None


def _refusals(decision: Decision, among: Flags) -> dict[str, str]:
    barred = np.flatnonzero(among & (decision.broken > 0))
    reasons = map(_FIRMEST_REASONS.__getitem__, decision.broken[barred].tolist())
    return dict(zip(map(decision.nodes.__getitem__, barred.tolist()), reasons, strict=True))
