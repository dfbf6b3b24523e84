"""The rules that Coldaisle is compared with."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence

import numpy as np

from coldaisle_lab.churn.simulation import Placer
from coldaisle_lab.churn.workload import Job
from coldaisle_models.hall.readings import Reading
from coldaisle_models.hall.topology import Location
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.support.arrays import Flags, Floats

_CEILING = ZonePolicy().utilization_ceiling


class Rule(Placer):
    """Takes the node with the highest merit, under Coldaisle's ceiling where it can."""

    def __init__(self, locations: Sequence[Location], seed: int = 0) -> None:
        self._nodes = [location.node for location in locations]
        self._cpus = np.array([location.cpus for location in locations], float)
        self._random = np.random.default_rng(seed)
        self._readings: Mapping[str, Reading] = {}

    @abstractmethod
    def merit(self, share: Floats, requested: Floats) -> Floats:
        """`share` is what the pod requests of each node."""

    def read(self, readings: Mapping[str, Reading], now: float) -> None:
        self._readings = readings

    def place(self, job: Job, fits: Flags, requested: Floats, now: float) -> int:
        share = job.requested_cores / self._cpus
        under = fits & (requested + share <= _CEILING + 1e-9)
        merit = np.where(under if under.any() else fits, self.merit(share, requested), -np.inf)
        # kube-scheduler draws lots among equals too.
        return int(self._random.choice(np.flatnonzero(merit >= merit.max() - 1e-9)))

    def measured(self, field: str) -> Floats:
        return np.array([getattr(self._readings[node], field) for node in self._nodes])


class Stock(Rule):
    """The least requested node."""

    def merit(self, share: Floats, requested: Floats) -> Floats:
        return -(requested + share)


class BinPacking(Rule):
    """The most requested node. Empty nodes stay on."""

    def merit(self, share: Floats, requested: Floats) -> Floats:
        return requested + share


class CoolestFirst(Rule):
    """The node with the lowest inlet reading."""

    def merit(self, share: Floats, requested: Floats) -> Floats:
        return -self.measured("inlet_celsius")
