from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_cluster.state.scheduling.fit import check_fit
from coldaisle_lab.cluster import objects
from tests.builders import NOW, locations
from tests.operator.rebalancing.builders import pod
from tests.operator.rig import informed_operator


class Lists:
    """An API server that has those objects, by path."""

    def __init__(self, items):
        self.items = items

    async def pages(self, path, **_):
        yield {"metadata": {"resourceVersion": "1"}, "items": self.items.get(path, [])}


async def test_a_pod_fits_beside_one_in_a_namespace_that_it_selects_by_label():
    operator = informed_operator()
    api = Lists(
        {
            "/api/v1/nodes": list(map(objects.node, locations("ab"))),
            "/api/v1/namespaces": [{"metadata": {"name": "data", "labels": {"team": "data"}}}],
            "/api/v1/pods": [pod("db-1", "b", metadata={"namespace": "data"})],
        }
    )
    for watch in operator.watches:
        await watch.list(api)
    term = {
        "topologyKey": "kubernetes.io/hostname",
        "labelSelector": {"matchLabels": {"app": "db"}},
        "namespaceSelector": {"matchLabels": {"team": "data"}},
    }
    near = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    new = PodInfo.of(pod("web-1", None, affinity=near), NOW)

    assert check_fit(operator.store.scheduler_cache(), new).nodes == ["b"]
