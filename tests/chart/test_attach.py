"""The extender behind the cluster's own kube-scheduler, over mutual TLS."""

import asyncio
import ssl
import time
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

import aiohttp
import pytest
import trustme
from aiohttp import web

from coldaisle.commands.extender import extender
from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_cluster.process.health import Address, serving
from coldaisle_cluster.resources import CoolingZone, Metadata
from coldaisle_extender.exemptions import keeps_the_cluster_up
from coldaisle_extender.server.tls import MutualTls
from coldaisle_lab.cluster import objects
from coldaisle_lab.cluster.chart import NAMESPACE
from coldaisle_lab.cluster.processes.workspace import open_workspace
from coldaisle_models.hall.readings import Reading
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.support.errors import InputError
from tests.builders import locations

HOST = f"coldaisle-extender.{NAMESPACE}.svc"
CLIENT = "kube-scheduler"
SERVERS, CLIENTS, NEW_CLIENTS = (trustme.CA() for _ in range(3))


def write_folder(folder, certificate, trusted):
    folder.mkdir(exist_ok=True)
    certificate.cert_chain_pems[0].write_to_path(folder / "tls.crt")
    certificate.private_key_pem.write_to_path(folder / "tls.key")
    trusted.cert_pem.write_to_path(folder / "ca.crt")
    return folder


def signed_by(authority, name=CLIENT, **options):
    return authority.issue_cert(name, common_name=name, **options)


def client_with(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    SERVERS.configure_trust(context)
    if certificate:
        certificate.configure_cert(context)
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=context))


async def status_of(client, tls):
    """None if the connection is refused."""
    try:
        url = f"https://127.0.0.1:{tls.address.port}/filter"
        async with client.post(url, server_hostname=HOST) as reply:
            return reply.status
    except aiohttp.ClientConnectionError:
        return None


@asynccontextmanager
async def guarded(folder):
    async def answer(_):
        return web.Response()

    write_folder(folder, SERVERS.issue_cert(HOST), CLIENTS)
    with open_workspace() as workspace:
        tls = MutualTls(Address("127.0.0.1", workspace.free_port()), folder, CLIENT)
        async with serving(tls.address, tls.guard([web.post("/filter", answer)]), tls=tls.context):
            yield tls


async def test_only_the_schedulers_certificate_is_admitted(tmp_path):
    yesterday = datetime.now(UTC) - timedelta(days=1)
    clients = {
        "the scheduler": (signed_by(CLIENTS), 200),
        "no certificate": (None, None),
        "another authority": (signed_by(NEW_CLIENTS), None),
        "expired": (signed_by(CLIENTS, not_after=yesterday), None),
        "another name": (signed_by(CLIENTS, "kubelet"), 403),
        "no name": (CLIENTS.issue_cert(CLIENT), 403),
    }
    async with guarded(tmp_path) as tls:
        for case, (certificate, status) in clients.items():
            async with client_with(certificate) as client:
                assert await status_of(client, tls) == status, case


async def test_a_new_authority_replaces_the_old_once_its_files_fit(tmp_path, caplog):
    async with (
        guarded(tmp_path) as tls,
        client_with(signed_by(CLIENTS)) as old,
        client_with(signed_by(NEW_CLIENTS)) as new,
    ):
        renewed = SERVERS.issue_cert(HOST)
        renewed.cert_chain_pems[0].write_to_path(tmp_path / "tls.crt")
        await tls.reload()
        assert "Keeping the last certificates" in caplog.text
        assert [await status_of(each, tls) for each in (old, new)] == [200, None]

        write_folder(tmp_path, renewed, NEW_CLIENTS)
        await tls.reload()
        # The open connection gets one last answer.
        assert [await status_of(each, tls) for each in (old, old, new)] == [200, None, 200]


@pytest.mark.parametrize(
    ("spoiled", "message"), [("ca.crt", "no authority"), ("tls.key", "are no pair")]
)
def test_unusable_files_are_refused_at_the_start(tmp_path, spoiled, message):
    (write_folder(tmp_path, SERVERS.issue_cert(HOST), CLIENTS) / spoiled).write_text("")
    with pytest.raises(InputError, match=message):
        extender(tls_address="127.0.0.1:1", tls_dir=tmp_path, tls_client_name=CLIENT)


def test_an_address_without_certificates_is_refused():
    with pytest.raises(InputError, match="together"):
        extender(tls_address="127.0.0.1:1")


@pytest.mark.parametrize(
    ("namespace", "exempt"), [("kube-system", True), (NAMESPACE, True), ("kube-system-2", False)]
)
def test_the_systems_pods_and_coldaisles_own_are_never_refused(namespace, exempt):
    pod = objects.pod("p") | {"metadata": {"name": "p", "namespace": namespace}}
    assert keeps_the_cluster_up(PodInfo.of(pod, now=0), NAMESPACE) == exempt


async def test_the_default_scheduler_places_by_heat_through_a_rotation(lab, tmp_path):
    async def read(**inlets):
        readings = {n: Reading(time.time(), c, cpu_utilization=0.0) for n, c in inlets.items()}
        await lab.write_telemetry(readings)

    async def expect_refusal(name, scheduler=objects.STOCK):
        await lab.create(objects.pod(name, 0.1, scheduler))
        await lab.wait_for(lambda: name in lab.refusals() | lab.bindings(), f"a word on {name}")
        assert "too hot" in lab.refusals().get(name, "bound")

    ours = write_folder(tmp_path / "extender", SERVERS.issue_cert(HOST), CLIENTS)
    theirs = write_folder(tmp_path / "scheduler", signed_by(CLIENTS), SERVERS)
    attach = {"enabled": True, "clusterIP": "127.0.0.1", "tlsSecret": "tls"}
    await lab.configure({"attach": attach | {"schedulerTLSDir": str(theirs)}})
    await lab.add_nodes(locations("abcd"))
    await read(a=33, b=31, c=30, d=32)
    zone = CoolingZone(metadata=Metadata(name="default"), spec=ZonePolicy(strict=True))
    await lab.create(zone.to_object())
    port = lab.workspace.free_port()
    served, _ = await asyncio.gather(
        lab.start_extender(f"--tls-address=127.0.0.1:{port}", f"--tls-dir={ours}"),
        lab.start_attached_scheduler(port),
    )
    await expect_refusal("plain")

    # The scheduler reads its own certificate again when it connects, unless it just did.
    await asyncio.sleep(1)
    write_folder(theirs, signed_by(NEW_CLIENTS), SERVERS)
    write_folder(ours, SERVERS.issue_cert(HOST), NEW_CLIENTS)
    await lab.wait_for(lambda: "new certificates" in served.process.log(), "the rotation")
    await expect_refusal("on-the-old-connection")
    await expect_refusal("opted-in", objects.COLDAISLE)

    agents = objects.deployment("agent", 1, 0.1, objects.STOCK) | {"kind": "DaemonSet"}
    del agents["spec"]["replicas"]
    await lab.create(agents)
    assert sorted((await lab.wait_until_bound(4)).values()) == list("abcd")

    await read(b=20)
    bound = await lab.wait_until_bound(7)
    assert {node for pod, node in bound.items() if not pod.startswith("agent")} == {"b"}


@pytest.mark.parametrize(("priority", "exempt"), [(2_000_000_000, True), (1_000_000_000, False)])
def test_a_system_critical_pod_of_any_namespace_is_never_refused(priority, exempt):
    pod = objects.pod("typha", priority=priority)
    assert keeps_the_cluster_up(PodInfo.of(pod, now=0), NAMESPACE) == exempt
