"""Where a zone is heading, once the load that is already placed has settled."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from coldaisle_models.physics.total_power import OperatingPoint, TotalPower
from coldaisle_models.physics.zone import KNOTS, ZonePhysics, watts_at
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.state.demand import Demand
from coldaisle_models.support.arrays import Flags, Floats

T = TypeVar("T")

_MOST_REMEMBERED = 16


@dataclass(frozen=True)
class Latches:
    """Limits that were crossed and have not been left well behind. This is the hysteresis."""

    hot_at: dict[str, float]
    """When each inlet was last known to be over its redline."""
    full_nodes: frozenset[str]
    capped_racks: frozenset[str | None]


@dataclass(frozen=True, eq=False)
class ZoneState:
    """Arrays follow `physics.locations`."""

    physics: ZonePhysics
    policy: ZonePolicy
    supply_celsius: float
    has_supply_reading: bool
    """Without one, `supply_celsius` is a stand-in that is off by an unknown amount."""
    redline_celsius: Floats
    curves: Floats
    """Watts by CPU utilisation, with the GPUs idle."""

    utilization: Floats
    """Measured plus pending use."""
    requested: Floats
    """Requests as a share of the CPUs."""
    per_allocatable: Floats
    """The share of what is allocatable that one unit takes, [resource, node]. 0 if unknown."""
    allocated: Floats
    """Requests as a share of what is allocatable, [resource, node]."""
    gpu_utilization: Floats
    """Measured plus pending use. 0 on a node without GPUs."""
    free_gpus: Floats
    """Those that no pod has requested."""
    workload_pods: Floats
    pinned_pods: Floats
    """Those of them that will neither move nor finish."""
    stopped: Flags
    """The node is off or shutting down. It draws standby, and its inlet has no redline."""
    booting: Flags
    """The node has been started and is not ready. What it draws meanwhile is not known."""
    draining: Flags
    """The node is being emptied so that it can be stopped."""
    standby_watts: Floats
    """What each node draws, or would draw, when it is off."""
    power_watts: Floats
    running_watts: Floats
    """The same without the pods that have not started."""
    felt_watts: Floats
    """The power whose heat the inlet readings show."""
    inlet_reading_celsius: Floats
    """As read. NaN without a fresh reading."""
    inlet_celsius: Floats
    idle_inlet_celsius: Floats
    """What the inlets would be with no load in the zone."""
    processor_headroom_kelvin: Floats
    """Until a CPU or GPU is near throttling. NaN where neither is measured."""

    fresh: Flags
    """The node has a fresh reading."""
    silent: Flags
    """It is on and has had readings, but none is fresh."""
    guarded: Flags
    """The inlet is measured or modelled, not guessed, so its redline can bar nodes."""
    ranked: Flags
    """The inlet counts in the ranking."""
    hot: Flags
    """The inlet is over its redline, or was and has not cooled enough."""
    held: Flags
    """The inlet was over its redline when its sensor went silent, not long ago."""
    full: Flags
    """Use is over the ceiling, or was and has not fallen enough."""
    capped: Flags
    """The node's rack is over its power cap, or was and has not fallen enough."""
    latches: Latches
    has_cooling_reading: bool = False
    in_incident: bool = False
    """The zone's cooling has failed."""
    starved: Flags | None = None
    """The inlet depends on the unit that failed. None unless an incident names one."""
    unit_supply_celsius: Mapping[str, float] = field(default_factory=dict)
    """By cooling unit, its own supply air."""
    _remembered: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def zone(self) -> str:
        return self.physics.locations[0].zone

    @property
    def total_power(self) -> TotalPower:
        return self.physics.total_power(self.policy)

    @property
    def operating_point(self) -> OperatingPoint:
        return OperatingPoint(self.power_watts, self.inlet_celsius, self.supply_celsius)

    @property
    def full_watts(self) -> Floats:
        """The top of each node's curve, with its GPUs busy as well."""
        return self.curves[:, -1] + self.physics.gpu_span_watts

    @property
    def span_watts(self) -> Floats:
        """What full load adds to each idle node."""
        return self.full_watts - self.curves[:, 0]

    @property
    def over_redline(self) -> Flags:
        """`hot`, and the inlets that pods have put over their redline since the estimate."""
        return self.hot | (self.guarded & (self.inlet_celsius > self.redline_celsius))

    @cached_property
    def near_throttling(self) -> Flags:
        return self.processor_headroom_kelvin <= 0

    def load_with(self, demand: Demand) -> Floats:
        """What the ceiling is held against, if each node had that pod."""
        per_core = self.physics.per_core
        return np.maximum(
            self.requested + demand.requested_cores * per_core,
            self.utilization + demand.busy_cores * per_core,
        )

    def remember(self, work: Callable[..., T], *arguments: Hashable) -> T:
        """The result of a pure `work(self, *arguments)`, reused for as long as the zone stands."""
        key, remembered = (work, *arguments), self._remembered
        result = remembered.pop(key) if key in remembered else work(self, *arguments)
        remembered[key] = result
        if len(remembered) > _MOST_REMEMBERED:
            del remembered[next(iter(remembered))]
        return result

    @cached_property
    def _curve_watts(self) -> Floats:
        return watts_at(self.curves, self.utilization)

    def added_watts(self, demand: Demand) -> Floats:
        """What that much more use would draw on each node."""
        physics = self.physics
        after = self.utilization + demand.busy_cores * physics.per_core
        watts = watts_at(self.curves, after) - self._curve_watts
        if demand.busy_gpus:
            more = np.maximum(demand.busy_gpus * physics.per_gpu, -self.gpu_utilization)
            watts += more * physics.gpu_span_watts
        return watts

    def with_pod(self, node: int, demand: Demand) -> "ZoneState":
        """The state after a pod arrives, or with a negative demand after it leaves."""
        physics = self.physics
        per_core, per_gpu = physics.per_core[node], physics.per_gpu[node]
        cpu, gpu = self.utilization[node], self.gpu_utilization[node]
        cpu_after = max(cpu + demand.busy_cores * per_core, 0.0)
        gpu_after = max(gpu + demand.busy_gpus * per_gpu, 0.0)
        # However much its pods want, a node draws no more than at full load.
        before, after = np.interp([cpu, cpu_after], KNOTS, self.curves[node])
        watts = after - before + (min(gpu_after, 1) - min(gpu, 1)) * physics.gpu_span_watts[node]

        def raised(values: Floats, by: float) -> Floats:
            values = values.copy()
            values[node] += by
            return values

        allocated = self.allocated.copy()
        allocated[:, node] += self.per_allocatable[:, node] * demand.requests
        return replace(
            self,
            allocated=allocated,
            utilization=raised(self.utilization, cpu_after - cpu),
            requested=raised(self.requested, demand.requested_cores * per_core),
            gpu_utilization=raised(self.gpu_utilization, gpu_after - gpu),
            free_gpus=raised(self.free_gpus, -demand.requested_gpus),
            workload_pods=raised(self.workload_pods, np.sign(demand.requested_cores)),
            power_watts=raised(self.power_watts, watts),
            inlet_celsius=self.inlet_celsius + physics.heat.from_node(node) * watts,
        )

    def with_stopped(self, stopped: Flags) -> "ZoneState":
        """The settled state if those nodes are off, and the others that are off now run idle."""
        if np.array_equal(stopped, self.stopped):
            return self
        started = self.stopped & ~stopped
        watts = np.where(started, self.curves[:, 0], self.power_watts)
        watts = np.where(stopped, self.standby_watts, watts)
        idle_watts = (self.curves[:, 0] - self.standby_watts) * (1.0 * self.stopped - stopped)
        heat = self.physics.heat
        return replace(
            self,
            stopped=stopped,
            power_watts=watts,
            inlet_celsius=self.inlet_celsius + heat.warming_kelvin(watts - self.power_watts),
            idle_inlet_celsius=self.idle_inlet_celsius + heat.warming_kelvin(idle_watts),
            guarded=(self.guarded | (started & self.physics.is_learned)) & ~stopped,
            ranked=ranked_without(self.ranked | started, stopped),
            hot=self.hot & ~stopped,
            held=self.held & ~stopped,
        )


def ranked_without(ranked: Flags, stopped: Flags) -> Flags:
    """A zone always has some inlet to be ranked by."""
    running = ranked & ~stopped
    return running if running.any() else ranked


def rack_watts(physics: ZonePhysics, power_watts: Floats) -> Floats:
    """What each node's rack draws."""
    return np.bincount(physics.rack, power_watts)[physics.rack]


def rack_cap_watts(physics: ZonePhysics, policy: ZonePolicy) -> Floats:
    """The cap of each node's rack."""
    caps = [policy.rack_power_caps_watts.get(rack or "", np.inf) for rack in physics.rack_names]
    return np.array(caps)[physics.rack]
