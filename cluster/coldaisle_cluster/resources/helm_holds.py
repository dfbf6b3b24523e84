"""Holds Helm back until equipment is given back, and only where some is owed.

The chart has hooks that are ConfigMaps. Before Helm creates a hook, it deletes any object of the
same name. With a finalizer on such a ConfigMap, that tells the operator of an uninstall or an
upgrade while it still has its rights. Helm 3 then waits until the object is gone. Helm 4 does not,
but stops at a conflict over the one key, and shows its name to the user.

Argo CD waits like Helm 3 before an upgrade. Its uninstall waits for no such hook, so a chart that
may switch nodes has the power hold as a plain object, which is deleted first. Argo CD also takes
any object with a hook's name for one that has left the chart, and would prune it at once.
"""

from typing import NamedTuple

from coldaisle_cluster.api.client import OPERATOR_MANAGER, Api, Json, unless_absent
from coldaisle_cluster.api.config_maps import config_map_path
from coldaisle_cluster.resources.cooling_unit import RESTORE_FINALIZER
from coldaisle_cluster.resources.node_power import START_FINALIZER

NEVER_PRUNED = {
    "argocd.argoproj.io/sync-options": "Prune=false",
    "argocd.argoproj.io/compare-options": "IgnoreExtraneous",
}
"""Annotations with which Argo CD neither prunes an object nor counts it as out of sync."""


class HelmHold(NamedTuple):
    name: str
    finalizer: str
    key: str
    command: str
    """What does the operator's work, if none is running."""

    async def keep(self, api: Api, namespace: str) -> bool:
        """Put the hold in place. Returns whether Helm is waiting for it."""
        metadata = await self._metadata(api, namespace)
        if self.finalizer in metadata.get("finalizers", ()):
            return "deletionTimestamp" in metadata
        head = {"name": self.name, "finalizers": [self.finalizer], "annotations": NEVER_PRUNED}
        data = {self.key: f"If no operator is running, run: {self.command}"}
        item = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": head, "data": data}
        await api.apply(config_map_path(namespace, self.name), item, OPERATOR_MANAGER)
        return False

    async def release(self, api: Api, namespace: str) -> None:
        finalizers = (await self._metadata(api, namespace)).get("finalizers", ())
        if self.finalizer in finalizers:
            change = {"metadata": {"finalizers": [e for e in finalizers if e != self.finalizer]}}
            await api.patch(config_map_path(namespace, self.name), change)

    async def _metadata(self, api: Api, namespace: str) -> Json:
        """Empty if there is no hold."""
        item = await unless_absent(api.get(config_map_path(namespace, self.name)))
        metadata: Json = item["metadata"] if item else {}
        return metadata


class HoldKeeper:
    """Keeps a hold for as long as equipment is owed, and asks nothing while none is."""

    def __init__(self, hold: HelmHold, api: Api, namespace: str) -> None:
        self._hold, self._api, self._namespace = hold, api, namespace
        self._may_hold = True
        """An earlier operator may have left the hold."""

    async def step(self, *, is_owed: bool) -> bool:
        """Returns whether Helm is waiting for the hold."""
        if is_owed:
            self._may_hold = True
            return await self._hold.keep(self._api, self._namespace)
        if self._may_hold:
            await self._hold.release(self._api, self._namespace)
            self._may_hold = False
        return False


COOLING_HOLD = HelmHold(
    "coldaisle-cooling-hold",
    RESTORE_FINALIZER,
    "cooling-units-are-being-restored-so-run-this-again",
    "kubectl coldaisle restore-cooling --all",
)
"""Against an uninstall while a cooling unit is in Control."""

POWER_HOLD = HelmHold(
    "coldaisle-power-hold",
    START_FINALIZER,
    "stopped-nodes-are-being-started-so-run-this-again",
    "kubectl coldaisle power start --all",
)
"""Against whatever takes away the right to start nodes while some are off."""
