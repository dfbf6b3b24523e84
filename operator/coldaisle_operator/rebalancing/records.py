"""What eviction must know of a pod beyond its record, and of a disruption budget."""

from dataclasses import dataclass
from typing import NamedTuple

from coldaisle_cluster.api.client import Json
from coldaisle_cluster.objects import evictable
from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_cluster.objects.selectors import Selector, label_selector
from coldaisle_operator.rebalancing.replacement.admission import Charge


@dataclass(frozen=True, slots=True, eq=False)
class Candidate:
    """A pod, as a candidate for eviction."""

    info: PodInfo
    is_virtual_machine: bool
    objections: tuple[str, ...]
    """Why it may not be evicted."""
    successor: PodInfo | None = None
    """Its replacement, if that would be placed differently."""
    charges: tuple[Charge, ...] = ()
    """What its replacement takes of its namespace's quotas."""

    @property
    def replacement(self) -> PodInfo:
        return self.successor or self.info

    @classmethod
    def of(cls, pod: Json, now: float) -> "Candidate":
        return cls(
            info=PodInfo.of(pod, now),
            is_virtual_machine=evictable.is_virtual_machine(pod),
            objections=evictable.objections(pod, now),
        )


class Budget(NamedTuple):
    """A PodDisruptionBudget, with the disruptions that it allows now."""

    namespace: str
    name: str
    selector: Selector
    allowed: int

    @classmethod
    def of(cls, item: Json) -> "Budget":
        metadata, status = item["metadata"], item.get("status") or {}
        is_current = status.get("observedGeneration", 0) >= metadata["generation"]
        return cls(
            metadata["namespace"],
            metadata["name"],
            label_selector(item["spec"].get("selector")),
            status.get("disruptionsAllowed", 0) if is_current else 0,
        )
