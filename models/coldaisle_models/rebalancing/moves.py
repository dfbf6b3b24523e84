"""What the planner is given, and what it answers."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

from coldaisle_models.placement.decide import Amounts
from coldaisle_models.state.demand import NO_DEMAND, Demand
from coldaisle_models.state.fleet import Fleet


@dataclass(frozen=True, slots=True)
class RunningPod:
    uid: str
    node: str
    demand: Demand
    """What the extender will expect of its replacement."""
    used: Demand
    """What really leaves its node."""
    owner: str | None = None
    """Pods with the same owner, node and demand are taken to be interchangeable."""
    is_learned: bool = False
    """Its workload's use is known, and so does not follow its requests."""
    growth: Demand = NO_DEMAND
    """How much more than `used` arrives with its replacement."""

    def replaced_by(self, requests: Demand) -> "RunningPod":
        """The same pod, if its replacement has those requests."""
        more = requests - self.demand
        busy_cores = 0.0 if self.is_learned else more.requested_cores
        growth = replace(more, busy_cores=busy_cores, busy_gpus=more.requested_gpus)
        return replace(self, demand=self.demand + growth, growth=growth)

    @classmethod
    def on(cls, fleet: Fleet, uid: str, node: str, requests: Demand) -> "RunningPod":
        """A pod that is known only by its requests. If its node is less busy than that node's
        requests say, so is the pod."""
        state, at = fleet.locate(node)
        cpu = state.utilization[at] / max(state.requested[at], 1e-9)
        used = replace(requests, busy_cores=requests.busy_cores * min(float(cpu), 1.0))
        return cls(uid, node, used, used)


class Purpose(StrEnum):
    RELIEVE = "Relieve"
    SAVE = "Save"
    CONSOLIDATE = "Consolidate"


class Move(NamedTuple):
    pod: RunningPod
    destination: str
    purpose: Purpose


class Offer(NamedTuple):
    """What kube-scheduler would make of a pod's replacement."""

    nodes: Sequence[str]
    """The feasible nodes, which it offers to the extender."""
    preferences: Sequence[Amounts] = ()
    """For each of its soft wishes, the points of those nodes."""
    siblings: Mapping[str, int] = {}
    """By node, the pods that it is to be kept apart from."""
    company: Amounts | None = None
    """The points of those nodes by other pods' wish to have it near."""


class Rules:
    """What holds besides heat and power. As it stands, any pod may run on any server at once."""

    batch_size = 0
    """How many of a plan's first moves are to be made together, if `admits` lets them."""
    resting_nodes: Collection[str] = ()
    """Pods leave these only to relieve an inlet."""
    finishes_nodes = False
    """A plan may pass its limit on moves to finish emptying a node."""
    is_at_rest = False
    """The last plan found nothing to do, so it takes a surer one to start moving again."""
    prices_headroom = False
    """Cooler inlets are worth a move even where they are not known to save power."""

    def __init__(self, fleet: Fleet) -> None:
        self.servers = fleet.running_servers()

    def offer(self, pod: RunningPod, earlier: Sequence[Move], *, lingering: bool) -> Offer:
        """With `lingering`, the evicted pods are still on their nodes, shutting down."""
        return Offer(self.servers)

    def admits(self, pod: RunningPod, batch: Sequence[Move]) -> bool:
        """Whether the pod may leave now, together with those. More moves never turn this true."""
        return True

    def may_land_on(self, node: str) -> bool:
        return True

    def may_power_off(self, node: str) -> bool:
        return True


class Gain(NamedTuple):
    watts: float = 0.0
    """Server plus cooling power, with the supply air raised as far as surely pays."""
    uncertainty_watts: float = 0.0


@dataclass(frozen=True)
class Plan:
    moves: tuple[Move, ...]
    batch: tuple[Move, ...]
    """The first moves, which can be made now."""
    gain: Gain
    """Of all the moves."""
    after: Fleet
