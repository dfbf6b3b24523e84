"""The Events and metrics of rebalancing. A move has at most two Events on its zone, and a zone
makes one batch in a settling time, so they cannot flood."""

from typing import Literal

from coldaisle_cluster.api.client import Api
from coldaisle_cluster.resources import CoolingZone
from coldaisle_cluster.resources.rebalancing import BatchStatus, MoveStatus, Phase
from coldaisle_operator.rebalancing.metrics import RebalancingMetrics
from coldaisle_operator.reporting.events import post_event


class Reports:
    def __init__(self, api: Api, metrics: RebalancingMetrics) -> None:
        self._api, self._metrics = api, metrics

    async def move(self, zone: CoolingZone, move: MoveStatus, why: str = "") -> None:
        """Report the phase that the move has just reached."""
        self._metrics.moves.labels(zone.metadata.name, move.phase).inc()
        went_well = move.phase in (Phase.EVICTED, Phase.LANDED)
        type_: Literal["Normal", "Warning"] = "Normal" if went_well else "Warning"
        message = f"{move.namespace}/{move.pod}: {_describe(move, why)}"
        await post_event(self._api, zone, type_, f"Move{move.phase}", message)
        if move.phase == Phase.EVICTED:
            # The pod's owners may have no right to read the zone.
            metadata = {"namespace": move.namespace, "name": move.pod, "uid": move.uid}
            pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata}
            await post_event(self._api, pod, type_, "Rebalanced", _describe(move, why))

    async def batch(self, zone: CoolingZone, batch: BatchStatus) -> None:
        """Report the gain of a batch that has just settled."""
        gains = {
            "predicted": (batch.predicted_watts, batch.predicted_kelvin),
            "measured": (batch.measured_watts, batch.measured_kelvin),
        }
        said = []
        for source, (watts, kelvin) in gains.items():
            said.append(f"{source} " + ("unknown" if watts is None else f"{watts} W, {kelvin} K"))
        self._metrics.show_batch(zone.metadata.name, batch)
        await post_event(self._api, zone, "Normal", "BatchSettled", f"Gain: {'; '.join(said)}.")


def _describe(move: MoveStatus, why: str) -> str:
    return {
        Phase.EVICTED: f"evicted from {move.source} ({move.purpose}). Its replacement is expected "
        f"on {move.destination}, for a gain of {move.predicted_watts} W and "
        f"{move.predicted_kelvin} K.",
        Phase.REFUSED: f"not evicted from {move.source}: {why}",
        Phase.ABANDONED: f"not evicted from {move.source}: the batch was interrupted.",
        Phase.LANDED: f"replaced on {move.landed_on}; {move.destination} was expected.",
        Phase.LANDED_BACK: f"replaced on {move.landed_on}, which is no better than "
        f"{move.source}. Its workload is left alone for a while.",
        Phase.NOT_REPLACED: "no replacement was bound. Its workload is left alone for a while.",
    }[move.phase]
