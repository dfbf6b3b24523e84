"""Placing a list of pods without a cluster, each seeing those before it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.hall.readings import Reading
from coldaisle_models.physics.zone import ZonePhysics
from coldaisle_models.placement.decide import Pod, decide
from coldaisle_models.placement.judge import Limit
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.state.demand import Demand
from coldaisle_models.state.estimate import estimate
from coldaisle_models.state.fleet import Fleet
from coldaisle_models.state.snapshot import NodeSnapshot
from coldaisle_models.state.zone import ZoneState


class Placed(NamedTuple):
    node: str | None
    broken: Limit | None
    """The limit that the pod breaks on its node, or that left it without one."""


def settled_fleet(
    models: Iterable[ZoneModel],
    readings: Mapping[str, Reading],
    policy: ZonePolicy,
    running: Iterable[tuple[str, Demand]] = (),
) -> Fleet:
    """The models' zones, taking the readings as settled and the newest of them as now.

    `running` has the node and the demand of each pod that the readings already show.
    """
    now = max((reading.observed_at for reading in readings.values()), default=0.0)
    demands: dict[str, list[Demand]] = {}
    for node, demand in running:
        demands.setdefault(node, []).append(demand)

    def snapshot(node: str) -> NodeSnapshot:
        pods = demands.get(node, [])
        return NodeSnapshot(readings.get(node), Demand.total(pods), workload_pods=len(pods))

    # No pod watch stands in for a missing CPU reading, so such a node would pass for an idle one.
    with_load = {node for node, reading in readings.items() if reading.cpu_utilization is not None}

    def state(model: ZoneModel) -> ZoneState:
        locations = model.manifest.locations
        nodes = [snapshot(each.node) for each in locations]
        zone = estimate(ZonePhysics(locations, model), policy, nodes, now)
        if not with_load:
            return zone
        known = np.array([each.node in with_load or not each.cpus for each in locations])
        return replace(zone, fresh=zone.fresh & known)

    return Fleet.of(map(state, models))


def place_in_order(fleet: Fleet, demands: Iterable[Demand]) -> Iterator[Placed]:
    """No kubelet stands behind this to refuse an overfull node, so the ceiling is never passed."""
    nodes = fleet.running_servers()
    for demand in demands:
        decision = decide(fleet, Pod(demand), nodes)
        best = decision.best(decision.passes & (decision.broken < Limit.CEILING))
        if best is None:
            mildest = Limit(int(decision.broken.min(initial=Limit.CEILING)))
            yield Placed(None, max(mildest))
        else:
            fleet = fleet.with_pod(nodes[best], demand)
            yield Placed(nodes[best], decision.firmest_broken(best))
