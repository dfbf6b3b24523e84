"""Wakes the pods that strict mode refused, once there is room.

The scheduler retries a refused pod when a Node changes, but never because a reading did. Left
alone, the pod would wait five minutes.
"""

from collections.abc import Sequence
from datetime import UTC, datetime

from coldaisle_cluster.api.client import Api, ApiError
from coldaisle_cluster.resources.base import GROUP
from coldaisle_models.placement.decide import Pod, decide
from coldaisle_models.state.demand import Demand
from coldaisle_models.state.fleet import Fleet

ROOM_ANNOTATION = f"{GROUP}/had-room-at"

_MAX_OFFERS = 64


def _weight(demand: Demand) -> tuple[float, float, float]:
    return demand.busy_gpus, demand.busy_cores, demand.requested_cores


class WaitingRoom:
    """Remembers, for each set of nodes that was refused, the lightest pod that wanted it."""

    def __init__(self) -> None:
        self._demands: dict[frozenset[str], Demand] = {}
        self._is_new = True

    def add(self, demand: Demand, nodes: Sequence[str]) -> None:
        offer = frozenset(nodes)
        self._demands[offer] = min(demand, self._demands.pop(offer, demand), key=_weight)
        if len(self._demands) > _MAX_OFFERS:
            del self._demands[next(iter(self._demands))]

    def node_with_room(self, fleet: Fleet) -> str | None:
        if self._is_new:
            # The extender before this one may have refused pods, and a wake brings them back.
            self._is_new = False
            strict = (zone for zone in fleet.zones if zone.policy.strict)
            if nodes := [each.node for zone in strict for each in zone.physics.locations]:
                self.add(Demand.requesting(0), nodes)
        for offer, demand in self._demands.items():
            decision = decide(fleet, Pod(demand), [node for node in offer if node in fleet.numbers])
            if (best := decision.best(decision.passes)) is not None:
                return decision.nodes[best]
        return None

    async def wake(self, api: Api, fleet: Fleet) -> None:
        """Have the refused pods tried again, if some node has room.

        One change to one Node wakes them all. Those that are refused again come back.
        """
        if node := self.node_with_room(fleet):
            woken, self._demands = self._demands, {}
            annotations = {ROOM_ANNOTATION: datetime.now(UTC).isoformat()}
            try:
                await api.patch(f"/api/v1/nodes/{node}", {"metadata": {"annotations": annotations}})
            except ApiError:
                self._demands = woken | self._demands
                raise
