"""Each driver against its protocol's server on loopback."""

import asyncio
import errno
import os
import random
import shutil
import sys
from contextlib import AsyncExitStack

import pytest

from coldaisle_cluster.cooling_units.client import open_unit
from coldaisle_cluster.cooling_units.drivers import bacnet, modbus, snmp
from coldaisle_cluster.cooling_units.drivers.interface import UnitError, is_one_host
from coldaisle_cluster.cooling_units.profiles import point_map
from coldaisle_cluster.resources import CoolingUnitSpec
from coldaisle_lab.cooling.bacnet import BacnetEmulator
from coldaisle_lab.cooling.modbus import FIRST_ADDRESS, ModbusEmulator
from coldaisle_lab.cooling.snmp import OIDS, SECRET, SnmpEmulator
from coldaisle_lab.cooling.unit import SimulatedUnit

EMULATORS = {
    "modbus": lambda unit: ModbusEmulator(unit, 0.1),
    "modbus in °F": lambda unit: ModbusEmulator(unit, 0.1, is_fahrenheit=True),
    "bacnet": BacnetEmulator,
    "plain bacnet in °F": lambda unit: BacnetEmulator(unit, "plain", is_fahrenheit=True),
    "snmp v2c": SnmpEmulator,
    "snmp v3": lambda unit: SnmpEmulator(unit, "v3"),
}
every_protocol = pytest.mark.parametrize("protocol", EMULATORS)


@pytest.fixture
async def connect():
    async with AsyncExitStack() as cleanup:

        async def connect(emulator, change=lambda spec: spec, secret=SECRET):
            await emulator.start()
            cleanup.push_async_callback(emulator.close)
            spec = CoolingUnitSpec.model_validate(change(emulator.spec("hall")))
            client = await open_unit(spec, secret)
            cleanup.callback(client.close)
            return client

        yield connect


@pytest.fixture
def impatient(monkeypatch):
    for driver in (bacnet, modbus, snmp):
        monkeypatch.setattr(driver, "TRIES", 1)


@every_protocol
async def test_points_are_decoded_and_writes_arrive(connect, protocol):
    unit = SimulatedUnit(watchdog_seconds=60)
    client = await connect(EMULATORS[protocol](unit))

    reading = await client.read()
    assert reading.problems == {}
    assert reading.values == pytest.approx(
        {"set_point": 18, "supply_air": 18, "return_air": 28, "fan_speed": 0.6, "power": 2500}
        | {"watchdog": 0},
        abs=0.001,
    )
    assert (unit.writes, unit.heartbeat) == ([], 0)

    await client.write(19.5)
    await client.feed_watchdog()
    assert (unit.set_point_celsius, unit.heartbeat) == (19.5, 1)
    assert await client.read_set_point() == pytest.approx(19.5, abs=0.001)
    await client.write(18, is_restore=True)
    await client.feed_watchdog()
    assert (unit.set_point_celsius, unit.heartbeat) == (18, 0)


@every_protocol
async def test_errors_and_silence_are_told_apart_and_outlived(connect, impatient, protocol):
    unit = SimulatedUnit(refuses_writes=True)
    client = await connect(EMULATORS[protocol](unit))

    with pytest.raises(UnitError, match=r"exception 4|write-access-denied|notWritable"):
        await client.write(19)

    unit.refuses_writes, unit.ignores_writes = False, True
    await client.write(19)
    assert await client.read_set_point() == pytest.approx(18, abs=0.001)

    unit.is_silent = True
    reading = await client.read()
    assert (reading.values, list(reading.problems)) == ({}, ["set_point"])
    assert "does not answer" in reading.problems["set_point"]

    unit.is_silent, unit.set_point_celsius = False, 16.0
    assert (await client.read()).values["set_point"] == pytest.approx(16, abs=0.001)


@pytest.mark.parametrize("lacked", [6, 16])
async def test_either_of_the_functions_that_write_a_register_is_enough(connect, lacked):
    emulator = ModbusEmulator(unit := SimulatedUnit(watchdog_seconds=60), 0.1)
    emulator.lacked_function = lacked
    client = await connect(emulator)

    await client.write(19.5)
    await client.feed_watchdog()

    assert (unit.writes, unit.heartbeat) == ([19.5], 1)


@pytest.mark.parametrize("protocol", ["modbus", "bacnet", "snmp v2c"])
async def test_a_watchdog_that_is_mistyped_as_a_setting_is_not_fed(connect, protocol):
    def change(spec):
        connection = spec[protocol.split()[0]]
        place = {key: connection[key] for key in connection.keys() & spec["watchdog"]}
        return spec | {"watchdog": spec["watchdog"] | place}

    unit = SimulatedUnit(watchdog_seconds=60)
    client = await connect(EMULATORS[protocol](unit), change)

    assert "fed only if it holds 0 or 1" in (await client.read()).problems["watchdog"]
    with pytest.raises(UnitError):
        await client.feed_watchdog()
    assert unit.writes == []


@pytest.mark.parametrize("protocol", ["modbus", "bacnet", "snmp v2c"])
async def test_a_request_to_a_silent_unit_can_be_cancelled(connect, protocol):
    client = await connect(EMULATORS[protocol](SimulatedUnit(is_silent=True)))

    with pytest.raises(TimeoutError):
        await asyncio.wait_for(client.read(), 0.3)


@pytest.mark.parametrize("protocol", ["bacnet", "snmp v2c"])
async def test_a_lack_of_sockets_is_the_units_problem_and_passes(connect, monkeypatch, protocol):
    def refuse(*_):
        raise OSError(errno.EMFILE, "Too many open files")

    client = await connect(EMULATORS[protocol](SimulatedUnit()))
    with monkeypatch.context() as patch:
        patch.setattr("socket.socket", refuse)
        assert "Too many open files" in (await client.read()).problems["set_point"]

    assert (await client.read()).values["set_point"] == pytest.approx(18)


@pytest.mark.parametrize(
    ("protocol", "place", "problem"),
    [
        ("modbus", {"address": 900}, "illegal address"),
        ("bacnet", {"objectId": "analog-input,9"}, "unknown-object"),
        ("snmp v2c", {"oid": "1.3.6.1.4.1.32473.9.0"}, "no such OID"),
        ("modbus", {"address": FIRST_ADDRESS + 1}, "180 decodes to 180, which is impossible"),
    ],
)
async def test_a_wrong_point_is_unknown_and_spoils_no_other(connect, protocol, place, problem):
    def change(spec):
        return spec | {"points": spec["points"] | {"supplyAir": place}}

    reading = await (await connect(EMULATORS[protocol](SimulatedUnit()), change)).read()

    assert problem in reading.problems["supply_air"]
    assert list(reading.values) == ["set_point", "return_air", "fan_speed", "power"]


@pytest.mark.parametrize("kind", ["commandable", "following"])
async def test_a_restore_leaves_the_old_value_and_no_command(connect, kind):
    emulator = BacnetEmulator(unit := SimulatedUnit(), kind)
    client = await connect(emulator)
    await client.write(21)
    assert emulator.commands == {16: 21}

    await client.write(18, is_restore=True)

    assert (unit.set_point_celsius, emulator.commands) == (18, {})


async def test_a_command_that_was_found_in_our_own_slot_is_put_back(connect):
    emulator = BacnetEmulator(unit := SimulatedUnit())
    client = await connect(emulator)
    emulator.command(16, 17.0)
    await client.write(19)

    await client.write(17, is_restore=True)

    assert (unit.set_point_celsius, emulator.commands) == (17, {16: 17})


async def test_a_higher_priority_is_seen_and_only_our_own_command_is_withdrawn(connect):
    emulator = BacnetEmulator(SimulatedUnit())
    client = await connect(emulator)
    await client.write(21)
    assert not (await client.read()).is_outranked

    emulator.command(8, 21.0)
    assert (await client.read()).is_outranked
    await client.relinquish([21])
    assert emulator.commands == {8: 21}

    emulator.command(16, 17.0)
    await client.relinquish([21])
    assert emulator.commands == {8: 21, 16: 17}


async def test_a_change_of_the_default_under_our_command_is_seen(connect):
    emulator = BacnetEmulator(unit := SimulatedUnit())
    client = await connect(emulator)
    await client.read()
    await client.write(21)

    emulator.set_default(16.0)
    assert (await client.read()).is_outranked
    await client.relinquish([21])

    assert (unit.set_point_celsius, (await client.read()).is_outranked) == (16, False)


async def test_a_default_that_follows_our_commands_is_nobodys_change(connect):
    client = await connect(BacnetEmulator(SimulatedUnit(), "following"))

    for celsius in (19, 20, 18, 17, 17):
        assert not (await client.read()).is_outranked
        await client.write(celsius, is_restore=celsius == 18)


@pytest.mark.parametrize(
    ("version", "key", "wrong"),
    [
        ("v2c", "community", "mistyped"),
        ("v3", "authPassword", "mistyped!"),
        ("v3", "privPassword", "tiny"),
    ],
)
async def test_wrong_credentials_are_reported_and_not_shown(
    connect, impatient, version, key, wrong
):
    client = await connect(SnmpEmulator(SimulatedUnit(), version), secret=SECRET | {key: wrong})

    (problem,) = (await client.read()).problems.values()

    assert not any(text in problem for text in (wrong, *SECRET.values()))


async def test_the_apc_profile_finds_its_points(connect):
    def change(spec):
        connection = {key: spec["snmp"][key] for key in ("host", "port", "secretName")}
        return {"zone": "hall", "profile": "APCInRowRC", "snmp": connection}

    reading = await (await connect(SnmpEmulator(SimulatedUnit()), change)).read()

    assert reading.values == {"set_point": 18, "supply_air": 18, "return_air": 28, "fan_speed": 0.6}


async def test_the_stulz_profile_finds_the_points_of_one_unit_on_the_bus(connect):
    def change(spec):
        connection = {key: spec["snmp"][key] for key in ("host", "port", "secretName")}
        return {"zone": "hall", "profile": "StulzWIB8000", "snmp": connection | {"index": "1.2.1"}}

    oids = {
        "setPoint": "1.3.6.1.4.1.29462.10.2.1.2.1.1.1.1.1.1173.1.2.1",
        "returnAir": "1.3.6.1.4.1.29462.10.2.1.1.1.1.1.1.1.1192.1.2.1",
        "supplyAir": "1.3.6.1.4.1.29462.10.2.1.1.1.1.1.1.1.1193.1.2.1",
    }
    client = await connect(SnmpEmulator(unit := SimulatedUnit(), oids=oids), change)
    await client.write(22.5)
    assert (await client.read()).values == {"set_point": 22.5, "supply_air": 18, "return_air": 28}

    unit.supply_celsius = 99.9  # It has no such sensor.
    assert list((await client.read()).problems) == ["supply_air"]


async def test_the_liebert_profile_reads_register_40023_in_tenths(connect):
    def change(spec):
        connection = {key: spec["modbus"][key] for key in ("host", "port")}
        return {"zone": "hall", "profile": "LiebertICOM", "modbus": connection}

    reading = await (await connect(ModbusEmulator(SimulatedUnit(23.5), 0.1), change)).read()

    assert reading.values == {"set_point": 23.5}


@pytest.mark.parametrize(
    ("scale", "given", "step"), [(1, None, 1), (1, 0.1, 1), (0.1, 0.25, 0.3), (0.1, 1, 1)]
)
def test_a_step_is_a_whole_number_of_what_a_register_counts(scale, given, step):
    register = {"host": "unit", "address": 1, "scale": scale}
    spec = CoolingUnitSpec(zone="hall", modbus=register, step_degrees=given)
    assert point_map(spec).degrees.step == pytest.approx(step)


class Garbler(asyncio.DatagramProtocol):
    """Stands between a driver and an emulator, and damages one byte of each reply."""

    def __init__(self, port):
        self.unit, self.random = ("127.0.0.1", port), random.Random(0)

    def connection_made(self, transport):
        self.transport = transport

    def datagram_received(self, data, sender):
        if sender != self.unit:
            self.driver = sender
            self.transport.sendto(data, self.unit)
        else:
            self.transport.sendto(garbled(data, self.random), self.driver)


def garbled(data, chance):
    at = chance.randrange(len(data))
    return data[:at] + chance.randbytes(1) + data[at + 1 :]


@pytest.mark.parametrize("protocol", ["modbus", "bacnet", "snmp"])
async def test_damaged_replies_are_problems_and_no_crash(connect, monkeypatch, protocol):
    for driver in (bacnet, modbus, snmp):
        monkeypatch.setattr(driver, "TIMEOUT_SECONDS", 0.02)
    emulator = EMULATORS["snmp v2c" if protocol == "snmp" else protocol](SimulatedUnit())
    client = await connect(emulator)
    relay, garbler = await asyncio.get_running_loop().create_datagram_endpoint(
        lambda: Garbler(emulator.port), ("127.0.0.1", 0)
    )
    if protocol == "modbus":
        emulator.tamper = lambda reply: garbled(reply, garbler.random)
    else:
        spec = emulator.spec("hall")
        spec[protocol]["port"] = relay.get_extra_info("sockname")[1]
        client = await open_unit(CoolingUnitSpec.model_validate(spec), SECRET)

    readings = [await client.read() for _ in range(5)]
    client.close()
    relay.close()

    assert any(each.problems for each in readings)


def test_only_an_address_of_one_host_counts_as_a_units():
    many = ("255.255.255.255", "224.0.0.1", "ff02::1", "::ffff:224.0.0.1", "0.0.0.0")
    assert not any(map(is_one_host, many))
    assert is_one_host("127.0.0.1")


async def test_a_missing_library_is_named_with_its_extra(monkeypatch):
    monkeypatch.delitem(sys.modules, modbus.__name__)
    monkeypatch.setitem(sys.modules, "pymodbus.client", None)
    spec = CoolingUnitSpec(zone="hall", modbus={"host": "127.0.0.1", "address": 1})

    with pytest.raises(UnitError, match=r"pymodbus is not installed: pip install '\.\[cooling\]'"):
        await open_unit(spec, {})


async def output_of(program, *arguments):
    if not (shutil.which(program) or os.environ.get("CI")):
        pytest.skip(f"{program} is not installed")
    process = await asyncio.create_subprocess_exec(program, *arguments, stdout=-1)
    output, _ = await process.communicate()
    assert process.returncode == 0
    return output.decode()


@pytest.mark.programs
async def test_mbpoll_reads_what_was_written(connect):
    emulator = ModbusEmulator(SimulatedUnit(), 0.1)
    await (await connect(emulator)).write(20.5)

    # mbpoll counts from 1, as manuals do.
    output = await output_of("mbpoll", "-1", "-r", "23", "-p", str(emulator.port), "127.0.0.1")

    assert output.split()[-2:] == ["[23]:", "205"]


@pytest.mark.programs
@pytest.mark.parametrize("version", ["v2c", "v3"])
async def test_snmpget_reads_what_was_written(connect, version, tmp_path, monkeypatch):
    monkeypatch.setenv("SNMP_PERSISTENT_DIR", str(tmp_path))
    emulator = SnmpEmulator(SimulatedUnit(), version)
    await (await connect(emulator)).write(20.5)
    access = {
        "v2c": "-v 2c -c {community}",
        "v3": "-v 3 -l authPriv -u {username} -a SHA -A {authPassword} -x AES -X {privPassword}",
    }[version].format(**SECRET)

    where = f"127.0.0.1:{emulator.port}", OIDS["setPoint"]
    output = await output_of("snmpget", "-m", "", "-Ov", *access.split(), *where)

    assert output.strip() == "INTEGER: 205"
