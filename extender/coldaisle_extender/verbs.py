"""The answers to filter, prioritize and preempt. They touch memory only."""

from collections import deque
from collections.abc import Mapping, Sequence
from itertools import compress, islice
from typing import NamedTuple

import numpy as np

from coldaisle_cluster.pods import PodFacts
from coldaisle_cluster.view import ClusterView
from coldaisle_extender.journal import Journal
from coldaisle_extender.metrics import Metrics
from coldaisle_extender.shortlist import OUTVOTED_SECONDS
from coldaisle_extender.waiting import WaitingRoom
from coldaisle_models.placement.decide import Decision, decide
from coldaisle_models.placement.demand import Demand
from coldaisle_models.placement.explore import explore
from coldaisle_models.placement.judge import Limit, judge, prepare
from coldaisle_models.placement.preemption import worth_preempting
from coldaisle_models.placement.scores import scores

# The scheduler counts nodes by distinct reason, so these hold no numbers.
REASONS = {
    Limit.REDLINE: "node(s) were too hot: an inlet would be over its redline",
    Limit.RACK_CAP: "node(s) would put their rack over its power cap",
    Limit.CEILING: "node(s) would be over the utilization ceiling",
}
_FIRMEST_REASONS = {bits: REASONS[max(Limit(bits))] for bits in range(1, sum(Limit) + 1)}

_SAME_CYCLE_SECONDS = 0.1
_MOST_CANDIDATES = 500
"""Each takes a judgement of its zone. The scheduler stops looking at a tenth of its nodes."""


class _Filtered(NamedTuple):
    pod: PodFacts
    at: float
    decision: Decision


class Verbs:
    def __init__(self, view: ClusterView, waiting: WaitingRoom, metrics: Metrics) -> None:
        self._view, self._waiting, self._metrics = view, waiting, metrics
        self.journal = Journal(view)
        self._filtered: _Filtered | None = None
        self._demands: deque[Demand] = deque(maxlen=2)
        """Of the latest pods. After two alike, a third is likely."""

    def filter(self, pod: PodFacts, nodes: Sequence[str]) -> dict[str, str]:
        """The nodes that are refused, with the reason for each."""
        decision = self._decide(pod, nodes)
        self._filtered = _Filtered(pod, self._view.clock(), decision)
        self.journal.filtered(pod, decision)
        passing = np.flatnonzero(decision.passes)
        if len(passing) == 1:
            # With one node left, the scheduler skips prioritize.
            self._view.occupancy.assume(pod, nodes[passing[0]], self._view.clock())
        if len(passing) > 0:
            outcome = "least_bad" if decision.broken[passing[0]] else "within_limits"
            self._metrics.decisions.labels(outcome).inc()
        elif nodes:
            self._waiting.add(self._view.occupancy.expected(pod).demand, nodes)
            self._metrics.decisions.labels("refused").inc()
        refused = ~decision.passes
        reasons = map(_FIRMEST_REASONS.__getitem__, decision.broken[refused].tolist())
        return dict(zip(compress(nodes, refused.tolist()), reasons, strict=True))

    def prioritize(self, pod: PodFacts, nodes: Sequence[str]) -> list[int]:
        """A score for each node."""
        decision = self._just_filtered(pod, nodes) or self._decide(pod, nodes)
        best = decision.best(decision.passes)
        if best is not None:
            best = self._explore(pod, decision, best)
            self.journal.favoured(pod.uid, nodes[best])
            self._view.occupancy.assume(pod, nodes[best], self._view.clock())
        return scores(decision, best)

    def was_outvoted_lately(self) -> bool:
        return abs(self._view.clock() - self._view.occupancy.outvoted_at) < OUTVOTED_SECONDS

    def prepare(self) -> None:
        """For the next pod, while the scheduler is still busy with the last."""
        is_replica = len(self._demands) == 2 and self._demands[0] == self._demands[1]
        for zone in self._view.fleet_as_refreshed().zones:
            prepare(zone)
            if is_replica:
                judge(zone, self._demands[0])

    def preempt(self, pod: PodFacts, victims: Mapping[str, Sequence[str]]) -> list[str]:
        """The nodes that filter would let the pod have, once their victims have left."""
        leaving = {
            node: Demand.total(map(self._view.used, set(uids)))
            for node, uids in islice(victims.items(), _MOST_CANDIDATES)
        }
        demand = self._view.occupancy.expected(pod).demand
        return worth_preempting(self._view.fleet_as_refreshed(), demand, leaving)

    def _explore(self, pod: PodFacts, decision: Decision, best: int) -> int:
        fleet = self._view.fleet_as_refreshed()
        drawn = explore(fleet, decision, best, pod.uid)
        if drawn is None:
            return best
        zone = fleet.locate(decision.nodes[drawn])[0]
        self._metrics.explorations.labels(zone.zone).inc()
        return drawn

    def _just_filtered(self, pod: PodFacts, nodes: Sequence[str]) -> Decision | None:
        """The scheduler asks for the scores of the nodes that passed a moment ago."""
        last, self._filtered = self._filtered, None
        if last is None or last.pod != pod:
            return None
        left = last.decision.without_refused()
        is_same_cycle = 0 <= self._view.clock() - last.at < _SAME_CYCLE_SECONDS
        return left if is_same_cycle and left.nodes == nodes else None

    def _decide(self, pod: PodFacts, nodes: Sequence[str]) -> Decision:
        occupancy = self._view.occupancy
        # A pod that is asked about again did not go where the last answer sent it.
        occupancy.retract(pod.uid, self._view.clock())
        to_place = occupancy.to_place(pod)
        self._demands.append(to_place.demand)
        return decide(self._view.fleet_as_refreshed(), to_place, nodes)
