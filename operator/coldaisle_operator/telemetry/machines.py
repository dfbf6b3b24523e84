"""The store's members, as series are matched to them."""

from coldaisle_cluster.state.store import ClusterStore
from coldaisle_operator.sources.matching.names import Machine


def machines_of(store: ClusterStore) -> tuple[Machine, ...]:
    return tuple(
        Machine(name, each.location.zone, each.aliases, each.bmc, dict(each.sensors))
        for name, each in store.members.items()
    )
