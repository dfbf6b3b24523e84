"""Real etcd, kube-apiserver and kube-controller-manager, with the chart's CRDs."""

import asyncio
import os
import secrets
import urllib.request
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import yaml

from coldaisle_cluster.api.client import Api, ApiError, connect
from coldaisle_cluster.api.config_maps import config_map_path
from coldaisle_cluster.resources import RESOURCES, CoolingUnit, NodePower
from coldaisle_cluster.resources.helm_holds import COOLING_HOLD, POWER_HOLD
from coldaisle_lab.cluster.chart import NAMESPACE, RELEASE, Chart, apply
from coldaisle_lab.cluster.objects import CORE, DEPLOYMENTS, NODES, PODS, WORKLOAD_NAMESPACE
from coldaisle_lab.cluster.processes.workspace import LONG_WAIT_SECONDS, LOOPBACK, Workspace
from coldaisle_operator.rebalancing.replacement.admission import OPT_IN_LABEL

# Not the node lifecycle controller: the lab's kubelets send no heartbeats.
_CONTROLLERS = (
    "daemonset,deployment,disruption,garbagecollector,job,namespace,podgc,replicaset,"
    "serviceaccount,statefulset"
)
_DELETE_BATCH = 200
_APPS = f"/apis/apps/v1/namespaces/{WORKLOAD_NAMESPACE}"
_OWNERS = (
    DEPLOYMENTS,
    *(f"{_APPS}/{kind}" for kind in ("replicasets", "statefulsets", "daemonsets")),
    f"/apis/batch/v1/namespaces/{WORKLOAD_NAMESPACE}/jobs",
)
_BUDGETS = f"/apis/policy/v1/namespaces/{WORKLOAD_NAMESPACE}/poddisruptionbudgets"
_WORKLOADS = (*_OWNERS, _BUDGETS, PODS)
_RESOURCES = [kind.path() for kind in RESOURCES]
_POLICY_BINDINGS = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings"
_EVERYTHING_ELSE = (
    NODES,
    *_RESOURCES,
    f"{CORE}/events",
    f"/api/v1/namespaces/{NAMESPACE}/events",
    config_map_path(NAMESPACE),
    f"/api/v1/namespaces/{NAMESPACE}/secrets",
    f"/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases",
)


class ControlPlane:
    """Holds no connection, so one control plane can serve many event loops in turn."""

    def __init__(self, programs: Path, workspace: Workspace) -> None:
        self.programs = programs
        self.workspace = workspace
        self._port = workspace.free_port()
        self.url = f"https://{LOOPBACK}:{self._port}"
        self._token = secrets.token_hex()
        self.kubeconfig = workspace.write("admin.kubeconfig", self.kubeconfig_for(self._token))

    async def start(self) -> None:
        # The Kubernetes client follows the user's proxy, which cannot reach our loopback.
        bypassed = urllib.request.getproxies().get("no", "localhost")
        os.environ["no_proxy"] = bypassed if bypassed == "*" else f"{bypassed},{LOOPBACK}"
        self.etcd_url = await self._start_etcd()
        await self._start_api_server(self.etcd_url)
        self._watched_pid = self.api_server.pid
        self.controller_manager = self.workspace.start(
            "kube-controller-manager",
            [
                self.programs / "kube-controller-manager",
                f"--kubeconfig={self.kubeconfig}",
                f"--controllers={_CONTROLLERS}",
                "--leader-elect=false",
                "--secure-port=0",
                "--kube-api-qps=1000",
                "--kube-api-burst=2000",
            ],
        )
        async with connect(self.kubeconfig) as api:
            await api.create("/api/v1/namespaces", {"metadata": {"name": NAMESPACE}})
            for definition in Chart.render(self.programs).of_kind("CustomResourceDefinition"):
                await apply(api, definition)
            for path in (*_RESOURCES, f"{CORE}/serviceaccounts/default"):
                await self._wait_until_served(api, path)

    def kubeconfig_for(self, token: str) -> str:
        authority = self.workspace.folder / "certificates" / "apiserver.crt"
        cluster = {"server": self.url, "certificate-authority": str(authority)}
        return yaml.safe_dump(
            {
                "apiVersion": "v1",
                "kind": "Config",
                "clusters": [{"name": "lab", "cluster": cluster}],
                "users": [{"name": "lab", "user": {"token": token}}],
                "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
                "current-context": "lab",
            }
        )

    async def delete_workloads(self, api: Api) -> None:
        """For good: a controller that hears of a pod's end before its owner's would replace it."""
        if self.controller_manager.running and await _has_any(api, _OWNERS):
            await self._restart_controllers_without_owners(api)
        await self._delete_all(api, _WORKLOADS)

    async def reset(self) -> None:
        """Empty the cluster, and bring back whatever a fault has taken down."""
        controllers = self.controller_manager
        if not self.api_server.running or self.api_server.pid != self._watched_pid:
            # Until their watches are back, they would make pods for owners that are gone.
            controllers.kill()
        servers = (each for each in self.workspace.processes if each is not controllers)
        if stopped := [each for each in servers if not each.running]:
            for process in stopped:
                process.start()
            await self.workspace.wait_until_ok(f"{self.url}/readyz")
        async with connect(self.kubeconfig) as api:
            for path in _RESOURCES:  # A CRD may have been made again a moment ago.
                await self._wait_until_served(api, path)
            if not controllers.running:
                await self._restart_controllers_without_owners(api)
            await self.delete_workloads(api)
            for kind in (CoolingUnit, NodePower):
                for item in await api.items(kind.path()):
                    path = kind.path(item["metadata"]["name"])
                    await api.patch(path, {"metadata": {"finalizers": None}})
            for hold in (COOLING_HOLD, POWER_HOLD):
                await hold.release(api, NAMESPACE)
            await asyncio.gather(*map(api.delete, _EVERYTHING_ELSE))
            for item in await api.items("/api/v1/namespaces", labelSelector=OPT_IN_LABEL):
                path = f"/api/v1/namespaces/{item['metadata']['name']}"
                await api.patch(path, {"metadata": {"labels": {OPT_IN_LABEL: None}}})
            # It is an attached release's, and would stop a second scheduler from reporting on pods.
            await api.delete(_POLICY_BINDINGS, fieldSelector=f"metadata.name={RELEASE}-nominate")

    async def _restart_controllers_without_owners(self, api: Api) -> None:
        """The pods go afterwards, as only the controllers take a Job's finalizer off them."""
        self.controller_manager.kill()
        await self._delete_all(api, _OWNERS)
        self.controller_manager.start()
        self._watched_pid = self.api_server.pid

    async def _delete_all(self, api: Api, paths: Sequence[str]) -> None:
        """In batches, so that a slow machine still answers each request in time."""

        async def gone() -> bool:
            for path in paths:
                await api.delete(
                    path, gracePeriodSeconds=0, propagationPolicy="Background", limit=_DELETE_BATCH
                )
            return not await _has_any(api, paths)

        await self.workspace.wait_for(gone, "the workloads to go", LONG_WAIT_SECONDS)

    async def _start_etcd(self) -> str:
        url, peer_url = (f"http://{LOOPBACK}:{self.workspace.free_port()}" for _ in range(2))
        self.etcd = self.workspace.start(
            "etcd",
            [
                self.programs / "etcd",
                "--data-dir=etcd",
                f"--listen-client-urls={url}",
                f"--advertise-client-urls={url}",
                f"--listen-peer-urls={peer_url}",
                f"--initial-advertise-peer-urls={peer_url}",
                f"--initial-cluster=default={peer_url}",
                "--unsafe-no-fsync",
            ],
        )
        await self.workspace.wait_until_ok(f"{url}/health")
        return url

    async def _start_api_server(self, etcd_url: str) -> None:
        # The server makes this key for its certificate before it needs one to sign tokens with.
        key = "certificates/apiserver.key"
        tokens = self.workspace.write("tokens.csv", f"{self._token},admin,admin,system:masters\n")
        self.api_server = self.workspace.start(
            "kube-apiserver",
            [
                self.programs / "kube-apiserver",
                f"--etcd-servers={etcd_url}",
                f"--bind-address={LOOPBACK}",
                f"--advertise-address={LOOPBACK}",
                f"--secure-port={self._port}",
                "--cert-dir=certificates",
                "--endpoint-reconciler-type=none",
                "--service-cluster-ip-range=10.96.0.0/16",
                f"--token-auth-file={tokens}",
                "--authorization-mode=RBAC",
                f"--service-account-issuer={self.url}",
                f"--service-account-key-file={key}",
                f"--service-account-signing-key-file={key}",
                # Only the node lifecycle controller would lift the taint that this puts on.
                "--disable-admission-plugins=TaintNodesByCondition",
                "--delete-collection-workers=8",
                # Beta, and so off by default.
                "--feature-gates=MutatingAdmissionPolicy=true",
                "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
            ],
        )
        await self.workspace.wait_until_ok(f"{self.url}/readyz")

    async def _wait_until_served(self, api: Api, path: str) -> None:
        async def served() -> bool:
            with suppress(ApiError):
                return bool(await api.get(path))
            return False

        await self.workspace.wait_for(served, path)


async def _has_any(api: Api, paths: Sequence[str]) -> bool:
    return any([(await api.get(path, limit=1))["items"] for path in paths])
