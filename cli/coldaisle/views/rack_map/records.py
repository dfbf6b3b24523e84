"""What a map shows of a zone: readings as measured, with no model involved."""

from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import AwareDatetime

from coldaisle.views.rack_map.power import PowerStep, ZoneSaving
from coldaisle_models.hall.meters import SharedMeters
from coldaisle_models.hall.readings import Reading, zone_supply_celsius
from coldaisle_models.hall.topology import Location
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.support.schema import Schema, moment

_NO_READING = Reading(observed_at=0.0)
_WHILE_ON = ("inlet_celsius", "cpu_utilization", "gpu_utilization")


class MappedNode(Location):
    """A node's place and its reading. A stale reading's values are left out, and so is all but
    the power of a node that has been switched off."""

    redline_celsius: float
    observed_at: AwareDatetime | None = None
    is_stale: bool = False
    inlet_celsius: float | None = None
    cpu_utilization: float | None = None
    gpu_utilization: float | None = None
    power_watts: float | None = None
    """Blades that share a meter each have an equal part of it."""
    switching: PowerStep | None = None

    @property
    def is_out(self) -> bool:
        return self.switching is not None and self.switching.is_out

    @property
    def excess_kelvin(self) -> float:
        """How far the inlet is over its redline. Minus infinity if it is unknown."""
        return -np.inf if self.inlet_celsius is None else self.inlet_celsius - self.redline_celsius


class ZoneMap(Schema):
    zone: str
    redline_celsius: float
    margin_kelvin: float
    hottest_node: str | None = None
    """The one whose inlet is nearest to its redline, or furthest over it."""
    hottest_inlet_celsius: float | None = None
    headroom_kelvin: float | None = None
    """That inlet's redline, minus the margin, minus the inlet."""
    supply_celsius: float | None = None
    advised_supply_celsius: float | None = None
    server_watts: float | None = None
    """The sum of the meters that report."""
    in_incident: bool = False
    saving: ZoneSaving | None = None
    nodes: tuple[MappedNode, ...]

    @property
    def over_redline(self) -> list[MappedNode]:
        """The nodes whose inlet is over its redline, worst first."""
        over = (node for node in self.nodes if node.excess_kelvin > 0)
        return sorted(over, key=lambda node: -node.excess_kelvin)


def map_zone(
    locations: Sequence[Location],
    readings: Mapping[str, Reading],
    policy: ZonePolicy,
    now: float,
    own_redlines_celsius: Mapping[str, float] | None = None,
    steps: Mapping[str, PowerStep] | None = None,
) -> ZoneMap:
    steps = steps or {}
    out = {node for node, step in steps.items() if step.is_out}
    latest = [readings.get(location.node) for location in locations]
    fresh = [each if each and each.is_fresh(now) else _NO_READING for each in latest]
    meters = np.array([each.power_watts for each in fresh], float)
    loads = np.array([each.cpu_utilization for each in fresh], float)
    watts = SharedMeters(locations).count_once(meters, loads)
    nodes = tuple(
        MappedNode(
            **dict(location),
            redline_celsius=(own_redlines_celsius or {}).get(location.node, policy.redline_celsius),
            observed_at=moment(last.observed_at) if last else None,
            is_stale=last is not None and last is not reading and location.node not in out,
            **{field: getattr(reading, field) for field in _WHILE_ON if location.node not in out},
            power_watts=None if np.isnan(drawn) else round(drawn, 1),
            switching=steps.get(location.node),
        )
        for location, last, reading, drawn in zip(locations, latest, fresh, watts, strict=True)
    )
    measured = (node for node in nodes if node.inlet_celsius is not None)
    hottest = max(measured, key=lambda node: node.excess_kelvin, default=None)
    return ZoneMap(
        zone=locations[0].zone,
        redline_celsius=policy.redline_celsius,
        margin_kelvin=policy.margin_kelvin,
        hottest_node=hottest and hottest.node,
        hottest_inlet_celsius=hottest and hottest.inlet_celsius,
        headroom_kelvin=hottest and round(-hottest.excess_kelvin - policy.margin_kelvin, 2) + 0.0,
        supply_celsius=zone_supply_celsius(fresh),
        server_watts=None if np.isnan(watts).all() else round(np.nansum(watts)),
        nodes=nodes,
    )
