"""Reads the cluster into the store, as an extender that started just now would."""

import asyncio
from collections.abc import Mapping

from coldaisle.console import warn
from coldaisle.plugin.namespace import release_namespace
from coldaisle.plugin.reader import Reader, ReadFailure
from coldaisle_cluster.bundles.loader import ModelLoader
from coldaisle_cluster.resources import ModelVersion


async def read_state(reader: Reader) -> Mapping[str, ModelVersion]:
    """Fill the reader's store. Returns the version of the model that it uses in each zone."""
    store, loader = reader.store, ModelLoader(reader.store)
    await asyncio.gather(reader.read_zones(), reader.read(loader.watch, "no model is used"))
    for name, member in store.members.items():
        for problem in member.problems:
            warn(f"{name}: {problem}")
    await loader.load(reader.api)
    reader.failures += [
        ReadFailure(
            "configmaps",
            f"the model of zone {zone} cannot be loaded from its ConfigMaps in "
            f"namespace {model.in_use.namespace}",
            "none is used there",
        )
        for zone, model in loader.published.items()
        if model.in_use and zone not in loader.loaded
    ]
    # Before the pods, so that each enters the ledger with the use that is expected of it.
    usage = store.usage_watch(await release_namespace(reader.api))
    await reader.read(usage, "pods are taken to use what they request")
    without_pods = "requests, replicas and load that readings do not show yet are left out"
    await reader.read(store.pod_watch(), without_pods)
    return loader.loaded
