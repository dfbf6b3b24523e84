"""How each zone's air stands, for Prometheus. A zone needs no CoolingZone for that."""

from collections.abc import Callable, Collection, Mapping

import numpy as np
from prometheus_client import Gauge

from coldaisle_cluster.process.metrics import Registry, show
from coldaisle_cluster.resources import CoolingZone
from coldaisle_models.hall.readings import Reading
from coldaisle_models.state.zone import ZoneState


class ZoneMetrics:
    def __init__(self, registry: Registry) -> None:
        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return registry.gauge(f"zone_{name}", meaning, "zone", *labels)

        self._nodes = gauge("nodes", "The nodes and sensors in the zone.")
        self._reporting = gauge("reporting_inlets", "Inlets with a fresh reading.")
        self._silent = gauge(
            "silent_inlets",
            "Inlets that had a reading, and have no fresh one. Not those of nodes that are down.",
        )
        self._hottest = gauge("hottest_inlet_celsius", "The highest fresh inlet reading.")
        self._headroom = gauge(
            "redline_headroom_kelvin",
            "The least that a fresh inlet reading is under its own redline. Negative when over.",
        )
        self._hot = gauge("hot_inlets", "Fresh inlet readings that are over their redline.")
        self._redline = gauge("redline_celsius", "The redline of nodes without their own.")
        self._supply = gauge("supply_celsius", "The supply air, as measured.")
        self._server_watts = gauge(
            "server_watts", "The sum of the meters that report. Needs a CoolingZone."
        )
        self._cooling_watts = gauge(
            "estimated_cooling_watts", "As metered, or else by the CoolingZone's stated plant."
        )
        self._rack_watts = gauge("rack_watts", "What a rack that has a power cap draws.", "rack")
        self._rack_caps = gauge("rack_cap_watts", "That cap, from the CoolingZone's spec.", "rack")
        self._has_reported: set[str] = set()

    def show(
        self,
        states: Mapping[str, ZoneState],
        zones: Mapping[str, CoolingZone],
        reading_of: Callable[[str], Reading | None],
        down_nodes: Collection[str],
    ) -> None:
        reporting = {zone: ~np.isnan(state.inlet_reading_celsius) for zone, state in states.items()}
        show(self._nodes, {zone: len(flags) for zone, flags in reporting.items()})
        show(self._reporting, {zone: flags.sum() for zone, flags in reporting.items()})
        show(self._silent, self._count_silent(states, reading_of, down_nodes))

        read = {zone: state for zone, state in states.items() if reporting[zone].any()}
        headroom = {zone: s.redline_celsius - s.inlet_reading_celsius for zone, s in read.items()}
        show(self._hottest, {zone: np.nanmax(s.inlet_reading_celsius) for zone, s in read.items()})
        show(self._headroom, {zone: np.nanmin(kelvin) for zone, kelvin in headroom.items()})
        show(self._hot, {zone: (kelvin < 0).sum() for zone, kelvin in headroom.items()})

        show(self._redline, {zone: state.policy.redline_celsius for zone, state in states.items()})
        show(self._supply, {z: s.supply_celsius for z, s in states.items() if s.has_supply_reading})
        # A status that could not be written lately must not outlast the readings.
        statuses = {
            zone: zones[zone].status
            for zone, s in states.items()
            if zone in zones and s.fresh.any()
        }
        show(self._server_watts, {zone: each.server_watts for zone, each in statuses.items()})
        show(self._cooling_watts, {zone: each.cooling_watts for zone, each in statuses.items()})
        drawn = {zone: each.rack_watts or {} for zone, each in statuses.items()}
        show(self._rack_watts, _by_rack(drawn))
        caps = {zone: each.spec.rack_power_caps_watts for zone, each in zones.items()}
        show(self._rack_caps, _by_rack(caps))

    def _count_silent(
        self,
        states: Mapping[str, ZoneState],
        reading_of: Callable[[str], Reading | None],
        down_nodes: Collection[str],
    ) -> dict[str, int]:
        """A node that never had a sensor, such as a virtual machine, is not silent. That it had
        one shows in its last reading, in the zone's model, or in an earlier scrape."""
        before, self._has_reported = self._has_reported, set()
        counts = dict.fromkeys(states, 0)
        for zone, state in states.items():
            is_unread = np.isnan(state.inlet_reading_celsius).tolist()
            for location, unread, is_known in zip(
                state.physics.locations, is_unread, state.guarded.tolist(), strict=True
            ):
                node = location.node
                if is_known or node in before or _has_inlet(reading_of(node)):
                    self._has_reported.add(node)
                    counts[zone] += unread and node not in down_nodes
        return counts


def _by_rack(zones: Mapping[str, Mapping[str, float]]) -> dict[tuple[str, str], float]:
    return {(zone, rack): watts for zone, racks in zones.items() for rack, watts in racks.items()}


def _has_inlet(reading: Reading | None) -> bool:
    return reading is not None and reading.inlet_celsius is not None
