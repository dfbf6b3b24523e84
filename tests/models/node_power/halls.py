"""Small clusters for the planner. Every node has 10 cores, and draws 100 W idle."""

from dataclasses import replace

import numpy as np

from coldaisle_models.hall.readings import Reading
from coldaisle_models.node_power.forecast import RequestHistory
from coldaisle_models.node_power.memory import Memory
from coldaisle_models.node_power.plan import plan_power
from coldaisle_models.node_power.snapshot import PowerNode, PowerPod, PowerSnapshot, WaitingPod
from coldaisle_models.physics.zone import ZonePhysics
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.state.demand import Demand
from coldaisle_models.state.estimate import estimate
from coldaisle_models.state.fleet import Fleet
from coldaisle_models.state.snapshot import NodeSnapshot, NodeState
from tests.builders import CPUS, NOW, locations, model

DAY = 86_400
GIB = 2**30


def pod(cores, memory_gib=0, gpus=0, **fields):
    demand = Demand.requesting(cores, gpus, memory_gib * GIB)
    return PowerPod(demand, **{"started_at": NOW - DAY, "may_move": True} | fields)


def waiting(cores, nodes, count=1, **fields):
    return [WaitingPod(f"p{n}", Demand.requesting(cores), nodes, **fields) for n in range(count)]


def on(*pods, **fields):
    return PowerNode(pods=[pod(p) if isinstance(p, int | float) else p for p in pods], **fields)


def off(**fields):
    return PowerNode(**{"state": NodeState.STOPPED, "since": NOW - 3600} | fields)


def policy(reserve_share=0.0, power=None, **fields):
    power = {"mode": "Switch", "idle_seconds": 0} | (power or {})
    rebalancing = {"reserve_share": reserve_share}
    return ZonePolicy(**{"consolidate": True, "power": power, "rebalancing": rebalancing} | fields)


class Hall:
    """Keeps the planner's memory from plan to plan. It has a model only if `physics` is given."""

    def __init__(self, nodes, rules=None, *, racks=None, zone="default", traits=None, **physics):
        self.nodes, self.policy, self.traits = dict(nodes), rules or policy(), traits
        places = locations(nodes, zone, **racks or {})
        self.physics = ZonePhysics(places, model(places, **physics) if physics else None)
        self.readings = {}
        self.memory = Memory()
        self.in_incident = False

    def read(self, at=NOW, **inlets):
        for name in self.nodes:
            load = sum(each.demand.busy_cores for each in self.nodes[name].pods) / CPUS
            self.readings[name] = Reading(at, inlets.get(name, 20.0), 18.0, cpu_utilization=load)
        return self

    def state(self, now=NOW):
        snapshots = [
            NodeSnapshot(
                self.readings.get(name),
                Demand.total(each.demand for each in node.pods),
                workload_pods=len(node.pods),
                allocatable=(CPUS, 100 * GIB, 0, 20),
                state=node.state,
                pinned_pods=sum(not (each.may_move or each.will_finish) for each in node.pods),
            )
            for name, node in self.nodes.items()
        ]
        state = estimate(self.physics, self.policy, snapshots, now)
        return replace(state, in_incident=self.in_incident)

    def fleet(self, now=NOW):
        return Fleet.of([self.state(now)], self.traits)

    def plan(self, now=NOW, **fields):
        snapshot = PowerSnapshot(now, self.fleet(now), self.nodes, **fields)
        (plan,) = plan_power(snapshot, {"default": self.memory}).values()
        self.memory = plan.memory
        return plan

    def learn(self, cores_at, days=2, until=NOW):
        """Having seen those requests, by the time, on a cluster that had room for them."""
        self.memory = Memory({"": history(cores_at, days, until)})
        return self


def history(cores_at, days, until=NOW):
    seen = RequestHistory()
    for at in np.arange(until - days * DAY, until, 300.0):
        seen = seen.with_requests(np.array([cores_at(at), 0, 0, 0], float), at, 300)
    return seen


def unneeded(plan):
    return {*plan.stops, *plan.draining}


def started(plan):
    return {start.node: start.cause for start in plan.starts}
