"""Draws a cluster, and workloads that fill it up to 80% of its scarcest resource."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from coldaisle_cluster.api.client import Json
from coldaisle_cluster.objects.nodes import AVAILABILITY_ZONE_LABEL
from coldaisle_lab.cluster import objects
from coldaisle_models.hall.topology import Location
from coldaisle_models.support.arrays import Floats, Indexes

CORES, GIBIBYTES, SLOTS, GPUS = range(4)
"""The columns of requests and of what is allocatable."""

_MOST_SHARE = 0.8
_MISFITS = 30
"""A mix is complete after this many workloads of which not one pod was within that share."""


@dataclass(frozen=True)
class Workload:
    name: str
    kind: str
    pods: int
    requests: Floats
    must_spread: bool = False
    """It requires an even spread over the availability zones."""

    def to_object(self, scheduler: str) -> Json:
        cores, gibibytes, _, gpus = self.requests.tolist()
        memory = f"{round(gibibytes * 1024)}Mi" if gibibytes else None
        spec: Json = {"memory": memory, "gpus": int(gpus)}
        if self.must_spread:
            spread = {"topologyKey": AVAILABILITY_ZONE_LABEL, "whenUnsatisfiable": "DoNotSchedule"}
            own = {"maxSkew": 1, "labelSelector": {"matchLabels": {"app": self.name}}}
            spec["topologySpreadConstraints"] = [spread | own]
        return objects.workload(self.kind, self.name, self.pods, cores, scheduler, **spec)


@dataclass(frozen=True)
class Mix:
    locations: Sequence[Location]
    allocatable: Floats
    """[node, resource]."""
    room_of: Indexes
    """Each node's availability zone."""
    consolidate: bool
    workloads: Sequence[Workload]

    def nodes(self) -> Iterator[Json]:
        for where, size, room in zip(self.locations, self.allocatable, self.room_of, strict=True):
            sized = where.model_copy(update={"cpus": size[CORES], "gpus": size[GPUS] or None})
            labels = {AVAILABILITY_ZONE_LABEL: f"room-{room}"}
            yield objects.node(sized, labels, f"{size[GIBIBYTES]:g}Gi", int(size[SLOTS]))


def draw_mix(seed: int, locations: Sequence[Location]) -> Mix:
    random, count = np.random.default_rng(seed), len(locations)
    allocatable = np.array([[each.cpus, 256, 110, 0] for each in locations], float)
    allocatable[random.random(count) < random.choice([0, 0.3]), GIBIBYTES] = 512
    allocatable[random.random(count) < random.choice([0, 0.4]), :SLOTS] /= 2
    allocatable[random.random(count) < random.choice([0, 0.25]), GPUS] = random.choice([4, 8])
    room_of = np.arange(count) * random.integers(1, 4) // count
    workloads = list(_workloads(random, allocatable))
    return Mix(locations, allocatable, room_of, random.random() < 0.3, workloads)


def _workloads(random: np.random.Generator, allocatable: Floats) -> Iterator[Workload]:
    nodes = len(allocatable)
    # The last is a DaemonSet, which needs the room that is left on every node.
    agent = np.array([0.1, 0.25, 1, 0])
    left = random.uniform(0.7, _MOST_SHARE) * allocatable.sum(axis=0) - nodes * agent
    families = [1, 1, 1, 0.3, 1][: 5 if allocatable[:, GPUS].any() else 4]
    odds, largest = random.dirichlet(families), nodes * random.choice([2, 5])
    number = misfits = 0
    while misfits < _MISFITS:
        kind = random.choice(
            ["Deployment", "StatefulSet", "Job", "DaemonSet"], p=[0.5, 0.2, 0.25, 0.05]
        )
        requests = (
            agent if kind == "DaemonSet" else _shape(random, random.choice(len(odds), p=odds))
        )
        fitting = int((left[requests > 0] / requests[requests > 0]).min())
        pods = nodes if kind == "DaemonSet" else min(int(random.integers(1, largest)), fitting)
        if 0 < pods <= fitting:
            must_spread = kind == "Deployment" and not requests[GPUS] and random.random() < 0.15
            left, number = left - pods * requests, number + 1
            yield Workload(f"w{number}", str(kind), pods, requests, must_spread)
        else:
            misfits += 1
    yield Workload("last", "DaemonSet", nodes, agent)


def _shape(random: np.random.Generator, family: int) -> Floats:
    cores, gpus = random.choice([0.25, 0.5, 1, 2, 4, 8]), random.choice([1, 1, 2, 4])
    ordinary = cores, cores * random.choice([2, 4]), 1, 0
    memory_heavy = random.choice([0.5, 1, 2]), random.choice([8, 16, 32]), 1, 0
    cpu_heavy = cores, cores * random.choice([0.5, 1]), 1, 0
    without_requests = 0, 0, 1, 0
    with_gpus = gpus * random.choice([2, 4, 8]), gpus * random.choice([8, 16, 32]), 1, gpus
    return np.array((ordinary, memory_heavy, cpu_heavy, without_requests, with_gpus)[family], float)
