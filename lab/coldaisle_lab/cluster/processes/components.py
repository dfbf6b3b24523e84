"""The chart's containers as local processes. Only addresses, paths and ports differ."""

import socket
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from coldaisle_cluster.api.client import Api, Json
from coldaisle_lab.cluster.chart import NAMESPACE, Chart
from coldaisle_lab.cluster.control_plane import ControlPlane
from coldaisle_lab.cluster.processes.workspace import LOOPBACK, WAIT_SECONDS, Process, Workspace

COLDAISLE_COMMAND = (sys.executable, "-P", "-m", "coldaisle")

_TOKEN_SECONDS = 7 * 24 * 3600


@dataclass(frozen=True)
class Component:
    process: Process
    health_url: str
    """Where `/healthz`, `/readyz` and `/metrics` are."""


@dataclass(frozen=True)
class Replica:
    """The ports of one pod of the scheduler's Deployment."""

    prefix: str
    """Of the names of its processes."""
    extender_port: int
    scheduler_port: int

    @property
    def extender_url(self) -> str:
        return f"http://{LOOPBACK}:{self.extender_port}"


class Components:
    """Each method returns once the component is ready."""

    def __init__(self, plane: ControlPlane, workspace: Workspace, api: Api) -> None:
        self.plane = plane
        self.workspace = workspace
        self.api = api
        self.chart = Chart(())
        self.ready_seconds = WAIT_SECONDS
        self.extender_timeout: str | None = None
        """How long kube-scheduler waits for an extender, in place of the chart's `httpTimeout`."""
        self._values: list[Json] = []
        self._replica = self.add_replica("")
        self.extender_url = self._replica.extender_url
        self.history_folder = workspace.folder / "history"
        self.history_folder.mkdir()

    async def configure(self, values: Json) -> None:
        """Add to the chart's values, for the components that start from now on."""
        self._values.append(values)
        before, self.chart = self.chart, Chart.render(self.plane.programs, *self._values)
        await self.chart.grant_access(self.api, instead_of=before)

    async def kubeconfig_of(self, container: str) -> Path:
        """Acts as the service account of that container's pod."""
        account = self.chart.pod_of(container)["spec"]["serviceAccountName"]
        request = await self.api.create(
            f"/api/v1/namespaces/{NAMESPACE}/serviceaccounts/{account}/token",
            {"spec": {"expirationSeconds": _TOKEN_SECONDS}},
        )
        kubeconfig = self.plane.kubeconfig_for(request["status"]["token"])
        return self.workspace.write(f"{container}.kubeconfig", kubeconfig)

    async def start_operator(self, *extra_args: str) -> Component:
        return await self._start_ours("operator", {"history-dir": self.history_folder}, extra_args)

    def add_replica(self, prefix: str) -> Replica:
        return Replica(prefix, self.workspace.free_port(), self.workspace.free_port())

    async def start_extender(self, *extra_args: str, replica: Replica | None = None) -> Component:
        replica = replica or self._replica
        flags = {
            "port": replica.extender_port,
            "scheduler-health-url": f"https://{LOOPBACK}:{replica.scheduler_port}/healthz",
        }
        return await self._start_ours("extender", flags, extra_args, replica.prefix)

    async def start_scheduler(
        self, replica: Replica | None = None, **settings: object
    ) -> Component:
        """The chart's kube-scheduler. It calls whatever listens at its replica's `extender_url`."""
        replica = replica or self._replica
        configuration = self.chart.scheduler_configuration()
        configuration.update(settings)
        for extender in configuration.get("extenders", ()):
            extender["urlPrefix"] = replica.extender_url
        return await self._start_kube_scheduler(
            f"{replica.prefix}kube-scheduler",
            self.chart.container("kube-scheduler")["args"],
            configuration,
            await self.kubeconfig_of("kube-scheduler"),
            replica.scheduler_port,
        )

    async def start_attached_scheduler(self, extender_port: int) -> Component:
        """The cluster's own kube-scheduler, as the chart's `attach` mode asks to configure it."""
        configuration = self.chart.scheduler_configuration()
        for extender in configuration["extenders"]:
            extender["urlPrefix"] += f":{extender_port}"
        return await self._start_kube_scheduler(
            "default-scheduler", (), configuration, self.plane.kubeconfig
        )

    async def start_stock_scheduler(self, **settings: object) -> Component:
        """kube-scheduler's defaults, but with the chart's rate limit and account.

        That makes races fair: an administrator's requests would skip RBAC and flow control.
        """
        ours = self.chart.scheduler_configuration()
        configuration = {key: ours[key] for key in ("apiVersion", "kind", "clientConnection")}
        configuration |= {"leaderElection": {"leaderElect": False}, **settings}
        return await self._start_kube_scheduler(
            "stock-scheduler", (), configuration, await self.kubeconfig_of("kube-scheduler")
        )

    async def _start_ours(
        self, name: str, flags: Mapping[str, object], extra_args: Sequence[str], prefix: str = ""
    ) -> Component:
        container = self.chart.container(name)
        address = f"{LOOPBACK}:{self.workspace.free_port()}"
        args = _with_flags(container["args"], {**flags, "health-address": address})
        env = {**_environment(container), "KUBECONFIG": str(await self.kubeconfig_of(name))}
        process = self.workspace.start(prefix + name, [*COLDAISLE_COMMAND, *args, *extra_args], env)
        probe = container["readinessProbe"]["httpGet"]["path"]
        await self.workspace.wait_until_ok(f"http://{address}{probe}", self.ready_seconds)
        return Component(process, f"http://{address}")

    async def _start_kube_scheduler(
        self, name: str, args: Sequence[str], configuration: Json, kubeconfig: Path, port: int = 0
    ) -> Component:
        configuration["clientConnection"]["kubeconfig"] = str(kubeconfig)
        for extender in configuration.get("extenders", ()):
            extender["httpTimeout"] = self.extender_timeout or extender["httpTimeout"]
        port = port or self.workspace.free_port()
        flags = {
            "config": self.workspace.write(f"{name}.yaml", yaml.safe_dump(configuration)),
            "bind-address": LOOPBACK,
            "secure-port": port,
            "authentication-kubeconfig": kubeconfig,
            "authorization-kubeconfig": kubeconfig,
        }
        command = [str(self.plane.programs / "kube-scheduler"), *_with_flags(args, flags)]
        process = self.workspace.start(name, command)
        await self.workspace.wait_until_ok(f"https://{LOOPBACK}:{port}/readyz", self.ready_seconds)
        return Component(process, f"https://{LOOPBACK}:{port}")


def _with_flags(args: Sequence[str], flags: Mapping[str, object]) -> list[str]:
    kept = [arg for arg in args if arg.removeprefix("--").partition("=")[0] not in flags]
    return kept + [f"--{flag}={value}" for flag, value in flags.items()]


def _environment(container: Json) -> dict[str, str]:
    # A local process has no pod, and what names a missing one as its owner is collected at once.
    fields = {
        "metadata.name": socket.gethostname(),  # kube-scheduler names itself so.
        "metadata.namespace": NAMESPACE,
        "metadata.uid": "",
    }
    return {
        each["name"]: each.get("value") or fields[each["valueFrom"]["fieldRef"]["fieldPath"]]
        for each in container.get("env", ())
    }
