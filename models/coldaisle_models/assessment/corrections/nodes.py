"""What each node drew and did while it reported, with one of the two made up from the other."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from coldaisle_models.assessment.corrections.doubles import unjoined
from coldaisle_models.hall.history import History
from coldaisle_models.hall.meters import GENERIC_CPUS, generic_watts
from coldaisle_models.hall.topology import Location
from coldaisle_models.support.arrays import Flags, Floats
from coldaisle_models.support.groups import grouped
from coldaisle_models.support.series import known_mean
from coldaisle_models.training.power.metering import working_meters

_STANDBY_SHARE_OF_PEAK, _MOST_STANDBY_WATTS = 0.12, 50.0
"""A server that is switched off draws less than both, and an idle one more than either."""
_NO_LOAD = 0.005


class NodeRecords(NamedTuple):
    """Arrays are [time, node], or [node]. Power and load are NaN where a node is silent."""

    watts: Floats
    cpu: Floats
    gpu: Floats
    """Busy shares, 0 to 1."""
    is_metered: Flags
    has_load: Flags
    """Its load was read, or its meter shows that it is off."""
    is_off: Flags
    """Its meter shows standby power, or none."""
    cpus: Floats
    gpus: Floats
    """Both are 0 for equipment that never reports such load."""
    curves: Floats
    """Idle watts, and those that full CPU load and full GPU load add, [3, node]."""

    def watts_at(self, cpu: Floats, gpu: Floats) -> Floats:
        return self.curves[0] + self.curves[1] * cpu + self.curves[2] * gpu


def node_records(history: History, are_servers: bool) -> NodeRecords:
    """A dead or frozen meter is replaced by the node's power curve, so it saves nothing.

    0 W in the history is a node that is switched off. Unless all `are_servers`, a node that never
    reports load is other equipment.
    """
    cpu, gpu = history.column("cpu_utilization"), history.column("gpu_utilization")
    has_cpus, has_gpus = (np.isfinite(load).sum(axis=0) > 0 for load in (cpu, gpu))
    watts = np.full(cpu.shape, np.nan)
    for meter in working_meters(history.locations, history.column("power_watts"), cpu):
        watts[:, meter.nodes] = meter.watts[:, None]
    peak_watts = np.fmax.reduce(watts, initial=0.0)
    # A node that was off throughout has shown no peak of its own.
    peak_watts[~has_cpus] = peak_watts.max()
    has_cpus |= are_servers
    is_low = watts <= np.minimum(_STANDBY_SHARE_OF_PEAK * peak_watts, _MOST_STANDBY_WATTS)
    is_off = is_low & ~(np.fmax(cpu, gpu) > _NO_LOAD)
    watts[is_low & ~is_off] = np.nan
    is_metered, has_load = ~np.isnan(watts), ~np.isnan(cpu) | is_off

    cpu = np.where(is_off, 0.0, cpu)
    gpu = np.where(is_off | ~has_gpus, 0.0, gpu)
    curves = _fit_curves(history.locations, np.where(is_off, np.nan, watts), cpu, gpu, has_cpus)
    # Their power is already there, under the address of their BMC.
    curves[:, unjoined(history)[0]] = 0.0
    cpu, gpu = _loads_from_meters(watts, cpu, gpu, curves)
    records = NodeRecords(
        watts,
        cpu,
        gpu,
        is_metered,
        has_load,
        is_off,
        np.array([each.cpus or GENERIC_CPUS for each in history.locations]) * has_cpus,
        np.array([each.gpus or 1.0 for each in history.locations]) * has_gpus,
        curves,
    )
    return records._replace(watts=np.where(is_metered, watts, records.watts_at(cpu, gpu)))


def _fit_curves(
    locations: Sequence[Location], watts: Floats, cpu: Floats, gpu: Floats, has_cpus: Flags
) -> Floats:
    """Straight lines by ridge regression: each node's is drawn to that of its hardware, and that
    to the zone's. Equipment without load draws its mean."""
    is_known = ~np.isnan(watts + cpu + gpu)
    columns = [np.where(is_known, each, 0.0) for each in (1.0, cpu, gpu, watts)]
    moments = np.array([[np.einsum("tn,tn->n", a, b) for b in columns] for a in columns[:3]]).T

    def drawn_to(prior: Floats, sums: Floats) -> Floats:
        """`sums` is [..., 4, 3]. The prior weighs as much as one reading."""
        targets = sums[..., 3, :] + prior
        return np.linalg.solve(sums[..., :3, :] + np.eye(3), targets[..., None])[..., 0]

    idle, full = generic_watts(locations, np.array([[0.0], [1.0]])).mean(axis=1)
    zone = drawn_to(np.array([idle, full - idle, 0.0]), moments.sum(axis=0))
    curves = np.empty((len(locations), 3))
    kinds = [(each.hardware, each.cpus, each.gpus) for each in locations]
    for nodes in grouped(range(len(kinds)), kinds.__getitem__).values():
        curves[nodes] = drawn_to(drawn_to(zone, moments[nodes].sum(axis=0)), moments[nodes])
    usual = known_mean(watts, axis=0)
    is_other = ~has_cpus & ~np.isnan(usual)
    curves[is_other] = usual[is_other, None] * [1, 0, 0]
    return curves.T.clip(min=0)


def _loads_from_meters(
    watts: Floats, cpu: Floats, gpu: Floats, curves: Floats
) -> tuple[Floats, Floats]:
    """Work that no exporter reported was still done. Without a meter, it is the node's usual."""
    is_heard = ~np.isnan(watts) | ~np.isnan(cpu)

    def filled(load: Floats, span_watts: Floats, other_watts: Floats) -> Floats:
        implied = (watts - curves[0] - other_watts) / np.where(span_watts > 1, span_watts, np.nan)
        guess = np.where(np.isnan(implied), _usual(load), implied.clip(0, 1))
        return np.where(is_heard, np.where(np.isnan(load), guess, load), np.nan)

    cpu = filled(cpu, curves[1], curves[2] * np.where(np.isnan(gpu), _usual(gpu), gpu))
    return cpu, filled(gpu, curves[2], curves[1] * cpu)


def _usual(load: Floats) -> Floats:
    return np.nan_to_num(known_mean(load, axis=0))
