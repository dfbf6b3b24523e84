"""A zone as one fitted model sees it: where Coldaisle would put a load, and what would follow."""

from collections.abc import Sequence

import numpy as np

from coldaisle_models.bundle.archive import Bundle
from coldaisle_models.bundle.manifest import Manifest
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.hall.history import History
from coldaisle_models.hall.readings import Reading
from coldaisle_models.physics.zone import watts_at
from coldaisle_models.placement.batch import place_in_order, settled_fleet
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.state.demand import Demand
from coldaisle_models.support.arrays import Floats, Indexes
from coldaisle_models.training.inlet.train import PHYSICAL, fit_inlet
from coldaisle_models.training.power import TrainedPower

_PODS_IN_A_FULL_ZONE = 2000
_PODS_PER_NODE_RANGE = (4, 30)
"""One node matters less in a large zone, so larger pods do there, and keep it quick."""


class WhatIf:
    """Arrays follow the history's locations."""

    def __init__(
        self, history: History, watts: Floats, power: TrainedPower | None, policy: ZonePolicy
    ) -> None:
        """Fits the physical inlet model to `history` and to `watts`, [time, node]."""
        inlet = fit_inlet(history, watts, PHYSICAL)
        manifest = Manifest(
            zone=history.locations[0].zone,
            locations=history.locations,
            trained_from=history.times[0],
            trained_until=history.times[-1],
            power=power.manifest if power else None,
            inlet=inlet.manifest,
        )
        graphs = {"inlet": inlet.graph} | ({"power": power.graph} if power else {})
        supply = inlet.manifest.typical_supply_celsius
        idle = {
            location.node: Reading(0.0, supply_celsius=supply, cpu_utilization=0.0)
            if location.cpus
            else Reading(0.0, supply_celsius=supply, power_watts=usual)
            for location, usual in zip(history.locations, inlet.manifest.typical_watts, strict=True)
        }
        model = ZoneModel(Bundle(manifest, graphs))
        assert model.inlet
        self.inlet = model.inlet
        self._fleet = settled_fleet([model], idle, policy)
        (self._idle,) = self._fleet.zones
        self._cpus = np.nan_to_num(self._idle.physics.cpus)
        self.physics = self._idle.physics

    def even(self, load: float) -> Floats:
        """Each node's utilisation under a scheduler that spreads."""
        return load * self.physics.is_server

    def placed(self, loads: Sequence[float]) -> list[Floats]:
        """Each node's utilisation once Coldaisle has filled the idle zone to each of the loads."""
        servers = self._cpus[self.physics.is_server]
        per_node = np.clip(_PODS_IN_A_FULL_ZONE // len(servers), *_PODS_PER_NODE_RANGE)
        ceiling = self._idle.policy.utilization_ceiling
        cores = float(ceiling * np.median(servers) / per_node)
        counts = [int(load * servers.sum() / cores) if load < ceiling else 0 for load in loads]
        placements = place_in_order(self._fleet, [Demand.requesting(cores)] * max(counts))
        numbers = self._fleet.numbers_of([each.node for each in placements if each.node])
        return [
            self._topped_up(cores * np.bincount(numbers[:count], minlength=len(self._cpus)), load)
            for count, load in zip(counts, loads, strict=True)
        ]

    def watts(self, utilization: Floats) -> Floats:
        curves = self._idle.curves
        return np.where(
            self.physics.is_server, watts_at(curves, utilization), self._idle.power_watts
        )

    def rise_kelvin(self, utilization: Floats) -> Floats:
        """NaN for an inlet that was not learned."""
        return self.physics.rise_kelvin(self.watts(utilization)[None])[0]

    def warming_kelvin(self, inlets: Indexes) -> Floats:
        """[source, one of those inlets]: what a node adds by going from idle to full load. NaN
        for an inlet that was not learned."""
        span_watts = self.watts(self.even(1.0)) - self.watts(self.even(0.0))
        warming = self.physics.heat.to_inlets(inlets) * span_watts[:, None]
        return np.where(np.array(self.inlet.manifest.sensed)[inlets], warming, np.nan)

    def gain_kelvin(self, utilization: Floats, load: float) -> float:
        """How much cooler the hottest inlet is than under an even spread."""
        even, placed = (np.nanmax(self.rise_kelvin(u)) for u in (self.even(load), utilization))
        return float(even - placed)

    def _topped_up(self, cores: Floats, load: float) -> Floats:
        """Spread what whole pods leave over. A load past the ceiling is all left over."""
        room = self._idle.policy.utilization_ceiling * self._cpus - cores
        busy = cores + room * (load * self._cpus.sum() - cores.sum()) / room.sum()
        return busy / np.where(self.physics.is_server, self._cpus, 1.0)
