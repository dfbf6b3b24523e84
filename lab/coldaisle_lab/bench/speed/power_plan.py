"""The time and memory of one node power plan at 5,000 nodes and 50,000 pods, without a model."""

import time
import tracemalloc
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from coldaisle_lab.bench.support.row import Row, at_most
from coldaisle_lab.churn.simulation import START
from coldaisle_models.hall.readings import Reading
from coldaisle_models.hall.topology import Location
from coldaisle_models.node_power.forecast import SLOTS, RequestHistory
from coldaisle_models.node_power.memory import Memory
from coldaisle_models.node_power.plan import plan_power
from coldaisle_models.node_power.snapshot import PowerNode, PowerPod, PowerSnapshot, Spread
from coldaisle_models.physics.zone import ZonePhysics
from coldaisle_models.policy.power import PowerPolicy
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.rebalancing.moves import RunningPod
from coldaisle_models.rebalancing.plan import plan_moves
from coldaisle_models.state.demand import Demand
from coldaisle_models.state.estimate import estimate
from coldaisle_models.state.fleet import Fleet
from coldaisle_models.state.snapshot import NodeSnapshot

_NODES, _PODS, _REPLICAS, _CPUS = 5_000, 50_000, 20, 64
_MOVES_AHEAD = 50


def run(shared: Path) -> Iterator[Row]:
    random = np.random.default_rng(0)
    places = [
        Location(node=f"n{n}", zone="hall", rack=f"r{n // 20}", cpus=_CPUS) for n in range(_NODES)
    ]
    pods: dict[str, list[PowerPod]] = {each.node: [] for each in places}
    for number, node in enumerate(random.integers(_NODES, size=_PODS).tolist()):
        demand = Demand.requesting(1 + number // _REPLICAS % 4, memory_bytes=2.0**32)
        owner = str(number // _REPLICAS)
        pods[f"n{node}"].append(PowerPod(demand, 0.0, True, owner=owner, spread=Spread.SOFT))

    rebalanced = _fleet(places, pods, ZonePolicy(consolidate=True))
    running = [
        RunningPod(f"{node}-{number}", node, pod.demand, pod.demand, pod.owner)
        for node, each in pods.items()
        for number, pod in enumerate(each)
    ]
    switched = _fleet(places, pods, ZonePolicy(consolidate=True, power=PowerPolicy()))
    snapshot = PowerSnapshot(START, switched, {n: PowerNode(pods=each) for n, each in pods.items()})
    history = RequestHistory(int(START // 900), *random.random((2, SLOTS, 4)) * 1000)
    memories = {"hall": Memory({"": history})}

    theirs = _cpu_seconds(lambda: plan_moves(rebalanced, running, _MOVES_AHEAD))
    ours = _cpu_seconds(lambda: plan_power(snapshot, memories))
    tracemalloc.start()
    plan = plan_power(snapshot, memories)["hall"]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    unneeded = len(plan.stops) + len(plan.draining)
    beside = f"{ours:.2f} s against {theirs:.2f} s; {unneeded:,} nodes are not needed"
    yield at_most("a plan's time over the rebalancing plan's", ours / theirs, 5, "{:.2f}", beside)
    yield Row("memory that a plan allocates", f"{peak / 2**20:.0f} MiB")


def _fleet(places: list[Location], pods: dict[str, list[PowerPod]], policy: ZonePolicy) -> Fleet:
    def snapshot(each: list[PowerPod]) -> NodeSnapshot:
        demand = Demand.total(pod.demand for pod in each)
        reading = Reading(START, 20.0, 18.0, cpu_utilization=min(demand.busy_cores / _CPUS, 1.0))
        allocatable = (_CPUS, 2.0**38, 0, 110)
        return NodeSnapshot(reading, demand, workload_pods=len(each), allocatable=allocatable)

    nodes = list(map(snapshot, pods.values()))
    return Fleet.of([estimate(ZonePhysics(places, None), policy, nodes, START)])


def _cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started
