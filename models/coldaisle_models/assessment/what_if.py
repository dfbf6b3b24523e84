"""A zone as one fitted model sees it: where Coldaisle would put a load, and what would follow."""

from collections.abc import Iterable
from itertools import islice, repeat

import numpy as np

from coldaisle_models.bundle.archive import Bundle
from coldaisle_models.bundle.manifest import Manifest
from coldaisle_models.bundle.runtime import InletModel, ZoneModel
from coldaisle_models.hall.history import History
from coldaisle_models.hall.readings import Reading
from coldaisle_models.physics.zone import watts_at
from coldaisle_models.placement.batch import Placed, place_in_order, settled_fleet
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
        self,
        history: History,
        watts: Floats,
        power: TrainedPower | None,
        policy: ZonePolicy,
        *,
        fits_inlets: bool = True,
    ) -> None:
        """Fits the physical inlet model to `history` and to `watts`, [time, node]."""
        inlet = fit_inlet(history, watts, PHYSICAL) if fits_inlets else None
        manifest = Manifest(
            zone=history.locations[0].zone,
            locations=history.locations,
            trained_from=history.times[0],
            trained_until=history.times[-1],
            power=power.manifest if power else None,
            inlet=inlet.manifest if inlet else None,
        )
        graphs = {name: part.graph for name, part in (("inlet", inlet), ("power", power)) if part}
        supply = inlet.manifest.typical_supply_celsius if inlet else None
        usual_watts = inlet.manifest.typical_watts if inlet else [None] * len(history.locations)
        idle = {
            location.node: Reading(0.0, supply_celsius=supply, cpu_utilization=0.0)
            if location.cpus
            else Reading(0.0, supply_celsius=supply, power_watts=usual)
            for location, usual in zip(history.locations, usual_watts, strict=True)
        }
        self.trained = ZoneModel(Bundle(manifest, graphs))
        fleet = settled_fleet([self.trained], idle, policy)
        (self._idle,) = fleet.zones
        self.physics, self.standby_watts = self._idle.physics, self._idle.standby_watts
        self._cpus = np.nan_to_num(self.physics.cpus)

        servers = self._cpus[self.physics.is_server]
        per_node = np.clip(_PODS_IN_A_FULL_ZONE // len(servers), *_PODS_PER_NODE_RANGE)
        self._pod_cores = float(policy.utilization_ceiling * np.median(servers) / per_node)
        self._placements = place_in_order(fleet, repeat(Demand.requesting(self._pod_cores)))
        self._placed: list[Placed] = []

    @property
    def inlet(self) -> InletModel:
        assert self.trained.inlet
        return self.trained.inlet

    def even(self, load: float) -> Floats:
        """Each node's utilisation under a scheduler that spreads."""
        return load * self.physics.is_server

    def placed(self, loads: Iterable[float]) -> list[Floats]:
        """Each node's utilisation once Coldaisle has filled the idle zone to each of the loads."""
        return list(map(self._filled_to, loads))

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

    def _filled_to(self, load: float) -> Floats:
        fits = load < self._idle.policy.utilization_ceiling
        count = int(load * self._cpus.sum() / self._pod_cores) if fits else 0
        self._placed += islice(self._placements, max(count - len(self._placed), 0))
        numbers = [self.physics.indexes[each.node] for each in self._placed[:count] if each.node]
        pods = np.bincount(np.array(numbers, int), minlength=len(self._cpus))
        return self._topped_up(self._pod_cores * pods, load)

    def _topped_up(self, cores: Floats, load: float) -> Floats:
        """Spread what whole pods leave over. A load past the ceiling is all left over."""
        room = self._idle.policy.utilization_ceiling * self._cpus - cores
        busy = cores + room * (load * self._cpus.sum() - cores.sum()) / room.sum()
        return busy / np.where(self.physics.is_server, self._cpus, 1.0)
