"""The price of the room that a pod requests and leaves idle.

The best nodes fill up first, and requests are what fills them. A pod that uses little gains little
there, and keeps out a busier one that would gain more. So it pays for the watts that a typical pod
would have drawn in its place, the more as the node and the zone run out of room.
"""

import numpy as np

from coldaisle_models.state.demand import Demand
from coldaisle_models.state.zone import ZoneState
from coldaisle_models.support.arrays import Floats


def idle_price_watts(state: ZoneState, demand: Demand) -> Floats:
    """On each node. Nothing for a pod that is as busy for its requests as the zone's others."""
    physics = state.physics
    able = physics.gpus > 0 if demand.requested_gpus else physics.is_server
    if state.policy.consolidate or not able.any():
        return np.zeros(len(able))
    gpus_taken = (physics.gpus - state.free_gpus) * physics.per_gpu
    typical = Demand(
        busy_cores=demand.requested_cores * _busy_share(state.utilization, state.requested),
        busy_gpus=demand.requested_gpus * _busy_share(state.gpu_utilization, gpus_taken),
    )
    idle_watts = float(np.mean((state.added_watts(typical) - state.added_watts(demand))[able]))
    taken = np.maximum(state.requested, gpus_taken) if demand.requested_gpus else state.requested
    return max(idle_watts, 0.0) * taken * taken[able].mean()


def _busy_share(used: Floats, requested: Floats) -> float:
    return min(used.sum() / max(requested.sum(), 1e-9), 1.0)
