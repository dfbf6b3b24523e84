"""Keeps the reasons for each placement in an Event, for `kubectl coldaisle explain`.

They tell of other nodes, their racks and their inlets, which a pod's owners may have no right to
see. So the Event goes to Coldaisle's own namespace, and not to the pod's.

A request only keeps hold of what it decided on, all of which is immutable. The summary is made
later, at a pace that a burst cannot raise: pods past what can be held get no record.
"""

import logging
from collections import Counter
from dataclasses import dataclass

from coldaisle_cluster.api.client import Api, Json
from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_cluster.resources.decisions import EVENT_PREFIX, EVENT_REASON, RECORD_ANNOTATION
from coldaisle_cluster.state.store import ClusterStore
from coldaisle_extender.events import MAX_WAITING, Outbox, pod_event
from coldaisle_models.explanation import words
from coldaisle_models.explanation.pod import explain_decision
from coldaisle_models.explanation.records import Placement
from coldaisle_models.placement.decide import Decision
from coldaisle_models.state.demand import Demand
from coldaisle_models.state.fleet import Fleet

logger = logging.getLogger(__name__)

PAUSE_SECONDS = 1 / 3
"""Between two summaries, and between two Events."""

_BUSY_TURNS = 6

MAX_HELD_NODES = 12_000
"""Over all answers. One keeps up to 500 bytes per node alive, if no other shares its fleet."""

_OVERHEAD_NODES = 250
"""What an answer keeps alive besides is about that of this many nodes."""

BINDING_SECONDS = 2.0
"""A pod that takes longer to bind, as for a volume, is summarised without its node."""


@dataclass(slots=True)
class _Answer:
    pod: PodInfo
    demand: Demand
    fleet: Fleet
    decision: Decision
    at: float
    favourite: str
    node: str | None = None


class Journal:
    def __init__(self, store: ClusterStore) -> None:
        self._store = store
        self._answers: dict[str, _Answer] = {}
        self._held_by_owner: Counter[str | None] = Counter()
        self._unbound: dict[str, tuple[PodInfo, Placement]] = {}
        self._outbox = Outbox()
        self._was_asked, self._turns_given = False, 0

    def filtered(self, pod: PodInfo, decision: Decision, favourite: str) -> None:
        """Keep filter's decision until the pod is bound.

        The store's fleet must still be the one that the decision was made on.
        """
        store, self._was_asked = self._store, True
        fleet = store.fleet_as_refreshed()
        nodes = max(len(fleet.numbers), len(decision.nodes))
        room = max(MAX_HELD_NODES // (nodes + _OVERHEAD_NODES), 2)
        # Half is kept for other owners, so that one large Deployment does not crowd them out.
        has_had_its_share = pod.owner and 2 * self._held_by_owner[pod.owner] >= room
        if len(self._answers) < room and not has_had_its_share:
            demand = store.occupancy.expected(pod).demand
            self._answers[pod.uid] = _Answer(pod, demand, fleet, decision, store.clock(), favourite)
            self._held_by_owner[pod.owner] += 1

    def put_pod(self, item: Json) -> None:
        uid, node = item["metadata"]["uid"], item["spec"].get("nodeName")
        if node and uid in self._answers:
            self._answers[uid].node = node
        elif node and uid in self._unbound:
            self._queue(*self._unbound.pop(uid), node)

    def drop_pod(self, uid: str) -> None:
        self._unbound.pop(uid, None)
        if answer := self._answers.pop(uid, None):
            self._held_by_owner[answer.pod.owner] -= 1
            if not self._held_by_owner[answer.pod.owner]:
                del self._held_by_owner[answer.pod.owner]

    async def write_unless_busy(self, api: Api, namespace: str) -> None:
        """Write at every turn or, while pods keep coming, at one turn in several."""
        is_busy, self._was_asked = self._was_asked, False
        self._turns_given += 1
        if not is_busy or self._turns_given >= _BUSY_TURNS:
            self._turns_given = 0
            await self.write(api, namespace)

    async def write(self, api: Api, namespace: str) -> None:
        """Summarize at most one answer, and post at most one Event."""
        now = self._store.clock()
        for answer in self._answers.values():
            if answer.node or abs(now - answer.at) >= BINDING_SECONDS:
                self.drop_pod(answer.pod.uid)
                self._summarize(answer)
                break
        await self._outbox.post(api, namespace)

    def _summarize(self, answer: _Answer) -> None:
        try:
            placement = explain_decision(
                answer.fleet,
                answer.demand,
                answer.decision,
                uid=answer.pod.uid,
                decided_at=answer.at,
                favourite=answer.favourite,
                actual=answer.node,
            )
        except Exception:
            # No record is worth the extender's life.
            logger.exception("Cannot explain the placement of %s", answer.pod.name)
            return
        if answer.node:
            self._queue(answer.pod, placement, answer.node)
            return
        self._unbound[answer.pod.uid] = answer.pod, placement
        if len(self._unbound) > MAX_WAITING:
            del self._unbound[next(iter(self._unbound))]

    def _queue(self, pod: PodInfo, placement: Placement, node: str) -> None:
        record = {RECORD_ANNOTATION: placement.model_dump_json(exclude_none=True)}
        message, at = _message(pod, placement, node), placement.decided_at.timestamp()
        self._outbox.put(pod.uid, pod_event(pod, EVENT_PREFIX, EVENT_REASON, message, at, record))


def _message(pod: PodInfo, placement: Placement, node: str) -> str:
    """A list of Events does not show the namespace of the pod."""
    sentences = [f"In namespace {pod.namespace}: {words.choice(placement)}"]
    if placement.favourite and placement.favourite.node != node:
        sentences.append(words.overruled(placement, node))
    if placement.barred_nodes.total:
        sentences.append(f"Barred: {words.barred(placement.barred_nodes)}.")
    return " ".join(sentences)
