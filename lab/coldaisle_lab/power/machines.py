"""Puts machines with emulated BMCs behind a lab's Nodes."""

import asyncio
import json
import secrets
import sys
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from coldaisle_cluster.api.client import ApiError, Json
from coldaisle_cluster.node_power.bmc.metal3 import host_path
from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_cluster.resources import NodePower
from coldaisle_lab.cluster.chart import NAMESPACE, apply
from coldaisle_lab.cluster.kubelets import NODE_LOST
from coldaisle_lab.cluster.lab import Lab
from coldaisle_lab.cluster.objects import NODES, PODS
from coldaisle_lab.cluster.processes.workspace import LOOPBACK
from coldaisle_lab.power import metal3
from coldaisle_lab.power.machine import Machine
from coldaisle_models.support.schema import moment

SECRET = "bmc"

_USERNAME = "admin"
_TICK_SECONDS = 0.1
_UNREACHABLE = {"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}


class Machines(dict[str, Machine]):
    """By their Nodes' names. A change to one takes effect within a tick, or at `publish`."""

    def __init__(self, lab: Lab, machines: Iterable[Machine], certificate: Path | None) -> None:
        super().__init__({each.name: each for each in machines})
        self.password = secrets.token_hex(8)
        self.plays_node_controller = True
        """Else a machine that is down just falls silent, and the real controller must notice."""
        self._lab, self._certificate = lab, certificate
        self._folder = lab.workspace.folder / "bmcs"
        self._port = lab.workspace.free_port()
        self._ipmi_ports = {name: lab.workspace.free_port() for name in self._with("ipmi")}
        self._origin = f"{'https' if certificate else 'http'}://{LOOPBACK}:{self._port}"
        self._published: dict[str, Json] = {}
        self._hosts: dict[str, Json] = {}
        self._were_up = dict.fromkeys(self, True)
        self._turn = asyncio.Lock()

    def node_power(self, name: str, **spec: object) -> Json:
        """The NodePower of that machine. Further keywords are fields of its spec."""
        addresses: dict[str, Json] = {
            "redfish": {"url": f"{self._origin}/redfish/v1/Systems/{name}", "secretName": SECRET},
            "ipmi": {"host": LOOPBACK, "port": self._ipmi_ports.get(name), "secretName": SECRET},
            "bareMetalHost": {"namespace": metal3.HOST_NAMESPACE, "name": name},
        }
        driver = self[name].driver
        whole = {"metadata": {"name": name}, "spec": {driver: addresses[driver]} | spec}
        return NodePower.model_validate(whole).to_object()

    def secret(self, name: str = SECRET, **data: str) -> Json:
        return {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": name, "namespace": NAMESPACE},
            "stringData": {"username": _USERNAME, "password": self.password} | data,
        }

    def publish(self) -> None:
        for name, machine in self.items():
            if (state := machine.as_its_bmc_sees_it()) != self._published.get(name):
                draft = self._folder / f"{name}.draft"
                draft.write_text(json.dumps(state))
                draft.replace(self._folder / f"{name}.json")
                self._published[name] = state

    async def start(self) -> None:
        lab, api = self._lab, self._lab.api
        self._folder.mkdir()
        settings = {
            "username": _USERNAME,
            "password": self.password,
            "port": self._port,
            "certificate": self._certificate and str(self._certificate),
            "redfish": self._with("redfish"),
            "ipmi_ports": self._ipmi_ports,
        }
        (self._folder / "settings").write_text(json.dumps(settings))
        self.publish()
        program = Path(__file__).with_name("emulators.py")
        self.emulators = lab.workspace.start("bmcs", [sys.executable, "-P", program, self._folder])
        await apply(api, self.secret())
        for name, machine in self.items():
            identity = {"nodeInfo": {"systemUUID": str(machine.uuid)}}
            await api.patch(f"{NODES}/{name}/status", {"status": identity})
        if hosts := self._with("bareMetalHost"):
            await apply(api, metal3.DEFINITION)
            await lab.wait_for(lambda: lab.find(host_path(metal3.HOST_NAMESPACE)), "Metal3's CRD")
            await api.delete(host_path(metal3.HOST_NAMESPACE))
            await lab.create(*map(metal3.host, hosts))
            await self._play_metal3()
        await lab.workspace.wait_until_ok(f"{self._origin}/redfish/v1")

    async def run(self) -> None:
        while True:
            await self.catch_up()
            await asyncio.sleep(_TICK_SECONDS)

    async def catch_up(self) -> None:
        """Carry out the commands so far, and let the BMCs and the Nodes show what came of them."""
        async with self._turn:
            for name, machine in self.items():
                # At their own times, or a late tick would press the button of a machine still on.
                for at, command in self._commands(name)[len(machine.commands) :]:
                    machine.advance(float(at))
                    machine.obey(command, float(at))
                # However late the tick, a machine is seen to be down before it is up again.
                if machine.is_up == self._were_up[name]:
                    machine.advance(time.monotonic())
            self.publish()
            # The API server may be down on purpose, and a conflict is tried again.
            with suppress(ApiError):
                await self._play_metal3()
                for name, machine in self.items():
                    if machine.is_up != self._were_up[name]:
                        await self._report(machine)

    async def beat(self, name: str) -> None:
        """What a kubelet that runs does now and then."""
        await self._set_ready(name, "True")

    def _commands(self, name: str) -> list[list[str]]:
        file = self._folder / f"{name}.commands"
        return [line.split() for line in file.read_text().splitlines()] if file.exists() else []

    def _with(self, driver: str) -> list[str]:
        return [name for name, machine in self.items() if machine.driver == driver]

    async def _play_metal3(self) -> None:
        if not self._with("bareMetalHost"):
            return
        for host in await self._lab.api.items(host_path(metal3.HOST_NAMESPACE)):
            machine, online = self[name := host["metadata"]["name"]], host["spec"]["online"]
            if online != self._hosts.setdefault(name, host)["spec"]["online"]:
                machine.obey("On" if online else "GracefulShutdown", time.monotonic())
            self._hosts[name] = host
            status = {
                "poweredOn": machine.as_its_bmc_sees_it()["power_state"] == "On",
                "operationalStatus": "error" if machine.bmc_is_down else "OK",
            }
            if host.get("status") != status:
                path = f"{host_path(metal3.HOST_NAMESPACE, name)}/status"
                await self._lab.api.patch(path, {"status": status})

    async def _report(self, machine: Machine) -> None:
        lab, name, is_up = self._lab, machine.name, machine.is_up
        pods = [pod for pod in lab.kubelets.pods.values() if pod["spec"].get("nodeName") == name]
        if is_up:
            await self._set_ready(name, "True")
            lab.kubelets.start(name)
        else:
            lab.kubelets.stop(name)
            machine.lost_pods += [p["metadata"]["name"] for p in pods if PodInfo.of(p).is_workload]
        if self.plays_node_controller:
            await self._play_node_controller(name, is_up, pods)
        self._were_up[name] = is_up

    async def _play_node_controller(self, name: str, is_up: bool, pods: list[Json]) -> None:
        api = self._lab.api
        node = await api.get(f"{NODES}/{name}")
        taints = [each for each in node["spec"].get("taints", ()) if each != _UNREACHABLE]
        change = {
            "metadata": {"resourceVersion": node["metadata"]["resourceVersion"]},
            "spec": {"taints": taints + [_UNREACHABLE] * (not is_up)},
        }
        await api.patch(f"{NODES}/{name}", change)
        if not is_up:
            await self._set_ready(name, "Unknown")
            unready = {"conditions": [{"type": "Ready", "status": "False", "reason": NODE_LOST}]}
            for pod in pods:
                await api.patch(f"{PODS}/{pod['metadata']['name']}/status", {"status": unready})

    async def _set_ready(self, name: str, status: str) -> None:
        now = moment(time.time()).isoformat()
        conditions = (await self._lab.api.get(f"{NODES}/{name}"))["status"]["conditions"]
        before = next(each for each in conditions if each["type"] == "Ready")
        since = before.get("lastTransitionTime") if before["status"] == status else now
        times = {"lastHeartbeatTime": now, "lastTransitionTime": since}
        ready = {"conditions": [{"type": "Ready", "status": status} | times]}
        await self._lab.api.patch(f"{NODES}/{name}/status", {"status": ready})


@asynccontextmanager
async def open_machines(
    lab: Lab, machines: Iterable[Machine], certificate: Path | None = None
) -> AsyncIterator[Machines]:
    """Their Nodes must exist. This makes their Secret, but no NodePower.

    With a file that holds a key and its certificate, Redfish is served over TLS.
    """
    opened = Machines(lab, machines, certificate)
    await opened.start()
    running = asyncio.create_task(opened.run())
    try:
        yield opened
    finally:
        running.cancel()
        with suppress(asyncio.CancelledError):
            await running
