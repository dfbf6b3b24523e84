"""The drivers, against sushy-tools' emulator, pyghmi's BMC and Metal3's resource."""

from uuid import UUID

import pytest
import trustme

from coldaisle_cluster.node_power.bmc.drivers import open_bmc
from coldaisle_cluster.node_power.bmc.interface import BmcError, BmcReport, Fault, check_identity
from coldaisle_cluster.node_power.bmc.metal3 import check_host, host_path
from coldaisle_cluster.resources import NodePower
from coldaisle_lab.cluster.chart import NAMESPACE
from coldaisle_lab.cluster.objects import NODES
from coldaisle_lab.power.machine import Machine
from coldaisle_lab.power.machines import open_machines
from tests.builders import locations

OURS = UUID("4c4c4544-0042-3510-8052-b4c04f333732")


def node(uuid=OURS, **spec):
    status = {"nodeInfo": {"systemUUID": str(uuid).upper()}, "addresses": [{"address": "10.0.0.1"}]}
    return {"metadata": {"name": "a"}, "spec": spec, "status": status}


@pytest.mark.parametrize("order", [OURS.bytes, OURS.bytes_le, OURS.bytes[::-1]])
def test_a_uuid_is_known_in_any_byte_order(order):
    check_identity(UUID(bytes=order), node())


@pytest.mark.parametrize(
    ("reported", "expected"),
    [
        (UUID(int=OURS.int + 1), OURS),
        (None, OURS),
        (OURS, ""),
        (UUID(int=0), UUID(int=0)),
        (UUID("00020003-0004-0005-0006-000700080009"), "03000200-0400-0500-0006-000700080009"),
    ],
)
def test_another_a_missing_or_a_shared_uuid_proves_nothing(reported, expected):
    with pytest.raises(BmcError) as refusal:
        check_identity(reported, node(expected))
    assert refusal.value.fault is Fault.WRONG_MACHINE


@pytest.mark.parametrize(
    ("name", "provider", "fields", "is_same"),
    [
        ("a", None, {}, True),
        ("b", None, {}, False),
        ("b", "metal3://m/b/machine-1", {}, True),
        ("b", "baremetalhost:///m/b/uid-1", {}, True),
        ("a", "metal3://m/c/machine-1", {}, False),
        ("b", None, {"spec": {"bmc": {"address": f"redfish://bmc/v1/Systems/{OURS}"}}}, True),
        ("a", None, {"spec": {"bmc": {"address": f"redfish://bmc/{UUID(int=7)}"}}}, False),
        ("b", None, {"status": {"hardware": {"nics": [{"ip": "10.0.0.1"}]}}}, True),
        ("a", None, {"status": {"hardware": {"hostname": "c"}}}, False),
    ],
)
def test_the_best_evidence_says_whether_a_host_is_the_node(name, provider, fields, is_same):
    host = {"metadata": {"name": name, "namespace": "m", "uid": "uid-1"}} | fields
    try:
        check_host(host, node(providerID=provider))
    except BmcError:
        assert not is_same
    else:
        assert is_same


async def test_each_driver_switches_its_machine_and_names_each_fault(lab, caplog):
    caplog.set_level("DEBUG")
    authority, certificate = trustme.CA(), lab.workspace.folder / "bmc.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(certificate)
    trusted = {"ca.crt": authority.cert_pem.bytes().decode()}
    drivers = {"r": "redfish", "i": "ipmi", "m": "bareMetalHost"}
    await lab.add_nodes(locations(drivers))
    nodes = {name: f"{NODES}/{name}" for name in drivers}
    specified = [Machine(name, driver, 0, 0) for name, driver in drivers.items()]
    async with open_machines(lab, specified, certificate) as machines:
        await lab.create(
            machines.secret("good", **trusted, password=f"{machines.password}\n"),
            machines.secret("wrong", **trusted, password="hunter2"),
            machines.secret("other", **{"ca.crt": trustme.CA().cert_pem.bytes().decode()}),
        )

        async def bmc(name, secret="good", seconds=20, **address):
            item = machines.node_power(name)
            item["spec"][drivers[name]] |= {"secretName": secret} | address
            machines.publish()
            return await open_bmc(lab.api, NAMESPACE, NodePower.model_validate(item).spec, seconds)

        async def read(name, of=None, **options):
            try:
                return await (await bmc(name, **options)).read(await lab.api.get(nodes[of or name]))
            except BmcError as error:
                caplog.handler.stream.write(repr(error))
                return error.fault

        for name in drivers:
            assert await read(name) == BmcReport(is_on=True)
            for command, is_on in (("shut_down", False), ("power_on", True)):
                await getattr(await bmc(name), command)()

                async def has_switched(name=name, is_on=is_on):
                    return (await read(name)).is_on == is_on

                await lab.wait_for(has_switched, f"{name} to {command}")
            assert machines[name].commands == ["GracefulShutdown", "On"]
            assert await read(name, of="i" if name == "r" else "r") is Fault.WRONG_MACHINE

        for name in "ri":
            assert await read(name, secret="wrong") is Fault.BAD_CREDENTIALS
            assert await read(name, secret="absent") is Fault.BAD_CREDENTIALS
            machines[name].bmc_refuses = True
            with pytest.raises(BmcError) as refusal:
                await (await bmc(name)).shut_down()
            assert refusal.value.fault is Fault.REFUSED
            machines[name].bmc_is_down = True
            assert await read(name, seconds=1) is Fault.UNREACHABLE
            machines[name].bmc_is_down = False

        assert await read("r", secret="other") is Fault.UNTRUSTED
        assert await read("r", secret="bmc") is Fault.UNTRUSTED
        url = machines.node_power("r")["spec"]["redfish"]["url"]
        assert await read("r", url=url.replace("127.0.0.1", "localhost")) is Fault.UNTRUSTED
        assert await read("r", url=url + "-typo") is Fault.REFUSED
        assert await read("r", url=url.removesuffix("/r")) is Fault.REFUSED
        machines["r"].bmc_delay_seconds = 2
        assert await read("r", seconds=0.3) is Fault.UNREACHABLE

        await lab.api.patch(host_path("default", "m"), {"spec": {"disablePowerOff": True}})
        assert "reboot" in (await read("m")).objection
        assert "hunter2" not in caplog.text
        assert machines.password not in caplog.text
