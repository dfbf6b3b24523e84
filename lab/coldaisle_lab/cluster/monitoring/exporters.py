"""The series under which a hall's readings reach Prometheus."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from coldaisle_lab.halls import Hall
from coldaisle_models.support.arrays import Floats

_BAD_VALUES = {
    "inlet_celsius": (np.inf, 0, 4, 121, 127, -128, -47, 255, 65535),
    "power_watts": (np.inf, 0, 65535, 4_294_967),
}


class Gauge(NamedTuple):
    """A sensor that reads `scale` × one of its node's true fields + `offset`."""

    series: str
    field: str
    node: int
    scale: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True)
class Exporters:
    gauges: Sequence[Gauge]
    host_labels: Sequence[str]
    """Those of each node's node_exporter."""
    facts: Sequence[str] = ()
    """Series that are always 1."""
    bad_share: float = 0.0

    @classmethod
    def plain(cls, hall: Hall) -> "Exporters":
        """One vendor, whose series carry their node's name."""
        labels = [f'node="{node}"' for node in hall.nodes]
        metrics = {
            "inlet_celsius": 'ipmi_temperature_celsius{%s,name="Inlet Temp"}',
            "power_watts": "ipmi_dcmi_power_consumption_watts{%s}",
        }
        gauges = [
            Gauge(metric % own, field, node)
            for field, metric in metrics.items()
            for node, own in enumerate(labels)
        ]
        return cls(gauges, labels)

    def read(self, measured: Mapping[str, Floats], random: np.random.Generator) -> Floats:
        """A value for each gauge: NaN for no sample, and infinity for a sample with no number."""
        values = np.array([measured[g.field][g.node] * g.scale + g.offset for g in self.gauges])
        for index in np.flatnonzero(random.random(len(values)) < self.bad_share).tolist():
            values[index] = random.choice(_BAD_VALUES[self.gauges[index].field])
        return values
