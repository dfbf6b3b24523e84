"""How a zone's power and inlets answer load: its trained model, fitted to today's nodes."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from coldaisle_models.bundle.runtime import InletModel, PowerModel, ZoneModel
from coldaisle_models.bundle.tiles import NO_NODE
from coldaisle_models.hall.meters import SharedMeters, generic_watts
from coldaisle_models.hall.topology import Location
from coldaisle_models.physics.heat import Heat, OwnHeat, SharedHeat
from coldaisle_models.physics.mixing import Mixing
from coldaisle_models.physics.neighbours import CAUTION, Neighbours
from coldaisle_models.physics.tiled_heat import TiledHeat, heat_rows
from coldaisle_models.physics.total_power import TotalPower
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.support.arrays import Flags, Floats, Indexes
from coldaisle_models.support.groups import grouped

KNOTS = np.linspace(0.0, 1.0, 21)
"""The utilisations at which power curves are tabulated."""

GENERIC_GPU_WATTS = 250.0
"""What a busy GPU is taken to draw over an idle one, where that has not been learned."""

_LEAST_GPU_WATTS = 10.0
"""A model that gives a busy GPU less than this has not seen one at work."""

_SEASONED_SECONDS = 23 * 3600.0

_PROBES_AT_ONCE = 128
"""Bounds the memory that a large zone needs beside its heat."""
_MOST_DENSE_NODES = 1500
"""Up to here a figure for each pair takes little memory, and is quicker to read than tiles."""

GENERIC_LAG_SECONDS = 300.0
_GENERIC_SELF_HEATING_KELVIN = 2.0
"""What full load is taken to add to a node's own inlet, where that has not been learned."""


class ZonePhysics:
    """Arrays follow `locations`. Nodes that are new to the model, or have moved, borrow from it."""

    def __init__(self, locations: Sequence[Location], model: ZoneModel | None) -> None:
        self.locations = tuple(locations)
        self.indexes = {location.node: index for index, location in enumerate(locations)}
        self.shared_meters = SharedMeters(locations)
        self.cpus = np.array([location.cpus or np.nan for location in locations])
        self.gpus = np.array([(each.gpus or 0.0) * each.shares_per_gpu for each in locations])
        """Counted as pods request them."""
        self.per_core = np.nan_to_num(1 / self.cpus)
        """The utilisation that one busy core adds. 0 on other equipment."""
        self.per_gpu = (self.gpus > 0) / np.where(self.gpus > 0, self.gpus, 1.0)
        """The GPU utilisation that one busy GPU adds. 0 on a node without any."""
        self.rack_names = list(dict.fromkeys(location.rack for location in locations))
        rack_numbers = {rack: number for number, rack in enumerate(self.rack_names)}
        self.rack = np.array([rack_numbers[location.rack] for location in locations])

        self.power: PowerModel | None = model.power if model else None
        self.inlet: InletModel | None = model.inlet if model else None
        self.q_network = model.q_network if model else None
        self.lag_seconds = self.inlet.manifest.lag_seconds if self.inlet else GENERIC_LAG_SECONDS

        seconds = model.manifest.trained_until - model.manifest.trained_from if model else 0.0
        self.is_seasoned = seconds >= _SEASONED_SECONDS
        """The model has seen enough to be believed over one reading that it narrowly misses."""

        self._trained = model.manifest.locations if model else ()
        columns = {location.node: column for column, location in enumerate(self._trained)}
        self._column = np.array([columns.get(location.node, -1) for location in locations])
        self._known = self._column >= 0
        self._unmoved = np.array(
            [
                column >= 0 and not location.has_moved_from(self._trained[column])
                for column, location in zip(self._column, locations, strict=True)
            ]
        )

        frozen = model.manifest.frozen_inlets_celsius if model else {}
        self.frozen_celsius = np.array([frozen.get(each.node, np.nan) for each in locations])
        """The value at which training found each inlet sensor stuck. It is no reading."""

        self.distrusted_meter = np.zeros(len(locations), bool)
        """Where training found the meter frozen, slow or shared, so the curve knows better."""
        if self.power:
            metered = np.array(self.power.manifest.metered)
            self.distrusted_meter = self._known & ~metered[self._column]

        self._usual_curves = curves = self._tabulate({})
        self.gpu_span_watts = self._gpu_span_watts()
        """What each node's GPUs draw when all are busy, over what they draw idle."""
        rise = self.rise_kelvin(np.full((1, len(locations)), np.nan))[0]
        self.is_learned = ~np.isnan(rise)
        """The model knows the node's inlet."""
        self.neighbours = Neighbours(locations, self.is_learned)
        self.heat = self._heat(curves)
        self.is_server = ~np.isnan(self.cpus)
        self.full_kelvin = self.heat.warming_kelvin((curves[:, -1] - curves[:, 0]) * self.is_server)
        """What full load on every server adds to each inlet."""

        self.mixing = Mixing.of(model.manifest if model else None, locations)
        self.server_fits = model.manifest.servers if model else ()
        self.plant_fit = model.manifest.plant if model else None
        self._total_power: tuple[object, TotalPower] | None = None

    def total_power(self, policy: ZonePolicy) -> TotalPower:
        """The zone's objective. It is made once for as long as its settings stand."""
        settings = policy.cooling, policy.max_supply_celsius, policy.redline_celsius
        known = self._total_power
        if known is None or known[0] != settings:
            half_load = self._usual_curves[:, len(KNOTS) // 2] + self.gpu_span_watts / 2
            heat_watts = float(half_load @ self.is_server)
            total = TotalPower(self.locations, policy, heat_watts, self.server_fits, self.plant_fit)
        else:
            total = known[1]
        # Holding the latest settings lets the next comparison succeed on identity.
        self._total_power = settings, total
        return total

    def in_racks(self, racks: Collection[str]) -> Flags:
        """The nodes of those racks. Without any rack, the whole zone."""
        return np.array([rack in racks or not racks for rack in self.rack_names])[self.rack]

    def power_curves(self, usage: Mapping[str, Floats]) -> Floats:
        """Watts at each knot, [node, knot], with the other inputs as in `usage`. Never falling."""
        has_other_inputs = self.power and any(n in usage for n in self.power.manifest.inputs[1:])
        return self._tabulate(usage) if has_other_inputs else self._usual_curves

    def _tabulate(self, usage: Mapping[str, Floats]) -> Floats:
        if self.power is None:
            return np.ascontiguousarray(generic_watts(self.locations, KNOTS[:, None]).T)
        unknown = np.full(len(self.locations), np.nan)
        today = np.stack([usage.get(name, unknown) for name in self.power.manifest.inputs], axis=1)
        inputs = np.full((len(KNOTS), *self.power.typical.shape), np.nan)
        inputs[:, self._column[self._known]] = today[self._known]
        inputs[:, :, 0] = KNOTS[:, None]
        trained = np.maximum.accumulate(self.power.watts(inputs).T.clip(min=0), axis=1)
        curves = trained[self._column]
        new = np.flatnonzero(~self._known).tolist()
        kinds = grouped(new, lambda n: (self.locations[n].hardware, self.locations[n].cpus))
        for alike in kinds.values():
            curves[alike] = self._borrowed_curve(self.locations[alike[0]], trained)
        return curves

    def rise_kelvin(self, power_watts: Floats) -> Floats:
        """Settled inlets over the supply air, [batch, node]. NaN where that was not learned."""
        if self.inlet is None:
            return np.full(power_watts.shape, np.nan)
        inputs = np.full((len(power_watts), len(self._trained)), np.nan)
        inputs[:, self._column[self._unmoved]] = power_watts[:, self._unmoved]
        return np.where(self._unmoved, self.inlet.rise_kelvin(inputs)[:, self._column], np.nan)

    def supply_at_inlets(self, supply_celsius: Floats) -> Floats:
        """Each node's supply air as its inlet feels it: some follow a change more closely."""
        manifest = self.inlet.manifest if self.inlet else None
        if not (manifest and manifest.supply_gain) or manifest.typical_supply_celsius is None:
            return supply_celsius
        gain = np.where(self._unmoved, np.array(manifest.supply_gain)[self._column], 1.0)
        return supply_celsius + (gain - 1) * (supply_celsius - manifest.typical_supply_celsius)

    def _gpu_span_watts(self) -> Floats:
        cards = np.array([location.gpus or 0.0 for location in self.locations])
        if not cards.any():
            return cards
        idle, busy = (
            self.power_curves({"gpu_utilization": np.full(len(cards), level)}) for level in (0, 1)
        )
        span_watts = (busy - idle).mean(axis=1)
        learned = self._known & (cards > 0) & (span_watts >= _LEAST_GPU_WATTS * cards)
        # The zone's other GPUs are a better guess than a generic one.
        usual = np.median(span_watts[learned] / cards[learned]) if learned.any() else None
        return np.where(learned, span_watts, cards * (usual or GENERIC_GPU_WATTS))

    def _borrowed_curve(self, location: Location, trained: Floats) -> Floats:
        """The mean curve of the node's hardware type, else of the servers at the node's size."""
        alike = [other.hardware == location.hardware for other in self._trained]
        if location.hardware is not None and any(alike):
            return trained[alike].mean(axis=0)
        sizes = np.array([other.cpus or 0.0 for other in self._trained])
        if not sizes.any():
            return trained.mean(axis=0)
        # The flat curves of other equipment would make a new server look frugal.
        servers = sizes > 0
        scale = location.cpus / sizes[servers].mean() if location.cpus else 1.0
        return trained[servers].mean(axis=0) * scale

    def _heat(self, curves: Floats) -> Heat:
        count = len(self.locations)
        span_watts = np.maximum(curves[:, -1] - curves[:, 0], 1.0)
        own_heat = _GENERIC_SELF_HEATING_KELVIN / span_watts
        if self.inlet is None:
            return OwnHeat(own_heat)
        if self.inlet.tiles is None:
            return self._probed_heat(curves, span_watts)
        column = np.where(self._unmoved, self._column, NO_NODE)
        rows = heat_rows(self.inlet.tiles, column, self.is_learned, own_heat, self.neighbours)
        if count > _MOST_DENSE_NODES:
            return TiledHeat(rows)
        return SharedHeat(rows.dense(np.arange(count)).T)

    def _probed_heat(self, curves: Floats, span_watts: Floats) -> Heat:
        """Take each node from idle to full load in the model, with the others at their usual."""
        count = len(self.locations)
        heat = np.zeros((count, count), np.float32)
        probed = np.flatnonzero(self._unmoved)
        for start in range(0, len(probed), _PROBES_AT_ONCE):
            nodes = probed[start : start + _PROBES_AT_ONCE]
            idle = self._rise_with(nodes, curves[nodes, 0])
            busy = self._rise_with(nodes, curves[nodes, 0] + span_watts[nodes])
            heat[nodes] = np.nan_to_num((busy - idle) / span_watts[nodes, None]).clip(min=0)
        if len(probed):
            heat[~self._unmoved] = heat.sum(axis=0) / len(probed)

        unlearned = np.flatnonzero(~self.is_learned)
        heat[unlearned, unlearned] = _GENERIC_SELF_HEATING_KELVIN / span_watts[unlearned]
        heat[:, self.neighbours.inlets] = (1 + CAUTION) * self.neighbours.estimate(heat).clip(min=0)
        return SharedHeat(heat)

    def _rise_with(self, nodes: Indexes, watts: Floats) -> Floats:
        """A row for each of those nodes, in which it alone differs from its usual power."""
        probes = np.full((len(nodes), len(self.locations)), np.nan)
        probes[np.arange(len(nodes)), nodes] = watts
        return self.rise_kelvin(probes)


def watts_at(curves: Floats, utilization: Floats) -> Floats:
    """Read each node's curve at its utilisation.

    Past full load the last segment goes on, so that a full node never looks like a free ride.
    """
    position = np.maximum(utilization, 0.0) * (len(KNOTS) - 1)
    below = np.minimum(position.astype(int), len(KNOTS) - 2)
    knot = np.arange(0, curves.size, len(KNOTS)) + below
    low, high = curves.take(knot), curves.take(knot + 1)
    return low + (high - low) * (position - below)
