"""The cluster as an extender that started just now would see it."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from coldaisle.plugin.home import home_namespace
from coldaisle.plugin.reader import DEFAULT_LIMITS, NO_READINGS, NODES, Gap, Reader
from coldaisle_cluster.api.client import Json
from coldaisle_cluster.bundles.loader import ModelLoader
from coldaisle_cluster.objects.pods import UNFINISHED
from coldaisle_cluster.resources import CoolingZone, ModelVersion, NodeTelemetry, ThermalModel
from coldaisle_cluster.state.store import ClusterStore
from coldaisle_cluster.state.usage import CONFIG_MAP, usage_table


@dataclass
class Survey:
    store: ClusterStore
    nodes: dict[str, Json] = field(default_factory=dict)
    telemetry: dict[str, Json] = field(default_factory=dict)
    loaded: dict[str, ModelVersion] = field(default_factory=dict)
    """The version that the store uses in each zone."""


async def survey(reader: Reader) -> Survey:
    """What cannot be read is left out, and noted in the reader's gaps."""
    found = Survey(ClusterStore(reader.api.clock))
    store = found.store
    loader, models = ModelLoader(store), dict[str, Json]()

    def keeping(items: dict[str, Json], put: Callable[[Json], None]) -> Callable[[Json], None]:
        def keep(item: Json) -> None:
            put(item)
            items[item["metadata"]["name"]] = item

        return keep

    await asyncio.gather(
        reader.each(NODES, keeping(found.nodes, store.put_node), "no node is known"),
        reader.each(
            NodeTelemetry.path(), keeping(found.telemetry, store.put_telemetry), NO_READINGS
        ),
        reader.each(CoolingZone.path(), store.put_zone, DEFAULT_LIMITS),
        reader.each(ThermalModel.path(), keeping(models, loader.put), "no model is used"),
    )
    await loader.load(reader.api)
    found.loaded = loader.loaded
    published = [ThermalModel.model_validate(item) for item in models.values()]
    reader.gaps += [
        Gap(
            "configmaps",
            f"the model of zone {each.metadata.name} cannot be loaded from its ConfigMaps in "
            f"namespace {each.in_use.namespace}",
            "none is used there",
        )
        for each in published
        if each.in_use and each.metadata.name not in loader.loaded
    ]
    # Before the pods, so that each enters the ledger with the use that is expected of it.
    await _read_usage(reader, store)
    lost = "requests, replicas and load that readings do not show yet are left out"
    await reader.each("/api/v1/pods", store.put_pod, lost, fieldSelector=UNFINISHED)
    return found


async def _read_usage(reader: Reader, store: ClusterStore) -> None:
    await reader.each(
        f"/api/v1/namespaces/{await home_namespace(reader.api)}/configmaps",
        lambda item: store.put_usage(usage_table(item)),
        "pods are taken to use what they request",
        fieldSelector=f"metadata.name={CONFIG_MAP}",
    )
