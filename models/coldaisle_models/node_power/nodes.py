"""A zone's nodes as arrays, which follow `physics.locations`. Amounts follow `forecast.AMOUNTS`."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np

from coldaisle_models.node_power.forecast import AMOUNTS
from coldaisle_models.node_power.snapshot import PowerNode, PowerSnapshot
from coldaisle_models.placement.judge import Limit, judge
from coldaisle_models.policy.power import PowerPolicy
from coldaisle_models.state.demand import Demand
from coldaisle_models.state.snapshot import NodeState
from coldaisle_models.support.arrays import Flags, Floats

_UNKNOWN = PowerNode(NodeState.FAILED, is_usable=False)


class ZoneNodes:
    def __init__(self, snapshot: PowerSnapshot, number: int) -> None:
        """`number` is the zone's in the fleet."""
        fleet, self.now = snapshot.fleet, snapshot.now
        self.state = state = fleet.zones[number]
        self.policy = state.policy.power or PowerPolicy()
        physics = state.physics
        self.names = [location.node for location in physics.locations]
        self.nodes = [snapshot.nodes.get(name, _UNKNOWN) for name in self.names]
        self.rack = fleet.rack_of[fleet.spans[number]]
        self.availability_zone = fleet.availability_zone_of[fleet.spans[number]]

        self.is_known = self.where(lambda node: node is not _UNKNOWN) & physics.is_server
        usable = self.where(lambda node: node.is_usable) & self.is_known
        states = np.array([node.state.value for node in self.nodes])
        self.starting = self.is_known & (states == NodeState.STARTING.value)
        self.stopping = self.is_known & (states == NodeState.STOPPING.value)
        self.stopped = self.is_known & (states == NodeState.STOPPED.value)
        self.draining = self.is_known & (states == NodeState.DRAINING.value)
        self.failed = self.is_known & (states == NodeState.FAILED.value)
        self.is_on = self.is_known & ~(self.starting | self.stopping | self.stopped)
        self.takes_pods = self.is_on & usable
        self.may_start = self.stopped & usable
        self.is_empty = self.where(lambda node: not node.pods)
        self.since = np.array([node.since for node in self.nodes])

        kinds = np.array([node.kind for node in self.nodes])
        commonest = Counter(kinds[self.is_known].tolist()).most_common()
        self.kinds = {kind: (kinds == kind) & self.is_known for kind, _ in commonest}

        boots = sorted(node.boot_seconds for node in self.nodes if node.boot_seconds)
        self.boot_seconds = boots[len(boots) * 3 // 4] if boots else self.policy.boot_seconds

        per_unit = state.per_allocatable
        cpus, memory, _, slots = 1 / np.where(per_unit > 0, per_unit, np.inf)
        cores = np.nan_to_num(physics.cpus)
        self.capacity = np.column_stack([np.where(cpus, cpus, cores), memory, physics.gpus, slots])
        """[node, amount]. 0 sets no limit: it is unknown, or no pod of this kind asks for any."""
        self.ceiling = self.capacity.copy()
        self.ceiling[:, 0] = np.minimum(
            state.policy.utilization_ceiling * cores, self.ceiling[:, 0]
        )
        self.taken = np.column_stack(
            [
                np.maximum(state.requested, state.utilization) * cores,
                state.allocated[1] * memory,
                physics.gpus - state.free_gpus,
                state.allocated[3] * slots,
            ]
        )
        """By all pods, DaemonSets' too."""
        self.shapes = amounts(pod.demand for node in self.nodes for pod in node.pods)
        """[pod, amount], of the pods that must be gone before their node stops."""
        self.node_of = np.arange(len(cores)).repeat([len(node.pods) for node in self.nodes])
        self.workload = np.zeros(self.capacity.shape)
        """The sum of those on each node."""
        np.add.at(self.workload, self.node_of, self.shapes)
        self.workload *= self.capacity > 0

    def where(self, test: Callable[[PowerNode], bool]) -> Flags:
        return np.fromiter(map(test, self.nodes), bool, len(self.nodes))

    @cached_property
    def is_barred(self) -> Flags:
        """A busy core more would break a redline or the rack's cap."""
        broken = judge(self.state, Demand(busy_cores=1.0)).broken
        return broken & (Limit.REDLINE | Limit.RACK_CAP) > 0

    @property
    def refuses_pods(self) -> Flags:
        return self.is_barred & self.state.policy.strict

    @property
    def limit(self) -> Floats:
        """Past this a pod waits. The ceiling yields first, unless the zone is strict."""
        return self.ceiling if self.state.policy.strict else self.capacity


def amounts(demands: Iterable[Demand]) -> Floats:
    """[pod, amount]. The ceiling holds for use as well as for requests."""
    rows = [
        (max(each.requested_cores, each.busy_cores), each.memory_bytes, each.requested_gpus, 1.0)
        for each in demands
    ]
    return np.array(rows, float).reshape(-1, len(AMOUNTS))
