"""What a pod asks for, and what it is expected to use."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from operator import add, attrgetter, neg

UNREQUESTED_CORES = 0.1
"""What a pod without a CPU request counts as."""

RESOURCES = ("cpu", "memory", "ephemeral-storage", "pods")
"""Those that every node has, by their names in Kubernetes."""


@dataclass(frozen=True, slots=True)
class Demand:
    """Of one pod or of several. Negative for load that leaves.

    Requests fill a node, and use heats it. GPUs are counted as pods request them, so on a node
    that shares its GPUs each is a part of a card.
    """

    requested_cores: float = 0.0
    busy_cores: float = 0.0
    requested_gpus: float = 0.0
    busy_gpus: float = 0.0
    memory_bytes: float = 0.0
    storage_bytes: float = 0.0
    """Ephemeral storage."""
    pods: float = 0.0

    @classmethod
    def requesting(
        cls, cores: float, gpus: float = 0.0, memory_bytes: float = 0.0, storage_bytes: float = 0.0
    ) -> "Demand":
        """A pod of which nothing more is known, and so is taken to use what it requests."""
        cores = cores or UNREQUESTED_CORES
        return cls(cores, cores, gpus, gpus, memory_bytes, storage_bytes, pods=1.0)

    @classmethod
    def total(cls, demands: Iterable["Demand"]) -> "Demand":
        return sum(demands, NO_DEMAND)

    @property
    def requests(self) -> tuple[float, float, float, float]:
        """In the order of `RESOURCES`."""
        return self.requested_cores, self.memory_bytes, self.storage_bytes, self.pods

    @property
    def leaves_requests_idle(self) -> bool:
        return self.busy_cores < self.requested_cores or self.busy_gpus < self.requested_gpus

    def __add__(self, other: "Demand") -> "Demand":
        return Demand(*map(add, _amounts(self), _amounts(other)))

    def __neg__(self) -> "Demand":
        return Demand(*map(neg, _amounts(self)))

    def __sub__(self, other: "Demand") -> "Demand":
        return self + -other


_amounts = attrgetter(*(each.name for each in fields(Demand)))

NO_DEMAND = Demand()
